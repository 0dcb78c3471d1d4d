"""`noxrig bot triage` on events of every shape, and the examples in the docs."""

import argparse
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import noxrig_bot
from noxrig.commands import bot
from noxrig_bot import settings
from noxrig_bot.plans.actions import ActionKind
from noxrig_bot.settings.rule_parser import RULE_KEYS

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
    pages = "".join(page.read_text(encoding="utf-8") for page in DOCS.glob("*/bot.md"))
    files = re.findall(r"```yaml\n(# \.github/bot\.yaml\n.*?)```", pages, re.DOTALL)
    assert len(files) >= 3
    assert [cli("check", rules=rules).status for rules in files] == [0] * len(files)


def reference_section(heading):
    page = (DOCS / "reference/bot.md").read_text(encoding="utf-8")
    return page.partition(f"# {heading}\n")[2].partition("\n#")[0]


def keys_in_table(heading):
    cells = re.findall(r"(?m)^\| (.*?) \|", reference_section(heading))
    return set(re.findall(r"`(.+?)`", " ".join(cells)))


def test_the_reference_has_exactly_the_keys_that_are_read():
    nested = {name: keys for name, keys in settings._SECTIONS.items() if keys}
    dotted = {f"{name}.{key}" for name, keys in nested.items() for key in keys}
    assert keys_in_table("Settings") == (set(settings._KEYS) - set(nested)) | dotted
    assert keys_in_table("Rules") == set(RULE_KEYS)


def test_the_reference_has_exactly_the_commands_and_options_that_exist():
    parser = argparse.ArgumentParser()
    bot.add_arguments(parser)
    usages = re.findall(r"(?m)^noxrig bot (\w+)(.*)", reference_section("Commands"))
    assert "Each takes `--rules FILE`" in " ".join(reference_section("Commands").split())
    assert {name: {"--rules", *re.findall(r"--[\w-]+", usage)} for name, usage in usages} == {
        name: set(command._option_string_actions) - {"-h", "--help"}
        for name, command in parser._subparsers._group_actions[0].choices.items()
    }


def test_the_reference_has_exactly_the_action_types_that_exist():
    section = " ".join(reference_section("Commands").split())
    shown = re.findall(r'"type": "(\w+)"', section)
    others = re.findall(r"(?<!with )`(\w+)`", re.search(r"other action types are (.*?)\.", section)[1])
    assert {*shown, *others} == {kind.value for kind in ActionKind}


def test_every_exported_name_can_be_imported():
    assert all(getattr(noxrig_bot, name) for name in noxrig_bot.__all__)
    assert not hasattr(noxrig_bot, "diagnose")


def test_the_workflow_in_the_docs_passes_actionlint():
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not on the PATH")
    page = (DOCS / "how-to/bot.md").read_text(encoding="utf-8")
    (workflow,) = re.findall(r"```yaml\n(# \.github/workflows/.*?)```", page, re.DOTALL)
    linted = subprocess.run(["actionlint", "-"], input=workflow, capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout
