"""`lock --check` judges the pins themselves, with no index."""

import itertools
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from noxrig import config
from noxrig.locks import markers
from noxrig.locks.naming import Target
from noxrig.machine.python_versions import Python
from noxrig.workspace import Workspace

INPUT = "-r more.in\nliba>=1\nlibn; python_version >= '3.12'\nlibw; sys_platform == 'win32'\n"
OLD, NEW = "requirements_lock_3_10.txt", "requirements_lock_3_13.txt"


@pytest.fixture
def locked(project, index):
    index.add("liba", requires=["libc", "libx; extra == 'x'"])
    for name in ("libb", "libc", "libn", "libw", "libp"):
        index.add(name)
    project.package(dependencies=["libp"]).write({"requirements.in": INPUT, "more.in": "libb"})
    project.config("python: [3.10, 3.13]").run("lock")
    return project


def cause(project):
    locks = Workspace(config.load(project.root)).locks
    return locks.check(Target(locks.name(locks.projects.config.jobs["test"], Python(10))))[1]


def without_comments(text):
    return re.sub(r"(?m)^ *#.*\n", "", text)


def test_each_disagreement_is_named_and_each_harmless_edit_passes(locked):
    old, new = locked.read(OLD), locked.read(NEW)
    header, _, pins = old.partition("\n\n")
    project_file = locked.read("pyproject.toml")
    cases = [
        (
            {
                "requirements.in": "# why\n\n"
                + "\n".join(reversed(INPUT.splitlines())).replace("liba", "LibA")
            },
            None,
        ),
        ({"requirements.in": INPUT.replace("liba>=1", "liba")}, None),
        ({"requirements.in": INPUT + "libc"}, None),
        ({OLD: old.replace("\n", "\r\n").encode("utf-8-sig")}, None),
        ({OLD: old.replace("liba==1.0", "liba==1.1")}, None),
        (
            {OLD: old.replace("liba==1.0", "liba==2.0"), "requirements.in": INPUT.replace(">=1", "==2.0")},
            None,
        ),
        ({OLD: old + f"libnew==1 --hash=sha256:{'0' * 64}\n"}, None),
        (
            {"requirements.in": INPUT.replace(">=1", ">=2")},
            "requirements.in:2 asks for liba>=2, but liba 1.0 is pinned",
        ),
        ({OLD: old.replace("liba==1.0", "liba==0.9")}, "asks for liba>=1, but liba 0.9"),
        ({"more.in": "libb\nlibz"}, "more.in:2 asks for libz, which has no pin"),
        ({"more.in": ""}, "it pins libb, which nothing asks for"),
        ({"more.in": "libb\n-c c.txt", "c.txt": "libc>1"}, "c.txt:1 asks for libc>1"),
        ({"requirements.in": INPUT.replace("liba", "liba[x]")}, "liba[x] is now asked for"),
        ({"requirements.in": INPUT + "libw"}, "asks for libw, which has no pin for darwin"),
        ({"pyproject.toml": project_file.replace('"libp"', '"libp>1"')}, "the project pkg asks for libp>1"),
        ({"pyproject.toml": project_file.replace('"libp"', "")}, "it pins libp"),
        ({OLD: re.sub(r"(libb==1.0) \\\n.*", r"\1", old)}, "libb 1.0 has no hashes"),
        ({OLD: re.sub(r"libc==1.0 \\\n.*\n.*\n", "", old)}, "liba 1.0 needs libc, which has no pin"),
        ({OLD: old.replace("libb==", "libb>=")}, "does not pin one release"),
        ({OLD: old.replace("libb==1.0", "libb==1.0 ; nonsense")}, "malformed"),
        ({OLD: old + pins}, "pinned twice"),
        ({OLD: old[: old.rindex("sha256:") + 20]}, "malformed hash"),
        ({OLD: new}, "it is for Python 3.13, not 3.10"),
        (
            {OLD: header + "\n\n" + new.partition("\n\n")[2]},
            "it pins libn, which nothing asks for on Python 3.10",
        ),
        ({OLD: header + "\n" + without_comments(new)}, "it pins libn"),
        ({OLD: pins}, "no noxrig header"),
    ]
    for files, expected in cases:
        locked.write(files)
        found = cause(locked)
        assert found is None if expected is None else expected in (found or ""), files
        locked.write({OLD: old, "requirements.in": INPUT, "more.in": "libb", "pyproject.toml": project_file})


def test_check_asks_no_index_and_names_each_stale_lock(locked, server):
    asked = len(server.requests)
    locked.run("clean")
    assert locked.run("lock", "--check").out == "All 4 locks are fresh.\n"
    locked.write({"pyproject.toml": locked.read("pyproject.toml").replace('"flit_core"', '"flit_core<1"')})
    (locked.root / NEW).unlink()
    done = locked.run("lock", "--check", "--json", expect=1)
    assert "error: requirements_build_lock_3_10.txt is stale: pyproject.toml asks for flit-core<1" in done.err
    assert f"error: {NEW} is missing" in done.err
    assert [lock["status"] for lock in done.json["locks"]] == ["fresh", "stale", "stale", "stale"]
    assert len(server.requests) == asked


def test_a_run_refreshes_a_stale_lock_and_says_so_unless_locked(project, index):
    index.add("liba")
    project.script("import liba", "jobs: {test: {requirements: requirements.in}}").write(
        {"requirements.in": ""}
    )
    assert "is missing" in project.test("--locked", expect=1).cell["reason"]
    project.run("lock")
    before = project.write({"requirements.in": "liba"}).read(project.lock_name)
    assert "is stale" in project.test("--locked", expect=1).cell["reason"]
    assert project.read(project.lock_name) == before
    assert f"Refreshed {project.lock_name}, which was stale" in project.test(env={"CI": "true"}).err


def test_a_bump_that_breaks_another_pin_fails_the_cell_where_the_lock_has_no_bounds(project, index):
    index.add("liba", requires=["libb<2"])
    index.add("libb")
    project.script("", "jobs: {test: {requirements: requirements.in}}").write(
        {"requirements.in": "libb\nliba"}
    )
    project.run("lock")
    newer = re.search(
        r"sha256=(\w+)", (index.add("libb", "2.0").parent / "index.html").read_text().splitlines()[1]
    )
    bumped = re.sub(
        r"libb==1.0 \\\n.*", f"libb==2.0 --hash=sha256:{newer[1]}", project.read(project.lock_name)
    )
    bumped = re.sub(r"(?m)^# bounds .*\n", "", bumped)
    assert "libb<2" in project.write({project.lock_name: bumped}).test(expect=1).cell["reason"]
    project.run("lock")
    project.test()


def test_a_lock_of_a_later_format_is_never_overwritten(locked):
    later = locked.read(OLD).replace("format: 1", "format: 2")
    assert "upgrade noxrig" in locked.write({OLD: later}).run("lock", expect=1).err
    assert locked.read(OLD) == later


TERMS = st.sampled_from(
    [
        "python_version < '3.12'",
        "python_full_version >= '3.11.4'",
        "python_full_version == '3.12.*'",
        "sys_platform == 'win32'",
        "platform_machine != 'x86_64'",
        "'or' in platform_system",
        "extra == 'x'",
    ]
)
MARKERS = st.recursive(
    TERMS,
    lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from(["and", "or"]), inner),
    max_leaves=6,
)


@given(MARKERS)
def test_a_simplified_marker_holds_in_the_same_places(marker):
    for python, extra in itertools.product([Python(11), Python(12)], ["", "x"]):
        simple = markers.simplify(marker, python, frozenset([extra]))
        assert (
            frozenset() if simple is None else markers.matching_platforms(simple, python)
        ) == markers.matching_platforms(marker, python, extra)
        assert "extra" not in (simple or "")


def test_a_fresh_clone_of_a_setup_py_project_is_checked_with_no_index(project, index, server):
    index.add("liba")
    setup = "import setuptools\nopen('README').read()\n"
    setup += "setuptools.setup(name='a', install_requires=list(open('deps')))"
    project.write({"setup.py": setup, "deps": "liba", "README": ""}).config("python: HERE").run("lock")
    project.run("clean")
    asked = len(server.requests)
    project.write({"README": "more", "setup.py": setup.replace("\n", "\r\n").encode()}).run("lock", "--check")
    assert len(server.requests) == asked
    assert not list(project.root.glob(".noxrig/projects/*/env"))
    assert "asks for liba>1" in project.write({"deps": "liba>1"}).run("lock", "--check", expect=1).err
