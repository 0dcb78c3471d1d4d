"""Builds editable wheels inside a container that sees the checkout, so that extensions suit the image."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from noxrig.builds.backend import Backend
from noxrig.environments.wheel import Wheel
from noxrig.locks.lockfile import Lock
from noxrig.project.declarations import Project
from noxrig.system import storage


def wheels(backend: Backend, projects: Sequence[Project], build_lock: Lock, key: str) -> list[Wheel]:
    """Returns the projects' editable wheels, building them again if `key` has changed."""
    folder = backend.folder / "editable"
    record = storage.read_record(folder / "made.json")
    if not record or record["key"] != key:
        storage.empty_folder(folder)
        (folder / "pins.txt").write_text(Lock(build_lock.pins).render(), encoding="utf-8")
        record = {"key": key, "made": [_build(backend, project, build_lock, folder) for project in projects]}
        storage.write_record(folder / "made.json", record)
    return [Wheel.read(folder / name) for name in record["made"]]


def _build(backend: Backend, project: Project, build_lock: Lock, folder: Path) -> str:
    environment = backend.environment
    environment.prepare(build_lock)
    if asks := backend.call_in(project.root, "editable-asks", project).asks:
        arguments = ["--constraints", (folder / "pins.txt").as_uri(), *(ask.lstrip("- ") for ask in asks)]
        environment.install(arguments, "install what an editable build needs", environment.indexes)
    return Path(shutil.move(backend.call_in(project.root, "editable", project).artifact, folder)).name
