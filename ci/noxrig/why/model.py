"""What can differ between a pass and a failure, and the steps that lead from one to the other."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from enum import Enum
from typing import Any

from noxrig.config import ExecutorKind
from noxrig.locks.lockfile import Pin
from noxrig.machine.interpreters import Interpreter
from noxrig.system.revisions import Blob

# A manifest's entry, a file that git holds, or no file.
Content = str | Blob | None


class Kind(str, Enum):
    PACKAGE = "package"
    COMMIT = "commit"
    SOURCE = "source"
    VARIABLE = "variable"
    INTERPRETER = "interpreter"
    IMAGE = "image"


@dataclass(frozen=True)
class Change:
    """One thing that differs. `good` or `bad` is None where that side lacks it. It holds no secret."""

    kind: Kind
    name: str
    good: str | None
    bad: str | None
    # A commit's subject, or "build" for a package of the build lock.
    detail: str | None = None


@dataclass(frozen=True)
class Unproven:
    """A difference that cannot be put back, and so cannot be tried."""

    kind: str
    name: str
    reason: str


@dataclass(frozen=True)
class Place:
    """Where commands run. With no interpreter or image given, the job's own."""

    executor: ExecutorKind
    interpreter: Interpreter | None = None


@dataclass(frozen=True)
class Setup:
    """The pins, files, variables and images of one trial run, or the part that a step replaces."""

    pins: Mapping[str, tuple[Pin, ...]] = field(default_factory=dict)
    build_pins: Mapping[str, tuple[Pin, ...]] = field(default_factory=dict)
    files: Mapping[str, Content] = field(default_factory=dict)
    variables: Mapping[str, str | None] = field(default_factory=dict)
    # The id to run in place of an image: the job's own under "", and a service's under its name.
    images: Mapping[str, str | None] = field(default_factory=dict)
    place: Place | None = None

    def patched(self, patches: Iterable[Setup]) -> Setup:
        layers = [self, *patches]
        merged: dict[str, Any] = {
            part.name: {key: value for layer in layers for key, value in getattr(layer, part.name).items()}
            for part in fields(self)
            if part.name != "place"
        }
        return Setup(**merged, place=next((layer.place for layer in reversed(layers) if layer.place), None))


@dataclass(frozen=True, eq=False)
class Step:
    """Changes that must be applied together, and only along with the steps that they need."""

    changes: tuple[Change, ...]
    patch: Setup = field(repr=False)
    needs: tuple[Step, ...] = field(default=(), repr=False)
    # The lines that would undo it, where there are any.
    remedy: tuple[str, ...] = ()


@dataclass(frozen=True)
class Transition:
    """One part of the good setup, and the steps that turn it into the present one."""

    start: Setup
    steps: tuple[Step, ...] = ()
    unproven: tuple[Unproven, ...] = ()
