"""Reads a project's build settings, dependencies and groups, without running any of its code."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from noxrig.errors import UsageError, did_you_mean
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

    @cached_property
    def pyproject(self) -> Mapping[str, Any]:
        return read_toml(self.folder / "pyproject.toml")

    @property
    def buildable(self) -> bool:
        """False for a folder whose pyproject.toml only configures tools, or says that it is no package."""
        if False in (
            table(self.pyproject, "tool", "uv").get("package"),
            table(self.pyproject, "tool", "poetry").get("package-mode"),
        ):
            return False
        declared = "project" in self.pyproject or "build-system" in self.pyproject
        return declared or (self.folder / "setup.py").is_file() or "[metadata]" in self.text("setup.cfg")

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
        if not declared and not self.buildable:
            return Metadata("", "", (), ())
        dynamic = set(self._strings(declared, "dynamic"))
        if "name" not in declared or dynamic & {"dependencies", "optional-dependencies", "requires-python"}:
            return None
        requires = self._strings(declared, "dependencies")
        extras = table(declared, "optional-dependencies")
        for extra in extras:
            requires += [_for_extra(text, normalise(extra)) for text in self._strings(extras, extra)]
        name, python = normalise(str(declared["name"])), str(declared.get("requires-python", ""))
        return Metadata(name, python, tuple(requires), tuple(map(normalise, extras)))

    @cached_property
    def groups(self) -> Mapping[str, Any]:
        """The dependency groups, those of Poetry, Hatch, PDM and uv among them, by normalised name."""
        poetry = table(self.pyproject, "tool", "poetry")
        old = {name: table(poetry, "group", name, "dependencies") for name in table(poetry, "group")}
        old.setdefault("dev", table(poetry, "dev-dependencies"))
        groups = {name: _from_poetry(entries) for name, entries in old.items() if entries}
        for name in table(self.pyproject, "tool", "hatch", "envs"):
            env = table(self.pyproject, "tool", "hatch", "envs", name)
            if entries := [*env.get("dependencies", ()), *env.get("extra-dependencies", ())]:
                groups[{"hatch-test": "test", "default": "dev"}.get(name, name)] = entries
        groups.update(table(self.pyproject, "tool", "pdm", "dev-dependencies"))
        if of_uv := table(self.pyproject, "tool", "uv").get("dev-dependencies"):
            groups["dev"] = of_uv
        groups.update(table(self.pyproject, "dependency-groups"))
        return {normalise(name): entries for name, entries in groups.items()}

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


def _from_poetry(entries: Mapping[str, Any]) -> list[str]:
    found = []
    for name, entry in entries.items():
        for choice in entry if isinstance(entry, list) else [entry]:
            fields = choice if isinstance(choice, dict) else {"version": choice}
            extras = f"[{','.join(fields['extras'])}]" if fields.get("extras") else ""
            pythons = re.findall(r"([<>=!~]+)([\d.*]+)", _poetry_range(fields.get("python", "*")))
            markers = [f'python_full_version {sign} "{version}"' for sign, version in pythons]
            markers += [f"({fields['markers']})"] if "markers" in fields else []
            marker = f" ; {' and '.join(markers)}" if markers else ""
            found.append(f"{name}{extras}{_poetry_range(fields.get('version', '*'))}{marker}")
    return found


def _poetry_range(text: object) -> str:
    """Poetry's `^1.2`, `~1.2` and bare versions as standard specifiers. Of alternatives, the last."""
    parts = []
    for sign, version in re.findall(r"(\^|~=?|[<>=!]*)\s*(\d[\w.*+]*)", str(text).rpartition("|")[2]):
        numbers = [int(number) for number in re.findall(r"\b\d+", version)]
        if sign in ("^", "~"):
            first = next((at for at, number in enumerate(numbers) if number), len(numbers) - 1)
            bumped = first if sign == "^" else min(1, len(numbers) - 1)
            parts += [f">={version}", "<" + ".".join(map(str, [*numbers[:bumped], numbers[bumped] + 1]))]
        else:
            parts.append(f"{sign if sign not in ('', '=') else '=='}{version}")
    return ",".join(parts)
