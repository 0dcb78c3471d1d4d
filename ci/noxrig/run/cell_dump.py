"""Gives a result its dump, from what its run already knows and with no program started."""

from __future__ import annotations

import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from noxrig import __version__
from noxrig.config.job import Device
from noxrig.results import model
from noxrig.system import storage

if TYPE_CHECKING:
    from collections.abc import Mapping

    from noxrig.dumps.model import Dump
    from noxrig.results.model import Result
    from noxrig.run.open_cell import Stage

__all__ = ["NAME", "keep", "kept", "of_cell"]

NAME = "env.json"


def kept(folder: Path) -> Dump | None:
    """The dump in a result's folder, or None where it has none."""
    from noxrig.dumps.model import Dump

    record = storage.read_record(folder / NAME)
    return None if record is None else Dump.from_json(record)


def keep(stage: Stage, result: Result, commit: str | None) -> None:
    path = model.folder_of(stage.plan.root, stage.cell.id) / NAME
    # A cached pass brings the dump of the run that earned it, perhaps at another commit of the same files.
    record = storage.read_record(path) if result.cached else None
    git = {"commit": commit}
    if record is None:
        installed = any(phase.name == "test" for phase in result.phases)
        storage.write_record(path, {**_assembled(stage, installed).to_json(), "git": git})
    elif record.get("git") != git:
        storage.write_record(path, {**record, "git": git})


def of_cell(dump: Dump, stage: Stage, variables: Mapping[str, str]) -> Dump:
    """The dump with what is particular to the cell added, and made safe to paste."""
    from noxrig.dumps.redaction import Censor, shown_variables

    job, parts = stage.cell.job, stage.parts
    cell = {
        "id": stage.cell.id,
        "executor": job.executor.value,
        "images": dict(parts.images),
        "build_packages": {pin.name: pin.version for pin in stage.locks.build.pins},
        "files": parts.files[:16],
        "job": {key: digest for key, digest in parts.job.items() if key != "name"},
    }
    shown = shown_variables(variables, stage.variables.fingerprinted, job.env)
    # Which card a cell is lent differs from run to run. A CPU cell is shown none.
    shown.pop("CUDA_VISIBLE_DEVICES", None)
    shown.update({"CUDA_VISIBLE_DEVICES": ""} if job.device is Device.CPU else {})
    censor = Censor(variables, {str(stage.folder): "$CELL"})
    return censor.dump(replace(dump, noxrig=__version__, cell=cell, variables=dict(sorted(shown.items()))))


def _assembled(stage: Stage, installed: bool) -> Dump:
    from noxrig.dumps.model import Dump, python_and_os
    from noxrig.scripts import environment_probe

    machine, environment, on_host = (
        environment_probe.machine(),
        stage.environment("env"),
        stage.executor.on_host,
    )
    model, _, driver = (stage.parts.gpu or "").rpartition(", driver ")
    facts: dict[str, Any] = python_and_os(
        asdict(stage.executor.interpreter), machine["os"] if on_host else {}
    )
    dump = Dump(
        cpu=machine["cpu"],
        memory=(not on_host and stage.cell.job.memory) or machine["memory"],
        gpus=[{"model": model, "driver": driver}] if model else [],
        compilers={name.lower(): text.rsplit(" (", 1)[0] for name, text in stage.parts.compilers.items()},
        packages=_installed(environment.site) if installed else _locked(stage),
        notes=[] if installed else ["the packages are the lock's, as none were installed"],
        **facts,
    )
    return of_cell(dump, stage, stage.command_variables(environment))


def _installed(site: Path) -> dict[str, str]:
    from noxrig.project.declarations import normalise

    names = os.listdir(site) if site.is_dir() else []
    stems = (name.removesuffix(".dist-info").rpartition("-") for name in names if name.endswith(".dist-info"))
    return dict(sorted((normalise(name), version) for name, _, version in stems))


def _locked(stage: Stage) -> dict[str, str]:
    from noxrig.locks import markers

    interpreter = stage.executor.interpreter
    system = {"macos": "darwin", "windows": "win32"}.get(interpreter.system, interpreter.system)
    return {
        pin.name: pin.version
        for pin in stage.locks.tests.pins
        if not pin.marker
        or (system, interpreter.machine) in {at[:2] for at in markers.places(pin.marker, stage.cell.python)}
    }
