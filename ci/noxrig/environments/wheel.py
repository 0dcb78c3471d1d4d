"""Reads a built wheel, and updates an installed copy of it in place."""

from __future__ import annotations

import base64
import csv
import glob
import hashlib
import re
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from noxrig.errors import ProjectError
from noxrig.project.declarations import Metadata
from noxrig.system import storage


@dataclass(frozen=True)
class Wheel:
    path: Path
    digest: str
    metadata: Metadata
    # The files that land in site-packages, by their path there.
    members: Sequence[str]
    # Equal for two wheels that differ only in the bytes of those files.
    shape: str

    @classmethod
    def read(cls, path: Path) -> Wheel:
        try:
            with zipfile.ZipFile(path) as archive:
                files = [info for info in archive.infolist() if not info.is_dir()]
                others = {
                    info.filename: archive.read(info).decode(errors="surrogateescape")
                    for info in files
                    if not _installed_path(info.filename) and not info.filename.endswith("-info/RECORD")
                }
            text = next(text for name, text in others.items() if re.fullmatch(r"[^/]+-info/METADATA", name))
        except (zipfile.BadZipFile, StopIteration, FileNotFoundError):
            raise ProjectError(f"the backend's {path.name} is not a wheel") from None
        members = list(filter(None, (_installed_path(info.filename) for info in files)))
        shape = storage.digest(path.name, [(info.filename, info.external_attr) for info in files], others)
        return cls(path, storage.file_digest(path), Metadata.parse(text), members, shape)

    def overwrite(self, site: Path) -> None:
        """Updates an installed wheel that has the same file names. Unchanged modules keep their bytecode."""
        with zipfile.ZipFile(self.path) as archive:
            rows = {}
            for name in archive.namelist():
                member = None if name.endswith("/") else _installed_path(name)
                if member and (data := archive.read(name)) != (path := site / member).read_bytes():
                    for bytecode in path.parent.glob(f"__pycache__/{glob.escape(path.stem)}.*"):
                        bytecode.unlink()
                    path.write_bytes(data)
                    rows[member] = [member, *record_fields(data)]
            record = site / next(
                name for name in archive.namelist() if re.fullmatch(r"[^/]+-info/RECORD", name)
            )
        old = list(csv.reader(record.read_text(encoding="utf-8").splitlines()))
        with record.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows.get(row[0], row) for row in old if row)

    def check_python(self, version: str) -> None:
        from packaging.specifiers import SpecifierSet

        wanted = self.metadata.requires_python
        with suppress(ValueError):  # left for uv to judge
            if not SpecifierSet(wanted).contains(version.rstrip("+"), prereleases=True):
                hint = "leave this Python out, or widen `requires-python`"
                raise ProjectError(f"{self.metadata.name} requires Python {wanted}, not {version}", hint)

    @property
    def version(self) -> str:
        return self.path.name.split("-")[1]

    @property
    def universal(self) -> bool:
        return self.path.name.endswith("py3-none-any.whl")


def record_fields(data: bytes) -> tuple[str, str]:
    """A file's hash and size, as RECORD gives them."""
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
    return f"sha256={digest}", str(len(data))


def _installed_path(name: str) -> str | None:
    top, _, rest = name.partition("/")
    if top.endswith(".data"):
        scheme, _, inner = rest.partition("/")
        return inner if scheme in ("purelib", "platlib") else None
    return None if top.endswith(".dist-info") else name


def check_siblings(wheels: Mapping[str, Wheel]) -> None:
    """Checks that a job's own projects meet the versions that they require of each other."""
    from packaging.requirements import Requirement

    from noxrig.project.declarations import normalise

    for wheel in wheels.values():
        for asked in map(Requirement, wheel.metadata.requires):
            other = wheels.get(normalise(asked.name))
            if other and not asked.marker and not asked.specifier.contains(other.version, prereleases=True):
                raise ProjectError(
                    f"{wheel.metadata.name} requires {asked}, but this tree's is {other.version}"
                )
