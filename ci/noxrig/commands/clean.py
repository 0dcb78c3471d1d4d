"""`noxrig clean`: removes the project's state and its stray containers."""

from __future__ import annotations

import argparse
import sys
from contextlib import ExitStack
from pathlib import Path

from noxrig import config
from noxrig.errors import MachineError
from noxrig.executors.container import orphans
from noxrig.executors.container.engine import Engine
from noxrig.executors.host import owner_mark
from noxrig.system import processes, storage


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Locks and images are kept, and so is a cache that NOXRIG_CACHE_DIR names."


def run(args: argparse.Namespace) -> int:
    root = config.find_root(Path.cwd().resolve())
    state = root / ".noxrig"
    with ExitStack() as stack:
        for turn in filter(Path.is_file, state.glob("turns/*")):
            if not stack.enter_context(storage.try_holding(turn)):
                raise MachineError(f"another noxrig is using {turn.name}", "let it finish, then clean again")
            processes.end_strays(owner_mark((state / "cells" / turn.name).resolve()))
        existed = state.exists()
        containers = _remove_containers(root)
        storage.remove(state)
    if containers:
        print(f"Removed {containers} stray container{'s' * (containers > 1)}.")
    print("Removed .noxrig/." if existed else "There is no state to remove.")
    return 0


def _remove_containers(root: Path) -> int:
    """The engine is asked even with no state, which may have been deleted by hand after a kill."""
    try:
        return orphans.remove(Engine(), root)
    except MachineError as error:
        if orphans.noted(root):  # otherwise, this machine need have no engine
            print(f"warning: a killed run may have left containers, but {error.message}", file=sys.stderr)
        return 0
