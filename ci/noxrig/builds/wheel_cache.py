"""Gets a project's wheel from the cache or builds it. A pure wheel is shared by all cells."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from noxrig.builds.backend import BuildFailed, HookResult
from noxrig.builds.declarative import unused_files
from noxrig.cache.fingerprint import Fingerprint
from noxrig.cache.store import Cache
from noxrig.environments.wheel import Wheel
from noxrig.locks.lockfile import Lock
from noxrig.project.declarations import Project
from noxrig.system import storage
from noxrig.system.manifests import LINK, Manifest

# What a backend needs on an old Python alone does not make that Python's wheel another.
_BACKPORTS = ("tomli", "typing-extensions", "exceptiongroup", "importlib-metadata", "zipp")


@dataclass(frozen=True)
class BuildInputs:
    """A wheel's cache keys, without the files' contents: one for any Python, one for this Python."""

    universal: str | None
    own: str


def recipe(project: Project, parts: Fingerprint, build_lock: Lock, manifest: Manifest) -> BuildInputs:
    kinds = [entry if entry[0] == LINK else entry[0] for entry in manifest.entries.values()]
    layout = storage.digest("\0".join(manifest.entries), "\0".join(kinds))
    common = "wheel", project.path, parts.noxrig, layout, parts.variables, parts.git_version
    own = storage.digest(common, parts.build_lock, parts.interpreter, parts.images, parts.compilers)
    # An optional extension that failed to compile gives a pure wheel too, which another Python must not get.
    if project.varies_by_python or parts.compilers or parts.images:
        return BuildInputs(None, own)
    pins = [(pin.requirement, pin.hashes) for pin in build_lock.pins if pin.name not in _BACKPORTS]
    return BuildInputs(
        storage.digest(common, pins, parts.interpreter["system"], parts.interpreter["machine"]), own
    )


@dataclass(frozen=True)
class WheelCache:
    """Caches a wheel under its build settings and every file that the build could use."""

    cache: Cache
    project: Project
    manifest: Manifest
    folder: Path  # where the wheel is put
    # False where any project of the job is not declarative: they share one build environment.
    declarative: bool

    def obtain(self, recipe: BuildInputs, lock_folder: Path, build: Callable[[], HookResult]) -> Wheel:
        """Returns the cached wheel or builds it. Other cells wait on a file in `lock_folder` meanwhile."""
        with storage.file_lock(lock_folder / recipe.universal[:2]) if recipe.universal else nullcontext():
            return self._find(recipe.universal) or self._find(recipe.own) or self._keep(recipe, build())

    def obtain_if_package(
        self, recipe: BuildInputs, lock_folder: Path, build: Callable[[], HookResult]
    ) -> Wheel | None:
        """Returns None for an application. That answer is cached until more than a module changes."""
        modules = [path for path in self.manifest.entries if path.endswith(".py")] if self.declarative else []
        key = self._key(f"application {recipe.own}", modules)
        if self.cache.get(key, self.folder) is None:
            try:
                return self.obtain(recipe, lock_folder, build)
            except BuildFailed:
                self.cache.put(key, {}, {})
        return None

    def _key(self, recipe: str, unused: Sequence[str]) -> str:
        left_out = set(unused)
        used = {path: entry for path, entry in self.manifest.entries.items() if path not in left_out}
        return storage.digest(recipe, Manifest(used).digest)

    def _find(self, recipe: str | None) -> Wheel | None:
        note = recipe and self.cache.get(recipe, self.folder)
        facts = recipe and note and self.cache.get(self._key(recipe, note["unused"]), self.folder)
        return Wheel.read(self.folder / facts["name"]) if facts else None

    def _keep(self, recipe: BuildInputs, answer: HookResult) -> Wheel:
        name = answer.artifact.name
        wheel = Wheel.read(Path(shutil.move(answer.artifact, storage.empty_folder(self.folder) / name)))
        key = recipe.universal if recipe.universal and wheel.universal else recipe.own
        unused = unused_files(self.project, self.manifest, wheel.path) if self.declarative else []
        self.cache.put(self._key(key, unused), {"name": name}, {name: wheel.path})
        self.cache.put(key, {"unused": unused}, {})
        return wheel
