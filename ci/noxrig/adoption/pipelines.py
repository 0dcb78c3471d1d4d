"""Drafts the CI pipelines for GitHub or GitLab from templates."""

import json
from pathlib import Path

from noxrig.adoption import gitlab_config, gitlab_rules, noxrig_source
from noxrig.adoption.draft import Draft
from noxrig.errors import UsageError
from noxrig.project.projects import Projects
from noxrig.system import git

# Each commit is a release's, named in the comment.
ACTIONS = {
    "checkout": "3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1",
    "setup-python": "5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0",
    "cache": "27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5",
    "upload-artifact": "043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1",
    "download-artifact": "3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1",
}
_GPU = "For GPU cells, name a runner in ci/rig.yaml, as in `runners: {gpu: [self-hosted, gpu]}`."


def draft_pipelines(draft: Draft, projects: Projects, forge: str) -> None:
    if git.is_checkout(projects.root) and (prefix := git.prefix(projects.root)):
        raise UsageError(
            f"a pipeline starts at the top of the repository, and this project is in {prefix}",
            f"keep ci/rig.yaml at the top, with `project: {prefix.rstrip('/')}`, and run this there",
        )
    noxrig_source.draft_origin(draft)
    (_github if forge == "github" else _gitlab)(draft, projects)


def _template(name: str) -> str:
    text = (Path(__file__).with_name("templates") / name).read_text(encoding="utf-8")
    for action, commit in ACTIONS.items():
        text = text.replace(f"actions/{action}@PIN", f"actions/{action}@{commit}")
    return text


def _github(draft: Draft, projects: Projects) -> None:
    for name in ("noxrig.yaml", "noxrig-bot.yaml", "noxrig-upgrade.yaml"):
        text = _template(name).replace("MAIN_BRANCH", json.dumps(_main_branch(projects.root)))
        draft.add(f".github/workflows/{name}", text)
    if not draft.exists(".github/bot.yaml"):
        names = (
            projects.metadata(p).name for job in projects.config.jobs.values() for p in projects.built(job)
        )
        text = _template("bot.yaml").replace(
            "PRODUCT", json.dumps(next(filter(None, names), projects.root.name))
        )
        draft.add(".github/bot.yaml", text)
    draft.notes.append(
        f"On GitHub, require the status check `required`, and let Actions create pull requests. {_GPU}"
    )


def _gitlab(draft: Draft, projects: Projects) -> None:
    top, aside = gitlab_config.TOP, gitlab_rules.INCLUDED
    draft.add("ci/gitlab-jobs.yml", _template("gitlab-jobs.yaml"))
    theirs = (projects.root / top).read_bytes() if (projects.root / top).is_file() else None
    if theirs is None or b"ci/gitlab-jobs.yml" in theirs:
        draft.add(top, _template("gitlab.yaml").replace("WHEN", gitlab_rules.FOR_NEW_FILE))
    else:
        config = gitlab_config.merged(projects.root)
        draft.add(aside, _template("gitlab.yaml").replace("WHEN", gitlab_rules.for_included_file(config)))
        draft.notes += [] if aside.encode() in theirs else [f"Add `include: {aside}` to your {top}."]
        draft.notes += gitlab_rules.notes(config) if aside in draft.files else ()
    draft.notes.append(f"On GitLab, add a nightly schedule, and a weekly one with NOXRIG_UPGRADE=1. {_GPU}")


def _main_branch(root: Path) -> str:
    if not git.is_checkout(root):
        return "main"
    if remote := git.attempt(root, "symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD"):
        return remote.partition("/")[2]
    names = git.output(root, "for-each-ref", "--format=%(refname:short)").splitlines()
    usual = (name for name in ("main", "master") if name in names or f"origin/{name}" in names)
    return next(usual, git.attempt(root, "symbolic-ref", "--quiet", "--short", "HEAD") or "main")
