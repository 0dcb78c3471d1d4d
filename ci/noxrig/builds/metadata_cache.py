"""Remembers what only a project's backend can tell: its dependencies and further build requirements."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from noxrig.locks import lockfile
from noxrig.locks.lock_set import Plan
from noxrig.machine.python_versions import Python
from noxrig.project.declarations import Metadata, Project
from noxrig.system import storage
from noxrig.system.checkout import Scope
from noxrig.system.version import code_digest

_PROSE = r"(?i)(^|/)(readme|licen[cs]e|copying|notice|authors|change|history|version|pkg-info)|\.(md|rst)$"


@dataclass(frozen=True)
class Inspection:
    metadata: Metadata
    asks: tuple[str, ...] = ()
    files: tuple[str, ...] = ()  # that the backend read


def inspect(plan: Plan, project: Project, python: Python | None) -> Inspection:
    """The answer is known while no file changes. After a change it can only be assumed."""
    python = python if python and project.varies_by_python and plan.interpreters.find(python) else None
    folder = storage.state_folder(plan.root) / "projects" / storage.digest(project.path, python)[:16]
    folder = folder.resolve()

    def recall_or_ask() -> Inspection:
        with storage.holding(folder / "lock"):
            entries = plan.checkout.manifest(Scope()).entries
            state = storage.digest(
                code_digest(), [item for item in entries.items() if "_lock_" not in item[0]]
            )
            if record := storage.read_record(folder / "answer.json"):
                now = {path: _digest(plan, path) for path in record["files"]}
                changed = [path for path, digest in now.items() if record["files"][path] != digest]
                known = record.get("state") == state
                if known or (plan.hopeful and all(map(_is_aside, changed))):
                    plan.assumed.update([] if known else [project])
                    return Inspection(_metadata(record["metadata"]), tuple(record["asks"]), tuple(now))
            elif (plan.hopeful or plan.offline) and (locked := _from_locks(plan, project, python)):
                plan.assumed.add(project)
                return Inspection(locked)
            from noxrig.builds.metadata_query import ask

            metadata, asks, digests = ask(plan, project, python, folder)
            record = {"metadata": asdict(metadata), "asks": asks, "files": digests, "state": state}
            storage.write_record(folder / "answer.json", record)
            return Inspection(metadata, asks, tuple(digests))

    return plan.memo(folder, recall_or_ask)


def for_lock(plan: Plan, project: Project, python: Python) -> str:
    """The line of a build lock's header by which a fresh clone knows the dependencies with no index."""
    found = inspect(plan, project, python)
    files = sorted(path for path in found.files if not _is_aside(path) and _digest(plan, path))
    line = {
        "path": project.path,
        **asdict(found.metadata),
        "from": files,
        "digest": _seal(plan, project, files),
    }
    return json.dumps(line, separators=(",", ":"))


def _from_locks(plan: Plan, project: Project, python: Python | None) -> Metadata | None:
    for path in plan.build_lock_paths():
        header = lockfile.header_of(plan.root / path)
        for text in header.projects if python is None or header.python == str(python) else ():
            with suppress(ValueError, KeyError, TypeError):
                line = json.loads(text)
                if line["path"] == project.path and line["digest"] == _seal(plan, project, line["from"]):
                    return _metadata(line)
    return None


def _is_aside(path: str) -> bool:
    """A backend reads modules for a version and prose for a description, and seldom for more."""
    return bool(re.search(_PROSE, path)) or (path.endswith(".py") and Path(path).name != "setup.py")


def _metadata(fields: Mapping[str, Any]) -> Metadata:
    return Metadata(
        fields["name"], fields["requires_python"], tuple(fields["requires"]), tuple(fields["extras"])
    )


def _seal(plan: Plan, project: Project, files: Iterable[str]) -> str:
    """The same whatever line endings git checks out."""
    paths = sorted({*files, *map(project.file, ("pyproject.toml", "setup.py", "setup.cfg"))})
    texts = [
        _digest(plan, path)
        if path.endswith("/")
        else (plan.root / path).is_file() and (plan.root / path).read_text("utf-8", "replace")
        for path in paths
    ]
    return storage.digest(paths, texts)[:16]


def _digest(plan: Plan, path: str) -> str | None:
    if path.endswith("/"):
        return plan.checkout.names_digest(path)
    return storage.file_digest(plan.root / path) if (plan.root / path).is_file() else None
