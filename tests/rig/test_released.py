"""Programs and files that were made for a released noxrig keep working with this one.

The release is installed from git history, and writes the files itself.
"""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from noxrig import cli
from noxrig.machine import uv

REPOSITORY = Path(__file__).resolve().parents[2]
RELEASES = ["fbcb05489cf1b729e6054e244690a184eaf20da6"]
CONFIG = """
python: HERE
jobs:
  test: {requirements: [requirements.in, "extra:more"], outputs: "*.txt"}
  oldest: {requirements: requirements.in, resolution: lowest}
"""
SETUP = "import setuptools\nsetuptools.setup(name='pkg', packages=['pkg'], extras_require={'more': ['libb']})"
INTERFACE = """
import argparse, json, noxrig.cli, tensorlet
def flags(parser, path):
    for action in parser._actions:
        yield from (f"{path} {flag}" for flag in action.option_strings)
        for name, inner in action.choices.items() if isinstance(action, argparse._SubParsersAction) else ():
            yield from flags(inner, f"{path} {name}")
parser = noxrig.cli.build_parser(list(noxrig.cli.COMMANDS))
print(json.dumps([*flags(parser, "noxrig"), *noxrig.__all__, *tensorlet.__all__]))
"""


@pytest.fixture(scope="module", params=RELEASES)
def release(request, tmp_path_factory):
    """The variables that make `python -m noxrig` run the release."""
    folder = tmp_path_factory.mktemp("release")
    export = ["git", "archive", "--output", folder / "source.zip", request.param]
    if not shutil.which("git") or subprocess.run(export, cwd=REPOSITORY, capture_output=True).returncode:
        pytest.skip(f"this needs the commit {request.param[:7]} in git's history")
    shutil.unpack_archive(folder / "source.zip", folder / "source")
    install = [uv.program(), "pip", "install", "--python", sys.executable, "--target", folder / "site"]
    install += ["--no-deps", "--no-index", "--no-build-isolation", "--no-cache", ".", "./runtime"]
    subprocess.run(install, cwd=folder / "source", check=True, capture_output=True)
    env = {"PYTHONPATH": str(folder / "site")}
    where = subprocess.check_output([sys.executable, "-c", "import noxrig; print(noxrig.__file__)"], env=env)
    assert where.decode().startswith(env["PYTHONPATH"])
    return env


@pytest.fixture
def adopted(project, index):
    for name, version in (("liba", "1.0"), ("liba", "2.0"), ("libb", "1.0")):
        index.add(name, version)
    project.write({"setup.py": SETUP, "pkg/__init__.py": "VALUE = 1", "requirements.in": "pytest\nliba>=1"})
    return project.write({"test_a.py": "import pkg\ndef test_it(): assert pkg.VALUE"}).config(CONFIG)


def test_every_flag_and_public_name_is_still_there(project, release):
    project.write({"interface.py": INTERFACE})
    old, new = (set(project.run(program="interface", env=env).json) for env in (release, {}))
    assert len(old) > 100
    assert old <= new


def test_locks_stay_fresh_and_unchanged(adopted, index, release):
    adopted.run("lock", env=release)
    locks = {path: path.read_bytes() for path in adopted.root.glob("*_lock_*.txt")}
    shutil.rmtree(adopted.root / ".noxrig")
    index.add("liba", "3.0")
    adopted.run("lock", "--check")
    adopted.test("--locked")
    adopted.run("lock")
    assert len(locks) == 4
    assert {path: path.read_bytes() for path in adopted.root.glob("*_lock_*.txt")} == locks


def test_a_lock_that_was_made_without_hatchs_file_keeps_its_choice(project, index, release):
    index.add("liba")
    index.add("libb")
    project.package().config("python: HERE").write({"hatch.toml": 'envs.default.dependencies = ["liba"]'})
    project.run("lock", env=release)
    project.run("lock", "--check")
    project.package(dependencies=["libb"]).run("lock")
    project.run("lock", "--check")
    assert "liba" not in project.pins(f"requirements/{project.lock_name}")
    shutil.rmtree(project.root / "requirements")
    project.run("lock")
    project.run("lock", "--check")
    assert "liba" in project.pins(f"requirements/{project.lock_name}")


def test_results_and_dumps_are_still_read(adopted, release, tmp_path):
    old = adopted.test(env=release).json
    dump = tmp_path / "dump.md"
    dump.write_text(adopted.run("env", adopted.cell, "--markdown", env=release).out)
    assert adopted.run("report", "--json").json["status"] == "passed"
    assert "test_it" in adopted.read(".noxrig/junit.xml")
    assert adopted.run("diff", "--json", str(dump), adopted.cell, expect=None).json["differences"] == []
    assert (
        "2.0" in adopted.run("repro", str(dump), "--", "python", "-c", "import liba; print(liba.VERSION)").out
    )
    adopted.write({"pkg/__init__.py": "VALUE = 0"})
    new = adopted.test(expect=1).json
    assert set(old) <= set(new)
    assert set(old["cells"][0]) <= set(new["cells"][0])
    assert [cell["id"] for cell in old["cells"]] == [cell["id"] for cell in new["cells"]]
    (culprit,) = adopted.run("why", "--json", adopted.cell).json["culprits"]
    assert culprit["name"] == "pkg/__init__.py"


@pytest.mark.parametrize("forge", ["github", "gitlab"])
def test_generated_pipelines_still_get_their_matrix_and_their_commands(adopted, release, tmp_path, forge):
    written = adopted.commit().run("init", "--ci", forge, "--json", env=release).json["written"]
    text = "".join(adopted.read(path) for path in written if path.endswith((".yaml", ".yml")))
    lines = re.findall(r"(?m)(?:^ *|run: |- )noxrig ([a-z].*?)(?: [|>].*)?$", text.replace("\\\n", ""))
    assert len(lines) > 3
    # The bot's workflow builds its arguments in a shell array. The test of flags covers those.
    for words in (shlex.split(line) for line in lines if not line.startswith("bot ")):
        words = ["nightly" if "TIER" in word else word for word in words]
        assert cli.build_parser(words[:1]).parse_args(words).command == words[0]
    matrices = []
    for env in (release, {}):
        (tmp_path / "cells.json").write_text(adopted.run("list", "--json", env=env).out)
        with (tmp_path / "cells.json").open() as cells:
            matrices.append(
                adopted.run(forge, str(tmp_path), program="noxrig.fanout", stdin=cells, env=env).out
            )
    if forge == "github":
        (old, old_plain), (new, new_plain) = (
            [json.loads(line.partition("=")[2]) for line in text.splitlines()] for text in matrices
        )
        assert new == [{**job, "runner": ["ubuntu-24.04"]} for job in old]
        assert old_plain.items() <= new_plain.items()
    else:
        assert matrices[0] == matrices[1]
    assert json.loads((tmp_path / "plan.json").read_text())["selected"]
    if forge == "github":
        adopted.run("bot", "check")


@pytest.mark.parametrize(
    ("forge", "own_file", "expected"),
    [
        (
            "github",
            {},
            {
                ".github/workflows/noxrig.yaml": ["3.8"],
                ".github/workflows/noxrig-bot.yaml": ["pull_request_target", "no artifact"],
                ".github/workflows/noxrig-upgrade.yaml": ["3.8", "approval"],
            },
        ),
        ("gitlab", {}, {".gitlab-ci.yml": ["gate"], "ci/gitlab-jobs.yml": ["GPU", "last push", "Windows"]}),
        (
            "gitlab",
            {".gitlab-ci.yml": "include: ci/gitlab-pipeline.yml\ntheirs: {script: make}"},
            {"ci/gitlab-pipeline.yml": ["gate"], "ci/gitlab-jobs.yml": ["GPU", "last push", "Windows"]},
        ),
    ],
)
def test_init_says_why_a_generated_pipeline_is_out_of_date(project, release, forge, own_file, expected):
    project.script("").write(own_file).commit().run("init", "--ci", forge, env=release)
    project.write({path: f"# Edited.\n{project.read(path)}" for path in expected}).commit()
    done = project.run("init", "--json")
    found = {each["path"]: each["reasons"] for each in done.json["out_of_date"]}
    assert found.keys() == expected.keys()
    for path, words in expected.items():
        assert all(word in reason for word, reason in zip(words, found[path], strict=True))
        assert f"{path} is out of date:\n  - {found[path][0]}" in done.err
    assert project.git("status", "--porcelain") == ""

    project.git("rm", "--quiet", *expected)
    renewed = project.run("init", "--ci", forge, "--json").json
    assert (set(renewed["written"]), renewed["out_of_date"]) == (set(expected), [])


def test_a_checkpoint_is_still_read(project, release):
    write = "import tensorlet as tl\ntl.train.Checkpoint(w=tl.Variable([1.5, 2.5])).write('saved')"
    read = "import tensorlet as tl\nw = tl.Variable([0.0, 0.0])\ntl.train.Checkpoint(w=w).read('saved')\n"
    project.write({"write.py": write, "read.py": read + "print(w.numpy().tolist())"})
    project.run(program="write", env=release)
    assert project.run(program="read").json == [1.5, 2.5]
