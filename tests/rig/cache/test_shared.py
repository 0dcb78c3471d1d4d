"""The shared cache, in a folder and on a real S3 server, against the ways in which such caches fail."""

import io
import os
import shutil
import socket
import time
import zipfile
from dataclasses import replace

import pytest

from noxrig.cache import fingerprint, remote_files, signing
from noxrig.cache.fingerprint import Fingerprint
from noxrig.cache.shared import SharedCache
from noxrig.errors import UsageError
from noxrig.results import history
from noxrig.system import archives, private_key
from noxrig.system.archives import BadArchive

PRIVATE, PUBLIC = private_key.VARIABLE, signing.PUBLIC_VARIABLE
CHECK = """
import os, sys
assert not any("ed25519-private" in value for value in os.environ.values())
open("made.txt", "w").write(os.getcwd())
print("checked in", os.getcwd())
sys.exit(int(os.environ.get("SICK", 0)))
"""
JOBS = """
volatile_env: [SICK, "NOXRIG_*"]
pass_env: [API_TOKEN, MODE]
outputs: made.txt
"""


@pytest.fixture
def team(new_project, tmp_path):
    """Makes the same project in another folder, for another user. Only `ci` has the private key."""
    keys = signing.generate()

    def clone(name, more=""):
        project = new_project(name).script(CHECK, JOBS + more)
        project.env |= {"NOXRIG_SHARED_CACHE": str(tmp_path / "store"), PUBLIC: keys[PUBLIC]}
        project.env |= {"XDG_CACHE_HOME": str(tmp_path / f"{name}-cache"), "API_TOKEN": "s3cret-value"}
        project.env |= {PRIVATE: keys[PRIVATE]} if name == "ci" else {}
        return project

    return clone


def stored(tmp_path):
    return list((tmp_path / "store/v1/passes").glob("[!.]*"))


def test_two_users_in_two_folders_share_passes_with_their_logs_outputs_and_needs(team, tmp_path):
    more = "jobs: {test: {}, after: {needs: test}}"
    ci, user = team("ci", more), team("user", more)
    assert {cell["cache_source"] for cell in ci.test().cells.values()} == {None}
    user.env["PATH"] += os.pathsep + str(tmp_path)
    done = user.test()
    assert [cell["cache_source"] for cell in done.cells.values()] == ["shared", "shared"]
    assert "from the shared cache" in done.err
    assert user.read(f".noxrig/out/{user.cell}/made.txt") == str(user.root)
    assert f"checked in {user.root}" in user.read(done.cells[user.cell]["log"])
    assert {cell["cache_source"] for cell in user.test().cells.values()} == {"local"}
    everything = b"".join(p.read_bytes() for p in (tmp_path / "store").rglob("*") if p.is_file())
    assert b"s3cret-value" not in everything
    assert ci.env[PRIVATE].encode() not in everything + ci.state_bytes()


def test_a_reader_writes_nothing_and_trusts_no_other_key(team, tmp_path):
    team("user").test()
    assert not (tmp_path / "store").exists()
    team("pull-request").test(env=signing.generate())
    cell = team("ci").test().cell
    assert (cell["cached"], cell["miss"]) == (False, "its entry in the shared cache has no trusted signature")
    # While a key is being changed, both are trusted.
    user = team("later")
    user.env[PUBLIC] = f"{signing.generate()[PUBLIC]}, {user.env[PUBLIC]}\n"
    assert user.test().cell["cache_source"] == "shared"


def test_a_miss_names_the_part_that_differs(team):
    team("ci").test()
    user = team("user")
    assert user.test(env={"MODE": "x"}).cell["miss"] == "the shared pass differs in the variable MODE"
    assert "another secret" in user.test(env={"API_TOKEN": "other-value"}).cell["miss"]
    parts = Fingerprint.from_json(history.latest(user.root, user.cell)["parts"])
    other = replace(parts, distribution="fedora 44")
    assert parts.distribution
    assert other.digest != parts.digest
    assert fingerprint.differences(other, parts) == "the operating system"


def test_a_writers_failure_withdraws_the_pass_and_a_readers_does_not(team, tmp_path):
    ci, user = team("ci"), team("user")
    assert "is empty" in team("early").test().cell["miss"]
    ci.test(env={"NOXRIG_SHARED_CACHE": None})
    assert ci.test().cell["cache_source"] == "local"  # which it now publishes
    team("sick").test("--no-cache", env={"SICK": "1"}, expect=1)
    assert user.test().cell["cache_source"] == "shared"
    ci.test("--no-cache", env={"SICK": "1"}, expect=1)
    assert not stored(tmp_path)
    assert user.test().cell["miss"] == "its pass has left the shared cache"


def test_a_store_that_is_down_costs_one_warning(team, tmp_path):
    (tmp_path / "store").write_text("not a folder")
    done = team("ci", "jobs: {a: {}, b: {}}").test()
    assert done.err.count("warning:") == 1


@pytest.fixture
def cache_at(monkeypatch):
    for name, value in signing.generate().items():
        monkeypatch.setenv(name, value)
    with private_key.withheld():
        yield lambda url: SharedCache.open(str(url))


def test_an_entry_that_was_moved_cut_or_altered_is_refused(cache_at, tmp_path):
    cache, entry = cache_at(tmp_path / "store"), tmp_path / "store/v1/a"
    (tmp_path / "big").write_bytes(os.urandom(700_000))
    cache.put("a", {"n": 1}, {"out/big": tmp_path / "big"})
    assert cache.get("a", tmp_path / "got") == {"n": 1}
    assert (tmp_path / "got/out/big").read_bytes() == (tmp_path / "big").read_bytes()
    shutil.copy(entry, entry.with_name("b"))
    with pytest.raises(BadArchive, match="another key"):
        cache.get("b", tmp_path / "got")
    whole = entry.read_bytes()
    cuts = [whole[:size] for size in (0, 20, 200, 600_000, len(whole) - 1)]
    for data in (*cuts, whole.replace(b'"n": 1', b'"n": 2'), whole[:-999] + b"?" * 999):
        entry.write_bytes(data)
        with pytest.raises(BadArchive):
            cache.get("a", tmp_path / "other")
        assert not list(tmp_path.glob("other/*"))


@pytest.mark.parametrize("name", ["../outside", "a/../../outside", "TOP/outside", ".", "large"])
def test_unpacking_stays_inside_its_folder_and_its_limit(tmp_path, name):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("first", b"x")
        archive.writestr(name.replace("TOP", str(tmp_path)), b"0" * (2000 if name == "large" else 1))
    with pytest.raises(BadArchive):
        archives.unpack(packed, tmp_path / "in", 1000)
    assert not list(tmp_path.iterdir())


def test_a_store_that_never_answers_is_waited_for_once(cache_at, monkeypatch, capsys):
    monkeypatch.setattr(remote_files, "PATIENCE", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        cache = cache_at(f"ftp://user:pass-word@127.0.0.1:{silent.getsockname()[1]}/cache")
        assert [cache.get("a"), cache.get("b"), cache.put("c", {}, {})] == [None, None, False]
        silent.accept()[0].close()
        silent.settimeout(0.1)
        with pytest.raises(TimeoutError):
            silent.accept()
    said = capsys.readouterr().err
    assert (said.count("warning:"), "did not answer" in said, "pass-word" in said) == (1, True, False)


@pytest.mark.parametrize(("variable", "other"), [(PUBLIC, PRIVATE), (PRIVATE, PUBLIC)])
def test_swapped_keys_are_refused_without_being_shown(monkeypatch, variable, other):
    monkeypatch.setenv(variable, text := signing.generate()[other])
    with private_key.withheld(), pytest.raises(UsageError, match=variable) as raised:
        signing.Keys.from_variables()
    assert text[-20:] not in raised.value.for_user()


def test_on_an_s3_server(team):
    if not (endpoint := os.environ.get("NOXRIG_TEST_S3")):
        pytest.skip("NOXRIG_TEST_S3 names no S3 server")
    ci, user, late = map(team, ("ci", "user", "late"))
    keys = dict(line.split("=") for line in ci.run("cache", "keygen").out.splitlines())
    assert list(keys) == [PRIVATE, PUBLIC]
    env = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test-secret", "AWS_ENDPOINT_URL": endpoint}
    env |= {"AWS_EC2_METADATA_DISABLED": "true", PUBLIC: keys[PUBLIC]}
    env["NOXRIG_SHARED_CACHE"] = f"s3://noxrig/{time.time_ns()}"
    assert "warning" not in ci.test(env=env | keys).err
    assert user.test(env=env).cell["cache_source"] == "shared"
    ci.test("--no-cache", env={**env, **keys, "SICK": "1"}, expect=1)
    assert not late.test(env=env).cell["cached"]
