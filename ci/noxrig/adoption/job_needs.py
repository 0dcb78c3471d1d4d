"""Gives drafted jobs their `needs`: from tox's `depends`, and so that coverage data reaches its report."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

from noxrig.adoption.job_drafts import JobDraft, needs_git
from noxrig.project.other_runners import Words
from noxrig.system import state

_MEASURES = re.compile(r"\bcoverage run\b|(?<!\S)--cov\b")
_READS = re.compile(r"\bcoverage (combine|report|xml|html|json|lcov)\b")


def add(jobs: Mapping[str, JobDraft]) -> dict[str, JobDraft]:
    found = dict(jobs)
    for name, job in jobs.items():
        # `depends` only orders what is selected, so it must not bring in a job that runs only when named.
        others = [other for other in jobs if other != name and "tier" not in jobs[other].settings]
        globs = {glob for each in job.environments for glob in each.depends}
        needs = [
            o
            for o in others
            if any(fnmatchcase(e.name, glob) for e in jobs[o].environments for glob in globs)
            and _is_worth_waiting_for(jobs[o])
        ]
        if _READS.search(_text(job)) and not (_MEASURES.search(_text(job)) or job.environments[0].runs_tests):
            measuring = [other for other in others if _MEASURES.search(_text(jobs[other]))]
            if measuring := [other for other in measuring if other in needs] or measuring:
                needs = list(dict.fromkeys([*needs, *measuring]))
                _pass_coverage(found, measuring, name)
        if needs := [other for other in needs if not _leads_to(found, other, name)]:
            found[name] = replace(found[name], settings={**found[name].settings, "needs": tuple(needs)})
    return found


def _is_worth_waiting_for(job: JobDraft) -> bool:
    """An `in_place` job runs first anyway, and a cell starts with no coverage data to erase."""
    is_first = "in_place" in job.settings and not any(
        each.depends or each.runs_tests for each in job.environments
    )
    return not is_first and not all(line.endswith("coverage erase") for line in _text(job).splitlines())


def _text(job: JobDraft) -> str:
    return "\n".join(" ".join(words) for each in job.environments for words in each.commands)


def _leads_to(jobs: Mapping[str, JobDraft], start: str, end: str) -> bool:
    reached = [start]
    for name in reached:  # grows
        reached += [other for other in jobs[name].settings.get("needs", ()) if other not in reached]
    return end in reached


def _pass_coverage(jobs: dict[str, JobDraft], measuring: list[str], reporting: str) -> None:
    """tox's environments share the checkout. Cells do not, so the data goes through `outputs`."""
    places: dict[str, None] = {}
    # A report that needs git runs in the checkout, where it must leave the outputs as they are.
    in_place = needs_git(jobs[reporting].environments[0])
    for name in measuring:
        settings = jobs[name].settings
        data = posixpath.join(*settings.get("cwd", ()), ".coverage")
        outputs = tuple(dict.fromkeys([*settings.get("outputs", ()), data, f"{data}.*"]))
        jobs[name] = replace(jobs[name], settings={**settings, "outputs": outputs})
        cells = f"{state.NAME}/{state.outputs.name}/{name}-*" if in_place else "needs/*"
        places[f"{{glob:{cells}/{data}*}}"] = None
    settings = jobs[reporting].settings
    combine: Words = ("coverage", "combine", *(["--keep"] if in_place else []), *places)
    commands = [words for key, words in settings.items() if key.startswith("command ")]
    commands = [combine, *(words for words in commands if "coverage combine" not in " ".join(words))]
    dropped = ("command", "cwd") if in_place else ("command", "cwd", "in_place")
    rest = {key: words for key, words in settings.items() if key.split()[0] not in dropped}
    numbered = {f"command {number}": words for number, words in enumerate(commands)}
    jobs[reporting] = replace(jobs[reporting], settings={**rest, **numbered})
