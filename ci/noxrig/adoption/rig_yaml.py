"""Drafts ci/rig.yaml from tox's or Hatch's environments, or from noxrig's defaults where there are none."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence

from noxrig import config
from noxrig.adoption import factor_axes, job_drafts, job_needs, unused_checks, yaml_text
from noxrig.adoption.draft import Draft
from noxrig.adoption.job_drafts import JobDraft
from noxrig.adoption.yaml_text import Value
from noxrig.machine.host import Machine
from noxrig.machine.python_versions import Python
from noxrig.project.other_runners import Declared, Words, hatch, tox, tox_files
from noxrig.project.projects import Projects
from noxrig.system.text_files import read_text
from noxrig_bot import mask_secrets

_HEAD = "# `noxrig test` runs each job on each Python. After an edit, run `noxrig lock`."
_USUAL_JOB = """\
  test:
    # Its lock holds {choice}, and the project's dependencies. To choose:
    # requirements: [{example}]
    {command}
    # More keys, for a job or for all of them at the top:
    #   tier: nightly        # or continuous; a pull request runs presubmit, the default
    #   device: gpu
    #   executor: docker
    #   timeout: 600"""
# The keys that may move to the top, each with the value that turns it off for one job.
_SHARED: dict[str, Value] = {"python": None, "requirements": [], "command": None, "env": {}, "pass_env": []}
_SHARED |= {"lock": None}


def draft_config(draft: Draft, projects: Projects, machine: Machine) -> None:
    project, default = projects.at("."), projects.config.jobs["test"]
    declared: Declared | None = None
    if name := tox_files.find(project):
        declared = tox.read(project, name, machine)
    elif name := hatch.find(project):
        declared = hatch.read(project, name, machine)
    jobs = _jobs(draft, projects, declared) if declared else {}
    tables = {name: _table(job) for name, job in jobs.items()}
    lines = [_HEAD]
    # Where the tests were not carried over, the other environments must not pass for them.
    has_tests = any(each.runs_tests for job in jobs.values() for each in job.environments if each.is_default)
    is_whole = has_tests or bool(jobs and declared and not declared.left_out and declared.tool == "tox")
    optional = {"optional": "true"} if declared and declared.skips_missing else {}
    if is_whole:
        lines += [*yaml_text.lines(_shared(tables) | optional), "jobs:"]
    else:
        choice = projects.requirements(default)
        lines += [*yaml_text.lines({"python": list(map(str, projects.pythons(default)))}), "jobs:"]
        how = "; ".join(projects.describe_run(default, projects.pythons(default)[-1]))
        command = (
            f"# With neither `requirements` nor `command`, noxrig chooses: {how}."
            if how
            else "command: pytest"
        )
        example = next(iter(choice.sources), "requirements/test.in")
        lines.append(_USUAL_JOB.format(choice=choice, example=example, command=command))
        renamed = {"test": f"{declared.tool.lower()}-test"} if declared else {}
        tables = {renamed.get(name, name): {**table, **optional} for name, table in tables.items()}
        if declared:
            draft.notes.append(
                f"No tests came from {declared.tool}, so the job `test` is noxrig's own: plain pytest."
                f" To convert again after mending {name}, delete {config.PATH} and run `noxrig init`."
            )
    lines += yaml_text.lines(tables, "  ")
    if unused := unused_checks.find(draft.root):
        lines += yaml_text.lines({"checks": dict.fromkeys(unused, "false")})
        tools = " or ".join({"lint": "ruff"}.get(name, name) for name in unused)
        draft.notes.append(f"The project does not use {tools}, so `checks` turns off {' and '.join(unused)}.")
    draft.add(config.PATH, "\n".join(lines) + "\n")
    if declared:
        _explain(draft, projects, declared, jobs, is_whole)


def _jobs(draft: Draft, projects: Projects, declared: Declared) -> dict[str, JobDraft]:
    named = job_drafts.in_order(
        [each.python for each in declared.environments if each.python and each.is_default]
    )
    every = named or projects.pythons(projects.config.jobs["test"])
    plain = [python for python in every if not python.pypy and str(python)[-1] != "t"] or every
    usual = ([python for python in plain if projects.interpreters.find(python)] or plain)[-1]
    drafts = factor_axes.join(job_drafts.from_environments(draft.root, declared, usual, every))
    jobs: dict[str, JobDraft] = {}
    for job in sorted(drafts, key=_place):
        own = re.sub(r"[^\w.-]|^\W", "_", "-".join(job.factors))[:48] or "test"
        names = (
            own,
            *(() if job.factors else job.matrix or ()),
            *(f"{own}-{word}" for word in _differences(job, jobs.get(own))),
            *(f"{own}_{n}" for n in range(2, len(drafts) + 2)),
        )
        taken = [name.lower() for name in jobs]
        jobs[next(name for name in names if name.lower() not in taken)] = job
    return job_needs.add(jobs)


def _differences(job: JobDraft, other: JobDraft | None) -> Iterator[str]:
    """Words that tell a job from another of the same name: a program that only it runs, or its Pythons."""

    def programs(draft: JobDraft | None) -> list[str]:
        commands = draft.environments[0].commands if draft else ()
        starts = (words[2] if words[1:2] == ("-m",) and words[2:] else words[0] for words in commands)
        return [word for word in starts if re.fullmatch(r"[A-Za-z][\w-]{0,11}", word)]

    yield from (word for word in programs(job) if word not in (*programs(other), "python", "sh"))
    if job.pythons:
        yield re.sub(r"^(?=\d)", "py", str(job.pythons[0]).replace(".", ""))


def _place(job: JobDraft) -> tuple[bool, ...]:
    """The plainest tests come first, and so get the name `test`."""
    first = job.environments[0]
    return not first.is_default, not first.runs_tests, bool(job.factors), bool(job.matrix)


def _table(job: JobDraft) -> dict[str, Value]:
    descriptions = {each.description for each in job.environments}
    found: dict[str, Value] = {"description": descriptions.pop() if len(descriptions) == 1 else ""}
    found["python"] = _one_or_list(tuple(map(str, job.pythons)))
    found["matrix"] = {axis: _axis(values) for axis, values in (job.matrix or {}).items()}
    found["exclude"] = [{axis: _one_or_list(names) for axis, names in entry.items()} for entry in job.exclude]
    found = {key: value for key, value in found.items() if value}
    env, commands = {}, []
    for key, words in job.settings.items():
        if key.startswith("env "):
            env[key[4:]] = words[0]
        elif key.startswith("command "):
            commands.append(" ".join(map(_quoted, words)))
            found["command"] = _one_or_list(tuple(commands))
        elif words or key == "requirements":
            found[key] = None if (key, *words) == ("project", "null") else _one_or_list(words)
    return {**found, **({"env": env} if env else {})}


def _axis(values: Mapping[str, Words]) -> Value:
    if all(texts == (name,) for name, texts in values.items()):
        return list(values)
    return {name: _one_or_list(texts) for name, texts in values.items()}


def _one_or_list(words: Words) -> Value:
    return words[0] if len(words) == 1 else list(words)


def _quoted(word: str) -> str:
    """No shell reads the command, so a word needs quotes only to stay one word."""
    is_plain = re.fullmatch(r"""\{args:.*\}|[^\s'"\\]+""", word) and word not in ("&&", "||", "|", ">", ">>")
    if "'" in word and not is_plain and not re.search(r'["\\]', word):
        return f'"{word}"'
    return word if is_plain else shlex.quote(word)


def _shared(tables: Mapping[str, dict[str, Value]]) -> dict[str, Value]:
    """Moves to the top each value that enough jobs share for the file to get shorter."""
    top = {}
    for key, off in _SHARED.items():
        values = [table[key] for table in tables.values() if key in table]
        common = max(values, key=values.count, default=None)
        if values.count(common) > len(tables) - len(values) + (key != "python"):
            top[key] = common
            for table in tables.values():
                if table.setdefault(key, off) == common:
                    del table[key]
    return top


def _explain(
    draft: Draft, projects: Projects, declared: Declared, jobs: Mapping[str, JobDraft], is_whole: bool
) -> None:
    draft.source = declared.tool
    for name, job in jobs.items():
        first = job.environments[0]
        causes = {
            "`depends` became `needs`, which also runs those jobs, and skips this one if they fail": (
                first.depends and "needs" in job.settings
            ),
            "a command needs git, so the tests run `in_place`, one cell at a time and never cached": (
                first.runs_tests and "in_place" in job.settings
            ),
        }
        for cause in filter(causes.get, causes):
            declared.changed.setdefault(cause, []).append(name)
    draft.not_carried += map(mask_secrets, _causes(declared))
    pythons: Sequence[Python] = job_drafts.in_order(
        [python for job in jobs.values() for python in job.pythons]
    )
    if absent := [str(python) for python in pythons if not projects.interpreters.find(python)]:
        draft.notes.append(
            f"Not installed here: Python {', '.join(absent)}. `noxrig test` has uv fetch them."
        )
    if is_whole and projects.at(".").buildable and all("project" in job.settings for job in jobs.values()):
        draft.notes.append(
            f"As in {declared.tool}, no job installs the project, so `check` skips `api`, `wheel` and "
            "`doctests`. To test its wheel, remove `project: null` and run `noxrig lock`."
        )
    if declared.path == "tox.ini":
        sections = re.findall(
            r"(?m)^\[(pytest|flake8|pycodestyle|pydocstyle|isort|doc8|coverage)\b",
            read_text(draft.root / "tox.ini"),
        )
        if sections:
            tools = ", ".join(dict.fromkeys(sections))
            draft.notes.append(f"tox.ini also has settings for {tools}. Move them before you delete it.")


def _causes(declared: Declared) -> Iterator[str]:
    def some(names: Sequence[str]) -> str:
        return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if names[8:] else "")

    yield from (f"left out {some(names)}: {cause}" for cause, names in declared.left_out.items())
    left_out = {name for names in declared.left_out.values() for name in names}
    for cause, names in declared.changed.items():
        if carried := [name for name in names if name not in left_out]:
            yield f"in {some(carried)}: {cause}"
        elif not names:
            yield cause
