"""Keeps track of a cluster's workers, and of what each one has."""

import concurrent.futures
import threading
import time
from collections.abc import Sequence
from typing import Any

from noxrig.cluster import worker
from noxrig.cluster.connection import Connection, is_private
from noxrig.cluster.placement import Worker
from noxrig.config import Cell, Device, ExecutorKind
from noxrig.system.version import build_id

# A worker that takes longer than this to describe itself is not waited for, and joins when it answers.
_PROMPT_SECONDS = 2


class Roster:
    def __init__(self, connection: Connection, cells: Sequence[Cell]) -> None:
        self._connection = connection
        self._questions = (
            sorted({str(cell.python) for cell in cells}),
            any(cell.job.executor is ExecutorKind.DOCKER for cell in cells),
            any(cell.job.device is Device.GPU for cell in cells),
        )
        self._guard = threading.Lock()
        self._answers: dict[str, concurrent.futures.Future[Any]] = {}
        self._workers: list[Worker] = []
        self._looked = float("-inf")

    def present(self) -> list[Worker]:
        """The workers that have answered. Each is asked once."""
        with self._guard:
            if time.monotonic() - self._looked > 0.3:
                known = {address: answer for address, answer in self._answers.items() if not _failed(answer)}
                addresses, first = self._connection.workers(), not self._answers
                self._answers = {
                    address: known.get(address)
                    or self._connection.ask(address, worker.describe, *self._questions)
                    for address in addresses
                }
                concurrent.futures.wait(self._answers.values(), _PROMPT_SECONDS if first else 0)
                answers = self._answers.items()
                self._workers = [
                    self._described(*each) for each in answers if each[1].done() and not _failed(each[1])
                ]
                self._looked = time.monotonic()
            return self._workers

    def doubt(self, address: str) -> None:
        """Leaves a worker out until it answers again."""
        with self._guard:
            self._answers.pop(address, None)
            self._looked = float("-inf")

    def silent(self) -> list[str]:
        with self._guard:
            return sorted(self._answers.keys() - {each.address for each in self._workers})

    def of_other_versions(self) -> list[str]:
        return [each.address for each in self._workers if each.version != build_id()]

    def _described(self, address: str, answer: concurrent.futures.Future[Any]) -> Worker:
        private = is_private(address) and is_private(self._connection.address)
        facts = {} if answer.exception() else answer.result()  # it may have no noxrig at all
        if facts.get("version") == build_id():
            return Worker(address, private, **facts)
        return Worker(address, private, facts.get("version", ""))


def _failed(answer: concurrent.futures.Future[Any]) -> bool:
    """Whether the worker could not be reached, so that it has to be asked again."""
    return answer.done() and (answer.cancelled() or isinstance(answer.exception(), OSError))
