"""The executor whose commands run in containers."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from noxrig import scripts
from noxrig.config.cell import Cell
from noxrig.executors.container import accounts, orphans
from noxrig.executors.container.image_facts import USUAL_PATH
from noxrig.executors.container.images import Images, default_image
from noxrig.executors.container.isolation import HOSTS, Confinement, Mount
from noxrig.executors.container.ownership import Owner
from noxrig.machine import programs
from noxrig.machine.interpreters import Interpreters
from noxrig.system import git, processes, state, storage
from noxrig.system.processes import Command, Exit, Sink, owner_tag

if TYPE_CHECKING:
    from noxrig.executors.container.runner_client import Conversation
    from noxrig.executors.container.services import Started
    from noxrig.machine.gpus import Gpu

# An image's own Python settings, which would let in packages that are not in the lock.
_WITHHELD = ("PYTHONPATH", "PYTHONUSERBASE", "VIRTUAL_ENV", "NVIDIA_VISIBLE_DEVICES")
# Ahead of the image's PATH, so that make and sh cannot borrow its pytest and test what the image holds.
_REFUSALS = "/.noxrig-refused"


@dataclass
class _Equipment:
    """What the commands in one `equipped` block share."""

    stack: ExitStack
    confinement: Confinement
    conversation: Conversation | None = None
    services: Sequence[Started] = ()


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
        self.survey = images.facts(self.image, cell.python, owner=self.owner)
        self._equipment: _Equipment | None = None
        self.interpreter = self.survey.interpreter
        used = (self.image, *self.service_images.values())
        self.images: Mapping[str, str] = {image.name: image.id for image in used}
        own = {name: value for name, value in self.image.variables.items() if name not in _WITHHELD}
        home = str(self.folder / "home")
        self._refused = {os.path.basename(path) for path in self.survey.tools}.intersection(programs.TOOLS)
        path = (f"{_REFUSALS}:" if self._refused else "") + own.get("PATH", USUAL_PATH)
        self.inherited: Mapping[str, str] = {"LANG": "C.UTF-8", **own, "PATH": path, "HOME": home}
        self.marks: Mapping[str, str] = {processes.OWNER: owner_tag(self.folder)}

    def end_strays(self) -> None:
        processes.end_strays(self.marks[processes.OWNER])
        orphans.remove(self.owner.engine, self.owner.root)

    def program(self, name: str, path: str) -> str | None:
        places = (str(Path(folder, name)) for folder in path.split(":"))
        return next((place for place in places if place in self.survey.programs), None)

    def run(self, command: Command, sink: Sink) -> Exit:
        if self._equipment:
            ended = self._shared(self._equipment).run(command, sink, lambda: None)
            for service in self._equipment.services if ended.status or ended.timed_out else ():
                if loss := service.loss():
                    sink(f"\nnoxrig: {loss}\n".encode())
                    ended = replace(ended, cause=ended.cause or loss.partition(":\n")[0])
            return ended
        from noxrig.executors.container.git_relay import GitRelay, work_tree

        tree = work_tree(command.cwd, self.folder)
        if tree is None and self.in_place and git.is_checkout(self.root):
            tree = self.root
        relay = tree and GitRelay(self.folder / "git", tree, self.interpreter.executable)
        with self._conversing(self._bare) as conversation:
            if relay:
                return conversation.run(relay.offered_to(command), sink, relay.serve)
            return conversation.run(command, sink, lambda: None)

    def interact(self, command: Command) -> int:
        from noxrig.executors.container import terminal

        confinement = self._equipment.confinement if self._equipment else self._bare
        if self._equipment and self._equipment.conversation:
            confinement = replace(confinement, network=f"container:{self._equipment.conversation.container}")
        is_terminal = terminal.is_terminal()
        settings = confinement.for_command(self.image.id, command.argv, command.env)
        settings["Env"] += [name for name in _WITHHELD[:-1] if name not in command.env]  # a bare name unsets
        settings |= {"Tty": is_terminal, "WorkingDir": str(command.cwd)}
        with self.owner.container(settings, f"start {self.image.name}") as container:
            return terminal.connect(self.owner.engine, container, is_terminal)

    @contextmanager
    def equipped(self, gpu: Gpu | None) -> Iterator[Mapping[str, str]]:
        from noxrig.executors.container import services

        with ExitStack() as stack:
            uuid = gpu.uuid if gpu else None
            confinement = replace(self._bare, gpu=uuid)
            if self.job.network or self.job.services:
                confinement = self._connected(confinement, stack)
            equipment = self._equipment = _Equipment(stack, confinement)
            try:
                if self.job.services:
                    beside = self._shared(equipment).container
                    equipment.services = stack.enter_context(
                        services.running(self.owner, self.job, self.service_images, beside, self.progress)
                    )
                yield {"CUDA_VISIBLE_DEVICES": uuid or ""}
            finally:
                self._equipment = None

    def create_environment(self, folder: Path) -> None:
        from noxrig.executors.container import venvs

        venvs.create(folder, self.interpreter)

    def install(self, folder: Path, uv: Callable[[Sequence[str]], None]) -> None:
        from noxrig.executors.container import venvs

        venvs.fill(folder, self.interpreter, self.host_pythons, uv)

    def close(self) -> None:
        """Each container is gone by the end of the block that started it."""

    @cached_property
    def _bare(self) -> Confinement:
        """With no network and no GPU, as for a build."""
        confinement = Confinement(self.owner.engine.abilities, self.job.memory)
        shared = self.root if self.in_place else self.folder
        mounts = [Mount(str(shared), str(shared), writable=True)]
        texts = accounts.files(self.survey, confinement.user, self.folder / "home") | {"hosts": HOSTS}
        targets = {name: f"/etc/{name}" for name in texts} | {"runner.py": "/.noxrig-runner.py"}
        # Outside the cell's folder, so that no command can swap one for a link to a file of the host's.
        folder = state.mounted(self.root, owner_tag(self.folder))
        for name, text in {**texts, "runner.py": scripts.source("container_runner")}.items():
            storage.write_atomically(folder / name, os.fsencode(text))
            mounts.append(Mount(str(folder / name), targets[name], writable=False))
        if self._refused:
            refusals = programs.refusals(folder / "refused", self._refused)
            mounts.append(Mount(str(refusals), _REFUSALS, writable=False))
        return replace(confinement, mounts=mounts)

    def _connected(self, confinement: Confinement, stack: ExitStack) -> Confinement:
        """The engine sets this network up, and writes an /etc/hosts that services share."""
        network = "bridge" if self.job.network else "none"
        if self.job.network and self.job.services:  # any container could reach them on the usual bridge
            network = stack.enter_context(self.owner.network())
        aliases = [name for name in self.service_images if re.fullmatch(r"[\w.-]+", name, re.ASCII)]
        mounts = [mount for mount in confinement.mounts if mount.target != "/etc/hosts"]
        return replace(confinement, network=network, aliases=aliases, mounts=mounts)

    def _shared(self, equipment: _Equipment) -> Conversation:
        if equipment.conversation is None:
            equipment.conversation = equipment.stack.enter_context(self._conversing(equipment.confinement))
        return equipment.conversation

    @contextmanager
    def _conversing(self, confinement: Confinement) -> Iterator[Conversation]:
        from noxrig.executors.container import streams
        from noxrig.executors.container.runner_client import Conversation

        argv = [self.interpreter.executable, "-I", "-S", "/.noxrig-runner.py"]
        settings = confinement.for_command(self.image.id, argv, {})
        with (
            self.owner.container(settings, f"start {self.image.name}") as container,
            streams.started(self.owner.engine, container) as opened,
        ):
            yield Conversation(self.owner.engine, container, opened, confinement.memory_limit)
