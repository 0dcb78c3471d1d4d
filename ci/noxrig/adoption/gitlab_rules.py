"""Chooses the rules that put noxrig's jobs in the same GitLab pipelines as the project's own.

Where a merge request has a pipeline of its own, that one alone gates the merge. A job with no rules is in it
only if there are `workflow: rules`. So noxrig's jobs must join such a pipeline, and must never be its cause.
"""

from collections.abc import Iterator

from noxrig.adoption import gitlab_config
from noxrig.adoption.gitlab_config import Document

INCLUDED = "ci/gitlab-pipeline.yml"
_OURS = ("noxrig", "noxrig-plan")

FOR_NEW_FILE = """\
# One pipeline for each push: the merge request's if there is one, and else the branch's.
# A job that you add with no rules is in it too.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS
      when: never
    - when: always

.noxrig-when:
  stage: test
"""
_WITHOUT_RULES = """\
# With no rules, these jobs run wherever a job of yours without rules does. A rule for merge requests here
# would make a pipeline that lacks such jobs, and they would stop gating the merge.
.noxrig-when:
  stage: test
"""
_IN_MERGE_REQUESTS = """\
# Some of your jobs run in merge request pipelines, so these join them.
.noxrig-when:
  stage: test
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
    - if: $CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS && $CI_PIPELINE_SOURCE == "push"
      when: never
    - if: $CI_COMMIT_BRANCH || $CI_COMMIT_TAG
"""


def for_included_file(config: Document) -> str:
    return _IN_MERGE_REQUESTS if _they_ask(config) else _WITHOUT_RULES


def faults(config: Document, own_file: Document) -> Iterator[str]:
    """How the rules in noxrig's file keep some jobs from gating a merge."""
    if gitlab_config.has_workflow_rules(config):
        return
    we_ask = gitlab_config.in_merge_requests({**own_file, **config}).get("noxrig-plan")
    if we_ask and not _they_ask(config):
        yield (
            "it makes a merge request pipeline that leaves out every job with no rules, "
            "so such jobs of yours do not gate the merge"
        )
    if _they_ask(config) and not we_ask:
        yield "your jobs make merge request pipelines that leave out noxrig's, so it does not gate the merge"


def notes(config: Document) -> Iterator[str]:
    """What the user has to check, because noxrig's rules cannot settle it."""
    if gitlab_config.has_workflow_rules(config):
        return
    absent = [name for name, asks in _theirs(config).items() if asks is None]
    if _they_ask(config) and absent:
        yield (
            f"Merge request pipelines leave out your jobs with no rules ({', '.join(absent[:5])}). "
            "Add `workflow: rules` if they are to gate the merge."
        )
    elif not _they_ask(config):
        yield (
            "noxrig's jobs run in each branch's pipeline, as yours do. If a file from another project "
            "makes merge request pipelines, add `workflow: rules`, so that all jobs join them."
        )


def _theirs(config: Document) -> dict[str, bool | None]:
    return {name: asks for name, asks in gitlab_config.in_merge_requests(config).items() if name not in _OURS}


def _they_ask(config: Document) -> bool:
    """Whether the project has merge request pipelines that a job with no rules would not be in."""
    return not gitlab_config.has_workflow_rules(config) and any(_theirs(config).values())
