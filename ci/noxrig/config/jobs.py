"""Reads the jobs of `ci/rig.yaml`, and checks them against each other and against the checkout."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from noxrig.config import axes
from noxrig.config.job import KEYS, NO_LOCK, Device, ExecutorKind, Job, Resolution, unmarked
from noxrig.config.yaml_nodes import Node
from noxrig.errors import did_you_mean

PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
ALL_KEYS = [*KEYS, "matrix", "exclude"]
Keys = Mapping[str, Node]


def read(root: Path, declared: Keys, shared: Keys) -> dict[str, Job]:
    """Returns the jobs by name, with one for each combination of a matrix. `shared` has the defaults."""
    defaults, cells = _values(root, shared), 0
    families: dict[str, list[Job]] = {}
    needs, taken = {}, set[str]()
    for name, node in declared.items():
        if not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise node.error(f"`{name}` cannot name a job", "use letters, digits, `-`, `_` and `.`")
        own = node.fields(ALL_KEYS)
        keys = {**shared, **own}
        job = Job(name, **{**defaults, **_values(root, own)}, names_command="command" in keys)
        job = _within_platforms(job, own, shared)
        job = replace(job, cache=job.cache and not (job.in_place or job.lock == NO_LOCK))
        matrix = axes.read(keys["matrix"]) if "matrix" in keys else {}
        if (matrix or job.split > 1) and (cells := cells + axes.size(matrix, job)) > axes.MAX_CELLS:
            message = f"with `{name}`, the matrices have more than {axes.MAX_CELLS:,} cells before `exclude`"
            hint = "take out an axis or some values" if matrix else "lower `split`"
            raise keys["matrix" if matrix else "split"].error(message, hint)
        excluded = (
            axes.exclusions(keys["exclude"], matrix, job, "exclude" not in own) if "exclude" in keys else ()
        )
        families[name] = list(axes.expand(job, matrix, list(excluded)))
        if not families[name]:
            raise keys["exclude"].error(f"`exclude` leaves `{name}` no cell", "remove an entry, or the job")
        for each in families[name]:
            for share in {0, *each.shares}:
                _check_name(each.share_name(share), node, taken)
            _check_settings(root, each, keys)
        if job.needs:
            needs[name] = keys["needs"]
    _check_needs(families, needs)
    return {
        job.name: replace(
            job,
            needs=tuple(other.name for name in job.needs for other in families[name]),
            declared_needs=job.needs,
        )
        for family in families.values()
        for job in family
    }


def _values(root: Path, keys: Keys) -> dict[str, Any]:
    values: dict[str, Any] = {key: KEYS[key](node) for key, node in keys.items() if key in KEYS}
    for path in values.get("project", ()):
        if not any((root / path / name).is_file() for name in PROJECT_FILES):
            hint = "name a folder from the project's root, or write `project: null` to build nothing"
            raise keys["project"].error(f"`{path}` holds no pyproject.toml or setup.py", hint)
    if "cwd" in values and not (root / values["cwd"]).is_dir():
        raise keys["cwd"].error(f"there is no folder `{values['cwd']}`", "name it from the project's root")
    if "with" in values:
        values["with_"], values["with_line"] = values.pop("with"), keys["with"].line
    return values


def _within_platforms(job: Job, own: Keys, shared: Keys) -> Job:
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


def _check_name(name: str, node: Node, taken: set[str]) -> None:
    if name.lower() in taken:
        message = f"`{name}` names two jobs or combinations, or they differ only by letter case"
        raise node.error(message, "rename one of them")
    if len(name) > axes.MAX_NAME:
        raise node.error(f"`{name[:60]}…` is too long to name a cell", "give the matrix's values short names")
    taken.add(name.lower())


def _check_settings(root: Path, job: Job, keys: Keys) -> None:
    """Checks the settings that a matrix's values may have changed."""
    files = [name for name in job.requirements or () if not name.lower().startswith(("extra:", "group:"))]
    for path in files:
        if not (root / path).is_file():
            hint = "name a requirements file from the project's root, `extra:NAME` or `group:NAME`"
            if re.fullmatch(r"[\w.-]+(\[.*\])?\s*([<>=~!@].*)?", path) and not re.search(
                r"\.(in|txt)$", path
            ):
                hint = "a package goes under `with`; here, " + hint
            raise keys["requirements"].error(f"there is no file `{path}`", hint)
    if job.split > 1 and job.in_place:
        hint = "remove `in_place`, or give this job `split: 1`"
        raise keys["split"].error(f"`{job.name}` runs in the checkout, so it cannot be split", hint)
    if not any(map(unmarked, job.command)):
        raise keys["command"].error(f"`{job.name}` has no command", "give its value a command")
    others = [f"`{text}`" for text in (*files, *job.with_)]
    others += ["`resolution: lowest`"] if job.resolution is Resolution.LOWEST else []
    if job.own_lock and others:
        hint = "use only `extra:NAME` and `group:NAME` with it, or give this job `lock: null`"
        raise keys["lock"].error(
            f"`{job.name}` installs exactly {job.lock}, so it cannot also use {others[0]}", hint
        )


def _check_needs(families: Mapping[str, list[Job]], needs: Keys) -> None:
    if not needs:
        return
    from graphlib import CycleError, TopologicalSorter

    graph = {name: families[name][0].needs for name in needs}
    for name, node in needs.items():
        for other in graph[name]:
            if other not in families:
                raise node.error(
                    f"`{name}` needs `{other}`, which is no job", did_you_mean(other, list(families))
                )
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise needs[cycle[0]].error(
            f"a cycle in `needs`: {' -> '.join(cycle)}", "remove one of them"
        ) from None
