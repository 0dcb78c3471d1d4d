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
    return folder / "bin"


@pytest.fixture
def lock(project, index, request, tmp_path):
    """Writes the project's lock of this kind, with liba held at this version."""
    index.add("liba", "1.0", requires=["libx; extra == 'x'", "libw; sys_platform == 'win32'"])
    index.add("liba", "2.0", requires=["libx; extra == 'x'"])
    for name in ("libx", "libw", "libd"):
        index.add(name)

    def write(kind, version="1.0"):
        source = {
            "poetry.lock": f'[[tool.poetry.source]]\nname = "own"\nurl = "{index.url}"',
            "pdm.lock": f'[[tool.pdm.source]]\nname = "pypi"\nurl = "{index.url}"',
        }.get(kind, "")
        project.package(dependencies=[f"liba[x]=={version}"], more=GROUPS + source)
        argv = {
            "uv.lock": ["uv", "lock"],
            "pylock.toml": [
                "uv",
                "pip",
                "compile",
                "pyproject.toml",
                "--group=test",
                "--universal",
                "-o",
                kind,
            ],
            "poetry.lock": ["poetry", "lock", "--no-cache"],
            "pdm.lock": ["pdm", "--no-cache", "lock", "-G", ":all"],
        }[kind]
        program = uv.program() if argv[0] == "uv" else request.getfixturevalue("owners") / argv[0]
        env = {**project.env, "UV_DEFAULT_INDEX": index.url, "UV_PYTHON": sys.executable, "UV_NO_CACHE": "1"}
        env |= {"HOME": str(tmp_path), "PDM_CHECK_UPDATE": "0", "PDM_PYTHON": sys.executable}
        env |= {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}", "VIRTUAL_ENV": sys.prefix}
        done = subprocess.run([program, *argv[1:]], cwd=project.root, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return project.write({"test_a.py": TEST}).config("python: HERE")

    return write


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
