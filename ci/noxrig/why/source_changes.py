"""Turns source changes into steps for the search: commits first, then uncommitted files."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence

from noxrig.cache import fingerprint
from noxrig.system import command_lines, manifests, revisions, storage
from noxrig.why import commits
from noxrig.why.model import Change, Content, Kind, Setup, Step, Transition, Unproven
from noxrig.why.old_files import OldFiles
from noxrig_bot import mask_secrets


def transition(
    old_files: OldFiles,
    good: Mapping[str, str],
    commit: str | None,
    select: Callable[[Sequence[str]], Collection[str]],
    held: Collection[str],
) -> Transition:
    """Returns the source steps. `select` picks the job's paths; `held` files never change."""
    present = old_files.present
    changed = set(fingerprint.changed_keys(good, present)) - set(held)
    lost = _lost(old_files, {path: good[path] for path in sorted(changed) if path in good}, commit)
    unproven = tuple(Unproven("source", path, "its old bytes were not kept") for path in lost)
    changed -= set(lost)
    start: dict[str, Content] = {**present, **{path: good.get(path) for path in changed}}
    steps: list[Step] = []
    reached: dict[str, Content] = {path: start[path] for path in changed}
    fixed = {*held, *lost}
    for made in commits.since(old_files.root, commit) if commit and changed else ():
        if patch := {path: made.files[path] for path in select(list(made.files)) if path not in fixed}:
            change = Change(
                Kind.COMMIT, made.id, next(iter(made.parents), None), made.id, mask_secrets(made.subject)
            )
            revert = f"git revert {'-m 1 ' if len(made.parents) > 1 else ''}{made.id[:12]}"
            steps.append(Step((change,), Setup(files=patch), tuple(steps[-1:]), (revert,)))
            reached.update(patch)
    last, before = tuple(steps[-1:]), old_files.entries(reached)
    for path in sorted(reached):
        if (old := before.get(path)) != (new := present.get(path)):
            change = Change(Kind.SOURCE, path, _short(old), _short(new))
            steps.append(Step((change,), Setup(files={path: new}), last, _comparison(old_files, path, old)))
    return Transition(Setup(files=start), tuple(steps), unproven)


def _lost(old_files: OldFiles, entries: Mapping[str, str], commit: str | None) -> list[str]:
    """Fetches from the commit what was not kept, and returns the paths that are in neither place."""
    missing = [path for path, entry in entries.items() if not old_files.has(path, entry)]
    if missing and commit and revisions.exists(old_files.root, commit):
        committed = revisions.files_at(old_files.root, commit)
        old_files.entries({path: committed.get(path) for path in missing})
    return [path for path in missing if not old_files.has(path, entries[path])]


def _short(entry: str | None) -> str | None:
    if entry is None or entry.startswith(manifests.LINK):
        return entry and f"-> {entry[1:]}"
    return entry[1:13] + (" (executable)" if entry.startswith(manifests.EXECUTABLE) else "")


def _comparison(old_files: OldFiles, path: str, old: str | None) -> tuple[str, ...]:
    """Returns a `diff` command for the edit. Restoring the file would lose the user's work."""
    if old and old.startswith(manifests.LINK):
        return ()
    before = storage.shown(old_files.place(path, old)) if old else os.devnull
    return (command_lines.diff(before, storage.shown(old_files.root / path)),)
