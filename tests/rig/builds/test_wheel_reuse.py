"""A wheel is reused only where no file that could shape it has changed."""

import sqlite3
from contextlib import closing

import pytest

from noxrig.builds.declarative import is_declarative
from noxrig.project.declarations import Project

BACKENDS = {
    "flit_core": "flit_core.buildapi",
    "hatchling": "hatchling.build",
    "pdm-backend": "pdm.backend",
    "poetry-core": "poetry.core.masonry.api",
    "setuptools": "setuptools.build_meta",
    "uv_build": "uv_build",
}
CONFIG = "python: HERE\nrequirements: []\ncommand: python check.py"
READ = (
    "import setuptools, sqlite3\n(text,) = sqlite3.connect('data.db').execute('SELECT * FROM t').fetchone()\n"
)


def pyproject(backend, more='version = "1.0"', plugin=""):
    requires = [f"{backend}>=0.1", *([plugin] if plugin else [])]
    return f"""
[build-system]
requires = {requires}
build-backend = "{BACKENDS[backend]}"
[project]
name = "pkg"
{more}
"""


def store(project, text):
    (project.root / "data.db").unlink(missing_ok=True)
    with closing(sqlite3.connect(project.root / "data.db")) as database, database:
        database.execute("CREATE TABLE t AS SELECT ?", [text])


@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.usefixtures("symlinks")
def test_state_behind_a_link_tests_the_new_wheel(project, tmp_path, committed):
    (tmp_path / "elsewhere").mkdir()
    (project.root / ".noxrig").symlink_to(tmp_path / "elsewhere")
    check = "import pkg\nassert 'site-packages' in pkg.__file__\nassert pkg.VALUE"
    project.package().write({"check.py": check}).config(CONFIG)
    if committed:
        project.commit()
    project.test()
    assert project.test().cell["cached"]
    cell = project.write({"pkg/__init__.py": "VALUE = 0"}).test(expect=1).cell
    assert f'File "{project.root}/check.py", line 3' in project.read(cell["log"])


def test_a_file_that_setup_py_reads_through_sqlite_rebuilds_the_wheel(project):
    setup = READ + "open('pkg/made.py', 'w').write(text)\nsetuptools.setup(packages=['pkg'])"
    project.write({"pyproject.toml": pyproject("setuptools"), "setup.py": setup, "pkg/__init__.py": ""})
    project.write({"check.py": "from pkg.made import GOOD\nassert GOOD"}).config(CONFIG)
    for text, expect in (("GOOD = 1", 0), ("GOOD = 0", 1)):
        store(project, text)
        project.test(expect=expect)


def test_dependencies_that_setup_py_reads_through_sqlite_are_followed(project, index):
    for version in ("1.0", "2.0"):
        index.add("liba", version)
    setup = READ + "setuptools.setup(name='pkg', packages=['pkg'], install_requires=[text])"
    project.write({"setup.py": setup, "pkg/__init__.py": ""}).config(CONFIG)
    project.write({"check.py": "import liba\nassert liba.VERSION == '1.0'"})
    store(project, "liba<2")
    project.test()
    store(project, "liba>=2")
    assert "Refreshed" in project.test(expect=1).err
    store(project, "liba<2")
    assert "asks for liba<2" in project.run("lock", "--check", expect=1).err


def test_a_declarative_build_is_repeated_only_for_what_it_ships_or_names(project):
    settings = pyproject("hatchling", 'dynamic = ["version"]\n[tool.hatch.version]\npath = "about.py"')
    project.write({"pyproject.toml": settings, "about.py": "VERSION = '1'", "pkg/__init__.py": ""})
    project.config(CONFIG)

    def built_after(files):
        project.write(files).test()
        (output,) = project.root.glob(".noxrig/cells/*/build/output")
        return (output / "answer.json").stat().st_ctime_ns

    first = built_after({"check.py": "A = 1"})
    assert built_after({"check.py": "A = 2"}) == first
    second = built_after({"pkg/__init__.py": "B = 1"})
    assert first < second < built_after({"about.py": "VERSION = '2'"})


def test_an_edit_to_a_docstring_runs_the_commands_once(project):
    project.write({"pyproject.toml": pyproject("flit_core", 'version = "1"\ndynamic = ["description"]')})
    project.write({"check.py": "print('ran')"}).config(CONFIG)
    for word in ("One", "Two"):
        assert project.write({"pkg/__init__.py": f'"""{word}."""'}).test().err.count("ran\n") == 1


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_plain_backend_is_declarative_until_it_has_a_plug_in(project, backend):
    assert is_declarative(Project(project.write({"pyproject.toml": pyproject(backend)}).root, "."))
    project.write({"pyproject.toml": pyproject(backend, plugin="some-plugin")})
    assert not is_declarative(Project(project.root, "."))


@pytest.mark.parametrize(
    ("backend", "more", "files"),
    [
        ("flit_core", 'dynamic = ["version"]', {}),
        ("hatchling", "[tool.hatch.build.targets.wheel.hooks.custom]", {}),
        ("hatchling", "[tool.hatch]\nmetadata = {hooks = {custom = {}}}", {}),
        ("hatchling", "[tool.hatch.version]\nsource = 'code'", {}),
        ("hatchling", "", {"hatch.toml": "[build.hooks.custom]"}),
        ("pdm-backend", "[tool.pdm.version]\nsource = 'call'", {}),
        ("pdm-backend", "", {"pdm_build.py": ""}),
        ("poetry-core", "[tool.poetry]\nbuild = 'make.py'", {}),
        ("poetry-core", "[tool.poetry.build]\nscript = 'make.py'", {}),
        ("setuptools", "", {"setup.py": ""}),
        ("setuptools", "", {"setup.cfg": "[metadata]\nversion = attr: pkg.VERSION"}),
        ("setuptools", "[tool.setuptools.dynamic]\nversion = {attr = 'pkg.VERSION'}", {}),
        ("setuptools", "[tool.setuptools.cmdclass]\nbuild_py = 'make.Build'", {}),
    ],
)
def test_a_build_that_can_run_the_projects_code_is_not_declarative(project, backend, more, files):
    project.write({"pyproject.toml": pyproject(backend, more), **files})
    assert not is_declarative(Project(project.root, "."))
