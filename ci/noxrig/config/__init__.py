"""Finds the project's root and reads its `ci/rig.yaml`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from noxrig.config import jobs, yaml_nodes
from noxrig.config.cell import Cell
from noxrig.config.job import Device, ExecutorKind, Job, Resolution, Tier, this_platform
from noxrig.config.jobs import PROJECT_FILES
from noxrig.config.yaml_nodes import Node
from noxrig.errors import UsageError

__all__ = [
    "PROJECT_FILES",
    "Cell",
    "Config",
    "Device",
    "ExecutorKind",
    "Job",
    "Resolution",
    "Tier",
    "this_platform",
]

PATH = "ci/rig.yaml"
# Top-level keys that are not job keys. The command that uses one reads it.
SECTIONS = ["licenses", "checks", "runners"]


@dataclass(frozen=True)
class Config:
    root: Path
    # Each combination of a matrix is a job of its own here.
    jobs: Mapping[str, Job]
    sections: Mapping[str, Node] = field(default_factory=dict)

    def named(self, name: str) -> list[Job]:
        """The job of this name, or every combination of its matrix."""
        return [job for job in self.jobs.values() if name in (job.name, job.declared_name)]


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
    return read(find_root((start or Path.cwd()).resolve()))


def read(root: Path) -> Config:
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
    top = document.fields([*jobs.ALL_KEYS, "jobs", *SECTIONS])
    shared = {key: node for key, node in top.items() if key in jobs.ALL_KEYS}
    declared = ("jobs" in top and top["jobs"].mapping()) or {"test": Node(None, PATH, 1)}
    return Config(root, jobs.read(root, declared, shared), {key: top[key] for key in SECTIONS if key in top})
