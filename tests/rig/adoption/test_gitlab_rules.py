"""noxrig's jobs and the project's own are in the same GitLab pipelines, so both gate a merge."""

import pytest
import yaml

from noxrig import config
from noxrig.adoption import gitlab_config, outdated, pipelines
from noxrig.adoption.draft import Draft
from noxrig.workspace import Workspace

ASKS = '{if: $CI_PIPELINE_SOURCE == "merge_request_event"}'
NEVER = '{if: $CI_PIPELINE_SOURCE == "merge_request_event", when: never}'


def generate(project, files):
    project.script("").write({"ci/noxrig.txt": "", **files})
    draft = Draft(project.root)
    pipelines.draft_pipelines(draft, Workspace(config.load(project.root)).projects, "gitlab")
    draft.write()
    return draft


@pytest.mark.parametrize(
    ("theirs", "has_rules"),
    [
        ("a: {script: x}", False),
        ("a: {only: [branches]}", False),
        ("a: {rules: [{if: $CI_COMMIT_BRANCH}, {if: $CI_COMMIT_TAG}]}", False),
        (f"a: {{rules: [{NEVER}, {{when: always}}]}}", False),
        (f".unused: {{rules: [{ASKS}]}}\na: {{script: x}}", False),
        (f"workflow: {{rules: [{ASKS}]}}\na: {{rules: [{ASKS}]}}", False),
        ("a: {script: x} # merge_request_event", False),
        ("a: [", False),
        ("a: {extends: a, rules: !reference [a, rules]}", False),
        (f"a: {{rules: [{ASKS}]}}", True),
        ("a: {only: {refs: [merge_requests, main]}}", True),
        ("a: {rules: [{changes: [src/*]}]}", True),
        ('a: {rules: [{if: $CI_PIPELINE_SOURCE != "schedule"}]}', True),
        (f".t: {{rules: [{ASKS}]}}\n.u: {{extends: .t}}\na: {{extends: [.u]}}", True),
        (f".t: &t {{rules: [{ASKS}]}}\na: {{<<: *t}}", True),
        (f".t: {{rules: [{ASKS}]}}\na: {{rules: [!reference [.t, rules]]}}", True),
        ("include: [{local: /more/**.yml}]", True),
    ],
)
def test_an_included_file_joins_merge_request_pipelines_and_causes_none(project, theirs, has_rules):
    generate(project, {".gitlab-ci.yml": theirs, "more/deep/a.yml": "b: {only: [merge_requests]}"})
    ours = yaml.safe_load(project.read("ci/gitlab-pipeline.yml"))
    assert "workflow" not in ours
    assert ("merge_request_event" in str(ours[".noxrig-when"].get("rules"))) == has_rules
    assert not any({"rules", "only"} & ours[name].keys() for name in ("noxrig", "noxrig-plan"))
    assert outdated.find(project.root) == {}


def test_a_new_top_file_puts_later_jobs_in_the_merge_requests_pipeline(project):
    generate(project, {})
    rules = yaml.safe_load(project.read(".gitlab-ci.yml"))["workflow"]["rules"]

    def runs(**variables):
        first = next(rule for rule in rules if gitlab_config.holds(rule.get("if", '"x"'), variables))
        return first.get("when") != "never"

    branch = {"CI_COMMIT_BRANCH": "a", "CI_OPEN_MERGE_REQUESTS": "p!1"}
    assert runs(CI_PIPELINE_SOURCE="merge_request_event", CI_OPEN_MERGE_REQUESTS="p!1")
    assert not runs(CI_PIPELINE_SOURCE="push", **branch)
    assert runs(CI_PIPELINE_SOURCE="push", CI_DEFAULT_BRANCH="a", **branch)
    assert runs(CI_PIPELINE_SOURCE="schedule", **branch)
    assert runs(CI_PIPELINE_SOURCE="push", CI_COMMIT_BRANCH="a")


def test_init_notices_when_the_project_takes_up_merge_request_pipelines(project):
    generate(project, {".gitlab-ci.yml": "include: ci/gitlab-pipeline.yml\na: {script: x}"})
    project.write({".gitlab-ci.yml": f"{project.read('.gitlab-ci.yml')}\nb: {{rules: [{ASKS}]}}"})
    assert "leave out noxrig's" in outdated.find(project.root)["ci/gitlab-pipeline.yml"][0]
    (project.root / "ci/gitlab-pipeline.yml").unlink()
    assert any("with no rules (a)" in note for note in generate(project, {}).notes)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ('$A == "a" && $EMPTY == ""', True),
        ("$UNSET == null && $EMPTY != null && ${A} != $B", True),
        ("$EMPTY || $UNSET", False),
        ("$A =~ /^A$/i && $B !~ /a|c\\/d/", True),
        ("$A || $UNSET && $UNSET", True),
        ("($A || $UNSET) && $UNSET", False),
        ("!($A == 'b') && !$UNSET", True),
        ("($A", False),
        ("$A =~ /(/", False),
        ("", False),
    ],
)
def test_conditions(condition, expected):
    assert gitlab_config.holds(condition, {"A": "a", "B": "b", "EMPTY": ""}) == expected


@pytest.mark.parametrize("text", ["", "[", "- a", "jobs: 1", "jobs: {bot: {steps: [1]}}", "\0", "? [a]\n: b"])
def test_a_file_of_another_shape_is_not_called_out_of_date(project, text):
    names = ["noxrig", "noxrig-bot", "noxrig-upgrade"]
    project.write({".gitlab-ci.yml": text, **{f".github/workflows/{name}.yaml": text for name in names}})
    assert outdated.find(project.root) == {}
