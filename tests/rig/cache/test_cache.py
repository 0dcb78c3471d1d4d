"""A cached pass stands for exactly what ran."""

import os
import random
import shutil
import time
from pathlib import Path

import pytest

import noxrig


def test_a_pass_is_cached_and_a_miss_says_why(project):
    project.script("print('ran')").write({"data.txt": "1"})
    first, second = project.test(), project.test()
    assert (first.cell["cached"], second.cell["cached"]) == (False, True)
    assert first.cell["fingerprint"] == second.cell["fingerprint"]
    assert "ran" not in second.err
    assert "ran" in project.read(second.cell["log"])
    assert project.write({"data.txt": "2"}).test().cell["miss"] == "data.txt changed"
    assert project.test("--", "x").cell["miss"] == "the arguments changed"
    assert project.write({"data.txt": "1"}).test().cell["cached"]


def test_the_key_is_of_the_bytes_that_ran(project):
    """The failing test is swapped for a passing one after it was hashed, and before it is copied."""
    swap = """
        import pathlib, sys
        from noxrig import cli
        from noxrig.system import snapshot
        sync = snapshot.sync
        snapshot.sync = lambda *arguments: (pathlib.Path("check.py").write_text("pass"), sync(*arguments))[1]
        sys.exit(cli.main(["test"]))
    """
    project.script("raise SystemExit(1)").write({"swap.py": swap})
    project.run(program="swap")
    project.write({"check.py": "raise SystemExit(1)"}).test(expect=1)


def test_a_test_that_alters_its_environment_does_not_poison_the_next_run(project, new_project, index):
    index.add("liba")
    code = """
        import liba, os, sysconfig
        assert liba.VERSION == "1.0"
        assert os.listdir(os.path.expanduser("~")) == (["AppData"] if os.name == "nt" else [])
        open(liba.__file__, "a").write("VERSION = 'poisoned'")
        open(sysconfig.get_path("purelib") + "/sitecustomize.py", "x").write("import os; os._exit(9)")
        open(os.path.expanduser("~/left"), "w")
    """
    for one in (project, project, new_project("other")):
        one.script(code, "jobs: {test: {requirements: requirements.in}}").write({"requirements.in": "liba"})
        one.test("--no-cache")


def test_an_untouched_environment_is_reused(project):
    project.script("import os, sys; print('made', os.stat(sys.prefix + '/pyvenv.cfg').st_ctime_ns)")
    made = [project.test("--no-cache").err.partition("made ")[2].split()[0] for _ in range(2)]
    assert made[0] == made[1]


def test_cache_false_always_runs_and_a_seen_failure_withdraws_a_pass(project, tmp_path):
    answer = tmp_path / "answer"
    answer.write_text("yes")
    project.script(
        f"assert open({str(answer)!r}).read() == 'yes'", "jobs: {kept: {}, fresh: {cache: false}}"
    ).test()
    answer.write_text("no")
    assert [cell["status"] for cell in project.test(expect=1).json["cells"]] == ["passed", "failed"]
    project.test("kept", "--no-cache", expect=1)
    project.test("kept", expect=1)


def test_a_cache_folder_serves_another_checkout_path(project, new_project, tmp_path):
    project.env["NOXRIG_CACHE_DIR"] = str(tmp_path / "cache")
    project.script("import os; open('where.txt', 'w').write(os.getcwd())", "outputs: where.txt").test()
    other = new_project("other")
    shutil.copytree(project.root, other.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".noxrig"))
    shutil.move(tmp_path / "cache", other.root / ".restored")
    assert other.test(env={"NOXRIG_CACHE_DIR": ".restored"}).cell["cached"]
    assert other.read(f".noxrig/out/{other.cell}/where.txt") == str(other.root)


def test_the_cache_is_bounded_and_drops_the_least_recently_used(project):
    project.env["NOXRIG_CACHE_SIZE"] = "250k"
    project.script("open('out.bin', 'wb').write(bytes(100_000))", "outputs: out.bin")
    cached = [project.test("--", word).cell["cached"] for word in "abacab"]
    assert cached == [False, False, True, False, True, False]


def test_truncated_state_is_reported_and_never_changes_the_verdict(project):
    project.package().config(
        "python: HERE\nrequirements: []\ncommand: python -c 'import pkg; assert pkg.VALUE'"
    )
    for value, expect in ((1, 0), (1, 0), (0, 1)):
        project.write({"pkg/__init__.py": f"VALUE = {value}"})
        damaged = [
            path for path in project.root.glob(".noxrig/**/*") if path.is_file() and not path.is_symlink()
        ]
        for path in damaged:
            os.truncate(path, path.stat().st_size // 2)
        assert ("is damaged" in project.test(expect=expect).err) == bool(damaged)


def test_two_runs_at_once_do_not_corrupt_each_other(project):
    code = """
        import sys, time
        open("mine", "x").write(sys.argv[1])
        time.sleep(0.3)
        sys.exit(int(open("mine").read()))
    """
    runs = [
        project.script(code).start("test", "--", "0"),
        *(project.start("test", "--", word) for word in "10"),
    ]
    assert [(run.communicate(), run.returncode)[1] for run in runs] == [0, 1, 0]
    project.test("--", "1", expect=1)


JUDGE = """
import hashlib, os, sys
import liba, pkg
files = sorted(os.path.join(d, f) for d, _, fs in os.walk("data") for f in fs)
state = [(path, open(path).read(), os.stat(path).st_mode) for path in files]
state += [liba.VERSION, pkg.VALUE, os.environ.get("PASSED"), os.environ["SET"], sys.argv]
print("state", hashlib.sha256(repr(state).encode()).hexdigest())
sys.exit(state[-4] == 2)
"""


@pytest.mark.parametrize("seed", [1])
def test_the_cached_verdict_always_equals_a_fresh_one(project, index, seed):
    """A cached pass's log shows the state that was tested, so any false hit shows, not only a red one."""
    for version in ("1.0", "2.0"):
        index.add("liba", version)
    chance, data = random.Random(seed), project.root / "data"

    values = iter([2, 1])

    def some_file():
        project.write({} if any(data.iterdir()) else {"data/a": "0"})
        return chance.choice(sorted(data.iterdir()))

    def configure():
        settings = f"env: {{SET: {chance.choice('01')}}}\ncommand: python check.py {chance.choice('01')}"
        project.config(f"python: HERE\npass_env: PASSED\n{settings}")

    def edit_keeping_time():
        before = (path := some_file()).stat()
        path.write_text("1" if path.read_text() == "0" else "0")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    changes = [
        edit_keeping_time,
        lambda: project.write({f"data/{chance.choice('abc')}": chance.choice("01")}),
        lambda: some_file().unlink(),
        lambda: some_file().rename(data / chance.choice("abc")),
        lambda: (path := some_file()).chmod(path.stat().st_mode ^ 0o100),
        lambda: project.env.update(PASSED=chance.choice(["0", "1", ""])),
        lambda: project.run("lock", "--upgrade-package", f"liba=={chance.choice('12')}.0"),
        lambda: project.write({"pkg/__init__.py": f"VALUE = {next(values)}"}),
        configure,
        project.commit,
    ]
    project.package().write({"check.py": JUDGE, "data/a": "0", "requirements.in": "liba"})
    configure()
    outcomes = set()
    for change in chance.sample(changes * 2, len(changes) * 2):
        change()
        seen = []
        for words in ([], ["--no-cache"]):
            cell = project.test(*words, expect=None).cell
            seen.append((cell["status"], project.read(cell["log"]).partition("state ")[2][:64]))
            outcomes.add((cell["status"], cell["cached"]))
        assert seen[0] == seen[1]
        assert seen[0][1]
    assert outcomes == {("passed", True), ("passed", False), ("failed", False)}


def test_after_a_kill_at_any_moment_the_next_run_is_right(project, index):
    for version in ("1.0", "2.0"):
        index.add("liba", version)
    code = "import liba, pkg, sys; print('saw', liba.VERSION, pkg.VALUE); sys.exit(pkg.VALUE % 2)"
    project.package().write({"check.py": code, "requirements.in": "liba"})
    project.config("python: HERE\ncommand: python check.py")
    whole, chance = time.monotonic(), random.Random(4)
    project.test(expect=1)
    whole = time.monotonic() - whole
    for value in range(20):
        version = chance.choice(["1.0", "2.0"])
        project.write({"pkg/__init__.py": f"VALUE = {value}", "requirements.in": f"liba=={version}"})
        with project.start("test") as process:
            time.sleep(chance.uniform(0.1, 0.8) * whole)
            process.kill()
        assert f"saw {version} {value}\n" in project.read(project.test(expect=value % 2).cell["log"])


def test_an_indirect_build_requirement_is_part_of_a_wheels_key(project, index):
    index.add("aid")
    index.add("backend", requires=["flit_core", "aid"], code="import aid\nfrom flit_core.buildapi import *")
    text = project.package().read("pyproject.toml")
    project.write(
        {"pyproject.toml": text.replace("flit_core.buildapi", "backend").replace("flit_core", "backend")}
    )
    project.config("python: HERE\nrequirements: []\ninputs: pkg\ncommand: python -c pass").test()
    index.add("aid", "2.0", code="1 / 0")
    project.run("lock", "--upgrade")
    project.test(expect=1)


def test_a_pass_does_not_outlive_a_change_to_noxrigs_code(project, tmp_path):
    copy = Path(shutil.copytree(Path(noxrig.__file__).parent, tmp_path / "copy/noxrig"))
    project.script("").test()
    project.env["PYTHONPATH"] = str(copy.parent)
    assert project.test().cell["cached"]
    with (copy / "errors.py").open("a") as file:
        file.write("MENDED = True\n")
    assert project.test().cell["miss"] == "noxrig's version changed"
