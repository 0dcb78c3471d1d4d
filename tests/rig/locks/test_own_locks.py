"""A project's own lock is installed exactly. Each is written by its real tool."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from noxrig.machine import uv
from noxrig.system import storage

OWNERS = ["poetry==2.5.3", "pdm==2.29.4", "hishel==1.4.0"]
TEST = """
import importlib.metadata, liba, libx
def test_it():
    assert liba.VERSION == "1.0"
    assert "libd" not in {each.name for each in importlib.metadata.distributions()}
"""
GROUPS = 'requires-python = ">=3.10"\n[dependency-groups]\ntest = ["pytest"]\ndocs = ["libd"]\n'
KINDS = ["uv.lock", "pylock.toml", "poetry.lock", "pdm.lock"]


@pytest.fixture(scope="session")
def owners(request):
    folder = Path(
        request.config.rootpath, ".pytest_cache", f"owners-{storage.digest(OWNERS, sys.version)[:12]}"
    )
    with storage.file_lock(folder.with_suffix(".lock")):
        if not (folder / "ready").exists():
            for words in (
                ["venv", "--clear", "--python", sys.executable, folder],
                ["pip", "install", "--python", folder, *OWNERS],
            ):
                subprocess.run([uv.program(), *words], check=True, capture_output=True)
            (folder / "ready").touch()
    return folder / ("Scripts" if os.name == "nt" else "bin")


@pytest.fixture
def own_lock(project, index, request, tmp_path):
    """Writes the project with these dependencies and tables, and has this kind of lock's tool lock it."""

    def write(kind, dependencies, more=""):
        source = {
            "poetry.lock": f'[[tool.poetry.source]]\nname = "own"\nurl = "{index.url}"',
            "pdm.lock": f'[[tool.pdm.source]]\nname = "pypi"\nurl = "{index.url}"',
        }.get(kind, "")
        project.package(dependencies=dependencies, more=f"{GROUPS}{source}\n{more}")
        tool, *words = {
            "uv.lock": "uv lock",
            "pylock.toml": "uv pip compile pyproject.toml --group=test --universal -o pylock.toml",
            "poetry.lock": "poetry lock --no-cache",
            "pdm.lock": "pdm --no-cache lock -G :all",
        }[kind].split()
        program = uv.program() if tool == "uv" else request.getfixturevalue("owners") / tool
        env = {**project.env, "UV_DEFAULT_INDEX": index.url, "UV_PYTHON": sys.executable, "UV_NO_CACHE": "1"}
        env |= {"HOME": str(tmp_path), "PDM_CHECK_UPDATE": "0", "PDM_PYTHON": sys.executable}
        env |= {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}", "VIRTUAL_ENV": sys.prefix}
        done = subprocess.run([program, *words], cwd=project.root, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return project.config("python: HERE")

    return write


@pytest.fixture
def lock(own_lock, index):
    """Writes the project's lock of this kind, with liba held at this version."""
    index.add("liba", "1.0", requires=["libx; extra == 'x'", "libw; sys_platform == 'win32'"])
    index.add("liba", "2.0", requires=["libx; extra == 'x'"])
    for name in ("libx", "libw", "libd"):
        index.add(name)
    return lambda kind, version="1.0": own_lock(kind, [f"liba[x]=={version}"]).write({"test_a.py": TEST})


def why_stale(project, old, new):
    """Makes this edit of pyproject.toml, checks the lock, and takes the edit back."""
    before = project.read("pyproject.toml")
    assert old in before
    said = project.write({"pyproject.toml": before.replace(old, new)}).run("lock", "--check", expect=1).err
    project.write({"pyproject.toml": before})
    return said


@pytest.mark.parametrize("kind", KINDS)
def test_it_is_the_default_and_a_moved_pin_is_installed_blamed_and_read_for_licences(lock, kind):
    project = lock(kind)
    assert f"from {kind}" in project.test("--locked").err
    assert project.test().cell["cached"]
    project.run("lock")
    project.run("lock", "--check")
    assert not list(project.root.glob("*/*_lock_*"))
    packages = {each["name"] for each in project.run("licenses", "--json", expect=None).json["packages"]}
    assert {"liba", "libx", "libw", "pytest"} <= packages
    lock(kind, "2.0").test(expect=1)
    assert project.run("why", "--json", project.cell).json["culprits"][0]["name"] == "liba"


@pytest.mark.parametrize(
    ("kind", "command"), [*zip(KINDS, ["uv lock", "uv export", "poetry lock", "pdm lock"], strict=True)]
)
def test_a_stale_one_is_exit_1_with_its_owners_command(lock, kind, command):
    project = lock(kind)
    before = project.read(kind)
    project.write({"pyproject.toml": project.read("pyproject.toml").replace("==1.0", ">=2")})
    for words in (["test"], ["lock"], ["lock", "--check"]):
        said = project.run(*words, expect=1).text
        assert f"{kind} is stale" in said
        assert command in said
    assert project.read(kind) == before


@pytest.mark.parametrize("kind", KINDS)
def test_its_hashes_are_checked(lock, index, kind):
    project = lock(kind)
    wheel = next(index.folder.glob("liba/*1.0*.whl"))
    project.write({kind: project.read(kind).replace(storage.file_digest(wheel), "0" * 64)})
    assert "Hash mismatch" in project.test(expect=1).cell["reason"]


def test_why_reads_uv_lock_at_an_earlier_commit(lock):
    lock("uv.lock").commit()
    project = lock("uv.lock", "2.0")
    assert project.run("why", "--json", project.cell, "--good", "HEAD").json["culprits"][0]["name"] == "liba"


def test_noxrigs_locks_are_kept_and_a_difference_is_reported(lock, project):
    project.package(dependencies=["liba[x]"], more=GROUPS).config("python: HERE").run("lock")
    assert (
        "they pin liba 2.0 (not 1.0)"
        in lock("uv.lock").package(dependencies=["liba[x]"], more=GROUPS).test(expect=1).err
    )


def test_a_lowest_job_beside_it_does_not_change_the_default(lock):
    project = lock("uv.lock").config("python: HERE\njobs: {test: {}, oldest: {resolution: lowest}}")
    project.run("lock")
    assert [each["path"] for each in project.run("lock", "--check", "--json").json["locks"]][:1] == [
        "uv.lock"
    ]


def test_a_member_started_in_its_folder_uses_the_workspaces_lock_and_groups(project, index):
    index.add("core", "9.0")
    root = '[dependency-groups]\ndev = ["pytest"]\n[tool.uv]\nworkspace.members = ["*"]\n'
    python = 'requires-python = ">=3.10"\n'
    project.write({"pyproject.toml": root + "sources.core.workspace = true"})
    project.package("app", ["core"], "app", python).package("core", folder="core", more=python)
    project.write({"app/test_a.py": "import core\ndef test_it(): assert core.VALUE"})
    argv = [uv.program(), "lock", "--default-index", index.url, "--python", sys.executable]
    subprocess.run(argv, cwd=project.root, env=project.env, check=True, capture_output=True)
    for cwd in ("app", "."):
        assert "uv.lock" in project.test("--python", project.python, cwd=cwd).err
    project.write({"core/core/__init__.py": "VALUE = 0"}).test(
        "--python", project.python, cwd="app", expect=1
    )


def test_a_named_lock_takes_only_extras_and_groups(lock):
    project = lock("uv.lock").write({"r.in": ""}).config("lock: uv.lock\nrequirements: r.in")
    assert "ci/rig.yaml:1: `test` installs exactly uv.lock" in project.run("test", expect=2).err


@pytest.mark.parametrize("kind", KINDS)
def test_a_git_pin_is_installed_and_another_tag_makes_it_stale(lock, own_lock, new_project, index, kind):
    origin = new_project("origin").package("libg").commit()
    origin.git("tag", "v1")
    origin.write({"libg/__init__.py": "VALUE = 0"}).commit().git("tag", "v2")
    origin.git("clone", "--bare", ".", str(index.folder / "libg.git"))
    origin.git("-C", str(index.folder / "libg.git"), "update-server-info")
    # PDM takes a `file:` address for SSH.
    address = f"{index.url}/libg.git" if kind == "pdm.lock" else origin.root.as_uri()
    project = own_lock(kind, [f"libg @ git+{address}@v1"])
    project.write({"test_a.py": "import libg\ndef test_it(): assert libg.VALUE"}).test()
    assert f"{kind} is stale" in why_stale(project, "@v1", "@v2")


@pytest.mark.parametrize("kind", ["poetry.lock", "pdm.lock"])
def test_a_new_extra_or_a_new_requirement_with_a_marker_makes_it_stale(lock, own_lock, kind):
    project = own_lock(kind, ["liba==1.0"])
    project.run("lock", "--check")
    assert f"{kind} is stale" in why_stale(project, "liba==", "liba[x]==")
    assert "libx" in why_stale(project, '"liba==', '"libx; sys_platform != \'emscripten\'", "liba==')


def test_a_package_newly_tied_to_an_index_makes_poetrys_lock_stale(lock, own_lock, new_index):
    private = f'[[tool.poetry.source]]\nname = "private"\nurl = "{new_index().url}"\npriority = "explicit"'
    project = own_lock("poetry.lock", ["liba"], f'{private}\n[tool.poetry.dependencies]\nliba.source = "own"')
    project.run("lock", "--check")
    assert "liba from the index `private`" in why_stale(project, 'source = "own"', 'source = "private"')


def test_pdms_lock_takes_a_package_from_the_source_that_includes_it(lock, own_lock, new_index):
    private = new_index()
    private.add("liba", "1.0", code="VERSION = 'ours'")
    source = f'[[tool.pdm.source]]\nname = "private"\nurl = "{private.url}"\n'
    project = own_lock("pdm.lock", ["liba"], source + 'include_packages = ["liba"]\nexclude_packages = ["*"]')
    project.write({"test_a.py": "import liba\ndef test_it(): assert liba.VERSION == 'ours'"}).test()


def test_a_member_of_pdms_workspace_uses_its_lock(lock, own_lock, project):
    python = 'requires-python = ">=3.10"\n'
    project.package("app", ["core"], "app", python).package("core", ["libx"], "core", python)
    project.write({"app/test_a.py": "import core, libx\ndef test_it(): assert core.VALUE"})
    own_lock("pdm.lock", [], '[tool.pdm.workspace]\nmembers = ["app", "core"]')
    assert "from pdm.lock" in project.test().err
    assert (
        "from ../pdm.lock"
        in project.config("").write({"app/ci/rig.yaml": "python: HERE"}).test(cwd="app").err
    )


def test_uv_lock_with_a_url_is_fresh_on_a_machine_with_an_empty_cache(lock, own_lock, index):
    project = own_lock("uv.lock", [f"libu @ {index.url}/libu/{index.add('libu').name}"])
    project.run("lock", "--check", env={"UV_NO_CACHE": "1"})


def test_uv_lock_may_hold_a_folder_with_a_space_in_its_name(lock, own_lock, project):
    project.package("helper", folder="my libs/helper")
    own_lock("uv.lock", ["helper"], '[tool.uv.sources]\nhelper.path = "my libs/helper"')
    project.write({"test_a.py": "import helper\ndef test_it(): assert helper.VALUE"}).test()


def test_repro_installs_what_a_lock_takes_from_the_machines_usual_index(lock):
    project = lock("uv.lock")
    project.test()
    project.write({"../dump.json": project.run("env", project.cell, "--json").out})
    project.run("repro", "../dump.json", "--", "python", "-c", "import liba")
