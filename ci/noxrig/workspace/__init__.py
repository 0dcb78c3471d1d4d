"""A project as one command sees it, and what goes into a cell's snapshot and fingerprint."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from noxrig.builds.metadata_cache import MetadataCache
from noxrig.config import Config
from noxrig.executors.factory import Executors
from noxrig.machine.host import Machine
from noxrig.project.projects import Projects
from noxrig.system.checkout import Checkout

if TYPE_CHECKING:
    from noxrig.locks.lock_set import LockSet


class Workspace:
    """Wires the lower layers together for one command. Each of them is given only the parts that it uses."""

    def __init__(
        self,
        config: Config,
        assume_metadata: bool = False,
        offline: bool = False,
        checkout: Checkout | None = None,
        variables: Mapping[str, str] = os.environ,
    ) -> None:
        """`variables` are the caller's, from which a cell gets its own."""
        self.config, self.root, self.variables = config, config.root, variables
        self.machine, self.checkout = Machine(self.root), checkout or Checkout(self.root)
        backends = MetadataCache(config, self.checkout, self.machine, assume_metadata, offline)
        self.projects = Projects(config, self.machine, backends, offline)
        self.executors = Executors(self.checkout, self.machine.interpreters)

    @cached_property
    def locks(self) -> LockSet:
        from noxrig.locks.lock_set import LockSet  # slow to import, and `list` does without

        return LockSet(self.projects, self.checkout, self.machine)
