"""Resolves a job's `image` setting to a local image, pulling or building it if needed."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from noxrig.errors import MachineError, UsageError
from noxrig.executors.container import image_facts
from noxrig.executors.container.engine import Engine
from noxrig.executors.container.image_facts import Image, ImageFacts
from noxrig.executors.container.ownership import Owner
from noxrig.machine.python_versions import Python
from noxrig.system.checkout import Checkout
from noxrig.system.memo import once

if TYPE_CHECKING:
    from noxrig.executors.container.dockerfile import BuildInputs

Progress = Callable[[str], None]
_REFERENCE = re.compile(
    r"((?:[\w.-]+|\[[\da-f:]+\])(:\d+)?/)?[a-z0-9][a-z0-9._/-]*(:\w[\w.-]{0,127})?(@\w+:[\da-f]{32,})?",
    re.ASCII,
)
_FILE_NAME = re.compile(r"(?i)^\.\.?/|^/|\\|(^|[/.])(docker|container)file([.-][^/:]*)?$")


def default_image(python: Python) -> str:
    if python.threaded:
        raise MachineError(
            f"Python {python} has no official image",
            f"set `image` to one that has python{python} on its PATH",
        )
    return f"{'pypy' if python.pypy else 'python'}:{python.version}-slim"


class Images:
    """Each image is looked up, pulled or built once in a run, however many cells use it."""

    def __init__(self, checkout: Checkout) -> None:
        self.checkout, self.engine = checkout, Engine()

    def get(self, setting: str, python: Python, progress: Progress) -> Image:
        root, name = self.checkout.root, setting.strip().replace("{python}", str(python))
        path = name.replace("\\", "/")
        if (root / path).is_file() and ("/" in path or not _is_bare_name(path)):
            return self._from_dockerfile(path, python, progress=progress)
        if "/" in path and (root / path / "Dockerfile").is_file():
            raise UsageError(f"{name} is a folder", f"write `image: {path.rstrip('/')}/Dockerfile`")
        if _FILE_NAME.search(name):
            raise UsageError(f"there is no Dockerfile {name}", "write its path from the project's root")
        return self._by_name(name, progress=progress)

    @once
    def facts(self, image: Image, python: Python, *, owner: Owner) -> ImageFacts:
        return image_facts.of(owner, image, python)

    @once
    def _by_name(self, name: str, *, progress: Progress) -> Image:
        if len(name) > 500 or ".." in name or not _REFERENCE.fullmatch(name):
            hint = 'write a name in lower case, like "python:{python}-slim", or the path of a Dockerfile'
            raise UsageError(f"`{name}` is neither an image's name nor a file", hint)
        if (facts := self.engine.image(name)) is None:
            from noxrig.executors.container.image_pull import pull

            pull(self.engine, name, progress)
            facts = self._just_made(name)
        return Image.read(name, facts)

    @once
    def _from_dockerfile(self, path: str, python: Python, *, progress: Progress) -> Image:
        from noxrig.executors.container import dockerfile

        recipe = dockerfile.read(self.checkout, path, python)
        tag = recipe.tag([self._by_name(base, progress=progress).id for base in recipe.bases])
        return self._built(path, tag, recipe=recipe, progress=progress)

    @once
    def _built(self, path: str, tag: str, *, recipe: BuildInputs, progress: Progress) -> Image:
        if (facts := self.engine.image(tag)) is None:
            from noxrig.executors.container.image_build import build

            build(self.engine, recipe, tag, progress)
            facts = self._just_made(tag)
        return Image.read(path, facts)

    def _just_made(self, name: str) -> dict[str, Any]:
        if facts := self.engine.image(name):
            return facts
        raise MachineError(f"the engine reported no fault, but it does not have {name}", "run it again")


def _is_bare_name(text: str) -> bool:
    """Whether this is an image name such as `redis`, even if a file of that name exists."""
    return text.isalnum() and text.islower() and not _FILE_NAME.search(text)
