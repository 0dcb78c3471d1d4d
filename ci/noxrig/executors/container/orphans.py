"""Removes the containers and networks that a killed run of this checkout left, and no others."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from noxrig.errors import MachineError
from noxrig.executors.container.engine import Engine
from noxrig.executors.container.ownership import NOTE, PROJECT, project_mark, remove_container
from noxrig.system import state


def noted(root: Path) -> list[Path]:
    """The notes whose run has gone."""
    return [note for note in state.containers(root).glob("noxrig-*") if not _is_held(note)]


def remove(engine: Engine, root: Path) -> int:
    """Returns how many containers there were."""
    notes = noted(root)

    def is_stray(labels: dict[str, str]) -> bool:
        return not _is_held(state.containers(root) / Path(labels.get(NOTE, "none")).name)

    ours = f"{PROJECT}={project_mark(root)}"
    with engine.asked("remove the containers of a killed run") as api:
        found = [one for one in api.containers(all=True, filters={"label": ours}) if is_stray(one["Labels"])]
        # Services must go before the container whose network they share.
        found.sort(key=lambda one: "container:" not in (one.get("HostConfig") or {}).get("NetworkMode", ""))
        for container in found:
            remove_container(engine, container["Id"])
        for network in api.networks(filters={"label": ours}) if found or notes else ():
            if is_stray(network["Labels"]):
                with suppress(OSError):  # another run removed it first
                    api.remove_network(network["Id"])
    for note in notes:
        note.unlink(missing_ok=True)
    return len(found)


def sweep(root: Path) -> None:
    """Called by every run, whichever cells it has. It asks the engine only where a note was left."""
    with suppress(MachineError):
        if noted(root):
            remove(Engine(), root)


def _is_held(note: Path) -> bool:
    import fcntl

    try:
        with note.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
