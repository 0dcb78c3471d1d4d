"""Retrieves old versions of files, from those kept with a pass or from git."""

import os
from collections.abc import Mapping
from pathlib import Path

from noxrig.system import git, manifests, state, storage
from noxrig.system.revisions import Blob
from noxrig.why.model import Content


class OldFiles:
    def __init__(self, root: Path, folder: Path, present: Mapping[str, str]) -> None:
        """`present` has the entries of the checkout's files. What git gives is put in `folder`."""
        self.root, self.present = root, present
        self.places: dict[str, Path] = {}
        self._folder = storage.empty_folder(folder)
        self._exported: dict[tuple[str, Blob], str] = {}
        self._exports = 0

    def has(self, path: str, entry: str) -> bool:
        if entry.startswith(manifests.LINK) or entry in self.places or self.present.get(path) == entry:
            return True
        kept = state.kept(self.root, entry)
        if kept.is_file() and manifests.entry(kept.stat().st_mode, storage.file_digest(kept)) == entry:
            self.places[entry] = kept
        return entry in self.places

    def place(self, path: str, entry: str) -> Path:
        return self.places.get(entry) or self.root / path

    def entries(self, contents: Mapping[str, Content]) -> dict[str, str]:
        """The entry of each file that exists, in order of path."""
        wanted: dict[str, dict[str, Blob]] = {}
        for path, content in contents.items():
            if isinstance(content, Blob) and (path, content) not in self._exported:
                wanted.setdefault(content.within, {})[path] = content
        for within, blobs in wanted.items():
            self._export(within, blobs)
        return {
            path: self._exported[path, content] if isinstance(content, Blob) else content
            for path, content in sorted(contents.items())
            if content is not None
        }

    def _export(self, within: str, blobs: Mapping[str, Blob]) -> None:
        """Checks blobs out through a temporary index, so that git's filters and line endings apply."""
        self._exports += 1
        folder = self._folder / str(self._exports)
        index, start = folder.with_suffix(".index"), git.prefix(self.root / within)
        top = Path(git.output(self.root / within, "rev-parse", "--show-toplevel"))
        names = {path: start + path[len(within) :] for path in blobs}
        listing = "".join(f"{blob.mode} {blob.id}\t{names[path]}\0" for path, blob in blobs.items())
        git.output(top, "update-index", "-z", "--index-info", feed=os.fsencode(listing), index=index)
        git.output(top, "checkout-index", "--all", f"--prefix={folder.as_posix()}/", index=index)
        for path, blob in blobs.items():
            self._exported[path, blob] = self._entry(path, folder / names[path])

    def _entry(self, path: str, copy: Path) -> str:
        if copy.is_symlink():
            parent = (self.root / path).parent
            target = Path(os.path.normpath(parent / os.readlink(copy)))
            inner = target.is_relative_to(self.root)
            return manifests.LINK + (os.path.relpath(target, parent) if inner else str(target))
        entry = manifests.entry(copy.stat().st_mode, storage.file_digest(copy))
        self.places[entry] = copy
        return entry
