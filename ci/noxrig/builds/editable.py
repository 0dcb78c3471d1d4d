"""Builds editable wheels in a container that has the checkout, so that extensions suit the image."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from noxrig import scripts
from noxrig.environments.virtualenv import Environment
from noxrig.environments.wheel import Wheel
from noxrig.errors import ProjectError
from noxrig.executors import Command
from noxrig.locks.lockfile import Lock
from noxrig.project.declarations import Project
from noxrig.system import storage

if TYPE_CHECKING:
    from noxrig.run.open_cell import Stage


def wheels(stage: Stage) -> list[Wheel]:
    """Which files an extension or the metadata rest on is not known, so any edit builds them again."""
    folder = stage.folder / "editable"
    pins = Lock(stage.locks.build.pins).render()
    key = storage.digest(
        stage.manifest.digest, stage.executor.images, pins, stage.parts.variables, stage.parts.git_version
    )
    record = storage.read_record(folder / "made.json")
    if not record or record["key"] != key:
        storage.empty_folder(folder)
        (folder / "pins.txt").write_text(pins, encoding="utf-8")
        record = {"key": key, "made": [_build(stage, project) for project in stage.projects]}
        storage.write_record(folder / "made.json", record)
    return [Wheel.read(folder / name) for name in record["made"]]


def _build(stage: Stage, project: Project) -> str:
    environment = stage.environment("build/env")
    environment.prepare(stage.locks.build)
    if asks := _call(stage, environment, project, "editable-asks")["asks"]:
        constraints = ["--constraints", (stage.folder / "editable/pins.txt").as_uri()]
        doing = "install what an editable build needs"
        environment.install([*constraints, *(ask.lstrip("- ") for ask in asks)], doing, environment.indexes)
    return str(_call(stage, environment, project, "editable")["made"])


def _call(stage: Stage, environment: Environment, project: Project, hook: str) -> dict[str, Any]:
    output = stage.folder / "editable"
    request = {"hook": hook, "backend": project.backend, "backend_path": project.backend_path}
    request |= {"tree": str(project.root), "output": str(output)}
    (output / "backend.py").write_text(scripts.source("build_backend"), encoding="utf-8")
    argv = [environment.python, str(output / "backend.py"), json.dumps(request)]
    said = bytearray()
    command = Command(argv, project.folder, environment.activate(stage.variables.for_build))
    ended = stage.executor.run(command, said.extend)
    if ended.status:
        lines = [*said[-8000:].decode(errors="replace").splitlines()[-20:], ended.cause or ""]
        reason = "".join(f"\n  {line}" for line in lines if line.strip())
        raise ProjectError(f"could not build {project.folder.name} in place:{reason}")
    return dict(json.loads((output / "answer.json").read_bytes()))
