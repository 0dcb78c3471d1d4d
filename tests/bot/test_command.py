"""`noxrig bot triage` on events of every shape, and the examples in the docs."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import noxrig_bot

DOCS = Path(__file__).parents[2] / "docs"
OOM = "RuntimeError: CUDA out of memory."


def test_a_dry_run_shows_the_reasons_and_the_comment_and_loads_no_http_client(tmp_path, opened):
    (tmp_path / "event.json").write_text(json.dumps(opened(f"widget 1.4\n{OOM}")))
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "noxrig",
        "bot",
        "triage",
        "--dry-run",
        "--event",
        "event.json",
    ]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "fields: os ?, python ?, version 1.4, cuda ?" in ran.stdout
    assert re.search(rf"gpu_oom +yes +case 1 matches: {OOM}", ran.stdout)
    assert "| The GPU ran out of memory." in ran.stdout
    assert "httpx" not in ran.stderr


@pytest.mark.parametrize(
    "issue", [{"number": 1}, {"number": 1, "body": None, "user": None}, {"number": 1, "body": " "}]
)
def test_an_empty_report_is_asked_for_its_fields(cli, issue):
    answer = cli("triage", "--dry-run", "--json", event={"issue": issue}).json
    assert (answer["schema"], answer["cause"]) == (1, None)
    assert answer["fields"] == {"os": None, "python": None, "version": None, "cuda": None}
    assert [action["type"] for action in answer["actions"]] == ["add_label", "comment"]
    assert "operating system, Python version and project version" in answer["actions"][1]["body"]


@pytest.mark.parametrize(
    "change",
    [
        {"action": "label_updated"},
        {"action": "closed"},
        {"sender": {"login": "renovate"}},
        {"issue": {"number": 1, "body": OOM, "user": {"login": "x", "type": "Bot"}}},
        {"issue": {"number": 1, "body": OOM, "user": {"login": "x[bot]"}}},
        {"issue": {"number": 1, "body": OOM, "locked": True}},
        {"action": "created", "comment": {"body": "<!-- noxrig-bot {} -->"}},
        {"issue": None},
    ],
    ids=str,
)
def test_some_events_call_for_nothing(cli, opened, change):
    answer = cli("triage", "--dry-run", "--json", event={**opened(OOM), **change}).json
    assert answer["actions"] == []
    assert answer["skipped"]


@pytest.mark.parametrize(
    "event", ["", "{", "[]", '{"issue": 3}', '{"issue": {"body": ""}}', '{"issue": {"number": 1, "body": 3}}']
)
def test_a_file_that_is_no_event_is_refused(cli, event):
    ran = cli("triage", "--dry-run", event=event)
    assert (ran.status, ran.out) == (2, "")
    assert ran.err.startswith("error: event.json is not ")


@pytest.mark.parametrize(
    ("environ", "message"),
    [
        ({}, "there is no token"),
        ({"GITEA_TOKEN": "made-up"}, "there is no token"),
        ({"GITEA_URL": "localhost:1", "GITEA_TOKEN": "made-up"}, "starts with https://"),
        ({"GITEA_URL": "http://127.0.0.1:1", "GITEA_TOKEN": "made up"}, "holds a space"),
    ],
)
def test_a_live_run_says_which_variable_is_wrong(cli, opened, environ, message):
    ran = cli("triage", event=opened(OOM), environ=environ)
    assert ran.status == 2
    assert message in ran.err


def test_the_rules_files_in_the_docs_pass_the_check(cli):
    pages = "".join(page.read_text(encoding="utf-8") for page in DOCS.glob("bot*.md"))
    files = re.findall(r"```yaml\n(# \.github/bot\.yaml\n.*?)```", pages, re.DOTALL)
    assert len(files) >= 2
    assert [cli("check", rules=rules).status for rules in files] == [0] * len(files)


def test_every_exported_name_can_be_imported():
    assert all(getattr(noxrig_bot, name) for name in noxrig_bot.__all__)
    assert not hasattr(noxrig_bot, "diagnose")


def test_the_workflow_in_the_docs_passes_actionlint():
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not on the PATH")
    page = (DOCS / "bot-actions.md").read_text(encoding="utf-8")
    (workflow,) = re.findall(r"```yaml\n(# \.github/workflows/.*?)```", page, re.DOTALL)
    linted = subprocess.run(["actionlint", "-"], input=workflow, capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout
