"""A project on a Python that can trace, whatever Python runs these tests."""

import re

import pytest

from noxrig.machine.interpreters import Interpreters


@pytest.fixture(scope="session")
def tracing_python():
    found = [str(python) for python in Interpreters().installed(12)]
    if not found:
        pytest.skip("this needs a Python from 3.12 on")
    return found[0]


@pytest.fixture
def traced(project, tracing_python):
    def configure(text=""):
        return project.config(f"python: '{tracing_python}'\n{text}")

    def edit(path, old, new):
        assert old in project.read(path)
        project.write({path: project.read(path).replace(old, new)})

    def ran(cell):
        """The names of the tests that a cell ran."""
        return set(re.findall(r'<testcase [^>]*?\bname="(\w+)', project.read(cell["junit"])))

    project.configure, project.edit, project.ran = configure, edit, ran
    project.cell = f"test-{tracing_python}"
    return configure().package()
