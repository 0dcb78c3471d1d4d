"""`noxrig licenses`, as a user runs it."""

import json
import sys

import pytest

import noxrig_licenses

MIT, MPL, GPL = (f"License-Expression: {name}" for name in ("MIT", "MPL-2.0", "GPL-3.0-only"))
PYTHON = f"3.{sys.version_info.minor}"
PYPROJECT = """
[build-system]
requires = []
build-backend = "flit_core.buildapi"

[project]
name = "app"
version = "1"
dependencies = [{}]
optional-dependencies = {{ fast = ["speedup"], cloud-docs = ["editor"], unit-tests = ["runner"] }}
"""


def packages(done, *keys):
    return {entry["name"]: tuple(entry[key] for key in keys) for entry in json.loads(done.stdout)["packages"]}


def test_a_projects_locks_are_judged_and_a_forbidden_addition_fails(project, index):
    index.add("web", MIT, "Requires-Dist: core")
    for name, terms in {"core": MIT, "speedup": MIT, "editor": MIT, "runner": MPL, "strict": GPL}.items():
        index.add(name, terms)
    project.write("pyproject.toml", PYPROJECT.format('"web"'))
    policy = "licenses:\n  allow: [MIT]\n  allow_in_tests: [MPL-2.0]\n"
    project.write("ci/rig.yaml", f"requirements: [extra:unit-tests, extra:fast, extra:cloud-docs]\n{policy}")
    unlocked = project.noxrig("licenses")
    assert (unlocked.returncode, "noxrig lock" in unlocked.stderr) == (1, True)

    assert project.noxrig("lock", "--python", PYTHON).returncode == 0
    done = project.noxrig("licenses", "--json")
    assert done.returncode == 0
    assert packages(done, "scope", "via") == {
        "web": ("ships", ["app", "web"]),
        "core": ("ships", ["app", "web", "core"]),
        "speedup": ("ships", ["app", "speedup"]),
        "editor": ("ships", ["app", "editor"]),
        "runner": ("tests", ["app", "runner"]),
    }
    saved = project.root / ".noxrig/licenses.json"
    assert saved.read_text(encoding="utf-8") == done.stdout

    project.write("pyproject.toml", PYPROJECT.format('"web", "strict"'))
    stale = project.noxrig("licenses")
    assert (stale.returncode, "is stale" in stale.stderr, saved.exists()) == (1, True, False)
    project.noxrig("lock", "--python", PYTHON)
    denied = project.noxrig("licenses", "--python", PYTHON)
    assert (denied.returncode, "denied: strict 1.0" in denied.stdout) == (1, True)


def test_the_policy_on_offer_passes_once_pasted(project, index):
    project.pin(
        index.add("a", MIT), index.add("b", GPL, files={"b.libs/libq-0a1b2c3d.so": ""}), index.add("c")
    )
    listed = project.noxrig("licenses", "--lock", "pins.txt")
    assert listed.returncode == 0
    project.write("ci/rig.yaml", listed.stdout[listed.stdout.index("licenses:\n") :])
    done = project.noxrig("licenses", "--lock", "pins.txt", "--format", "json")
    assert packages(done, "verdict") == {"a": ("allowed",), "b": ("excepted",), "c": ("excepted",)}
    assert (done.returncode, done.stderr) == (0, "3 packages: 1 allowed, 2 excepted\n")


def test_a_requirements_file_as_users_write_it(project, index):
    pins = [index.add(name, MIT) for name in ("my-lib", "old", "windows", "inner")]
    project.write("more/inner.txt", "inner===1.0\n")
    project.write(
        "pins.txt",
        f"\ufeff# pins\r\n--index-url {index.url}\r\n-r more/inner.txt\r\n-e .\r\n\r\n"
        f"My_Lib[x] == 1.0 \\\r\n    --hash={pins[0].hashes[0]}  # note\r\n"
        "old==1.0; python_version < '3.11'\r\nwindows==1.0 ; sys_platform == 'win32'",
    )
    words = ["licenses", "--lock", "pins.txt", "--json"]
    assert list(packages(project.noxrig(*words, PIP_INDEX_URL=""))) == ["inner", "my-lib", "old", "windows"]
    assert list(packages(project.noxrig(*words, "--python", "3.12"))) == ["inner", "my-lib", "windows"]


def test_a_hash_mismatch_is_exit_1_and_an_unreachable_index_exit_3(project, index):
    pin = index.add("lib", MIT)
    project.write("pins.txt", f"lib==1.0 --hash=sha256:{'0' * 64}\n")
    done = project.noxrig("licenses", "--lock", "pins.txt")
    assert (done.returncode, done.stderr.startswith("error: hash mismatch for lib==1.0")) == (1, True)
    project.pin(pin)
    index.stop()
    done = project.noxrig(
        "licenses", "--lock", "pins.txt", PIP_INDEX_URL=index.url.replace("//", "//u:s3cret@")
    )
    assert (done.returncode, "cannot reach http://127.0.0.1" in done.stderr) == (3, True)
    assert "s3cret" not in done.stderr


@pytest.mark.parametrize(
    ("policy", "pins", "said"),
    [
        (
            "allow:\n    - MIT\n    - Apache2",
            "a==1",
            "ci/rig.yaml:4: `Apache2` is not an SPDX licence id\nhint: did you mean `Apache-2.0`?",
        ),
        ("alow: [MIT]", "a==1", "did you mean `allow`?"),
        ("exceptions: {a: {license: MIT}}", "a==1", "ci/rig.yaml:2: the exception for `a` has no `reason`"),
        ("exceptions: {a: MIT}", "a==1", "the exception for `a` has no `license`"),
        ("allow: MIT", "a==1\nb>=1", "pins.txt:2: b is not pinned to one release"),
        ("allow: MIT", "a==1.*", "pins.txt:1: a is not pinned to one release"),
        ("allow: MIT", "a @ git+https://a.test/a", "a version-control URL"),
        ("allow: MIT", "# nothing", "pins.txt pins no package"),
    ],
)
def test_a_wrong_policy_or_file_is_exit_2(project, policy, pins, said):
    project.write("ci/rig.yaml", f"licenses:\n  {policy}\n")
    project.write("pins.txt", pins)
    done = project.noxrig("licenses", "--lock", "pins.txt")
    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr


@pytest.mark.parametrize("words", [["--lock", "absent.txt"], ["--bazel-licenses", "//:x"], ["--bazel", ""]])
def test_a_wrong_command_line_is_exit_2(project, words):
    done = project.noxrig("licenses", *words)
    assert (done.returncode, done.stderr[:7]) == (2, "error: ")


def test_a_cached_check_loads_no_network_or_scanning_code(project, index):
    project.pin(index.add("lib", MIT))
    cold, warm = (project.noxrig("licenses", "--lock", "pins.txt", PYTHONPROFILEIMPORTTIME="1") for _ in "12")
    assert [" httpx\n" in done.stderr for done in (cold, warm)] == [True, False]
    assert " licenseclassifier\n" not in warm.stderr


def test_every_exported_name_can_be_imported():
    assert all(getattr(noxrig_licenses, name) for name in noxrig_licenses.__all__)
    assert not hasattr(noxrig_licenses, "judge")


def test_what_ships_where_no_job_builds_a_package(project, index):
    def scopes(setting):
        project.write("ci/rig.yaml", f"python: '{PYTHON}'\nrequirements: all.in\n{setting}")
        assert project.noxrig("lock").returncode == 0
        return packages(project.noxrig("licenses", "--json"), "scope")

    index.add("web", MIT)
    index.add("runner", MPL)
    project.write("all.in", "web\nrunner\n")
    assert scopes("") == {"web": ("ships",), "runner": ("ships",)}  # an application
    assert scopes("project: null") == {"web": ("tests",), "runner": ("tests",)}
    project.write("pyproject.toml", PYPROJECT.format('"web"'))
    assert scopes("project: null") == {"web": ("ships",), "runner": ("tests",)}
