"""Starts a cell's services in its network namespace, and waits until each is ready."""

from __future__ import annotations

import shlex
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from docker.errors import APIError

from noxrig.config import Job
from noxrig.errors import MachineError
from noxrig.executors.container.engine import Engine, error_message, with_deadline
from noxrig.executors.container.image_facts import Image
from noxrig.executors.container.isolation import Isolation
from noxrig.executors.container.ownership import Owner
from noxrig.system import interrupts, masking
from noxrig_bot import MASK, mask_secrets

# A service has the job's time-out to get ready, within these bounds.
SHORTEST_WAIT, LONGEST_WAIT = 10, 300


@contextmanager
def running(
    owner: Owner, job: Job, images: Mapping[str, Image], beside: str, progress: Callable[[str], None]
) -> Iterator[Sequence[RunningService]]:
    """Runs the job's services in the network namespace of the container `beside`."""
    isolation = Isolation(owner.engine.capabilities, network=f"container:{beside}")
    seconds = min(max(job.timeout or LONGEST_WAIT, SHORTEST_WAIT), LONGEST_WAIT)
    with ExitStack() as stack:
        started = []
        for service in job.services:
            image, doing = images[service.name], f"start the service `{service.name}`"
            made = stack.enter_context(owner.container(isolation.for_service(image.id, service.env), doing))
            with owner.engine.api_call(doing) as api:
                api.start(made)
            ready = service.ready or image.health
            started.append(RunningService(owner.engine, service.name, made, ready, service.env))
        for one in started:
            progress(f"waiting for the service {one.name}")
            one.await_ready(seconds)
        progress("running, with its services ready")
        yield started


@dataclass(frozen=True)
class RunningService:
    engine: Engine
    name: str
    container: str
    ready: Sequence[str]
    env: Mapping[str, str]

    def await_ready(self, seconds: float) -> None:
        deadline, said = time.monotonic() + seconds, ""
        with self.engine.api_call(f"wait for the service `{self.name}`") as api:
            while (state := api.inspect_container(self.container)["State"])["Running"]:
                try:
                    status, said = with_deadline(self._try, deadline) if self.ready else (0, "")
                except TimeoutError:
                    status = 1
                if status == 0:
                    return
                if "executable file not found" in said:
                    message = f"the service `{self.name}` has no program `{self.ready[0]}`"
                    raise MachineError(message, "`ready` runs in the service's own image")
                if time.monotonic() > deadline:
                    answer = f"\n  $ {shlex.join(self.ready)}\n  {said[-300:]}".rstrip()
                    raise self._error(f"was not ready after {seconds:g} s", answer)
                interrupts.sleep(0.1)
            raise self._error(f"{_ending(state)} before it was ready")

    def exit_message(self) -> str | None:
        """Describes how the service stopped, with the end of its log, or returns None while it runs."""
        with self.engine.api_call(f"look at the service `{self.name}`") as api:
            state = api.inspect_container(self.container)["State"]
            return None if state["Running"] else self._error(f"{_ending(state)} while the cell ran").message

    def _try(self) -> tuple[int, str]:
        api = self.engine.api
        try:
            made = api.exec_create(self.container, list(self.ready))["Id"]
            said = api.exec_start(made)
            while (state := api.exec_inspect(made))["Running"]:
                time.sleep(0.02)
        except APIError as error:  # the service has just stopped, which its state will show
            return 1, error_message(error)
        return state["ExitCode"], said.decode(errors="replace").strip()

    def _error(self, what: str, answer: str = "") -> MachineError:
        log = self.engine.api.logs(self.container, tail=15).decode(errors="replace")
        lines = "".join(f"\n  {line[:300]}" for line in log.splitlines())
        said = mask_secrets(f"{lines}{answer}")
        for secret in sorted(masking.spellings(self.env), key=len, reverse=True):
            said = said.replace(secret, MASK)
        return MachineError(
            f"the service `{self.name}` {what}{':' if said else ''}{said}",
            "check its `image`, `env` and `ready`",
        )


def _ending(state: Mapping[str, Any]) -> str:
    return "ran out of memory" if state.get("OOMKilled") else f"exited with {state['ExitCode']}"
