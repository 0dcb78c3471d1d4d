"""Fetching a missing Python, from a mirror on the disk."""

import io
import json
import platform
import sys
import tarfile

import pytest


@pytest.fixture
def mirror(project, tmp_path):
    """Offers as Python 3.31 a script that starts this Python under that name."""
    if sys.platform != "linux":
        pytest.skip("the stand-in for a Python build is made for Linux")
    rename = f"s/\\b3\\.{sys.version_info.minor}\\b/3.31/g"
    script = f'#!/bin/sh\n"{sys.executable}" "$@" | sed "{rename}"\n'.encode()
    with tarfile.open(archive := tmp_path / "python.tar.gz", "w:gz") as file:
        for name in ("bin/python3.31", "lib/python3.31/os.py"):
            member = tarfile.TarInfo(f"python/{name}")
            member.size, member.mode = len(script), 0o755
            file.addfile(member, io.BytesIO(script))
    build = {"name": "cpython", "os": "linux", "libc": "gnu", "major": 3, "minor": 31, "patch": 0}
    build |= {"arch": {"family": platform.machine(), "variant": None}, "url": archive.as_uri()}
    (listing := tmp_path / "downloads.json").write_text(json.dumps({"cpython-3.31.0": build}))
    project.env |= {
        "UV_PYTHON_DOWNLOADS_JSON_URL": str(listing),
        "UV_PYTHON_INSTALL_DIR": str(tmp_path / "pythons"),
    }
    project.config("python: 3.31\nproject: null\nrequirements: []\ncommand: python -V")
    return tmp_path / "pythons"


@pytest.mark.parametrize("env", [{"UV_PYTHON_DOWNLOADS": "never"}, {"UV_OFFLINE": "1"}])
def test_nothing_is_fetched_where_the_user_says_so(project, mirror, env):
    cell = project.test(env={"UV_PYTHON_DOWNLOADS": None, **env}, expect=3).cell
    assert cell["reason"] == "Python 3.31 is not installed"
    assert not mirror.exists()


def test_a_python_that_a_job_names_is_fetched_and_one_that_cannot_be_is_an_error(project, mirror):
    done = project.test(env={"UV_PYTHON_DOWNLOADS": None}, expect=None)
    assert "fetching Python 3.31" in done.err
    assert "not installed" not in done.text
    assert list(mirror.glob("cpython-3.31.0*/bin/python3.31"))
    project.config(project.read("ci/rig.yaml").replace("3.31", "3.32"))
    assert "uv could not fetch it" in project.test(env={"UV_PYTHON_DOWNLOADS": None}, expect=3).cell["reason"]
