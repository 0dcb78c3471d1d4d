"""`runs_on` and `runners`, from ci/rig.yaml through the matrix to the report."""

import json
import shutil

import pytest

from noxrig import config
from noxrig.errors import UsageError


@pytest.fixture
def fan_out(project, tmp_path):
    def run(forge="github", **env):
        (tmp_path / "cells.json").write_text(project.run("list", "--json").out)
        with (tmp_path / "cells.json").open() as cells:
            return project.run(forge, str(tmp_path / "parts"), program="noxrig.fanout", stdin=cells, env=env)

    return run


def outputs(done):
    return {line.partition("=")[0]: json.loads(line.partition("=")[2]) for line in done.out.splitlines()}


def keep_as(project, folder, platform):
    """Keeps the last run as a shard from that platform would leave it."""
    shutil.copytree(project.root / ".noxrig/results", folder / "results")
    record = json.loads(project.read(".noxrig/run.json"))
    assert record["platform"] == config.this_platform()
    (folder / "run.json").write_text(json.dumps({**record, "platform": platform}))


def statuses(project, expect):
    cells = project.run("report", "../parts", "--json", expect=expect).json["cells"]
    return {(cell["job"], cell["platform"]): cell["status"] for cell in cells}


def test_each_platform_gets_a_job_and_a_missing_one_fails_the_report(project, fan_out, tmp_path):
    project.script("", "runs_on: [linux, macos, windows]")
    assert [(job["name"], job["runner"], job["cells"]) for job in outputs(fan_out())["matrix"]] == [
        (f"{project.cell}-linux", ["ubuntu-24.04"], project.cell),
        (f"{project.cell}-macos", ["macos-latest"], project.cell),
        (f"{project.cell}-windows", ["windows-latest"], project.cell),
    ]
    project.test()
    project.run("report")  # a run by hand answers for its own machine only
    keep_as(project, tmp_path / "parts/a", "linux")
    keep_as(project, tmp_path / "parts/b", "macos")
    keep_as(project, tmp_path / "parts/mislabelled", "linux")
    passed = {("test", "linux"): "passed", ("test", "macos"): "passed"}
    assert statuses(project, 3) == {**passed, ("test", "windows"): "missing"}
    assert f"No result for {project.cell} on windows." in project.run("report", "../parts", expect=3).out

    keep_as(project, tmp_path / "parts/c", "windows")
    assert statuses(project, 0) == {**passed, ("test", "windows"): "passed"}
    project.write({"check.py": "raise SystemExit('only here')"}).test(expect=1)
    keep_as(project, tmp_path / "parts/d", "windows")
    assert statuses(project, 1) == {**passed, ("test", "windows"): "failed"}
    assert f"The log of {project.cell} on windows" in project.read(".noxrig/report.html")
    assert project.read(".noxrig/junit.xml").count(f'<testsuite name="{project.cell} on ') == 3


def test_a_needed_job_is_expected_on_every_platform_that_runs_it(project, fan_out, tmp_path):
    project.script("", "jobs: {a: {}, b: {needs: a, runs_on: windows}}")
    assert [job["cells"].count(" ") for job in outputs(fan_out())["matrix"]] == [0, 1]
    project.test()
    keep_as(project, tmp_path / "parts/w", "windows")
    assert statuses(project, 3) == {
        ("a", "linux"): "missing",
        ("a", "windows"): "passed",
        ("b", "windows"): "passed",
    }


def test_a_platform_with_no_runner_fails_unless_the_job_is_optional(project, fan_out, tmp_path):
    project.script("", "runs_on: [linux, windows]\njobs: {must: {}, may: {optional: true}}")
    assert "on windows cannot run" in fan_out("gitlab").err
    project.test()
    keep_as(project, tmp_path / "parts/a", "linux")
    found = statuses(project, 3)
    assert (found["must", "windows"], found["may", "windows"]) == ("missing", "skipped")
    assert "no windows runner is named" in project.read(".noxrig/report.html")

    project.write({"ci/gitlab-jobs.yml": ".noxrig-test: {}"})
    assert "has no .noxrig-test-windows" in fan_out("gitlab", NOXRIG_WINDOWS_RUNNER="win").err


def test_runners_in_the_configuration_reach_a_forks_pull_request(project, fan_out, tmp_path):
    pull = {"head": {"repo": {"full_name": "them/p"}}, "base": {"repo": {"full_name": "us/p"}}}
    (tmp_path / "event.json").write_text(json.dumps({"pull_request": pull}))
    fork = {"GITHUB_EVENT_PATH": str(tmp_path / "event.json"), "NOXRIG_GPU_RUNNER": ""}
    jobs = "jobs: {a: {}, g: {device: gpu, optional: true}}\n"
    project.script("", jobs)
    assert "::notice::A pull request from a fork gets no variables" in fan_out(**fork).err
    assert "::warning::A pull request from a fork does not get" in fan_out(NOXRIG_GPU_RUNNER="t4").err

    project.script("", jobs + "runners: {linux: 'ours, big', gpu: [t4]}")
    done = fan_out(**fork)
    assert [job["runner"] for job in outputs(done)["matrix"]] == [["ours", "big"], ["t4"]]
    assert (outputs(done)["plain"]["runner"], done.err) == (["ours", "big"], "")
    assert outputs(fan_out(NOXRIG_LINUX_RUNNER="spare"))["plain"]["runner"] == ["spare"]


@pytest.mark.parametrize(
    ("text", "said"), [("{linx: a}", "linux"), ("{gpu: []}", "no label"), ("a", "mapping")]
)
def test_wrong_runners_are_refused(project, text, said):
    assert said in project.script("", f"runners: {text}").run("list", expect=2).err


def test_runs_on_stays_within_platforms(tmp_path):
    text = b"runs_on: [linux, windows]\njobs: {a: {}, b: {platforms: [linux, macos]}, c: {platforms: macos}}"
    jobs = config.parse(tmp_path, text).jobs.values()
    assert [job.runs_on for job in jobs] == [("linux", "windows"), ("linux",), ()]
    text = b"runs_on: [linux, macos]\njobs: {a: {device: gpu}, b: {executor: docker}, c: {device: cpu}}"
    assert [len(job.runs_on) for job in config.parse(tmp_path, text).jobs.values()] == [1, 1, 2]
    for wrong in ("platforms: linux\nruns_on: windows", "platforms: linux\njobs: {a: {runs_on: windows}}"):
        with pytest.raises(UsageError, match=":2: `runs_on` names windows"):
            config.parse(tmp_path, wrong.encode())


def test_runs_on_does_not_change_the_fingerprint(project):
    project.script("", "inputs: check.py").test()
    assert project.script("", "inputs: check.py\nruns_on: [windows, linux]").test().cell["cached"]
