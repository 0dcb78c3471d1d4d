"""Turns a job's `image` into an image that the engine holds."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from noxrig.errors import MachineError, UsageError
from noxrig.executors.container.engine import Engine
from noxrig.machine.python_versions import Python

if TYPE_CHECKING:
    from noxrig.locks.lock_set import Plan

_REFERENCE = re.compile(
    r"((?:[\w.-]+|\[[\da-f:]+\])(:\d+)?/)?[a-z0-9][a-z0-9._/-]*(:\w[\w.-]{0,127})?(@\w+:[\da-f]{32,})?",
    re.ASCII,
)
_FILE_NAME = re.compile(r"(?i)^\.\.?/|^/|\\|(^|[/.])(docker|container)file([.-][^/:]*)?$")


@dataclass(frozen=True)
class Image:
    name: str
    id: str
    variables: Mapping[str, str]
    # The command of its HEALTHCHECK.
    health: tuple[str, ...]

    @classmethod
    def read(cls, name: str, facts: Mapping[str, Any]) -> Image:
        config = facts.get("Config") or {}
        kind, *check = (config.get("Healthcheck") or {}).get("Test") or ["NONE"]
        pairs = (entry.partition("=") for entry in config.get("Env") or ())
        health = ("/bin/sh", "-c", *check) if kind == "CMD-SHELL" else tuple(check)
        return cls(name, facts["Id"], {key: value for key, _, value in pairs}, health)


def default_for(python: Python) -> str:
    if python.threaded:
        raise MachineError(
            f"Python {python} has no official image",
            f"set `image` to one that has python{python} on its PATH",
        )
    return f"{'pypy' if python.pypy else 'python'}:{python.version}-slim"


@dataclass(frozen=True)
class Catalogue:
    """Each image is looked up, pulled or built once in a run, however many cells use it."""

    plan: Plan
    engine: Engine
    python: Python
    progress: Callable[[str], None]

    def get(self, setting: str) -> Image:
        name = setting.strip().replace("{python}", str(self.python))
        path = name.replace("\\", "/")
        if (self.plan.root / path).is_file() and ("/" in path or not _is_bare_name(path)):
            return self.plan.memo(("Dockerfile", path, self.python), self._built, path)
        if "/" in path and (self.plan.root / path / "Dockerfile").is_file():
            raise UsageError(f"{name} is a folder", f"write `image: {path.rstrip('/')}/Dockerfile`")
        if _FILE_NAME.search(name):
            raise UsageError(f"there is no Dockerfile {name}", "write its path from the project's root")
        return self.named(name)

    def named(self, name: str) -> Image:
        if len(name) > 500 or ".." in name or not _REFERENCE.fullmatch(name):
            hint = 'write a name in lower case, like "python:{python}-slim", or the path of a Dockerfile'
            raise UsageError(f"`{name}` is neither an image's name nor a file", hint)
        return self.plan.memo(("image", name), self._pulled, name)

    def _pulled(self, name: str) -> Image:
        if (facts := self.engine.image(name)) is None:
            from noxrig.executors.container.image_pull import pull

            pull(self.engine, name, self.progress)
            facts = self._just_made(name)
        return Image.read(name, facts)

    def _built(self, path: str) -> Image:
        from noxrig.executors.container import dockerfile

        recipe = dockerfile.read(self.plan, path, self.python)
        tag = recipe.tag([self.named(base).id for base in recipe.bases])

        def find_or_build() -> Image:
            if (facts := self.engine.image(tag)) is None:
                from noxrig.executors.container.image_build import build

                build(self.engine, recipe, tag, self.progress)
                facts = self._just_made(tag)
            return Image.read(path, facts)

        return self.plan.memo(("built", path, tag), find_or_build)

    def _just_made(self, name: str) -> dict[str, Any]:
        if facts := self.engine.image(name):
            return facts
        raise MachineError(f"the engine reported no fault, but it does not have {name}", "run it again")


def _is_bare_name(text: str) -> bool:
    """A script named `redis` in the root does not make `image: redis` a Dockerfile."""
    return text.isalnum() and text.islower() and not _FILE_NAME.search(text)
