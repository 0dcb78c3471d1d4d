"""Compares a cell's wheels with the recorded ones, since a build may make one file from another."""

import hashlib
import io
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from noxrig.affected import Unattributed
from noxrig.affected.record import Record
from noxrig.builds import declarative
from noxrig.cache.fingerprint import changed_keys
from noxrig.environments.wheel import Wheel, record_fields
from noxrig.project.declarations import Project
from noxrig.system import editor_files, storage
from noxrig.system.manifests import LINK, Manifest

# A larger wheel is not kept with the record, so it is built again for a partial run.
LARGEST_KEPT = 16 << 20


def describe(
    wheels: Mapping[Project, Wheel], manifest: Manifest, source_of: Callable[[str], str | None]
) -> dict[str, Any]:
    """What a record holds of the wheels. `source_of` gives the likely source of a wheel's file."""
    members = _digests(wheels)
    sources = {name: source_of(name) or "" for name in members}
    copies = {
        name: path for name, path in sources.items() if manifest.entries.get(path, "")[1:] == members[name]
    }
    patchable = not any(entry[0] == LINK for entry in manifest.entries.values()) and all(
        declarative.is_declarative(project)
        and not project.path.startswith("..")
        and wheel.path.stat().st_size <= LARGEST_KEPT
        for project, wheel in wheels.items()
    )
    names = {project.path: wheel.path.name for project, wheel in wheels.items()}
    return {"members": members, "copies": copies, "kept": names if patchable else {}}


def kept_files(wheels: Mapping[Project, Wheel], described: Mapping[str, Any]) -> Iterator[tuple[str, bytes]]:
    for wheel in wheels.values() if described["kept"] else ():
        yield f"wheels/{wheel.path.name}", wheel.path.read_bytes()


def check(record: Record, wheels: Mapping[Project, Wheel], manifest: Manifest) -> None:
    """Raises `Unattributed` unless each file that changed in the wheels is a plain copy of its source."""
    members = _digests(wheels)
    for name in changed_keys(record.wheels["members"], members):
        source = record.wheels["copies"].get(name)
        copied = source and manifest.entries.get(source, "")[1:] == members.get(name)
        if not copied and not editor_files.is_temporary(name):
            raise Unattributed(f"the build changed {name} in the wheel")


def patched(
    record: Record, changed: Sequence[str], root: Path, tree: Path, folder: Path
) -> dict[Project, Wheel] | None:
    """The recorded wheels with edited modules put in, where that is all that a build would do."""
    members, copies = record.wheels["members"], record.wheels["copies"]
    projects = {Project(root, path, tree): name for path, name in record.wheels["kept"].items()}
    new = {name: path for name, path in copies.items() if path in changed}
    if not projects or not new:
        return None
    for path in changed:
        if not path.endswith(".py") or path not in record.files:
            return None
        twins = {name for name, digest in members.items() if digest == record.files[path][1:]}
        if not twins <= new.keys() or any(declarative.settings_name(project, path) for project in projects):
            return None
    storage.empty_folder(folder)
    wheels = {}
    for project, name in projects.items():
        if (old := record.kept(f"wheels/{name}")) is None:
            return None
        _rewrite(old, {member: (tree / path).read_bytes() for member, path in new.items()}, folder / name)
        wheels[project] = Wheel.read(folder / name)
    return wheels


def _rewrite(old: bytes, new: Mapping[str, bytes], target: Path) -> None:
    with zipfile.ZipFile(io.BytesIO(old)) as source, zipfile.ZipFile(target, "w") as copy:
        for info in source.infolist():
            data = new[info.filename] if info.filename in new else source.read(info)
            if info.filename.endswith(".dist-info/RECORD"):
                rows = [line.rsplit(",", 2) for line in data.decode().splitlines()]
                rows = [[row[0], *record_fields(new[row[0]])] if row[0] in new else row for row in rows]
                data = "".join(",".join(row) + "\n" for row in rows).encode()
            copy.writestr(info, data, zipfile.ZIP_STORED)


def _digests(wheels: Mapping[Project, Wheel]) -> dict[str, str]:
    found = {}
    for wheel in wheels.values():
        with zipfile.ZipFile(wheel.path) as archive:
            for name in archive.namelist():
                if not name.endswith(("/", ".dist-info/RECORD")):
                    found[name] = hashlib.sha256(archive.read(name)).hexdigest()
    return found
