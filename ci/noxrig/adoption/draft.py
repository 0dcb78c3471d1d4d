"""The files and messages of `noxrig init`, collected before anything is written."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from noxrig.system import storage


@dataclass
class Draft:
    root: Path
    files: dict[str, bytes] = field(default_factory=dict)
    # Files that exist with other contents, and are left as they are.
    kept: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # The tool whose configuration was converted, and what of that was left out or changed.
    source: str = ""
    not_carried: list[str] = field(default_factory=list)

    def exists(self, path: str) -> bool:
        return path in self.files or os.path.lexists(self.root / path)

    def add(self, path: str, text: str) -> None:
        """Adds a file to write, unless it already exists."""
        file = self.root / path
        if not self.exists(path):
            self.files[path] = text.encode()
        elif not file.is_file() or file.read_bytes().replace(b"\r\n", b"\n") != text.encode():
            self.kept.append(path)

    def write(self) -> None:
        # Resolved, so that a link stays a link.
        files = {(self.root / path).resolve(): data for path, data in self.files.items()}
        modes = {path: path.stat().st_mode for path in files if path.exists()}
        storage.write_together(files)
        for path, mode in modes.items():
            path.chmod(mode)
