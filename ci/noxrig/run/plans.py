"""How much of a cell the user asks to run, and how much is to run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from noxrig.run.open_cell import OpenCell
from noxrig.system import state

if TYPE_CHECKING:
    from noxrig.environments.wheel import Wheel
    from noxrig.project.declarations import Project


class Request(NamedTuple):
    """What the user asks of the cells that they selected."""

    affected: bool = False
    failed: bool = False  # with `affected`, the failed tests alone run where no fewer than all are affected
    record: bool = False  # whether a whole run is to record what each test uses
    debugger: bool = False  # whether a debugger in the cell gets noxrig's input


class Plan(NamedTuple):
    partial: bool = False
    note: str | None = None  # what runs, and why
    use_cache: bool = True
    record: bool = False
    # For a run that noxrig narrows: the failed tests, and any others to run, by those to leave out.
    failed: Mapping[str, str] | None = None
    unaffected: Sequence[str] | None = None
    nothing_to_run: bool = False
    # Set where planning has already taken the snapshot.
    wheels: Mapping[Project, Wheel] | None = None


def record_path(opened: OpenCell) -> Path:
    """Arguments can change what tests do, so each set of them has its own record."""
    return opened.folder / state.RECORDS / f"{opened.fingerprint.arguments}.zip"
