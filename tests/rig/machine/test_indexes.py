"""The user's indexes are used, the safe one wins, and no credential is kept."""

import shutil
import socket

import pytest

from noxrig.locks import lockfile


@pytest.fixture
def project(project):
    project.config("python: HERE\nproject: null\ncommand: python -c 'import liba'")
    return project.write({"requirements.in": "liba"})


@pytest.mark.parametrize(
    ("variables", "files"),
    [
        ({"UV_DEFAULT_INDEX": "named=<url>"}, {}),
        ({"UV_INDEX_URL": "<url>"}, {}),
        (
            {"PIP_INDEX_URL": None, "PIP_CONFIG_FILE": "my.conf"},
            {"my.conf": "\ufeff[global]\r\nIndex_URL = <url>\r\n"},
        ),
        ({"PIP_EXTRA_INDEX_URL": "<url>"}, {}),
        ({}, {"pyproject.toml": '[[tool.uv.index]]\nurl = "<url>"'}),
        ({}, {"../settings/uv/uv.toml": 'extra-index-url = ["<url>"]'}),
        ({}, {"requirements.in": "--index-url <url>\nliba"}),
        ({"PRIVATE": "<url>"}, {"requirements.in": "--extra-index-url=${PRIVATE}\nliba"}),
        ({"PIP_FIND_LINKS": "<url>/liba/ absent-folder"}, {}),
    ],
)
def test_the_index_comes_from_pip_uv_or_the_input_and_stays_out_of_the_lock(
    project, new_index, variables, files
):
    own = new_index()
    own.add("liba", "7.0")
    project.write({name: text.replace("<url>", own.url) for name, text in files.items()})
    project.test(env={name: value and value.replace("<url>", own.url) for name, value in variables.items()})
    assert project.pins() == {"liba": "7.0"}
    assert "127.0.0.1" not in project.read(project.lock_name)


def test_a_find_links_folder_gives_every_file_of_the_release(project, new_index):
    own = new_index()
    wheels = [own.add("liba", tag=tag) for tag in ("py3-none-any", "cp313-cp313-win_amd64")]
    project.write({f"my wheels/{wheel.name}": wheel.read_bytes() for wheel in wheels})
    project.write({"requirements.in": "--no-index\n-f 'my wheels'\nliba"}).test()
    assert project.read(project.lock_name).count("--hash") == 2


@pytest.mark.parametrize("resolver", ["uv", "pip-tools"])
@pytest.mark.parametrize("on_disk", [False, True])
def test_a_name_on_an_extra_index_is_taken_from_there_alone(project, index, new_index, resolver, on_disk):
    private = new_index()
    private.add("libb", "1.0", code="PRIVATE = 1")
    index.add("liba", requires=["libb"], code="from libb import PRIVATE")
    index.add("libb", "1.0")
    index.add("libb", "99.0")
    project.env["PIP_EXTRA_INDEX_URL"] = private.folder.as_uri() if on_disk else private.url
    project.run("lock", "--resolver", resolver)
    pin = lockfile.parse(project.read(project.lock_name), "lock").pins[1]
    assert (pin.version, len(pin.hashes)) == ("1.0", 1)
    project.test("--locked")


def test_a_partial_mirror_on_disk_does_not_hide_the_main_index(project, index, tmp_path):
    index.add("liba", "1.0")
    shutil.copytree(index.folder / "liba", tmp_path / "mirror/liba")
    index.add("liba", "2.0")
    project.test(env={"PIP_EXTRA_INDEX_URL": (tmp_path / "mirror").as_uri()})
    assert project.pins() == {"liba": "2.0"}


@pytest.mark.parametrize("resolver", ["uv", "pip-tools"])
def test_a_password_or_a_token_in_the_path_is_never_shown_or_kept(project, index, resolver):
    wheel = index.add("liba")
    project.env["PIP_INDEX_URL"] = index.require_login("me:made-up-password")
    said = project.run("lock", "--resolver", resolver).text + project.test().text
    wheel.unlink()
    project.env["UV_NO_CACHE"] = "1"
    project.run("clean")
    said += project.test(expect=None).text
    index.require_login("me:another")
    said += project.run("lock", "--upgrade", "--resolver", resolver, expect=3).text
    kept = said.encode() + project.state_bytes() + project.read(project.lock_name).encode()
    assert b"made-up-password" not in kept
    assert index.token.encode() not in kept


@pytest.mark.parametrize("command", [["lock"], ["test"], ["lock", "--resolver", "pip-tools"]])
def test_an_unreachable_index_is_exit_3(project, command):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/made-up-token/simple"
        done = project.run(*command, env={"PIP_INDEX_URL": url}, expect=3)
    assert "an index did not answer" in done.text
    assert "made-up-token" not in done.text


def test_a_missing_folder_as_the_index_is_exit_3(project, tmp_path):
    project.run("lock", env={"PIP_INDEX_URL": (tmp_path / "absent").as_uri()}, expect=3)
