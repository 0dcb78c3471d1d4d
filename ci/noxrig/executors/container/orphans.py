"""Removes the containers and networks that a killed run of this checkout left behind."""

import sys
from contextlib import suppress
from pathlib import Path

from noxrig.errors import MachineError
from noxrig.executors.container.engine import Engine
from noxrig.executors.container.ownership import NOTE, PROJECT, project_mark, remove_container
from noxrig.system import state


def abandoned_markers(root: Path) -> list[Path]:
    """Returns the marker files of containers whose noxrig process has died."""
    return [marker for marker in state.containers(root).glob("noxrig-*") if not _is_held(marker)]


def remove(engine: Engine, root: Path) -> int:
    """Removes the orphaned containers and networks, and returns the number of containers."""
    if sys.platform == "win32":  # noxrig starts none there
        return 0
    markers = abandoned_markers(root)

    def is_stray(labels: dict[str, str]) -> bool:
        return not _is_held(state.containers(root) / Path(labels.get(NOTE, "none")).name)

    ours = f"{PROJECT}={project_mark(root)}"
    with engine.api_call("remove the containers of a killed run") as api:
        found = [one for one in api.containers(all=True, filters={"label": ours}) if is_stray(one["Labels"])]
        # Services must go before the container whose network they share.
        found.sort(key=lambda one: "container:" not in (one.get("HostConfig") or {}).get("NetworkMode", ""))
        for container in found:
            remove_container(engine, container["Id"])
        for network in api.networks(filters={"label": ours}) if found or markers else ():
            if is_stray(network["Labels"]):
                with suppress(OSError):  # another run removed it first
                    api.remove_network(network["Id"])
    for marker in markers:
        marker.unlink(missing_ok=True)
    return len(found)


def sweep(root: Path) -> None:
    """Removes orphans if a marker file says that there may be some. Every run calls this."""
    with suppress(MachineError):
        if abandoned_markers(root):
            remove(Engine(), root)


def _is_held(marker: Path) -> bool:
    if sys.platform == "win32":  # it is from a run in WSL, whose lock cannot be seen
        return True
    import fcntl

    try:
        with marker.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
