"""Runs the examples in docstrings against the wheel that this tree builds."""

import re
import zipfile

from noxrig.checks import built_project
from noxrig.checks.built_project import BuiltProject
from noxrig.checks.context import CheckContext
from noxrig.checks.outcomes import Finding, Outcome, judged, skipped
from noxrig.console.terminal import counted
from noxrig.project import pytest_settings
from noxrig.project.declarations import Project

_PROMPT = re.compile(rb"""(?m)(^|"{3}|'{3})[ \t]*>{3} """)


def run(context: CheckContext) -> Outcome:
    settings, found = context.settings, built_project.for_projects(context)
    findings, examples = [], 0
    for built in found:
        modules = {n: m for n, m in _with_examples(built).items() if n not in settings.doctests_ignore}
        if not modules:
            continue
        environment = built.opened.environment()
        environment.prepare(built.opened.locks.tests, list(built.wheels.values()))
        options = (
            _pytest_options(built.project) if settings.doctests_options is None else settings.doctests_options
        )
        request = {"modules": modules, "options": options, "setup": settings.doctests_setup}
        for test in built.run("run_doctests", environment, request):
            if test["name"] in settings.doctests_ignore:
                continue
            examples += test["examples"]
            path = built.source_of(modules[test["module"]]) or built.build_file
            findings += [
                Finding(path, line, f"{test['name']}: {text}", _fix(test["name"], text))
                for line, text in test["faults"]
            ]
    if not (examples or findings):
        return skipped("no docstring has an example" if found else "no job builds a package here")
    return judged(findings, counted(examples, "example"))


def _fix(name: str, fault: str) -> str:
    if missing := re.search(r"NameError: name '(\w+)'", fault):
        return f"define `{missing[1]}` in the example, or for every example in `checks.doctests.setup`"
    return f"mend the example or the code, or add `{name}` to `checks.doctests.ignore`"


def _with_examples(built: BuiltProject) -> dict[str, str]:
    with zipfile.ZipFile(built.wheel.path) as archive:
        sources = (re.fullmatch(r"(?:[^/]+\.data/\w+lib/)?(.+\.py)", name) for name in archive.namelist())
        members = [found[1] for found in sources if found and _PROMPT.search(archive.read(found[0]))]
    named = {built_project.module_of(member): member for member in members}
    return {name: member for name, member in named.items() if name and not name.endswith("__main__")}


def _pytest_options(project: Project) -> list[str]:
    """The project's `doctest_optionflags`, or else pytest's default."""
    given = pytest_settings.read(project).get("doctest_optionflags")
    return ["ELLIPSIS"] if given is None else re.findall(r"[A-Z_]+", str(given))
