"""Adds to the chosen requirements what a source archive's tests import, or its settings for pytest need."""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from noxrig.project import own_lock, pytest_settings
from noxrig.project.declarations import Metadata, Project, normalise
from noxrig.project.default_requirements import RequirementSources
from noxrig.project.defaults import offers, suite

# The only packages that are installed for an import alone. Any other name might be anyone's on the index.
_TEST_LIBRARIES = """
    freezegun hypothesis mock parameterized pretend pyfakefs pytest-asyncio pytest-cov pytest-mock
    pytest-timeout pytest-xdist requests-mock responses testfixtures time-machine
""".split()
_OPTIONS = {
    r"--(no-)?cov\b": "pytest_cov",
    r"(?<![\w-])-n ?(auto|logical|\d)|--numprocesses|--dist\b": "pytest_xdist",
    r"--timeout\b|'timeout':": "pytest_timeout",
    r"asyncio[-_]mode": "pytest_asyncio",
}
_NOT_FOR_TESTS = re.compile(r"doc|lint|typ|mypy|style|release|build|publish|bench")


def added_to(found: RequirementSources, project: Project, metadata: Metadata) -> RequirementSources:
    sources, lines = list(found.sources), list(found.lines)
    present = offers.packages(project, metadata, ["extra:", *sources, *lines]) | {"pytest", metadata.name}
    settings = str(pytest_settings.read(project))
    imports = [
        *suite.imports(project),
        *(name for sign, name in _OPTIONS.items() if re.search(sign, settings)),
    ]
    offered = {
        source: offers.packages(project, metadata, [source])
        for source in offers.declared(project, metadata)
        if _may_add(project, found, source)
    }
    for module in sorted({name.partition(".")[0] for name in imports} - sys.stdlib_module_names):
        if any(offers.provides(name, module) for name in present) or _is_local(project, module):
            continue
        having = [s for s, names in offered.items() if any(offers.provides(name, module) for name in names)]
        if having:
            sources.append(min(having, key=lambda source: len(offered[source])))
            present |= offered[sources[-1]]
        elif not found.lock:
            stated = [
                text for text in _tests_require(project) if offers.provides(offers.name_of(text), module)
            ]
            lines += stated or [name for name in _TEST_LIBRARIES if name == normalise(module)]
    # A module of the project's own that is named for an extra needs that extra.
    own = (name.split(".") for name in imports if _is_local(project, name.partition(".")[0]))
    named = sorted({f"extra:{normalise(part)}" for parts in own for part in parts[1:]} & offered.keys())
    sources += [source for source in named if not offered[source] <= present]
    return replace(found, sources=tuple(sources), lines=tuple(lines))


def _may_add(project: Project, found: RequirementSources, source: str) -> bool:
    kind, _, name = source.partition(":")
    if _NOT_FOR_TESTS.match(name) or f"'{name}'" in str(project.tool("uv").get("conflicts")):
        return False
    if found.lock and own_lock.kind_of(found.lock) == "pylock.toml":
        return False
    return not found.lock or own_lock.locks_group(found.lock, project, name, extra=kind == "extra")


def _is_local(project: Project, module: str) -> bool:
    starts = (project.folder / folder / module for folder in (".", "src", "lib", "tests", "test"))
    return any(start.is_dir() or start.with_suffix(".py").is_file() for start in starts)


def _tests_require(project: Project) -> Iterator[str]:
    """What setup.py or setup.cfg lists for `setup.py test`. No wheel's metadata has it."""
    if listed := re.search(r"(?m)^tests_require\s*=(.*(?:\n[ \t]+.*)*)", project.text("setup.cfg")):
        yield from filter(None, (line.partition("#")[0].strip() for line in listed[1].splitlines()))
    text = project.text("setup.py")
    name = re.search(r"\btests_require\s*=\s*(\w+)", text)
    start = rf"\b(?:tests_require|{name[1] if name else 'tests_require'})\s*=\s*"
    if listed := re.search(start + r"""(\[(?:"[^"]*"|'[^']*'|#.*|[\s,])*\])""", text):
        import ast

        with suppress(SyntaxError, ValueError):
            yield from ast.literal_eval(listed[1])
