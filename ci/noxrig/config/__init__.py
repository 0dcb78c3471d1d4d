"""Finds the project's root and reads its `ci/rig.yaml`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from noxrig.config import yaml_nodes
from noxrig.config.cell import Cell
from noxrig.config.job import KEYS, Device, ExecutorKind, Job, Resolution, Tier, this_platform
from noxrig.config.yaml_nodes import Node
from noxrig.errors import UsageError, did_you_mean

__all__ = ["Cell", "Config", "Device", "ExecutorKind", "Job", "Resolution", "Tier", "this_platform"]

PATH = "ci/rig.yaml"
PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
# Top-level keys that are not job keys. The command that uses one reads it.
SECTIONS = ["licenses", "checks", "runners"]


@dataclass(frozen=True)
class Config:
    root: Path
    jobs: Mapping[str, Job]
    sections: Mapping[str, Node] = field(default_factory=dict)


def find_root(start: Path) -> Path:
    """The nearest folder with `ci/rig.yaml`, or else with a Python project, within one git checkout."""
    folders = []
    for folder in (start, *start.parents):
        folders.append(folder)
        if (folder / ".git").exists():
            break
    for marks in ((PATH,), PROJECT_FILES):
        for folder in folders:
            if any((folder / mark).is_file() for mark in marks):
                return folder
    return start


def load(start: Path | None = None) -> Config:
    root = find_root((start or Path.cwd()).resolve())
    if not (root / PATH).is_file():
        for stray in ("ci/rig.yml", "rig.yaml"):
            if (root / stray).is_file():
                raise UsageError(f"noxrig reads {PATH}, not {stray}", f"run `mv {stray} {PATH}`")
        return Config(root, {"test": Job("test")})
    with (root / PATH).open("rb") as file:
        return parse(root, file.read(yaml_nodes.MAX_BYTES + 1))


def parse(root: Path, data: bytes) -> Config:
    with yaml_nodes.reporting_odd_spaces(data, PATH):
        return _from_document(root, yaml_nodes.parse(data, PATH))


def _from_document(root: Path, document: Node) -> Config:
    top = document.fields([*KEYS, "jobs", *SECTIONS])
    shared = {key: node for key, node in top.items() if key in KEYS}
    defaults = _read(root, shared)
    declared = top["jobs"].mapping() if "jobs" in top else {}
    jobs: dict[str, Job] = {}
    needs: dict[str, Node] = {}
    for name, node in (declared or {"test": Node(None, PATH, 1)}).items():
        if not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise node.error(f"`{name}` cannot name a job", "use letters, digits, `-`, `_` and `.`")
        if name.lower() in map(str.lower, jobs):
            raise node.error(f"`{name}` differs from another job only by letter case", "rename one of them")
        own = node.fields(list(KEYS))
        jobs[name] = Job(name, **{**defaults, **_read(root, own)})
        jobs[name] = _within_platforms(jobs[name], own, shared)
        _check_lock(jobs[name], {**shared, **own})
        if jobs[name].needs:
            needs[name] = {**shared, **own}["needs"]
    _check_needs(jobs, needs)
    return Config(root, jobs, {key: top[key] for key in SECTIONS if key in top})


def _read(root: Path, keys: Mapping[str, Node]) -> dict[str, Any]:
    values: dict[str, Any] = {key: KEYS[key](node) for key, node in keys.items()}
    for path in values.get("project", ()):
        if not any((root / path / name).is_file() for name in PROJECT_FILES):
            hint = "name a folder from the project's root, or write `project: null` to build nothing"
            raise keys["project"].error(f"`{path}` holds no pyproject.toml or setup.py", hint)
    for path in values.get("requirements", ()):
        if not path.lower().startswith(("extra:", "group:")) and not (root / path).is_file():
            hint = "name a requirements file from the project's root, `extra:NAME` or `group:NAME`"
            raise keys["requirements"].error(f"there is no file `{path}`", hint)
    return values


def _within_platforms(job: Job, own: Mapping[str, Node], shared: Mapping[str, Node]) -> Job:
    """Narrows an inherited `runs_on` to where the job's own keys let it run. Other conflicts are errors."""
    needs_linux = {"device": job.device is Device.GPU, "executor": job.executor is ExecutorKind.DOCKER}
    if "runs_on" not in own and any(needs_linux.get(key) for key in own):
        job = replace(job, runs_on=tuple(each for each in job.runs_on if each == "linux"))
    refused = [each for each in job.runs_on if job.platforms and each not in job.platforms]
    if refused and ("runs_on" in own or "platforms" not in own):
        message = f"`runs_on` names {refused[0].value}, where `platforms` does not let `{job.name}` run"
        raise {**shared, **own}["runs_on"].error(
            message, "add it to `platforms`, or take it out of `runs_on`"
        )
    return replace(job, runs_on=tuple(each for each in job.runs_on if each not in refused))


def _check_lock(job: Job, keys: Mapping[str, Node]) -> None:
    files = [name for name in job.requirements or () if not name.lower().startswith(("extra:", "group:"))]
    if job.lock and (files or job.resolution is Resolution.LOWEST):
        what = f"`{files[0]}`" if files else "`resolution: lowest`"
        hint = "use only `extra:NAME` and `group:NAME` with it, or give this job `lock: null`"
        raise keys["lock"].error(
            f"`{job.name}` installs exactly {job.lock}, so it cannot also use {what}", hint
        )


def _check_needs(jobs: Mapping[str, Job], needs: Mapping[str, Node]) -> None:
    if not needs:
        return
    from graphlib import CycleError, TopologicalSorter

    for name, node in needs.items():
        for other in jobs[name].needs:
            if other not in jobs:
                raise node.error(
                    f"`{name}` needs `{other}`, which is no job", did_you_mean(other, list(jobs))
                )
    try:
        TopologicalSorter({name: jobs[name].needs for name in needs}).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise needs[cycle[0]].error(
            f"a cycle in `needs`: {' -> '.join(cycle)}", "remove one of them"
        ) from None
