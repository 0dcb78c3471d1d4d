"""Finds the known faults of pipelines that an earlier noxrig wrote.

Each is recognised by what the file does, so that an edited copy is judged like any other, and one that
was mended by hand is not reported.
"""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from noxrig.adoption import gitlab_config, gitlab_rules
from noxrig.adoption.gitlab_config import Document

_NEWEST_UBUNTU = "on `ubuntu-latest`, for which `actions/setup-python` has no Python 3.8 or 3.9"


def find(root: Path) -> dict[str, list[str]]:
    """The reasons for which each generated file is out of date, by its path."""
    found = {path: list(faults(gitlab_config.load(root / path), root)) for path, faults in _FILES.items()}
    return {path: reasons for path, reasons in found.items() if reasons}


def command(paths: Mapping[str, object]) -> str:
    forges = dict.fromkeys("github" if path.startswith(".github") else "gitlab" for path in paths)
    return " or ".join(f"`noxrig init --ci {forge}`" for forge in forges)


def _at(value: Any, *keys: str) -> Any:
    """The value under these keys, or an empty mapping where the file has another shape."""
    for key in keys:
        value = value.get(key, {}) if isinstance(value, dict) else {}
    return value


def _steps(workflow: Document, job: str) -> list[Document]:
    steps = _at(workflow, "jobs", job, "steps")
    return [step for step in steps if isinstance(step, dict)] if isinstance(steps, list) else []


def _runs(workflow: Document, job: str, text: str) -> bool:
    return any(text in str(step.get("run")) for step in _steps(workflow, job))


def _fixed_runner(workflow: Document, job: str) -> Iterator[str]:
    if _at(workflow, "jobs", job, "runs-on") == "ubuntu-latest":
        yield f"its job `{job}` ignores the Linux runner that you name, and runs {_NEWEST_UBUNTU}"


def _tests(workflow: Document, _: Path) -> Iterator[str]:
    if _runs(workflow, "check", "noxrig check"):
        yield from _fixed_runner(workflow, "check")


def _upgrade(workflow: Document, _: Path) -> Iterator[str]:
    if _runs(workflow, "try", "noxrig lock"):
        yield from _fixed_runner(workflow, "try")
    tokens = [_at(step, "env", "GH_TOKEN") for step in _steps(workflow, "propose")]
    if "${{ secrets.GITHUB_TOKEN }}" in tokens and _runs(workflow, "propose", "close and reopen"):
        yield (
            "the checks of its pull request wait for approval, but it says to reopen the pull request, "
            "and it takes no token that would start them"
        )


def _bot(workflow: Document, _: Path) -> Iterator[str]:
    if not _runs(workflow, "bot", "noxrig bot"):
        return
    # YAML reads an unquoted `on` as true.
    if "pull_request_target" in str(workflow.get("on", workflow.get(True))):
        yield "it starts on `pull_request_target`, which GitHub blocks by default in public repositories"
    if any(_at(step, "with", "name") == "noxrig-results" for step in _steps(workflow, "bot")):
        yield "it fails on a test run that left no artifact, such as one that awaits approval"


def _gitlab_pipeline(pipeline: Document, root: Path) -> Iterator[str]:
    if "noxrig-plan" in pipeline:
        yield from gitlab_rules.faults(gitlab_config.merged(root), pipeline)


def _gitlab_jobs(jobs: Document, _: Path) -> Iterator[str]:
    if ".noxrig-test" not in jobs:
        return
    setup = str([_at(jobs, name, "before_script") for name in (".noxrig", ".noxrig-setup")])
    if "pip install" in setup and "venv" not in setup:
        yield (
            "it installs into the runner's own Python, which does not suit the shell runner "
            "that a GPU cell in a container needs"
        )
    if "CI_COMMIT_BEFORE_SHA" in (check := str(_at(jobs, ".noxrig-check"))) and "DEFAULT_BRANCH" not in check:
        yield "in a branch's pipeline it checks only the last push"
    if ".noxrig-test-macos" not in jobs and ".noxrig-test-windows" not in jobs:
        yield "it has no jobs for macOS or Windows, so `runs_on` cannot use them"


_FILES: dict[str, Callable[[Document, Path], Iterator[str]]] = {
    ".github/workflows/noxrig.yaml": _tests,
    ".github/workflows/noxrig-bot.yaml": _bot,
    ".github/workflows/noxrig-upgrade.yaml": _upgrade,
    gitlab_config.TOP: _gitlab_pipeline,
    gitlab_rules.INCLUDED: _gitlab_pipeline,
    "ci/gitlab-jobs.yml": _gitlab_jobs,
}
