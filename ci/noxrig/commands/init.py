"""`noxrig init`: adopts noxrig in a project, and overwrites nothing."""

import argparse
import sys
from collections.abc import Callable, Sequence

from noxrig import config
from noxrig.adoption import noxfile, outdated, pipelines, rig_yaml
from noxrig.adoption.draft import Draft
from noxrig.commands import options
from noxrig.console import terminal
from noxrig.errors import RigError
from noxrig.locks.refresh import ensure
from noxrig.run import selection
from noxrig.system import git, interrupts
from noxrig.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It overwrites nothing, so it can be run again, for example to add a pipeline."
    parser.add_argument("--ci", type=str.lower, choices=["github", "gitlab"], help="write pipelines too")
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    stream = sys.stderr if args.json else sys.stdout

    def say(text: str) -> None:
        print(terminal.printable(text), file=stream, flush=True)

    with interrupts.deferred():
        draft, workspace = _drafted(args.ci)
        extended = {path for path in draft.files if (workspace.root / path).exists()}
        draft.write()
        for path in draft.files:
            say(f"{'Added to' if path in extended else 'Wrote'} {path}")
        for path in draft.kept:
            say(f"Kept your {path}")
        stale = outdated.find(workspace.root)
        for path, reasons in stale.items():
            say("\n  - ".join([f"{path} is out of date:", *reasons]))
        if stale:
            say(f"To renew a file, delete it, run {outdated.command(stale)}, and redo your edits.")
        if draft.not_carried:
            say("\n  - ".join([f"\nNot carried over from {draft.source}:", *draft.not_carried]) + "\n")
        workspace = Workspace(config.load())
        cells = selection.select(workspace.projects, selection.Selection())
        draft.notes += noxfile.clashes(workspace.root / noxfile.PATH, cells)
        faults = _lock(workspace, cells, say)
    for note in [*draft.notes, *_ignored(draft)]:
        say(note)
    if args.json:
        lists = {"written": list(draft.files), "kept": draft.kept, "not_carried": draft.not_carried}
        out_of_date = [{"path": path, "reasons": reasons} for path, reasons in stale.items()]
        terminal.print_json({**lists, "out_of_date": out_of_date, "notes": draft.notes})
    if faults:
        hint = f"mend that, or take the job out of {config.PATH}; then run `noxrig lock`"
        worst = min(faults, key=lambda fault: fault.status)
        raise type(worst)("\nerror: ".join(dict.fromkeys(fault.message for fault in faults)), hint)
    say(
        "Now run `noxrig test` and `noxrig check`, and commit the new files."
        if draft.files
        else "No file is new."
    )
    return 0


def _drafted(forge: str | None) -> tuple[Draft, Workspace]:
    workspace = Workspace(config.load())
    draft = Draft(workspace.root)
    if not draft.exists(config.PATH):
        rig_yaml.draft_config(draft, workspace.projects, workspace.machine)
    elif forge and (unset := [job.name for job in workspace.config.jobs.values() if not job.python]):
        draft.notes.append(
            f"Give {', '.join(unset)} a `python` list, or CI will take whatever its runner has."
        )
    noxfile.draft_noxfile(draft)
    if forge:
        pipelines.draft_pipelines(draft, workspace.projects, forge)
    return draft, workspace


def _lock(workspace: Workspace, cells: Sequence[config.Cell], say: Callable[[str], None]) -> list[RigError]:
    """Writes every lock that can be written."""
    found = ensure(workspace.locks, [cell for cell in cells if cell.job.is_locked], False, say)
    return [fault for fault in found.values() if isinstance(fault, RigError)]


def _ignored(draft: Draft) -> list[str]:
    if not (draft.files and git.is_checkout(draft.root)):
        return []
    paths = (git.attempt(draft.root, "check-ignore", "--", *draft.files) or "").splitlines()
    return [f"git ignores {path}; add it with `git add --force`." for path in paths]
