"""The command as a whole: its base, its settings, its output and the pre-commit hook."""

import shlex
from pathlib import Path

import pytest
import yaml

from noxrig import config
from noxrig.checks import settings
from noxrig.errors import UsageError

REPOSITORY = Path(__file__).resolve().parents[3]


def test_the_hook_passes_a_sound_project_and_says_what_does_not_apply(project):
    project.package().config("python: HERE\nrequirements: []\n").run("lock")
    project.commit()
    (hook,) = yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text())
    assert hook["pass_filenames"] is False
    # As git starts a hook.
    done = project.run(*shlex.split(hook["entry"])[1:], "--json", env={"GIT_INDEX_FILE": ".git/index"})
    found = {each["name"]: each for each in done.json["checks"]}
    assert list(found) == settings.NAMES
    passed = {name for name, each in found.items() if each["status"] == "passed"}
    assert passed == {"files", "lint", "locks", "api", "wheel"}
    assert all(found[name]["status"] == "skipped" and found[name]["reason"] for name in found.keys() - passed)
    assert "Checking every file" in done.err
    assert project.git("status", "--porcelain") == ""


def test_a_branch_that_is_behind_gets_a_warning_and_the_command(project, check, branch):
    branch().git("switch", "--quiet", "main")
    project.commit().commit().git("switch", "--quiet", "work")
    found = check("base")
    assert (found["status"], found.text) == (
        "warning",
        "this branch is 2 commits behind main run `git rebase main`",
    )
    project.git("remote", "add", "origin", ".")
    project.git("update-ref", "refs/remotes/origin/main", "main")
    assert "`git fetch origin && git rebase origin/main`" in check("base").text
    project.git("rebase", "--quiet", "main")
    assert check("base", settings="{branch: main}")["reason"] == "up to date with main"


@pytest.mark.parametrize("base", ["nowhere", "--all", ""])
def test_an_unknown_base_is_a_usage_error(project, base):
    assert "git knows no commit" in project.commit().run("check", f"--base={base}", expect=2).err


def test_a_stale_lock_fails_and_is_not_rewritten(project, index, check):
    index.add("liba")
    project.write({"requirements.in": ""}).config("python: HERE").run("lock")
    before = project.write({"requirements.in": "liba"}).read(project.lock_name)
    found = check("locks", config="", expect=1)
    assert found.places == [(project.lock_name, 1)]
    assert "asks for liba" in found.text
    assert project.read(project.lock_name) == before


def test_a_denied_licence_points_at_its_pin(project, index, check):
    index.add("liba", requires=["libb"], metadata="License-Expression: MIT\n")
    index.add("libb", metadata="License-Expression: GPL-3.0-only\n")
    index.add("libb", "0.5", metadata="License-Expression: MIT\n")
    jobs = "jobs: {old: {requirements: old.in}, test: {requirements: new.in}}\n"
    project.package(dependencies=["liba"]).write({"old.in": "libb==0.5", "new.in": ""})
    project.config(f"python: HERE\n{jobs}").run("lock")
    found = check("licenses", config=jobs + "licenses: {allow: [MIT]}", expect=1)
    ((path, line),) = found.places
    assert project.read(path).splitlines()[line - 1].startswith("libb==1")
    assert "GPL-3.0-only" in found.text
    assert "pkg -> liba -> libb" in found.text


def test_an_index_that_is_down_is_an_error_and_no_pass(project, index, check):
    project.package()
    index.require_login("someone:else")
    assert check("wheel", expect=3)["status"] == "error"


@pytest.mark.posix("a file's name has a line break")
def test_annotations_are_escaped_and_lead_from_the_top_of_the_repository(project, check):
    project.commit().write({"sub/a,b%.md": "\n[x](<gone\\:\\:stop>)\n[y](gone.md)", "sub/x\n::error::no": ""})
    project.write({"sub/ci/rig.yaml": "checks: {locks: false}"})
    lines = project.run("check", cwd="sub", env={"GITHUB_ACTIONS": "true"}, expect=1).out.splitlines()
    commands = [line for line in lines if line.lstrip().startswith("::")]
    assert [line.partition("::")[2].partition("::")[0] for line in commands] == [
        "error file=sub/a%2Cb%25.md,line=3,title=noxrig files",
        "error file=sub/x%0A%3A%3Aerror%3A%3Ano,line=1,title=noxrig files",
    ]
    assert "%0Afix: " in commands[0]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("checks:\n  lnit: false", ":2: unknown key `lnit` did you mean `lint`"),
        ("checks:\n  wheel: {maxsize: 1m}", "did you mean `max_size`"),
        ("checks:\n  wheel: {max_size: big}", "`big` is not a size"),
        ("checks:\n  locks: {a: b}", "has no settings"),
        ("checks:\n  lint: maybe", "must be true or false"),
        ("checks:\n  doctests: {options: [elipsis]}", "did you mean `ellipsis`"),
        ("checks:\n  forbidden: [cupy]", "takes `packages`"),
        ("checks:\n  forbidden:\n  - {job: tset, packages: [a]}", ":3: there is no job `tset`"),
    ],
)
def test_a_wrong_setting_is_named_with_its_line(tmp_path, text, said):
    with pytest.raises(UsageError) as caught:
        settings.read(config.parse(tmp_path, text.encode()))
    assert said in f"{caught.value.message} {caught.value.hint}"


def test_the_last_pattern_to_match_decides():
    patterns = settings.Patterns(["pkg", "!pkg.api", "pkg.api.old*"], ".")
    names = ["pkg.inner.f", "pkg.api.f", "pkg.api.older", "pkg2"]
    assert [name in patterns for name in names] == [True, False, True, False]
