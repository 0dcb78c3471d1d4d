"""Creates labelled containers and networks that are removed afterwards, even after a kill."""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from noxrig.executors.container.engine import Engine, error_message, failure
from noxrig.system import interrupts, state, storage

PROJECT, NOTE = "noxrig.project", "noxrig.note"


def project_mark(root: Path) -> str:
    return storage.digest(root)[:24]


@dataclass(frozen=True)
class Owner:
    engine: Engine
    root: Path
    cell: str

    @contextmanager
    def container(self, settings: Mapping[str, Any], doing: str) -> Iterator[str]:
        """Creates a container without starting it, and yields its id."""
        interrupts.check()
        with self._marked() as (labels, removed), self.engine.api_call(doing) as api:
            # Unlike `create_container`, this adds none of the user's proxy settings.
            create: Callable[..., dict[str, str]] = api.create_container_from_config
            made = create({**settings, "Labels": labels}, labels[NOTE])["Id"]
            try:
                yield made
            finally:
                remove_container(self.engine, made)
                removed()

    @contextmanager
    def network(self) -> Iterator[str]:
        with self._marked() as (labels, removed), self.engine.api_call("create the cell's network") as api:
            made = api.create_network(labels[NOTE], driver="bridge", labels=labels)["Id"]
            try:
                yield labels[NOTE]
            finally:
                api.remove_network(made)
                removed()

    @contextmanager
    def _marked(self) -> Iterator[tuple[dict[str, str], Callable[[], None]]]:
        """Creates a marker file and keeps it locked. An unlocked marker shows that its owner died."""
        name = f"noxrig-{re.sub(r'[^A-Za-z0-9.-]', '_', self.cell)}-{os.urandom(4).hex()}"
        state.folder(self.root)
        marker = state.containers(self.root) / name
        with storage.file_lock(storage.scratch_name(marker)):
            os.rename(storage.scratch_name(marker), marker)  # so that it is never seen unlocked
            yield {PROJECT: project_mark(self.root), NOTE: name}, lambda: marker.unlink(missing_ok=True)


def remove_container(engine: Engine, container: str) -> None:
    from docker.errors import APIError, NotFound

    for last in (*[False] * 50, True):
        try:
            with suppress(NotFound):
                engine.api.remove_container(container, v=True, force=True)
            return
        except APIError as error:
            # A killed run's own request may still be at work, and Podman trips where it has just stopped.
            if last:
                raise failure("remove a container", error_message(error)) from None
            time.sleep(0.1)
