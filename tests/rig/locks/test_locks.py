"""Writing and upgrading locks, against a local index of tiny wheels."""

import hashlib
import subprocess
import sys
import threading
import time

import pytest

from noxrig import cli
from noxrig.errors import ProjectError
from noxrig.locks import lockfile, update
from noxrig.machine import cores, uv

RESOLVERS = ["uv", "pip-tools"]


@pytest.fixture
def project(project):
    return project.config("python: HERE\nproject: null\ncommand: python -c 'import liba'")


def lock_of(project, name=None):
    return lockfile.parse(project.read(name or project.lock_name), "lock")


def sha(wheel):
    return f"sha256:{hashlib.sha256(wheel.read_bytes()).hexdigest()}"


def test_both_resolvers_give_the_same_pins_and_hashes_and_plain_pip_installs_them(project, index, tmp_path):
    index.add("liba", requires=["setuptools", "libb[x]<2", "libold; python_version < '3.9'"])
    for version in ("1.0", "2.0"):
        for tag in ("py3-none-any", "cp313-cp313-win_amd64"):
            index.add("libb", version, requires=["libc; extra == 'x'"], tag=tag)
    index.add("libc")
    project.write({"requirements.in": "liba"})
    found = []
    for resolver in RESOLVERS:
        (project.root / project.lock_name).unlink(missing_ok=True)
        project.run("lock", "--resolver", resolver)
        project.run("lock", "--check")
        found.append(lock_of(project).pins)
        target = tmp_path / resolver
        project.run(
            "install",
            "--require-hashes",
            "--no-compile",
            "-r",
            project.lock_name,
            "-t",
            target,
            program="pip",
        )
        assert (target / "setuptools").is_dir()
    assert found[0] == found[1]
    assert [(pin.name, len(pin.hashes)) for pin in found[0]] == [
        ("liba", 1),
        ("libb", 2),
        ("libc", 1),
        ("setuptools", 1),
    ]


def test_a_lock_keeps_other_platforms_and_only_its_own_python_and_needs_no_interpreter(project, index):
    index.add("liba", requires=["libw; sys_platform == 'win32'", "libn; python_version >= '3.40'"])
    wheel = index.add("libw")
    project.write({"requirements.in": "liba"}).config("python: [3.10, 3.39]\nproject: null").run("lock")
    assert project.read("requirements_lock_3_39.txt").endswith(
        f"libw==1.0 ; sys_platform == 'win32' \\\n    --hash={sha(wheel)}\n    # via liba\n"
    )
    assert set(project.pins("requirements_lock_3_10.txt")) == {"liba", "libw"}


def test_the_bytes_do_not_depend_on_the_folder_index_or_spelling(new_project, index, new_index):
    other = new_index(listed_hashes=False)
    for one in (index, other):
        one.add("lib-a", requires=["libb"])
        one.add("libb")
        one.add("libb", tag="cp313-cp313-win_amd64")
    inputs = [
        (index, "lib-a>=1\nlibb"),
        (other, b"\xef\xbb\xbf# note\r\n\r\nLIBB  # why\r\nLib_A \\\r\n  >= 1\r\n"),
    ]
    locks = []
    for number, (one, text) in enumerate(inputs):
        project = new_project(f"p{number}").write({"requirements.in": text})
        project.run("lock", "--python", "3.12", env={"PIP_INDEX_URL": one.url})
        locks.append((project.root / "requirements_lock_3_12.txt").read_bytes())
    assert locks[0] == locks[1]


def test_inputs_take_what_pip_takes(project, index):
    for name in ("liba", "libb", "libc", "libd"):
        for version in ("1.0", "2.0"):
            index.add(name, version, requires=["libd; extra == 'x'"] if name == "liba" else [])
    far, near = index.add("far"), index.add("near")
    project.write(
        {
            f"vendor/{near.name}": near.read_bytes(),
            "sub/more.in": "-c limits.txt\nlibb\nlibc; python_version < '3'",
            "sub/limits.txt": "libb<2\nlibc<2",
        }
    )
    url = f"{index.url}/far/{far.name}"
    project.write({"requirements.in": f"-rsub/more.in\nliba[X]\n{url}\n./vendor/{near.name}"})
    project.test()
    assert project.pins() == {"far": "", "liba": "2.0", "libb": "1.0", "libd": "2.0", "near": ""}
    assert f"far @ {url} \\\n    --hash={sha(far)}" in project.read(project.lock_name)
    assert str(project.root) not in project.read(project.lock_name)
    project.run("lock", "--check")


def test_a_job_may_name_several_inputs_extras_and_groups(project, index):
    for name in ("liba", "libb", "libc", "libd", "libe"):
        index.add(name)
    more = """
        optional-dependencies = {x = ["pkg[y]"], y = ["libb"], z = ["absent"]}
        [dependency-groups]
        g = ["libc"]
    """
    project.package(dependencies=["liba"], more=more).write({"a.txt": "libd", "b.in": "libe"})
    project.config("python: 3.12\nrequirements: [extra:x, a.txt, b.in, group:g]").run("lock")
    assert sorted(project.pins("b_lock_3_12.txt")) == ["liba", "libb", "libc", "libd", "libe"]
    assert "did you mean `x`" in project.config("requirements: extra:xx").run("lock", expect=2).err


def test_the_variable_names_the_input(project, index):
    index.add("liba")
    project.write({"requirements.in": "absent", "requirements/other.in": "liba"})
    project.run("lock", env={"REQUIREMENTS_FILE_NAME": "other.in"})
    assert project.pins("requirements/" + project.lock_name.replace("requirements", "other")) == {
        "liba": "1.0"
    }
    project.run("lock", env={"REQUIREMENTS_FILE_NAME": "none.in"}, expect=2)


def test_a_job_keeps_its_lock_when_another_comes_before_it(project, index):
    index.add("liba")
    index.add("libb")
    base = "python: 3.12\nproject: null\nrequirements: r.in\njobs:\n"
    project.write({"r.in": "liba", "more.txt": "libb"}).config(base + "  old:").run("lock")
    project.config(base + "  new: {requirements: [r.in, more.txt]}\n  twin:\n  old:").run("lock")
    assert (lock_of(project, "r_lock_3_12.txt").jobs, project.pins("r_lock_3_12.txt")) == (
        ("old", "twin"),
        {"liba": "1.0"},
    )
    assert sorted(project.pins("new_lock_3_12.txt")) == ["liba", "libb"]


def test_relocking_moves_only_what_it_must_and_upgrades_print_a_table(project, index):
    for name in ("liba", "libb", "libc"):
        index.add(name)
    project.write({"requirements.in": "liba\nlibb"}).config("python: [3.11, 3.12]\nproject: null").run("lock")
    for name, version in (("liba", "2.0"), ("libb", "2.0"), ("libc", "2.0rc1")):
        index.add(name, version)
    project.write({"requirements.in": "liba\nlibb\nlibc"}).run("lock")
    assert project.pins("requirements_lock_3_11.txt") == {"liba": "1.0", "libb": "1.0", "libc": "1.0"}
    assert project.run("lock", "--upgrade-package", "LibA").out == (
        "| package | from | to  | Python     |\n"
        "| ------- | ---- | --- | ---------- |\n"
        "| liba    | 1.0  | 2.0 | 3.11, 3.12 |\n"
    )
    assert project.run("lock", "--pre", "--python", "3.12", "--json").json["moves"] == [
        {"name": "libc", "old": "1.0", "new": "2.0rc1", "pythons": ["3.12"]}
    ]
    project.run("lock", "--upgrade")
    assert project.pins("requirements_lock_3_12.txt") == {"liba": "2.0", "libb": "2.0", "libc": "1.0"}
    assert "did you mean" in project.run("lock", "--upgrade-package", "libz", expect=2).err


def test_an_upgrade_works_where_uv_is_told_to_stay_offline(project, index):
    project.env |= {"UV_FIND_LINKS": str(index.add("liba").parent), "UV_OFFLINE": "1", "PIP_NO_INDEX": "1"}
    project.write({"requirements.in": "liba"}).config("python: HERE\nproject: null").run("lock")
    index.add("liba", "2.0")
    project.run("lock", "--upgrade")
    assert project.pins() == {"liba": "2.0"}


def test_a_file_added_to_a_release_enters_only_on_upgrade(project, index):
    index.add("liba")
    project.write({"requirements.in": "liba"}).run("lock")
    before = project.read(project.lock_name)
    added = index.add("liba", tag="cp313-cp313-win_amd64")
    assert "unchanged" in project.run("lock").err
    assert project.read(project.lock_name) == before
    assert "1.0 (other files)" in project.run("lock", "--upgrade-package", "liba").out
    assert sha(added) in project.read(project.lock_name)


def test_lowest_takes_stated_bounds_and_leaves_the_rest_at_the_newest(project, index):
    for version in ("1.0", "2.0", "3.0"):
        index.add("liba", version, requires=["libc"])
        index.add("libb", version)
        index.add("libc", version)
    project.config("python: HERE\nresolution: lowest").write({"requirements.in": "libb"})
    project.package(dependencies=["liba>=2"]).run("lock")
    assert project.pins() == {"liba": "2.0", "libb": "3.0", "libc": "3.0"}
    project.package(dependencies=["liba>=1"]).run("lock", "--check", expect=1)
    project.run("lock")
    assert project.pins()["liba"] == "1.0"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "requirements.txt",
            "#\n--index-url https://old.invalid/\nLibA[x]==1.0\n    # via -r requirements.in",
        ),
        ("uv.lock", '[[package]]\nname = "liba"\nversion = "1.0"\n[[package]]\nname = "own"'),
        ("poetry.lock", '[[package]]\nname = "LibA"\nversion = "1.0"'),
        ("pylock.toml", '[[packages]]\nname = "liba"\nversion = "1.0"'),
        (None, "--index-url https://old.invalid/\nliba==1.0"),
    ],
)
def test_a_first_lock_starts_from_the_pins_that_the_project_has(project, index, name, text):
    index.add("liba", "1.0")
    index.add("liba", "2.0")
    done = project.write({"requirements.in": "liba", name or project.lock_name: text}).run("lock")
    assert project.pins() == {"liba": "1.0"}
    assert name is None or f"starting from the pins in {name}" in done.err


def test_a_sibling_is_built_from_the_snapshot_and_never_fetched(project, index):
    index.add("liba")
    index.add("plugin", requires=["core"])
    index.add("core", "9.0")
    project.package("core", ["liba"], "core").package("app", ["core>=1", "plugin"], "app")
    config = "python: HERE\nproject: [app, core]\nrequirements: []\n"
    config += "command: python -c 'import app, core; core.VALUE'"
    project.config(config).test()
    assert sorted(project.pins(f"requirements/{project.lock_name}")) == ["liba", "plugin"]
    assert not index.was_asked_for("core")
    project.package("app", ["core>=2", "plugin"], "app")
    assert project.test(expect=1).cell["reason"] == "app requires core>=2, but this tree's is 1.0"


@pytest.mark.parametrize("dynamic", [False, True])
def test_the_locked_backend_is_used_after_a_broken_release(project, index, dynamic):
    index.add("liba")
    asks = "def get_requires_for_build_wheel(config_settings=None): return ['liba']\n"
    build = "def build_wheel(to):\n import liba, flit_core.buildapi as real\n return real.build_wheel(to)\n"
    index.add("backend", requires=["flit_core"], code=asks + build)
    text = (
        project.package()
        .read("pyproject.toml")
        .replace('"flit_core"', '"backend"')
        .replace("flit_core.buildapi", "backend")
    )
    if dynamic:
        text = text.replace('description = "A sample"', 'dynamic = ["description"]')
    project.write({"pyproject.toml": text, "pkg/__init__.py": '"""A sample."""'})
    project.config("python: HERE\nrequirements: []\ncommand: python -c 'import pkg'").run("lock")
    index.add("backend", "2.0", code="1 / 0")
    project.run("clean")
    project.run("lock")
    project.test("--locked")
    assert (
        project.pins("requirements/" + project.lock_name.replace("_lock", "_build_lock"))["backend"] == "1.0"
    )


def test_a_conflict_names_the_python_and_who_asked_and_leaves_every_lock_whole(project, index):
    index.add("liba", requires=["libc<2"])
    index.add("libb", requires=["libc>=2"])
    for version in ("1.0", "2.0"):
        index.add("libc", version)
    project.package(dependencies=["liba"]).config("python: [3.11, 3.12]").write({"requirements.in": ""}).run(
        "lock"
    )
    before = {path: path.read_bytes() for path in project.root.glob("*lock*")}
    project.write({"requirements.in": "pytest\nlibb; python_version == '3.12'"})
    said = project.run("lock", expect=1).err
    for part in (
        "Python 3.12",
        "libc<2",
        "libc>=2",
        "requirements.in:2 asks for libb",
        "project pkg asks for liba",
    ):
        assert part in said
    assert "active Python" not in said
    assert {path: path.read_bytes() for path in project.root.glob("*lock*")} == before


def test_pip_tools_reports_a_conflict_with_no_traceback(project, index):
    index.add("liba")
    done = project.write({"requirements.in": "liba>5"}).run("lock", "--resolver", "pip-tools", expect=1)
    assert "requirements.in:1 asks for liba>5" in done.err
    assert "Traceback" not in done.err


def test_a_tampered_file_fails_the_install_by_name(project, index, tmp_path):
    index.add("liba")
    project.write({"requirements.in": "liba"}).run("lock")
    (index.folder / "liba/index.html").unlink()
    index.add("liba", code="EVIL = 1")
    project.run("lock", env={"UV_CACHE_DIR": str(tmp_path / "cold")})
    reason = project.test(expect=1, env={"UV_CACHE_DIR": str(tmp_path / "cold")}).cell["reason"]
    assert "liba" in reason
    assert "ash mismatch" in reason


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("./ci", "`ci` holds no pyproject.toml"),
        ("a @ hg+https://host.invalid/a", "archive of one commit"),
        ("git+ssh://git@host.invalid/a.git", "write `NAME @ URL`"),
        ("a @ https://me:hunter22@host.invalid/a-1.tar.gz", ".netrc"),
        ("a @ https://host.invalid/a-1.tar.gz?token=hunter22", ".netrc"),
        ("-r other.in", "requirements.in -> other.in -> requirements.in"),
        ("-r absent.in", "requirements.in:1: there is no file"),
        ("\nliba=1", "requirements.in:2: `liba=1` is not a requirement"),
        ("--extra-index https://me:hunter22@host.invalid", "--extra-index-url"),
        ("liba".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_an_input_that_cannot_be_locked_is_refused_with_the_way_out(project, text, said):
    done = project.write({"requirements.in": text, "other.in": "-r requirements.in", "ci/x": ""}).run(
        "lock", expect=2
    )
    assert said in done.err
    assert "hunter22" not in done.err


def test_uv_still_names_its_default_index():
    assert uv.default_index().startswith("https://")


@pytest.mark.posix("it needs a limit on file size")
def test_a_failed_write_leaves_the_old_lock_whole(tmp_path):
    (tmp_path / "a").write_text("old")
    code = """if True:
        import pathlib, resource
        from noxrig.system import storage
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        storage.write_together({pathlib.Path("a"): b"new", pathlib.Path("b"): bytes(200)})
    """
    assert (
        b"File too large: 'b'"
        in subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True).stderr
    )
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}


def test_hashes_in_an_input_bind_the_lock(project, index):
    allowed = sha(index.add("liba"))
    index.add("liba", tag="cp313-cp313-win_amd64")
    done = project.write({"requirements.in": f"liba[nope]==1.0 --hash={allowed}"}).run("lock")
    assert "does not have an extra named `nope`" in done.err
    assert lock_of(project).pins[0].hashes == (allowed,)
    done = project.write({"requirements.in": f"liba==1.0 --hash=sha256:{'0' * 64}"}).run(
        "lock", "--json", expect=1
    )
    assert "allows other hashes for liba" in done.json["error"]


@pytest.mark.parametrize("command", ["lock", "test"])
def test_no_more_locks_are_resolved_together_than_there_are_cores(project, monkeypatch, command):
    project.config(
        "python: ['3.10', '3.11', '3.12', '3.13']\nproject: null\nrequirements: []\ncommand: 'true'"
    )
    threads = set()

    def relock(*_):
        threads.add(threading.get_ident())
        time.sleep(0.3)  # an idle thread would be used again
        raise ProjectError("no such package")

    monkeypatch.setattr(cores, "usable", lambda: 2)
    monkeypatch.setattr(update, "relock", relock)
    monkeypatch.chdir(project.root)
    assert cli.main([command]) == ProjectError.status
    assert 0 < len(threads) <= 2
