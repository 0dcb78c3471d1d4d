"""A virtual environment with exactly a lock and some wheels, recreated if anything alters it."""

import hashlib
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from noxrig.environments import pytest_bytecode
from noxrig.environments.wheel import Wheel
from noxrig.errors import ProjectError
from noxrig.executors import Executor
from noxrig.locks.lockfile import Lock, Pin
from noxrig.locks.spec import LockSpec
from noxrig.machine import uv
from noxrig.machine.indexes import Indexes
from noxrig.machine.interpreters import scripts_folder, site_packages
from noxrig.project.resolver_settings import INSTALLING
from noxrig.system import command_lines, file_status, manifests, storage
from noxrig.system.version import code_digest


@dataclass(frozen=True)
class Editable:
    folders: Sequence[Path]
    build_lock: Lock
    # They are installed again when this changes.
    state: str


@dataclass(frozen=True)
class Environment:
    folder: Path
    executor: Executor
    root: Path
    indexes: Indexes
    # What the lock was made for: its options, such as `--no-binary`, its local projects and its settings.
    spec: LockSpec | None = None
    # Whether to install the pins without checking them against each other, as for another tool's lock.
    exact: bool = False
    offline: bool = False

    @property
    def scripts(self) -> Path:
        return scripts_folder(self.folder, self.executor.interpreter.system)

    @property
    def site(self) -> Path:
        return site_packages(self.folder, self.executor.interpreter.system, self.executor.interpreter.name)

    @property
    def python(self) -> str:
        return str(self.scripts / "python")

    def activate(self, variables: Mapping[str, str]) -> dict[str, str]:
        path = os.pathsep.join(filter(None, [str(self.scripts), variables.get("PATH")]))
        return {**variables, "PATH": path, "VIRTUAL_ENV": str(self.folder)}

    def program(self, name: str, path: str) -> str | None:
        """Finds a command's program. A Python tool must be in this environment; others may be on `path`."""
        if os.path.dirname(name):
            return name
        interpreter = self.executor.interpreter
        if interpreter.system == "windows" and name in ("python3", f"python{interpreter.python.version}"):
            name = "python"  # the only one of these names that an environment has there
        link = self.scripts / name  # to a container's Python, which the host may not have
        own = command_lines.which(name, self.scripts) or (str(link) if link.is_symlink() else None)
        return own or self.executor.program(name, path)

    def prepare(
        self,
        lock: Lock,
        wheels: Sequence[Wheel] = (),
        modules: Mapping[str, str] | None = None,
        editable: Editable | None = None,
    ) -> None:
        """Creates or updates the environment. `modules` are noxrig's own files for site-packages."""
        text = Lock(lock.pins).render()
        names = [wheel.metadata.name for wheel in wheels]
        key = storage.digest(
            text,
            self.executor.interpreter,
            self.executor.images,
            self.folder,
            self.spec and (self.spec.options, self.spec.settings.for_uv(INSTALLING)),
            names,
            code_digest(),
        )
        record_path = self.folder.with_suffix(".json")
        record = storage.read_record(record_path) or {}
        contents = {
            "wheels": {wheel.metadata.name: [wheel.shape, wheel.digest] for wheel in wheels},
            "more": storage.digest(modules, editable),
        }
        intact = record.get("key") == key and record["seal"] == self._contents_digest()
        if intact and all(record[part] == value for part, value in contents.items()):
            return
        record_path.unlink(missing_ok=True)  # written again only after success
        if not intact:
            storage.remove(self.folder)
            self.executor.create_environment(self.folder)
            self._install_lock(lock)
            if self.executor.on_host:
                pytest_bytecode.provide(self.site, self.executor.interpreter)
        self._install_wheels(wheels, record["wheels"] if intact else {})
        if not intact or record["more"] != contents["more"]:
            if editable and editable.folders:
                self._install_editable(editable)
            storage.empty_folder(self.site / "_noxrig")
            for name, source in (modules or {}).items():
                (self.site / name).write_text(source, encoding="utf-8")
        storage.write_record(record_path, {"key": key, "seal": self._contents_digest(), **contents})

    def _install_wheels(self, wheels: Sequence[Wheel], installed: Mapping[str, Sequence[str]]) -> None:
        whole = []
        for wheel in wheels:
            shape, digest = installed.get(wheel.metadata.name, ("", ""))
            if shape != wheel.shape:
                whole.append(wheel.path)
            elif digest != wheel.digest:
                wheel.overwrite(self.site)
        if whole:
            with uv.scratch() as scratch:  # uv misreads a path that holds `#` or `%`, as a checkout's may
                arguments = ["--no-deps", "--reinstall", "--no-cache"]
                arguments += [str(shutil.copy(path, scratch)) for path in whole]
                self.install(
                    arguments, "install the wheel", Indexes(no_index=True, connection=self.indexes.connection)
                )

    def install(self, arguments: Sequence[str], doing: str, indexes: Indexes) -> None:
        # Copies, because through a hard link a test could alter uv's cache, and so every later environment.
        fixed = [
            "pip",
            "install",
            "--quiet",
            "--link-mode",
            "copy",
            *(["--offline"] if self.offline else []),
            *arguments,
        ]

        settings = self.spec.settings.for_uv(INSTALLING) if self.spec else None

        def run(target: Sequence[str]) -> None:
            uv.run([*fixed, *target], doing, scratch, indexes, self.root, self.executor.tags, settings)

        with uv.scratch() as scratch:
            self.executor.install(self.folder, run)

    def _install_lock(self, lock: Lock) -> None:
        """Installs the pins of each tied index from it alone. A git commit stands in for a hash."""
        from noxrig.locks import index_pages

        spec = self.spec or LockSpec(self.executor.interpreter.python, ())
        groups: dict[tuple[str | None, bool], list[Pin]] = {}
        for pin in lock.pins:
            groups.setdefault((pin.index, bool(pin.hashes)), []).append(pin)
        # The hashes say which files are right, so any of the usual indexes may serve them.
        common = ["--index-strategy", "unsafe-first-match", *(o for o in spec.options if o != "--pre")]
        unchecked = (
            self.exact or len(groups) > 1 or spec.overrides or "dependency-metadata" in spec.settings.values
        )
        common += ["--no-deps"] if unchecked else []
        common += ["--excludes", self._list("excluded", spec.excluded)] if spec.excluded else []
        if limits := spec.settings.values.get("build-constraint-dependencies"):
            common += ["--build-constraints", self._list("build-constraints", limits)]
        try:
            for (index, hashed), pins in groups.items():
                arguments = [*common, "-r", self._list("lock", [Lock(tuple(pins)).render()])]
                indexes = spec.settings.tied(index, self.indexes)
                indexes = index_pages.without_mirrors(indexes, (pin.name for pin in pins))
                self.install(
                    [*arguments, *(["--require-hashes"] if hashed else [])], "install the lock", indexes
                )
        except ProjectError as error:
            if self.exact:
                raise
            if "Hash mismatch" in error.message:
                hint = "if you trust the index's file, run `noxrig lock --upgrade-package NAME`"
            elif re.search("depends on|must be pinned", error.message):
                hint = "the lock was edited, and no longer holds together; `noxrig lock` mends it"
            else:
                raise
            raise ProjectError(error.message, hint) from None

    def _list(self, name: str, lines: Sequence[str]) -> str:
        (path := self.folder / f"{name}.txt").write_text("\n".join(lines), encoding="utf-8")
        return str(path)

    def _install_editable(self, editable: Editable) -> None:
        from noxrig.locks import index_pages

        pins = self.folder / "build-pins.txt"
        pins.write_text(Lock(editable.build_lock.pins).render(), encoding="utf-8")
        arguments = ["--no-deps", "--reinstall", "--build-constraints", pins.as_uri()]
        arguments += [word for folder in editable.folders for word in ("--editable", folder.as_uri())]
        indexes = index_pages.without_mirrors(self.indexes, (pin.name for pin in editable.build_lock.pins))
        self.install(arguments, "install the checkout", indexes)

    def _contents_digest(self) -> str:
        found = hashlib.sha256()
        waiting = [os.fspath(self.folder)] if self.folder.is_dir() else []
        while waiting:
            try:
                items = sorted(os.scandir(waiting.pop()), key=lambda item: item.name)
            except PermissionError:
                return "unreadable"
            for item in items:
                if item.name not in ("__pycache__", ".DS_Store"):
                    is_folder = file_status.is_folder(item)
                    waiting += [item.path] if is_folder else []
                    stamp = is_folder or manifests.stamp(file_status.lstat(item.path))
                    found.update(ascii((item.path, stamp)).encode())
        return found.hexdigest()
