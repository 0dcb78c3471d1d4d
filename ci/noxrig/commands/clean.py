"""`noxrig clean`: removes the project's state and its orphaned containers."""

import argparse
import sys
from contextlib import ExitStack
from pathlib import Path

from noxrig import config
from noxrig.errors import MachineError
from noxrig.executors.container import orphans
from noxrig.executors.container.engine import Engine
from noxrig.system import processes, state, storage
from noxrig.system.processes import owner_tag


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Locks and images are kept, and so is a cache that NOXRIG_CACHE_DIR names."


def run(args: argparse.Namespace) -> int:
    root = config.find_root(Path.cwd().resolve())
    existed = (root / state.NAME).exists()
    with ExitStack() as stack:
        for lock in filter(Path.is_file, state.cell_lock(root).glob("*")) if existed else ():
            if not stack.enter_context(storage.try_file_lock(lock)):
                raise MachineError(f"another noxrig is using {lock.name}", "let it finish, then clean again")
            processes.kill_orphans(owner_tag(state.cell_folder(root, lock.name)))
        containers = _remove_containers(root)
        state.remove(root, stack.close)
    if containers:
        print(f"Removed {containers} stray container{'s' if containers > 1 else ''}.")
    print("Removed .noxrig/." if existed else "There is no state to remove.")
    return 0


def _remove_containers(root: Path) -> int:
    """Removes orphaned containers, even if the state folder was deleted by hand."""
    try:
        return orphans.remove(Engine(), root)
    except MachineError as error:
        if orphans.abandoned_markers(root):  # otherwise, this machine need have no engine
            print(f"warning: a killed run may have left containers, but {error.message}", file=sys.stderr)
        return 0
