"""The generated pipelines: linted by the real tools, and run on a freshly adopted project."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from noxrig import config
from noxrig.adoption import gitlab_rules, outdated, pipelines
from noxrig.adoption.draft import Draft
from noxrig.workspace import Workspace

REPOSITORY = Path(__file__).resolve().parents[3]
WORKFLOWS = sorted((REPOSITORY / ".github" / "workflows").glob("noxrig*.yaml"))
JOBS = """\
python: HERE
requirements: requirements.in
command: python check.py
jobs:
  test:
  gpu: {device: gpu, optional: true}
  later: {tier: nightly}
"""


def tool(name, *arguments, cwd=REPOSITORY):
    if not shutil.which(name):
        pytest.skip(f"{name} is not on the PATH")
    done = subprocess.run([name, *map(str, arguments)], cwd=cwd, capture_output=True, text=True)
    assert not done.returncode, done.stdout + done.stderr


def adopt(project, index, forge):
    index.add("liba")
    project.package().write(
        {"requirements.in": "liba\n", "check.py": 'import liba\n\nassert liba.VERSION == "1.0"\n'}
    )
    project.config(JOBS).commit().run("init", "--ci", forge)
    return project.commit()


def test_this_repository_uses_the_generated_workflows(tmp_path):
    draft = Draft(tmp_path)
    (tmp_path / "ci").mkdir()
    (tmp_path / "ci" / "noxrig.txt").touch()
    pipelines.draft_pipelines(draft, Workspace(config.load(tmp_path)).projects, "github")
    generated = {Path(p).name: yaml.safe_load(data) for p, data in draft.files.items() if "workflows" in p}
    ours = {path.name: yaml.safe_load(path.read_bytes()) for path in WORKFLOWS}
    jobs = ours["noxrig.yaml"]["jobs"]
    # One more job runs all that `ci/dev nox` does, with the history that test_released.py needs.
    dev, required = jobs.pop("dev"), jobs["required"]
    assert dev["steps"][0]["with"]["fetch-depth"] == 0
    assert dev["steps"][-1]["run"].endswith(" ci/dev nox")
    assert required["needs"].pop() == "dev"
    required["steps"][0]["run"] = required["steps"][0]["run"].replace("success success", "success", 1)
    assert generated == ours
    assert outdated.find(REPOSITORY) == {}
    platforms = config.load(REPOSITORY).jobs["runtime"].runs_on
    assert [platform.value for platform in platforms] == ["linux", "macos", "windows"]


def test_the_workflows_pass_actionlint():
    tool("actionlint", *WORKFLOWS)


def test_the_workflows_pass_zizmor():
    tool("zizmor", "--offline", "--strict-collection", *WORKFLOWS)


def test_a_token_that_writes_meets_no_strangers_code_or_text():
    writers = []
    for path in WORKFLOWS:
        workflow = yaml.safe_load(path.read_text())
        for name, job in workflow["jobs"].items():
            scripts = "\n".join(step.get("run", "") for step in job["steps"])
            assert "${{" not in scripts
            assert all(re.search("@[0-9a-f]{40}$", step["uses"]) for step in job["steps"] if "uses" in step)
            if "write" in job.get("permissions", workflow["permissions"]).values():
                writers.append(name)
                assert not re.search("noxrig (test|check|lock|list|why)", scripts)
                assert not any("ref" in step.get("with", {}) for step in job["steps"])
    assert writers == ["bot", "propose"]


def test_githubs_steps_pass_then_miss_a_lost_shard(project, index, forge):
    adopt(project, index, "github")
    pull = {"event_name": "pull_request", "base_ref": "main"}
    assert set(forge.github("noxrig", **pull).values()) == {"success"}, forge.log
    cells = json.loads((forge.artifacts / "noxrig-results/test.json").read_text())["cells"]
    assert [(cell["job"], cell["status"]) for cell in cells] == [("test", "passed"), ("gpu", "skipped")]
    assert "tests passed" in (forge.artifacts / "noxrig-report/report.html").read_text()
    assert "wheel" in (forge.artifacts / "noxrig-report/report.html").read_text()

    # The bot's own step, on those results.
    event = {
        "action": "opened",
        "pull_request": {"number": 1, "title": "A change", "head": {"sha": "0" * 40}},
    }
    (forge.folder / "event.json").write_text(json.dumps(event))
    script = yaml.safe_load(project.read(".github/workflows/noxrig-bot.yaml"))["jobs"]["bot"]["steps"][-1][
        "run"
    ]
    shutil.copytree(forge.artifacts / "noxrig-results", forge.folder / "results")
    env = {"GITHUB_EVENT_NAME": "workflow_run", "GITHUB_EVENT_PATH": str(forge.folder / "event.json")}
    assert forge.shell(
        f"{script.strip()} --dry-run", project.root, {**env, "RUNNER_TEMP": str(forge.folder)}
    ), forge.log
    assert "`noxrig test` passed" in forge.log
    assert f"`{project.cell} on {config.this_platform()}`" in forge.log
    assert "`noxrig check` passed" in forge.log

    forge.lost = {project.cell}
    results = forge.github("noxrig", event_name="schedule")
    assert [name for name, end in results.items() if end == "failure"] == ["test", "report", "required"]
    cells = json.loads((forge.artifacts / "noxrig-results/test.json").read_text())["cells"]
    assert [cell["status"] for cell in cells] == ["missing", "passed", "skipped"]


def test_githubs_upgrade_names_the_release_that_broke(project, index, forge):
    adopt(project, index, "github")
    index.add("liba", "2.0")
    forge.variables = {"NOXRIG_LINUX_RUNNER": "ours, big"}
    ends = forge.github("noxrig-upgrade")
    assert ends == {"plan": "success", "try": "failure", "propose": "success"}, forge.log
    assert forge.runners == {"plan": "ubuntu-24.04", "try": ["ours", "big"], "propose": "ubuntu-24.04"}
    table, _, answer = (forge.artifacts / "noxrig-upgrade/body.md").read_text().partition("noxrig why")
    assert all("liba" in part and "2.0" in part for part in (table, answer)), forge.log
    assert project.git("diff", "--name-only", "main", "noxrig/upgrade").split() == [project.lock_name]
    said = (forge.folder / "gh.log").read_text()
    assert "made-up: pr create --head noxrig/upgrade" in said
    assert "Approve workflows to run" in Path(said.split()[-1]).read_text()

    forge.secrets["NOXRIG_PUSH_TOKEN"] = "of-a-user"
    assert forge.github("noxrig-upgrade", done={"plan": {}, "try": {"outputs": {"moved": "true"}}})["propose"]
    said = (forge.folder / "gh.log").read_text()
    assert "of-a-user: pr create" in said
    assert "Approve" not in Path(said.split()[-1]).read_text()

    (forge.artifacts / "noxrig-upgrade/locks.patch").write_text(project.write({"check.py": ""}).git("diff"))
    script = yaml.safe_load(project.read(".github/workflows/noxrig-upgrade.yaml"))["jobs"]["propose"]
    shutil.copytree(forge.artifacts / "noxrig-upgrade", forge.folder / "upgrade")
    assert not forge.shell(script["steps"][-1]["run"], project.root, {"RUNNER_TEMP": str(forge.folder)})
    assert forge.log.endswith("The patch changes more than locks.\n")


def test_gitlabs_steps_pass_and_its_upgrade_is_proposed(project, index, forge, tmp_path):
    head = adopt(project, index, "gitlab").git("rev-parse", "HEAD").strip()
    ends = forge.gitlab(CI_PIPELINE_SOURCE="merge_request_event", CI_MERGE_REQUEST_DIFF_BASE_SHA=f"{head}~")
    assert ends == {"check": True, project.cell: True, "report": True}, forge.log
    assert "tests passed" in (forge.artifacts / ".noxrig/report.html").read_text()

    index.add("liba", "2.0")
    project.git(
        "clone", "--quiet", "--bare", "--config=receive.advertisePushOptions=true", ".", "../home.git"
    )
    places = {"CI_PROJECT_URL": str(tmp_path / "home"), "CI_REPOSITORY_URL": str(tmp_path / "home.git")}
    ends = forge.gitlab(
        CI_PIPELINE_SOURCE="schedule",
        NOXRIG_UPGRADE="1",
        NOXRIG_PUSH_TOKEN="made-up",
        CI_COMMIT_SHA=head,
        TMPDIR=str(tmp_path),
        **places,
    )
    assert ends == {"upgrade": False, "propose": True}, forge.log
    assert (forge.artifacts / ".noxrig/upgrade/body.md").read_text().count("liba") > 1
    assert project.git("-C", "../home.git", "diff", "--name-only", "main", "noxrig/upgrade").split() == [
        project.lock_name
    ]


def test_gitlabs_branch_pipeline_checks_the_whole_branch_and_runs_each_platform(project, index, forge):
    if not shutil.which("pwsh"):
        pytest.skip("pwsh is not on the PATH")
    adopt(project, index, "gitlab").git("switch", "--quiet", "--create", "change")
    project.write({"pkg/unused.py": "import os\n"}).commit()
    before = project.git("rev-parse", "HEAD").strip()
    runners = "runners: {macos: mac, windows: win}\n"
    project.config(runners + JOBS.replace("  test:", "  test: {runs_on: [macos, windows]}")).commit()
    push = {"CI_COMMIT_BRANCH": "change", "CI_DEFAULT_BRANCH": "main", "CI_COMMIT_BEFORE_SHA": before}
    ends = forge.gitlab(CI_PIPELINE_SOURCE="push", **push)
    # Both jobs pass, but on this machine, so the report has no result from their platforms.
    jobs = {f"{project.cell}-macos": True, f"{project.cell}-windows": True}
    assert ends == {"check": False, **jobs, "report": False}, forge.log
    assert "pkg/unused.py:1" in forge.log
    assert f"No result for {project.cell} on macos, {project.cell} on windows." in forge.log
    assert len(list(forge.artifacts.glob(f".noxrig/parts/*/results/{project.cell}/log.txt"))) == 2


def test_gitlabs_files_and_its_child_pipelines_pass_its_schema(project):
    jobs = "jobs: {a: {}, b: {device: gpu}, c: {executor: docker, needs: a},"
    jobs += " d: {device: gpu, executor: docker}, e: {runs_on: [macos, windows]}}\n"
    jobs += "runners: {macos: mac, windows: win}\n"
    project.script("", jobs).write({".gitlab-ci.yml": "theirs: {script: [make]}\n"})
    assert "Add `include: ci/gitlab-pipeline.yml`" in project.run("init", "--ci", "gitlab").out
    listed = project.run("list", "--json").out
    for name, upgrade in (("child.yml", ""), ("upgrade.yml", "1")):
        argv = [sys.executable, "-m", "noxrig.fanout", "gitlab", project.root]
        env = {**project.env, "NOXRIG_UPGRADE": upgrade}
        project.write({name: subprocess.check_output(argv, input=listed.encode(), env=env)})
    project.write({"top.yml": pipelines._template("gitlab.yaml").replace("WHEN", gitlab_rules.FOR_NEW_FILE)})
    files = ["top.yml", "ci/gitlab-pipeline.yml", "ci/gitlab-jobs.yml", "child.yml", "upgrade.yml"]
    # The schema passes over hidden jobs, so each is given a name as well.
    hidden = yaml.safe_load(project.read("ci/gitlab-jobs.yml"))
    project.write({"named.yml": yaml.safe_dump({n[1:]: {"script": "x", **job} for n, job in hidden.items()})})
    tool("check-jsonschema", "--builtin-schema", "vendor.gitlab-ci", *files, "named.yml", cwd=project.root)
    assert project.read(".gitlab-ci.yml") == "theirs: {script: [make]}\n"
    child = json.loads(project.read("child.yml").replace(project.python, "PY"))
    assert {name: (job["extends"], job.get("tags")) for name, job in child.items() if "PY" in name} == {
        "c-PY+1": ([".noxrig-test", ".noxrig-docker"], None),
        "b-PY": ([".noxrig-test"], ["gpu"]),
        "d-PY": ([".noxrig-test"], ["gpu"]),  # Docker-in-Docker would hide the GPU
        "e-PY-macos": ([".noxrig-test-macos"], ["mac"]),
        "e-PY-windows": ([".noxrig-test-windows"], ["win"]),
    }


def test_the_issue_forms_pass_githubs_schema():
    forms = [path for path in (REPOSITORY / ".github/ISSUE_TEMPLATE").iterdir() if path.stem != "config"]
    tool("check-jsonschema", "--builtin-schema", "vendor.github-issue-forms", *forms)


def test_the_bot_reads_the_bug_form(project):
    form = yaml.safe_load((REPOSITORY / ".github/ISSUE_TEMPLATE/bug.yaml").read_text())
    answers = {"os": "Fedora 41", "python": "3.12.4", "version": "0.1.0", "cuda": "12.4", "component": "bot"}
    fields = [field for field in form["body"] if "id" in field]
    body = "".join(
        f"### {f['attributes']['label']}\n\n{answers.get(f['id'], '_No response_')}\n\n" for f in fields
    )
    project.write(
        {"event.json": json.dumps({"action": "opened", "issue": {"number": 1, "title": "A", "body": body}})}
    )
    rules = str(REPOSITORY / ".github/bot.yaml")
    said = project.run("bot", "triage", "--event", "event.json", "--rules", rules, "--dry-run", "--json").json
    assert said["fields"] == {"os": "linux", "python": "3.12", "version": "0.1.0", "cuda": "12.4"}
    assert {"type": "add_label", "label": "comp:bot"} in said["actions"]
