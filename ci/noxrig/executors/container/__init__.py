"""Runs a cell's commands in containers. Nothing here loads the docker SDK until the engine has work."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from noxrig.errors import MachineError

if TYPE_CHECKING:
    from noxrig.executors import Executor
    from noxrig.locks.lock_set import Plan
    from noxrig.run.selection import Cell

__all__ = ["for_cell"]


def for_cell(
    plan: Plan, cell: Cell, folder: Path, progress: Callable[[str], None], in_place: bool = False
) -> Executor:
    """Pulls or builds the cell's images where the engine lacks them."""
    from noxrig.executors.container import image_facts, images
    from noxrig.executors.container.engine import Engine
    from noxrig.executors.container.executor import Contained
    from noxrig.executors.container.ownership import Owner

    if os.name == "nt":
        raise MachineError("containers cannot share a Windows path", "run noxrig in WSL")
    engine = plan.memo("engine", Engine)
    owner = Owner(engine, plan.root, folder.name)
    catalogue = images.Catalogue(plan, engine, cell.python, progress)
    image = catalogue.get(cell.job.image or images.default_for(cell.python))
    beside = {service.name: catalogue.get(service.image) for service in cell.job.services}
    survey = plan.memo(("survey", image.id, cell.python), image_facts.of, owner, image, cell.python)
    return Contained(plan, cell.job, owner, folder, image, beside, survey, progress, in_place)
