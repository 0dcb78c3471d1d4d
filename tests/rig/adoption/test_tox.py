"""What is carried over from tox.ini, and what is listed as not."""

import textwrap

import pytest

from noxrig import config
from noxrig.adoption.draft import Draft
from noxrig.adoption.rig_yaml import draft_config
from noxrig.errors import UsageError
from noxrig.project import tox_ini
from noxrig.workspace import Workspace

TOX = r"""
[tox]
env_list = py{27,310,311}-dj{4, 5}, pypy3.11-dj4  # a comment
    lint, style
[base]
deps = pytest>=8
[testenv]
extras = speed
deps =
    {[base]deps}
    -r{toxinidir}/more.txt
    dj4: django<5
    !dj4-!lint: django>=5
    py310: tomli
    git+https://me:secret@h.test/x
setenv =
    MODE = a: b
    TOKEN = {env:TOKEN:}
    WHERE = {envsitepackagesdir}
passenv = CI, HF_*
commands =
    - coverage erase
    {envpython} -m pytest -k "a or b" \
        --basetemp={envtmpdir} {posargs:tests}
[testenv:lint]
basepython = python3.11
skip_install = True
extras =
deps = flake8
change_dir = src
platform = linux|darwin
commands =
    flake8
    python -c "print(\{1: 2\})"
[testenv:style]
commands = pre-commit run
[testenv:release]
commands = twine upload
"""


def carried(folder, text, encode=str.encode):
    (folder / "pyproject.toml").write_text('[project]\nname = "pkg"\nversion = "1"\n')
    (folder / "more.txt").touch()
    (folder / "tox.ini").write_bytes(encode(textwrap.dedent(text)))
    draft_config(draft := Draft(folder), Workspace(config.load(folder)).projects)
    draft.write()
    return config.load(folder).jobs, draft


@pytest.mark.parametrize("encode", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_pythons_dependencies_and_commands_are_carried(tmp_path, encode):
    jobs, draft = carried(tmp_path, TOX, encode)
    assert {name: " ".join(map(str, job.python)) for name, job in jobs.items()} == {
        "dj4": "3.10 3.11 pypy3.11",
        "dj5": "3.10 3.11",
        "lint": "3.11",
    }
    job = jobs["dj5"]
    assert job.command == (("python", "-m", "pytest", "-k", "a or b", "--basetemp=.tmp", "tests"),)
    assert (job.env, job.pass_env) == ({"MODE": "a: b"}, ("CI", "HF_*", "TOKEN"))
    assert job.requirements == ("requirements/dj5.in", "extra:speed")
    lines = (tmp_path / "requirements/dj5.in").read_text().splitlines()[1:]
    assert lines == ["pytest>=8", "-r ../more.txt", "django>=5", 'tomli ; python_version == "3.10"']
    assert jobs["lint"].command == (("flake8",), ("python", "-c", "print({1: 2})"))
    assert (jobs["lint"].project, jobs["lint"].platforms) == ((), ("linux", "macos"))
    lost = "\n".join(draft.not_carried)
    for word in (
        "py27-dj4",
        "h.test/x",
        "{envsitepackagesdir}",
        "coverage erase",
        "changedir",
        "style",
        "release",
    ):
        assert word in lost
    assert "secret" not in lost


def test_other_environments_do_not_stand_in_for_tests_that_were_not_carried(tmp_path):
    text = (
        "[tox]\nenvlist = py311, lint\n[testenv]\ncommands = run {envdir}\n[testenv:lint]\ncommands = flake8"
    )
    jobs, draft = carried(tmp_path, text)
    assert {name: job.command for name, job in jobs.items()} == {
        "test": (("pytest",),),
        "lint": (("flake8",),),
    }
    assert draft.not_carried == ["the environment py311: {envdir} has no counterpart"]


def test_a_command_for_one_python_makes_a_job_of_its_own(tmp_path):
    jobs, _ = carried(tmp_path, "[tox]\nenvlist = 3.1{0-2}\n[testenv]\ncommands =\n pytest\n 3.12: mypy")
    assert [(name, len(job.python), len(job.command)) for name, job in jobs.items()] == [
        ("test", 2, 1),
        ("test_2", 1, 2),
    ]


def test_paths_lead_from_the_root_and_a_project_that_no_job_installs_is_named(tmp_path):
    (tmp_path / "docs/tool").mkdir(parents=True)
    text = "[testenv]\nskip_install = true\nchangedir = docs\n"
    jobs, draft = carried(
        tmp_path, text + "commands = python -m tool -b html . {toxinidir}/out {posargs:tool}"
    )
    assert jobs["test"].command == (("python", "-m", "tool", "-b", "html", "docs", "out", "docs/tool"),)
    assert "remove `project: null`" in draft.notes[0]
    assert "no settings for ruff" in draft.notes[1]


def test_a_file_of_other_tools_settings_is_no_tox_configuration(tmp_path):
    (tmp_path / "tox.ini").write_text("[flake8]\nmax-line-length = 100\n")
    assert tox_ini.find(tmp_path) is None


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("envlist = py", "cannot be read"),
        ("[testenv]\ncommands = {[testenv]commands}", "refers to itself"),
        ("[tox]\nenvlist = " + "{a,b}" * 40, "too many names"),
        (
            "[testenv]\ncommands = {[s0]k}\n"
            + "".join(f"[s{n}]\nk = {f'{{[s{n + 1}]k}}' * 9}\n" for n in range(15)),
            "limit",
        ),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(tmp_path, text, said):
    with pytest.raises(UsageError, match=said):
        carried(tmp_path, text)
