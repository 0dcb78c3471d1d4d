"""Decides which workers can run a cell."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from noxrig.config import Cell, Device, ExecutorKind, this_platform
from noxrig.errors import Unavailable
from noxrig.system.version import build_id


@dataclass(frozen=True)
class Worker:
    address: str
    # Whether the way to it, through the scheduler, is encrypted or stays on one machine.
    is_private: bool
    version: str = ""  # empty where it has no noxrig that could say
    platform: str = ""
    storage: str = ""  # the same for workers that share the files which they are sent
    pythons: Sequence[str] = ()
    engine: bool = False
    gpu: bool = False


def able(workers: Collection[Worker], cell: Cell, has_secrets: bool) -> list[Worker]:
    """The workers that can run the cell. Raises an error that names what none of them has."""
    job, platforms = cell.job, [platform.value for platform in cell.job.platforms]
    contained = job.executor is ExecutorKind.DOCKER
    others = ", ".join(sorted({worker.version or "none" for worker in workers}))
    needs: list[tuple[Callable[[Worker], bool], str, str]] = [
        (lambda worker: True, "is connected and answering", "start one with `dask worker ADDRESS`"),
        (
            lambda worker: worker.version == build_id(),
            f"has this version of noxrig, {build_id()} (they have {others})",
            "install the same noxrig on the workers, and restart them",
        ),
        (
            lambda worker: worker.platform in (platforms or [worker.platform]),
            f"runs {' or '.join(platforms)}",
            "add such a worker, or mark the job `optional: true`",
        ),
        (
            lambda worker: worker.engine if contained else str(cell.python) in worker.pythons,
            "has a container engine" if contained else f"has Python {cell.python}",
            "start one on a worker"
            if contained
            else f"run `uv python install {cell.python.uv_request}` on one",
        ),
        (
            lambda worker: worker.gpu or job.device is Device.CPU,
            "has a GPU",
            "add such a worker, or mark the job `optional: true`",
        ),
        (
            lambda worker: worker.is_private or not has_secrets,
            "is reached over TLS or loopback, which the cell's secrets need",
            "give the scheduler and the workers tls:// addresses",
        ),
    ]
    found = list(workers)
    for has, lack, hint in needs:
        suitable = " that otherwise suits it" if len(found) < len(workers) else ""
        if not (found := list(filter(has, found))):
            raise Unavailable(f"no worker{suitable} {lack}", hint)
    # One platform for every run and every share, so that their results can be compared.
    platform = min((worker.platform for worker in found), key=lambda name: (name != this_platform(), name))
    return [worker for worker in found if worker.platform == platform]
