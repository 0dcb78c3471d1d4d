"""Finds illegal or case-clashing file names, conflict markers, large files and broken links."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from noxrig.checks import links
from noxrig.checks.context import CheckContext
from noxrig.checks.outcomes import Finding, Outcome, judged, skipped
from noxrig.console.terminal import counted, size
from noxrig.system import git

_ILLEGAL = re.compile(r'[<>:"\\|?*\x00-\x1f\udc80-\udcff]')
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[1-9¹²³]) *(\.|$)", re.IGNORECASE)
# With no label after it, a line of `=`, `<` or `>` may be how a heading is underlined.
_MARKER = re.compile(rb"(?:\xef\xbb\xbf)?(<{7}|={7}|>{7})(?:( )|\r?$)")


def run(context: CheckContext) -> Outcome:
    ignored = context.settings.files_ignore
    files = [path for path in context.files if path not in ignored]
    if not files and not context.changed:
        return skipped("no file changed")
    plain = [p for p in files if (file := context.workspace.root / p).is_file() and not file.is_symlink()]
    findings = [
        *_collisions(context.paths, files),
        *filter(None, map(_illegal, files)),
        *_large(context, plain),
        *(finding for path in plain for finding in _conflicts(context, path)),
        *links.broken(context),
    ]
    return judged(findings, counted(len(files), "file"))


def _with_folders(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[:count]) for count in range(1, len(parts) + 1)]


def _folded(name: str) -> str:
    """Normalises a name the way macOS and Windows do when they compare names."""
    return unicodedata.normalize("NFC", name).lower()


def _collisions(paths: Sequence[str], files: Sequence[str]) -> Iterator[Finding]:
    spellings: dict[str, set[str]] = {}
    for name in {name for path in paths for name in _with_folders(path)}:
        spellings.setdefault(_folded(name), set()).add(name)
    told = set()
    for path in files:
        name = next((name for name in _with_folders(path) if len(spellings[_folded(name)]) > 1), "")
        if name and _folded(name) not in told:
            told.add(_folded(name))
            others = " and ".join(sorted(spellings[_folded(name)] - {name}))
            message = f"{name} collides with {others} on macOS and Windows, which ignore letter case"
            yield Finding(path, 1, message, "rename one of them with `git mv`")


def _illegal(path: str) -> Finding | None:
    for name in path.split("/"):
        if character := _ILLEGAL.search(name):
            why = f"it holds {character[0]!a}"
        elif name.endswith((".", " ")):
            why = "it ends in a dot or a space"
        elif device := _DEVICE.match(name):
            why = f"{device[1].upper()} is a device there"
        else:
            continue
        return Finding(path, 1, f"the name {name!r} is illegal on Windows: {why}", "rename it with `git mv`")
    return None


def _large(context: CheckContext, files: Sequence[str]) -> Iterator[Finding]:
    root, limit = context.workspace.root, context.settings.files_max_size
    for path in files:
        if (found := (root / path).stat().st_size) <= limit:
            continue
        if not (git.is_checkout(root) and git.paths(root, "check-attr", "filter", "--", path)[2] == "lfs"):
            fix = "remove it, keep it in Git LFS, or set `checks.files.max_size` or `ignore` in ci/rig.yaml"
            yield Finding(path, 1, f"a large file: {size(found)}, over the limit of {size(limit)}", fix)


def _conflicts(context: CheckContext, path: str) -> Iterator[Finding]:
    with (context.workspace.root / path).open("rb") as file:
        if b"\0" in file.read(8000):  # git's own test for a binary file
            return
        file.seek(0)
        marks = [(n, mark[1][:1], mark[2]) for n, line in enumerate(file, 1) if (mark := _MARKER.match(line))]
    signs, inside = b"".join(sign for _, sign, _ in marks), False
    fix = "finish the merge and remove its markers; if they are meant, add the file to `checks.files.ignore`"
    for at, (number, sign, labelled) in enumerate(marks):
        opens = sign == b"<" and bool(labelled or signs.startswith(b"<=>", at))
        if opens or (sign == b">" and labelled and not inside):
            yield Finding(path, number, "a merge conflict marker", fix)
        inside = opens or (inside and sign != b">")
