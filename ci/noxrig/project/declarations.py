"""Reads a project's build settings, dependencies and groups, without running any of its code."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

from noxrig.errors import UsageError, did_you_mean
from noxrig.machine.indexes import local_folder
from noxrig.project import hatch, poetry, shapes
from noxrig.system import storage
from noxrig.system.text_files import read_toml, table

_GIT_VERSIONING = re.compile(
    r"""setuptools[-_]scm|flit[-_]scm|hatch[-_]vcs|vcs[-_]versioning|versioneer|versioningit
    |(dynamic|git)[-_]versioning|dunamai|miniver
    |\bpbr\b|source\s*=\s*.scm|["']git["']|\bgit\ (describe|rev-|log|tag)""",
    re.VERBOSE,
)
# Backends that ask for nothing beyond `build-system.requires` unless a hook or `setup_requires` says so.
_PLAIN_BACKENDS = ("setuptools", "hatchling", "flit_core", "poetry", "uv_build", "pdm")


def normalise(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


@dataclass(frozen=True)
class Metadata:
    name: str
    requires_python: str
    # As in a wheel: what an extra adds carries the marker `extra == "NAME"`.
    requires: tuple[str, ...]
    extras: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> Metadata:
        from email.parser import HeaderParser

        fields = HeaderParser().parsestr(text.partition("\n\n")[0])
        return cls(
            normalise(fields.get("Name", "")),
            fields.get("Requires-Python", ""),
            tuple(fields.get_all("Requires-Dist", [])),
            tuple(normalise(extra) for extra in fields.get_all("Provides-Extra", [])),
        )

    def relative_to(self, folder: Path, top: Path) -> Metadata:
        """Makes local requirements under `top` relative to `folder`, where the project was built."""

        def relative(match: re.Match[str]) -> str:
            path = local_folder(match[0])
            inside = path and Path(os.path.normpath(path)).is_relative_to(top)
            return (
                f"file:./{quote(Path(os.path.relpath(path, folder)).as_posix())}"
                if path and inside
                else match[0]
            )

        return replace(
            self, requires=tuple(re.sub(r"\bfile://[^\s#]+", relative, text) for text in self.requires)
        )

    def without_paths(self) -> Metadata:
        return replace(self, requires=tuple(re.sub(r"\bfile:\S+", "", text) for text in self.requires))


@dataclass(frozen=True)
class Project:
    root: Path
    path: str  # from the root; "." for the root itself
    # A snapshot to read its files from, in place of the root.
    snapshot: Path | None = field(default=None, compare=False)

    @property
    def folder(self) -> Path:
        return (self.snapshot or self.root) / self.path

    def file(self, name: str) -> str:
        """A file of the project, as a path from the root."""
        return posixpath.normpath(posixpath.join(self.path, name))

    def near(self, path: str | Path) -> str:
        """Converts a path from the project's folder to one from the root, which may start with `..`."""
        return storage.from_root(os.path.join(self.root, self.path, path), self.root)

    @property
    def is_outside(self) -> bool:
        return self.path.partition("/")[0] == ".."

    def tool(self, *keys: str) -> dict[str, Any]:
        """The table of pyproject.toml under `tool` and these keys."""
        return table(self.pyproject, "tool", *keys)

    def where(self, key: str, name: str = "pyproject.toml") -> str:
        """The file and line of a key, as an error shows them."""
        found = re.search(
            rf"""(?m)^[^#\n]*(?<![\w-]){re.escape(key)}["']?\s*[=\]]""", text := self.text(name)
        )
        return f"{self.file(name)}:{text.count(chr(10), 0, found.start()) + 1 if found else 1}"

    @cached_property
    def pyproject(self) -> Mapping[str, Any]:
        return self.checked_toml("pyproject.toml", shapes.PYPROJECT)

    def checked_toml(self, name: str, shape: Mapping[str, Any]) -> dict[str, Any]:
        document = read_toml(self.folder / name)
        for keys, expected in shapes.faults(document, shape):
            raise UsageError(f"{self.where(keys[-1], name)}: `{'.'.join(keys)}` must be {expected}")
        return document

    @property
    def buildable(self) -> bool:
        """False for a folder whose pyproject.toml only configures tools, or says that it is no package."""
        flags = ("uv", "package"), ("poetry", "package-mode"), ("pdm", "distribution")
        if any(self.tool(name).get(key) is False for name, key in flags):
            return False
        declared = "project" in self.pyproject or "build-system" in self.pyproject
        return declared or (self.folder / "setup.py").is_file() or "[metadata]" in self.text("setup.cfg")

    @property
    def may_be_application(self) -> bool:
        """Whether it names no way to build it, and so is not a package unless setuptools can build it."""
        declared = "build-system" in self.pyproject or self.tool("uv").get("package")
        return not declared and not (self.folder / "setup.py").is_file()

    @property
    def config_settings(self) -> dict[str, Any]:
        """The settings that uv would pass to the build backend."""
        name = normalise(str(table(self.pyproject, "project").get("name")))
        return {**self.tool("uv", "config-settings"), **self.tool("uv", "config-settings-package", name)}

    @property
    def backend(self) -> str:
        return str(
            table(self.pyproject, "build-system").get("build-backend", "setuptools.build_meta:__legacy__")
        )

    @property
    def backend_path(self) -> list[str]:
        return self._strings(table(self.pyproject, "build-system"), "backend-path")

    @property
    def build_requires(self) -> list[str]:
        system = table(self.pyproject, "build-system")
        return self._strings(system, "requires") if "requires" in system else ["setuptools>=40.8.0"]

    @property
    def backend_may_ask(self) -> bool:
        """Whether the backend may name more build requirements when it runs."""
        hooks = ".hooks" in self.text("pyproject.toml")
        return (
            hooks or "setup_requires" in self._build_scripts or not self.backend.startswith(_PLAIN_BACKENDS)
        )

    @cached_property
    def versioned_by_git(self) -> bool:
        scripts = [path.name for path in self.folder.glob("*.py") if re.search("version|build", path.name)]
        return bool(_GIT_VERSIONING.search(self._build_scripts + "".join(map(self.text, scripts))))

    @property
    def varies_by_python(self) -> bool:
        """Whether setup.py may describe another wheel on another Python."""
        return bool(re.search(r"version_info|sys\.(hex)?version|python_version\(", self.text("setup.py")))

    @property
    def measures_coverage(self) -> bool:
        settings = "".join(map(self.text, ("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini")))
        return bool(re.search(r"addopts\s*=.*(\n[ \t]+.*)*--cov", settings))

    @cached_property
    def static_metadata(self) -> Metadata | None:
        """The metadata in pyproject.toml, or None if only the build backend knows it."""
        declared = table(self.pyproject, "project")
        dynamic = set(self._strings(declared, "dynamic"))
        if not self.buildable and self.tool("poetry", "dependencies") and "dependencies" not in declared:
            return self._poetry_application()
        if not self.buildable and not declared:
            return Metadata("", "", (), ())
        unstated = dynamic & {"dependencies", "optional-dependencies", "requires-python"}
        if self.buildable and ("name" not in declared or unstated):
            return None
        requires = self._strings(declared, "dependencies")
        extras = table(declared, "optional-dependencies")
        for extra in extras:
            requires += [_for_extra(text, normalise(extra)) for text in self._strings(extras, extra)]
        name, python = normalise(str(declared.get("name", ""))), str(declared.get("requires-python", ""))
        return Metadata(name, python, tuple(requires), tuple(map(normalise, extras)))

    def _poetry_application(self) -> Metadata:
        """No backend describes a project that is not a package, so its tables are read here."""
        extras = {
            normalise(name): set(map(normalise, names))
            for name, names in self.tool("poetry", "extras").items()
        }
        requires = []
        for name, fields in poetry.entries(self.tool("poetry", "dependencies")):
            text = poetry.requirement(name, fields)
            having = (extra for extra, names in extras.items() if normalise(name) in names)
            requires += [_for_extra(text, extra) for extra in having] if fields.get("optional") else [text]
        python = poetry.specifier(self.tool("poetry", "dependencies").get("python", "*"))
        return Metadata("", python, tuple(requires), tuple(extras))

    @cached_property
    def groups(self) -> Mapping[str, Any]:
        """The dependency groups, those of Poetry, Hatch, PDM and uv among them, by normalised name."""
        standard = table(self.pyproject, "dependency-groups")
        groups: dict[str, Any] = {**self._poetry_groups(), **self.tool("pdm", "dev-dependencies"), **standard}
        groups.update(self._hatch_groups(standard={**self.tool("pdm", "dev-dependencies"), **standard}))
        if of_uv := self._strings(self.tool("uv"), "dev-dependencies"):
            groups["dev"] = [*of_uv, *standard.get("dev", ())]
        return {normalise(name): entries for name, entries in groups.items()}

    def _poetry_groups(self) -> dict[str, list[Any]]:
        tables = {name: self.tool("poetry", "group", name) for name in self.tool("poetry", "group")}
        tables.setdefault("dev", {"dependencies": self.tool("poetry", "dev-dependencies")})
        groups = {
            name: [
                *(poetry.requirement(*entry) for entry in poetry.entries(table(own, "dependencies"))),
                *({"include-group": other} for other in own.get("include-groups", ())),
            ]
            for name, own in tables.items()
        }
        return {name: entries for name, entries in groups.items() if entries}

    def _hatch_groups(self, standard: Mapping[str, Any]) -> dict[str, list[Any]]:
        groups = {}
        for name in self.hatch_environments:
            env, group = self.hatch_environment(name), hatch.group_of(name)
            included = env.get("dependency-groups", ())
            entries: list[Any] = hatch.requirements(env, self.folder)
            entries += [{"include-group": other} for other in included if other != group]
            # A standard group of the same name comes first, unless the environment builds on it.
            if entries and (group in included or group not in standard):
                groups[group] = [*standard.get(group, ()), *entries]
        return groups

    @cached_property
    def _hatch(self) -> Mapping[str, Any]:
        of_pyproject, of_file = self.tool("hatch"), self.checked_toml("hatch.toml", shapes.HATCH)
        return {key: {**table(of_pyproject, key), **table(of_file, key)} for key in ("envs", "sources")}

    @property
    def hatch_environments(self) -> Mapping[str, Any]:
        return table(self._hatch, "envs")

    def hatch_environment(self, name: str) -> dict[str, Any]:
        """An environment's settings, with those that it inherits."""
        return hatch.environment(self._hatch, name)

    def group(self, name: str) -> list[str]:
        found: dict[str, list[str]] = {}

        def expand(group: str, above: tuple[str, ...]) -> list[str]:
            where = self.file("pyproject.toml")
            if group in above or len(above) > 50:
                raise UsageError(f"{where}: a cycle of dependency groups: {' -> '.join([*above, group])}")
            if not isinstance(self.groups.get(group), list):
                raise UsageError(
                    f"{where} has no dependency group `{group}`", did_you_mean(group, [*self.groups])
                )
            if group not in found:
                texts: list[str] = []
                for entry in self.groups[group]:
                    other = table(entry).get("include-group")
                    texts += expand(normalise(str(other)), (*above, group)) if other else [str(entry)]
                found[group] = list(dict.fromkeys(texts))
            return found[group]

        return expand(normalise(name), ())

    @cached_property
    def _build_scripts(self) -> str:
        return "".join(map(self.text, ("pyproject.toml", "setup.py", "setup.cfg")))

    def text(self, name: str) -> str:
        """A file of the project's folder, or nothing where it is absent."""
        path = self.folder / name
        return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""

    def _strings(self, parent: Mapping[str, Any], key: str) -> list[str]:
        value = parent.get(key, [])
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise UsageError(f"{self.file('pyproject.toml')}: `{key}` must be a list of strings")
        return list(value)


def _for_extra(text: str, extra: str) -> str:
    requirement, *marker = re.split(r"\s;" if "://" in text else ";", text, maxsplit=1)
    return f'{requirement} ; {"".join(f"({part}) and " for part in marker)}extra == "{extra}"'
