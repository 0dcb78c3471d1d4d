"""The executor whose commands run in containers."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from noxrig import scripts
from noxrig.config import Cell
from noxrig.executors.container import accounts, orphans
from noxrig.executors.container.image_facts import USUAL_PATH
from noxrig.executors.container.images import Images, default_image
from noxrig.executors.container.isolation import HOSTS, Isolation, Mount
from noxrig.executors.container.ownership import Owner
from noxrig.machine import programs
from noxrig.machine.interpreters import Interpreters
from noxrig.system import git, processes, state, storage
from noxrig.system.processes import Command, Exit, Sink, owner_tag

assert sys.platform != "win32"

if TYPE_CHECKING:
    from noxrig.executors.container.runner_client import RunnerClient
    from noxrig.executors.container.services import RunningService
    from noxrig.machine.gpus import Gpu

# An image's own Python settings, which would let in packages that are not in the lock.
_WITHHELD = ("PYTHONPATH", "PYTHONUSERBASE", "VIRTUAL_ENV", "NVIDIA_VISIBLE_DEVICES")
# Ahead of the image's PATH, so that make and sh cannot borrow its pytest and test what the image holds.
_STUBS = "/.noxrig-refused"


@dataclass
class _Session:
    """The container and services that the commands in one `session` block share."""

    stack: ExitStack
    isolation: Isolation
    client: RunnerClient | None = None
    services: Sequence[RunningService] = ()


class ContainerExecutor:
    on_host = False

    def __init__(
        self,
        cell: Cell,
        folder: Path,
        images: Images,
        host_pythons: Interpreters,
        progress: Callable[[str], None],
        in_place: bool,
    ) -> None:
        self.job, self.folder, self.root = cell.job, folder, images.checkout.root
        self.host_pythons, self.progress, self.in_place = host_pythons, progress, in_place
        self.owner = Owner(images.engine, self.root, folder.name)
        self.image = images.get(cell.job.image or default_image(cell.python), cell.python, progress)
        self.service_images = {
            own.name: images.get(own.image, cell.python, progress) for own in cell.job.services
        }
        self.facts = images.facts(self.image, cell.python, owner=self.owner)
        self._session: _Session | None = None
        self.interpreter = self.facts.interpreter
        used = (self.image, *self.service_images.values())
        self.images: Mapping[str, str] = {image.name: image.id for image in used}
        own = {name: value for name, value in self.image.variables.items() if name not in _WITHHELD}
        home = str(self.folder / "home")
        self._refused = {os.path.basename(path) for path in self.facts.tools}.intersection(programs.TOOLS)
        path = (f"{_STUBS}:" if self._refused else "") + own.get("PATH", USUAL_PATH)
        self.inherited: Mapping[str, str] = {"LANG": "C.UTF-8", **own, "PATH": path, "HOME": home}
        self.tags: Mapping[str, str] = {processes.OWNER: owner_tag(self.folder)}

    def kill_orphans(self) -> None:
        processes.kill_orphans(self.tags[processes.OWNER])
        orphans.remove(self.owner.engine, self.owner.root)

    def program(self, name: str, path: str) -> str | None:
        places = (str(Path(folder, name)) for folder in path.split(":"))
        return next((place for place in places if place in self.facts.programs), None)

    def run(self, command: Command, sink: Sink) -> Exit:
        if self._session:
            ended = self._shared(self._session).run(command, sink, lambda: None)
            for service in self._session.services if ended.status or ended.timed_out else ():
                if message := service.exit_message():
                    sink(f"\nnoxrig: {message}\n".encode())
                    ended = replace(ended, cause=ended.cause or message.partition(":\n")[0])
            return ended
        from noxrig.executors.container.git_relay import GitRelay, work_tree

        tree = work_tree(command.cwd, self.folder)
        if tree is None and self.in_place and git.is_checkout(self.root):
            tree = self.root
        relay = tree and GitRelay(self.folder / "git", tree, self.interpreter.executable)
        with self._runner(self._bare) as client:
            if relay:
                return client.run(relay.offered_to(command), sink, relay.serve)
            return client.run(command, sink, lambda: None)

    def interact(self, command: Command) -> int:
        from noxrig.executors.container import terminal

        isolation = self._session.isolation if self._session else self._bare
        if self._session and self._session.client:
            isolation = replace(isolation, network=f"container:{self._session.client.container}")
        is_terminal = terminal.is_terminal()
        settings = isolation.for_command(self.image.id, command.argv, command.env)
        settings["Env"] += [name for name in _WITHHELD[:-1] if name not in command.env]  # a bare name unsets
        settings |= {"Tty": is_terminal, "WorkingDir": str(command.cwd)}
        with self.owner.container(settings, f"start {self.image.name}") as container:
            return terminal.connect(self.owner.engine, container, is_terminal)

    @contextmanager
    def session(self, gpu: Gpu | None) -> Iterator[Mapping[str, str]]:
        from noxrig.executors.container import cdi, services

        with ExitStack() as stack:
            uuid = gpu.uuid if gpu else None
            # Podman accepts Docker's form of the request, and ignores it.
            name = cdi.device_name(gpu) if gpu and self._bare.capabilities.podman else None
            isolation = replace(self._bare, gpu=uuid, cdi_device=name)
            if self.job.network or self.job.services:
                isolation = self._connected(isolation, stack)
            session = self._session = _Session(stack, isolation)
            try:
                if self.job.services:
                    beside = self._shared(session).container
                    session.services = stack.enter_context(
                        services.running(self.owner, self.job, self.service_images, beside, self.progress)
                    )
                yield {"CUDA_VISIBLE_DEVICES": uuid or ""}
            finally:
                self._session = None

    def create_environment(self, folder: Path) -> None:
        from noxrig.executors.container import venvs

        venvs.create(folder, self.interpreter)

    def install(self, folder: Path, uv: Callable[[Sequence[str]], None]) -> None:
        from noxrig.executors.container import venvs

        venvs.install_packages(folder, self.interpreter, self.host_pythons, uv)

    def close(self) -> None:
        """Does nothing, as each container is removed by the block that started it."""

    @cached_property
    def _bare(self) -> Isolation:
        """The container settings with no network and no GPU, as for a build."""
        isolation = Isolation(self.owner.engine.capabilities, self.job.memory)
        shared = self.root if self.in_place else self.folder
        mounts = [Mount(str(shared), str(shared), writable=True)]
        texts = accounts.files(self.facts, isolation.user, self.folder / "home") | {"hosts": HOSTS}
        targets = {name: f"/etc/{name}" for name in texts} | {"runner.py": "/.noxrig-runner.py"}
        # Outside the cell's folder, so that no command can swap one for a link to a file of the host's.
        folder = state.mounted(self.root, owner_tag(self.folder))
        for name, text in {**texts, "runner.py": scripts.source("container_runner")}.items():
            # Docker Desktop may go on showing a mounted file as it was, or as gone, once it is replaced.
            if not (folder / name).is_file() or (folder / name).read_bytes() != os.fsencode(text):
                storage.write_atomically(folder / name, os.fsencode(text))
            mounts.append(Mount(str(folder / name), targets[name], writable=False))
        if self._refused:
            write_stubs = programs.write_stubs(folder / "refused", self._refused)
            mounts.append(Mount(str(write_stubs), _STUBS, writable=False))
        return replace(isolation, mounts=mounts)

    def _connected(self, isolation: Isolation, stack: ExitStack) -> Isolation:
        """Adds a network to the settings, with the services' names in /etc/hosts."""
        network = "bridge" if self.job.network else "none"
        if self.job.network and self.job.services:  # any container could reach them on the usual bridge
            network = stack.enter_context(self.owner.network())
        aliases = [name for name in self.service_images if re.fullmatch(r"[\w.-]+", name, re.ASCII)]
        mounts = [mount for mount in isolation.mounts if mount.target != "/etc/hosts"]
        return replace(isolation, network=network, aliases=aliases, mounts=mounts)

    def _shared(self, session: _Session) -> RunnerClient:
        if session.client is None:
            session.client = session.stack.enter_context(self._runner(session.isolation))
        return session.client

    @contextmanager
    def _runner(self, isolation: Isolation) -> Iterator[RunnerClient]:
        from noxrig.executors.container import streams
        from noxrig.executors.container.runner_client import RunnerClient

        argv = [self.interpreter.executable, "-I", "-S", "/.noxrig-runner.py"]
        settings = isolation.for_command(self.image.id, argv, {})
        with (
            self.owner.container(settings, f"start {self.image.name}") as container,
            streams.started(self.owner.engine, container) as opened,
        ):
            yield RunnerClient(self.owner.engine, container, opened, isolation.memory_limit)
