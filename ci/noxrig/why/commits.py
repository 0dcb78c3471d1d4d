"""Lists the commits since a good one, each with the files that it changes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from noxrig.system import git, revisions
from noxrig.system.revisions import Blob

Edits = dict[str, tuple[Blob | None, Blob | None]]


@dataclass(frozen=True)
class Commit:
    id: str
    parents: Sequence[str]
    subject: str
    files: Mapping[str, Blob | None]


def since(root: Path, good: str) -> list[Commit]:
    """Lists the commits oldest first, with a merged branch's commits just before its merge."""
    head = revisions.head(root)
    if head in (None, good) or not revisions.exists(root, good):
        return []
    lines = git.paths(root, "log", "--no-show-signature", "--format=%H %P%x09%s", f"{good}..HEAD", "--")
    rows = [(ids.split(), subject) for ids, _, subject in (line.partition("\t") for line in lines)]
    parents, subjects = {ids[0]: ids[1:] for ids, _ in rows}, {ids[0]: subject for ids, subject in rows}
    if head not in parents:
        return []
    edits, trunk = _edits(root, parents), set()
    while head in parents:
        trunk.add(head)
        head = next(iter(parents[head]), None)
    state: dict[str, Blob | None] = dict(revisions.files_at(root, good))
    branch: dict[str, Blob | None] = {}
    found = []
    for name in _oldest_first(rows[0][0][0], parents):
        own = edits.get(name, {})
        if name in trunk:
            state.update({path: new for path, (_, new) in own.items()})
            changed, branch = {path: state.get(path) for path in (*own, *branch)}, {}
        else:  # a file that both lines of history changed waits for the merge
            changed = {
                path: new for path, (old, new) in own.items() if branch.get(path, state.get(path)) == old
            }
            branch.update(changed)
        found.append(Commit(name, parents[name], subjects[name], changed))
    return found


def _oldest_first(head: str, parents: Mapping[str, Sequence[str]]) -> Iterator[str]:
    waiting, seen = [(head, False)], set()
    while waiting:
        name, ready = waiting.pop()
        if ready:
            yield name
        elif name in parents and name not in seen:
            seen.add(name)
            waiting += [(name, True), *((parent, False) for parent in reversed(parents[name]))]


def _edits(root: Path, parents: Mapping[str, Sequence[str]]) -> dict[str, Edits]:
    """What each commit changes from its first parent."""
    pairs = "".join(" ".join([name, *own[:1]]) + "\n" for name, own in parents.items())
    options = ("--stdin", "-z", "-r", "--root", "--relative", "--no-renames", "--ignore-submodules=none")
    words = iter(git.output(root, "diff-tree", *options, feed=pairs.encode()).split("\0")[:-1])
    found: dict[str, Edits] = {}
    edits: Edits = {}
    for word in words:
        if not word.startswith(":"):
            edits = found.setdefault(word, {})
            continue
        old_mode, new_mode, old_id, new_id, _ = word[1:].split()
        path = next(words)
        old, new = (
            revisions.expand(root, path, blob) if int(blob.mode) else {}
            for blob in (Blob(old_mode, old_id), Blob(new_mode, new_id))
        )
        edits.update({p: (old.get(p), new.get(p)) for p in {*old, *new} if old.get(p) != new.get(p)})
    return found
