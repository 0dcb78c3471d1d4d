"""Makes a folder hold exactly the files of a manifest, by copying only what differs."""

import hashlib
import marshal
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from noxrig.errors import MachineError
from noxrig.system import file_status, interrupts, manifests, storage
from noxrig.system.manifests import LINK, Manifest

# The source's stem, which may hold dots, then the tags of the interpreter, pytest and `-O`.
_BYTECODE = re.compile(r"(.+)\.(?:cpython-|pypy)\d+(?:-pytest-[\w.+]+|\.opt-\d)?\.pyc")


def fence(folder: Path) -> None:
    """Adds empty settings files that stop tools from searching upwards into the checkout."""
    (folder / ".git").mkdir(parents=True, exist_ok=True)
    for name in (".gitignore", "uv.toml"):
        (folder / name).write_bytes(b"")


def sync(
    source: Path, manifest: Manifest, tree: Path, record: Path, elsewhere: Mapping[str, Path] | None = None
) -> Manifest:
    """Updates `tree` and returns the manifest of what was copied, which shows any concurrent edit.

    `record` keeps the stamps of the copies, by which one that a test has altered is known.
    `elsewhere` has, by their entry, the files whose bytes are not in `source`.
    """
    known = manifests.load_stat_cache(record)
    if file_status.is_link(tree) or not tree.is_dir():
        storage.empty_folder(tree)
    kept: dict[str, Any] = {}
    _prune(os.fspath(tree), "", manifest.entries, known, kept)
    copied = {}
    for path, entry in manifest.entries.items():
        if path not in kept:
            interrupts.check()
            original = (elsewhere or {}).get(entry) or source / path
            try:
                copied[path] = actual = _copy(original, tree / path, entry)
            except FileExistsError:
                _refuse_clash(path, kept)
                storage.remove(tree / path)  # bytecode that was committed
                copied[path] = actual = _copy(original, tree / path, entry)
            if actual:
                kept[path] = manifests.stamp(file_status.lstat(tree / path)), actual
    if kept != known:
        storage.write_atomically(record, marshal.dumps(kept))
    if all(manifest.entries[path] == actual for path, actual in copied.items()):
        return manifest
    return Manifest({path: kept[path][1] for path in manifest.entries if path in kept})


def _refuse_clash(path: str, present: Iterable[str]) -> None:
    """git lists both of two names that this file system takes for one, and only one file's bytes are here."""
    import unicodedata

    def folded(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold() + "/"

    for other in present:
        if folded(path).startswith(folded(other)) or folded(other).startswith(folded(path)):
            raise MachineError(
                f"{other} and {path} differ only in letter case, which this file system ignores",
                "rename one of them with `git mv`, or leave it out with the job's `inputs`",
            )


def _prune(
    folder: str, prefix: str, wanted: Mapping[str, str], known: Mapping[str, Any], kept: dict[str, Any]
) -> bool:
    """Removes all that is not an unchanged copy of a wanted file. Returns whether any is left."""
    before = len(kept)
    if os.stat(folder).st_mode & 0o700 != 0o700:
        os.chmod(folder, 0o755)
    bytecode, edited = None, set()
    for item in list(os.scandir(folder)):
        path = prefix + item.name
        if not file_status.is_folder(item):
            if known.get(path) == (manifests.stamp(file_status.lstat(item.path)), wanted.get(path)):
                kept[path] = known[path]
            else:
                storage.remove(item.path)
            if path not in kept or item.is_symlink():  # what a link leads to may have been edited
                edited.add(item.name.partition(".")[0])
        elif item.name == "__pycache__":
            bytecode = item.path
        elif not _prune(item.path, f"{path}/", wanted, known, kept):
            storage.remove(item.path)
    # Python trusts bytecode by size and time, which an edit can keep.
    for name in os.listdir(bytecode) if bytecode else ():
        match = _BYTECODE.fullmatch(name)
        if not match or f"{prefix}{match[1]}.py" not in kept or name.partition(".")[0] in edited:
            storage.remove(f"{bytecode}/{name}")
    return len(kept) > before


def _copy(source: Path, copy: Path, entry: str) -> str | None:
    """The entry of what was copied, or None where the file has gone."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    if entry.startswith(LINK):
        os.symlink(entry[1:], copy)
        return entry
    digest = hashlib.sha256()
    try:
        reading = open(source, "rb", buffering=0)  # noqa: SIM115
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        return None
    with reading, open(copy, "xb") as writing:
        status = os.fstat(reading.fileno())
        while block := reading.read(1 << 18):
            digest.update(block)
            writing.write(block)
    actual = manifests.entry(status.st_mode, digest.hexdigest())
    os.chmod(copy, 0o755 if actual.startswith(manifests.EXECUTABLE) else 0o644)
    os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
    return actual
