"""Checks that each wheel builds, is small, has no unwanted files, and imports in a clean install."""

import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from noxrig.checks import built_project, sdist
from noxrig.checks.built_project import BuiltProject
from noxrig.checks.context import CheckContext
from noxrig.checks.outcomes import Finding, Outcome, judged, skipped
from noxrig.checks.settings import Settings
from noxrig.console.terminal import size
from noxrig.locks import dependency_paths, requirements_file, spec
from noxrig.locks.lockfile import Lock
from noxrig.project import packages
from noxrig.project.declarations import normalise

# Each matches up to the stray folder or file, so that a folder is named once.
_STRAYS = {
    "a cache": re.compile(
        r"(.*?/)??((__pycache__|\.\w+_cache|\.hypothesis|\.ipynb_checkpoints|\.tox|\.nox|\.git)/"
        r"|([^/]*\.(py[co]|orig|rej|swp)|\.DS_Store|\.coverage)$)"
    ),
    "tests": re.compile(r"test/|(.*?/)??(tests/|(test_[^/]*|[^/]*_test|tests|conftest)\.py$)"),
}
_DEFINES = re.compile(rb"(?m)^(async def|def|class) ")
_TESTS = re.compile(rb"(?m)^[ \t]*(async def|def) test|^class Test|\bTestCase\b")


def run(context: CheckContext) -> Outcome:
    found = built_project.for_projects(context)
    if not found:
        return skipped("no job builds a package here")
    findings = [
        finding
        for built in found
        for look in (_size, _strays, _imports, sdist.findings)
        for finding in look(built, context.settings)
    ]
    return judged(
        findings, ", ".join(f"{b.wheel.path.name} ({size(b.wheel.path.stat().st_size)})" for b in found)
    )


def _size(built: BuiltProject, settings: Settings) -> Iterator[Finding]:
    path, limit = built.wheel.path, settings.wheel_max_size
    if path.stat().st_size > limit:
        with zipfile.ZipFile(path) as archive:
            largest = sorted(archive.infolist(), key=lambda entry: -entry.compress_size)[:3]
        message = f"{path.name} is {size(path.stat().st_size)}, over the size limit of {size(limit)}"
        lines = "".join(f"\n{size(entry.compress_size):>10}  {entry.filename}" for entry in largest)
        fix = "leave files out, or raise `checks.wheel.max_size` in ci/rig.yaml"
        yield Finding(built.build_file, 1, message + lines, fix)


def _strays(built: BuiltProject, settings: Settings) -> Iterator[Finding]:
    told = set()
    for member in built.wheel.members:
        if member not in settings.wheel_ignore and (stray := _stray(built, member)) and stray not in told:
            told.add(stray)
            kind, name = stray
            fix = f"exclude it in {built.build_file}, or add `{name}` to `checks.wheel.ignore`"
            yield Finding(
                built.source_of(member) or built.build_file, 1, f"the wheel holds {kind}: {name}", fix
            )


def _stray(built: BuiltProject, member: str) -> tuple[str, str] | None:
    for kind, pattern in _STRAYS.items():
        if (found := pattern.match(member)) and not (found[0].endswith(".py") and _is_code(built, member)):
            # An inner `test/` may be a library, as Django's is, so only the tests in it give it away.
            return kind, re.sub(r"(?<=/test/).*", "", found[0]) if kind == "tests" else found[0]
    return None


def _is_code(built: BuiltProject, member: str) -> bool:
    """Whether a module with a test-like name is real code: `t_test.py` may be statistics."""
    source = None if member.endswith("conftest.py") else built.source_of(member)
    text = (built.opened.tree / source).read_bytes() if source else b""
    return bool(_DEFINES.search(text) and not _TESTS.search(text))


def _imports(built: BuiltProject, settings: Settings) -> Iterator[Finding]:
    wheel = built.wheel
    members = [member for member in wheel.members if not _stray(built, member)]
    modules = {name: member for member in members if (name := built_project.module_of(member))}
    tops = [
        name
        for name, member in modules.items()
        if not any(name[:at] in modules for at, character in enumerate(name) if character == ".")
        and member not in settings.wheel_ignore
        and not name.endswith("__main__")
    ]
    own = packages.find(built.project, wheel.metadata.name, list(built.opened.manifest.entries))
    # With no package of its own, a project may be only a list of dependencies.
    if not wheel.members and (own or not wheel.metadata.requires):
        yield Finding(
            built.build_file, 1, f"{wheel.path.name} holds no module", "tell the backend where the package is"
        )
    environment = built.opened.environment("bare")
    environment.prepare(_declared(built), list(built.wheels.values()))
    inner = {
        name: member
        for name, member in modules.items()
        if name.rpartition(".")[0] in modules
        and member.endswith(".py")
        and member not in settings.wheel_ignore
    }
    answer = built.run(
        "check_imports", environment, {"modules": tops, "inner": inner, "project": wheel.metadata.name}
    )
    if not answer["faults"]:
        yield from _lacking(built, modules, answer["imports"])
    for fault in answer["faults"]:
        source = built.source_of(fault["file"])
        fix = "make it import where only the wheel and its dependencies are installed"
        if missing := fault["missing"]:
            ours = any(name.partition(".")[0] == missing.partition(".")[0] for name in modules)
            fix = (
                f"ship {missing} in the wheel"
                if ours
                else f"ship {missing}, or declare the dependency that has it"
            )
        message = f"{fault['what']} fails in a clean install: {fault['error']}"
        yield Finding(source or built.build_file, fault["line"] if source else 1, message, fix)


def _lacking(built: BuiltProject, modules: Mapping[str, str], imports: Sequence[Any]) -> Iterator[Finding]:
    """Reports imports in submodules that a clean install cannot satisfy, without running them."""
    optional = [normalise(re.split(r"[^\w.-]", text)[0]) for text in built.wheel.metadata.requires]
    optional.append("pytest")  # a module that imports it is a plug-in, or a helper for others' tests
    told = set()
    for member, line, name, has_top in imports:
        place, path = (built.source_of(member) or built.build_file, line), name.replace(".", "/")
        top = name.partition(".")[0]
        if has_top and name not in modules and name not in told:
            if top in modules and (built.source_of(f"{path}.py") or built.source_of(f"{path}/__init__.py")):
                told.add(name)
                fix = f"ship it: name it among the packages in {built.build_file}"
                yield Finding(*place, f"this imports {name}, which is not in the wheel", fix)
        elif not has_top and top not in told and not any(normalise(top) in each for each in optional):
            told.add(top)
            fix = f"declare it, as an extra if it is optional, or add `{member}` to `checks.wheel.ignore`"
            yield Finding(*place, f"this imports {top}, which a clean install lacks", fix, warning=True)


def _declared(built: BuiltProject) -> Lock:
    """The part of the job's lock that `pip install WHEEL` would bring."""
    lock, python = built.opened.locks.tests, built.opened.cell.python
    siblings = {wheel.metadata.name: wheel.metadata for wheel in built.wheels.values()}
    starts, waiting = [], [(built.wheel.metadata.name, frozenset[str]())]
    for name, extras in waiting:  # grows
        asked = (
            requirements_file.wanted(text, name, f"the wheel of {name}") for text in siblings[name].requires
        )
        for item in spec.applying(asked, python, extras):
            if item.name not in siblings:
                starts.append((name, item.name))
            elif (item.name, item.extras) not in waiting:
                waiting.append((item.name, item.extras))
    reached = dependency_paths.shortest(lock, starts)
    return replace(lock, pins=tuple(pin for pin in lock.pins if pin.name in reached))
