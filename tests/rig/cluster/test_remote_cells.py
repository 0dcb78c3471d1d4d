"""A cell on a cluster gives what it gives locally."""

import json
import os
import signal

import psutil
import pytest

from noxrig.cache import signing


def test_a_package_is_tested_with_its_uncommitted_edits_and_an_edit_sends_one_file(remote, cluster):
    test = "import pkg\ndef test_it():\n    print('in', __file__)\n    assert pkg.VALUE == 1\n"
    remote.package().write({"test_a.py": test, ".gitignore": ".env", ".env": "stays-behind"})
    first = remote.config("python: HERE").commit().test()
    assert (first.cell["tests"]["passed"], "1 passed" in first.err) == (1, True)
    again = remote.test()
    assert (again.cell["cache_source"], "Sent" in again.err) == ("local", False)
    done = remote.write({"pkg/__init__.py": "VALUE = 2\n"}).test(expect=1)
    assert "Sent 1 file to the cluster" in done.err
    assert (done.cell["miss"], done.cell["failures"][0]["test"]) == (
        "pkg/__init__.py changed",
        "test_a.py::test_it",
    )
    for text in (done.err, remote.read(done.cell["log"])):
        assert f"in {remote.root / 'test_a.py'}" in text
    assert "test_it" in remote.read(done.cell["junit"])
    assert "1 failed" in remote.run("report", expect=1).out
    assert not list(remote.root.glob(".noxrig/cells/*/env"))
    assert not list(cluster.folder.rglob(".env"))
    assert f"noxrig why {remote.cell}" in done.err
    local = remote.test("--failed", expect=1)
    assert (local.cell["partial"], "The cluster is not used" in local.err) == (True, True)


def test_the_fingerprint_is_the_workers_and_the_client_signs_its_pass(remote, tmp_path):
    code = """
        import os
        print(os.environ["TZ"], os.environ["API_TOKEN"], "|")
        assert os.environ["API_TOKEN"].startswith("s3c") and "NOXRIG_CACHE_PRIVATE_KEY" not in os.environ
    """
    remote.script(code, "pass_env: [API_TOKEN, 'NOXRIG_CACHE_PRI*']")
    remote.env |= {"TZ": "UTC", "API_TOKEN": "s3cret-value", "NOXRIG_SHARED_CACHE": str(tmp_path / "store")}
    remote.env |= signing.generate()
    assert "Asia/Tokyo *** |" in remote.test().err
    remote.run("clean")
    assert remote.test().cell["cache_source"] == "shared"
    assert "variable TZ" in remote.test(env={"NOXRIG_CLUSTER": None}).cell["miss"]


def test_outputs_reach_the_cells_that_need_them_and_shares_are_checked_together(remote):
    tests = "import pytest\n@pytest.mark.parametrize('n', range(8))\ndef test_it(n): open(f'{n}.out', 'w')"
    after = "import glob; assert len(glob.glob('needs/*/*.out')) == 8"
    files = {"test_a.py": tests, "after.py": after, "format.py": "open('formatted', 'w')"}
    remote.write({**files, "requirements.in": "pytest"}).config("""
        python: HERE
        project: null
        jobs:
          test: {split: 2, outputs: "*.out"}
          after: {needs: test, command: python after.py}
          format: {in_place: true, command: python format.py}
    """)
    assert {cell["status"] for cell in remote.test().cells.values()} == {"passed"}
    assert len(list(remote.root.glob(".noxrig/out/*/*.out"))) == 8
    assert (remote.root / "formatted").exists()


def test_a_version_from_git_and_a_dependency_beside_the_checkout(remote, cluster):
    pyproject = """
        [build-system]
        requires = ["setuptools", "setuptools-scm"]
        [project]
        name = "pkg"
        dynamic = ["version"]
        dependencies = ["helper"]
        [tool.setuptools_scm]
        [tool.setuptools]
        py-modules = ["pkg"]
        [tool.uv.sources]
        helper = {path = "../helper"}
    """
    check = "import helper, importlib.metadata as m; print('version', m.version('pkg'), '|')"
    remote.package("helper", folder="../helper").write(
        {"pyproject.toml": pyproject, "pkg.py": "", "check.py": check}
    )
    remote.config("python: HERE\nrequirements: []\ncommand: python check.py").commit().git("tag", "v4.5")
    remote.git("config", "remote.origin.url", "https://me:pass-word@example.invalid/pkg")
    assert "version 4.5 |" in remote.test().err
    assert not any(b"pass-word" in path.read_bytes() for path in cluster.folder.rglob("cluster/files/*"))


def test_a_cell_that_no_worker_can_run_is_an_error_at_once(remote):
    remote.script(
        "",
        """
        jobs:
          old: {python: "pypy3.8"}
          mac: {platforms: macos}
          box: {executor: docker}
          gpu: {device: gpu, optional: true, platforms: ELSEWHERE}
    """.replace("ELSEWHERE", remote.other_platform),
    )
    found = [(cell["status"], cell["reason"]) for cell in remote.test(expect=3).cells.values()]
    lacks = ["has Python pypy3.8", "runs macos", "has a container engine", f"runs {remote.other_platform}"]
    assert found == list(
        zip([*["error"] * 3, "skipped"], (f"no worker {lack}" for lack in lacks), strict=True)
    )


@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
@pytest.mark.posix("it sends POSIX signals")
def test_a_client_that_is_stopped_stops_the_work(remote, tmp_path, wait_until, name):
    mark, number = tmp_path / "pid", getattr(signal, name)
    code = f"import os, time\nprint(os.getpid(), file=open({json.dumps(str(mark))}, 'w'), flush=True)"
    with remote.script(f"{code}\ntime.sleep(200)").start("test") as client:
        wait_until(lambda: mark.exists() and mark.read_text().endswith("\n"))
        os.kill(client.pid, number)
        assert client.wait() == (130 if number == signal.SIGINT else -number)
    wait_until(lambda: not psutil.pid_exists(int(mark.read_text())), 30)


def test_a_wrong_address_is_refused(project):
    assert "not the address" in project.script("").run("test", "--cluster", "nowhere", expect=2).err
