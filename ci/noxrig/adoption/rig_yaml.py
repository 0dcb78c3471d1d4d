"""Drafts ci/rig.yaml from tox's configuration, or from noxrig's defaults where there is none."""

import json
import re
from collections.abc import Iterator, Sequence

from noxrig import config
from noxrig.adoption import tox_environments
from noxrig.adoption.draft import Draft
from noxrig.adoption.tox_environments import JobSettings, ToxEnv
from noxrig.machine.python_versions import Python
from noxrig.project import tox_ini
from noxrig.project.default_requirements import RequirementSources
from noxrig.project.projects import Projects
from noxrig.project.tox_ini import ToxFile, Untranslatable
from noxrig.system.text_files import read_toml, table

_HEAD = """\
# `noxrig test` runs each job on each Python. After an edit, run `noxrig lock`.
python: {pythons}

jobs:
"""
_FOOT = """
  # More keys, for a job or for all of them at the top:
  #   tier: nightly        # or continuous; a pull request runs presubmit, the default
  #   device: gpu
  #   executor: docker
  #   timeout: 600

# `noxrig check` runs every check that applies. To set one, or switch it off:
# checks:
#   lint: false
#   wheel: {max_size: 10m}
"""


def draft_config(draft: Draft, projects: Projects) -> None:
    tox = tox_ini.find(draft.root)
    if tox is None and ((draft.root / "tox.toml").is_file() or _has_table(draft, "tox")):
        draft.not_carried.append("tox's TOML configuration: only its INI format is read")
    envs = _read(draft, tox) if tox else []
    job = projects.config.jobs["test"]
    if tox and envs:
        named = sorted({env.python for env in envs if env.python and env.job == "test"}, key=_order)
        pythons = (
            named or sorted({env.python for env in envs if env.python}, key=_order) or projects.pythons(job)
        )
        usable = [python for python in pythons if projects.interpreters.find(python) and not python.pypy]
        jobs = list(_jobs(draft, tox, envs, pythons, (usable or pythons)[-1], bool(projects.built(job))))
        if absent := [str(python) for python in pythons if not projects.interpreters.find(python)]:
            draft.notes.append(
                f"Some Pythons are not installed here: `uv python install {' '.join(absent)}`."
            )
    else:
        pythons, jobs = projects.pythons(job), []
    # Where tox's tests were not carried over, its other environments must not pass for them.
    tested = any(env.job == "test" or "test" in " ".join(env.shape.commands) for env in envs)
    if not jobs or (draft.not_carried and not tested):
        jobs.insert(0, _usual_job(projects.requirements(job)))
    elif projects.built(job) and not any(env.shape.builds or env.shape.sources for env in envs):
        draft.notes.append(
            "As in tox, no job installs the project, so `check` skips `api`, `wheel` and `doctests`. "
            "To test its wheel, remove `project: null` and run `noxrig lock`."
        )
    if not _sets_ruff(draft):
        draft.notes.append(
            "The project has no settings for ruff, so the check `lint` goes by ruff's defaults. "
            f"Add some, or set `lint: false` under `checks` in {config.PATH}."
        )
    draft.add(config.PATH, _HEAD.format(pythons=_list(pythons)) + "\n".join(jobs) + _FOOT)


def _usual_job(choice: RequirementSources) -> str:
    example = next(iter(choice.sources), "requirements/test.in")
    return (
        f"  test:\n    # Its lock holds {choice}, and the project's dependencies. To choose:\n"
        f"    # requirements: [{_scalar(example)}]\n    command: pytest\n"
    )


def _has_table(draft: Draft, tool: str) -> bool:
    return bool(table(read_toml(draft.root / "pyproject.toml"), "tool", tool))


def _sets_ruff(draft: Draft) -> bool:
    return draft.exists("ruff.toml") or draft.exists(".ruff.toml") or _has_table(draft, "ruff")


def _order(python: Python) -> tuple[bool, Python]:
    return python.pypy, python


def _read(draft: Draft, tox: ToxFile) -> list[ToxEnv]:
    names, envs, lost = list(dict.fromkeys(tox.listed)) or ["py"], [], []
    for name in names:
        reader = tox_environments.Reader(draft.root, tox, name)
        try:
            envs.append(reader.read())
            lost += reader.lost
        except Untranslatable as fault:
            lost.append(f"the environment {name}: {fault}")
    others = (title.removeprefix("testenv:") for title in tox.sections if title.startswith("testenv:"))
    if unlisted := [name for name in others if name not in names and not name.startswith(".")]:
        lost.append(f"environments that are not in envlist: {', '.join(unlisted)}")
    core = tox.sections.get("tox", {})
    if "true" in core.get("skipmissinginterpreters", "").lower():
        lost.append(
            "[tox] skip_missing_interpreters: a missing Python is an error, unless a job is `optional`"
        )
    if plugins := [line for line in tox.lines("tox", "requires", "") if not re.match(r"tox\b(?!-)", line)]:
        lost.append(f"[tox] requires `{' '.join(plugins)}`: tox's plug-ins do not run")
    draft.not_carried += dict.fromkeys(lost)
    return envs


def _jobs(
    draft: Draft,
    tox: ToxFile,
    envs: Sequence[ToxEnv],
    pythons: Sequence[Python],
    usual: Python,
    package: bool,
) -> Iterator[str]:
    groups: dict[tuple[str, JobSettings], dict[Python, ToxEnv]] = {}
    for env in envs:
        # `py` alone tests on whatever is there; a tool's environment needs only one Python.
        for python in [env.python] if env.python else pythons if env.job == "test" else [usual]:
            groups.setdefault((env.job, env.shape), {}).setdefault(python, env)
    taken: set[str] = set()
    for (wanted, shape), members in sorted(groups.items(), key=lambda group: group[0][0] != "test"):
        numbered = (wanted, *(f"{wanted}_{number}" for number in range(2, len(groups) + 2)))
        name = next(name for name in numbered if name.lower() not in taken)
        taken.add(name.lower())
        own = sorted(members, key=_order)
        keys = {
            "python": _list(own) if own != list(pythons) else "",
            "project": "null" if package and not shape.builds and not shape.sources else "",
            "requirements": _flow([*_requirements(draft, tox, name, members), *shape.sources]) or "[]",
            "command": _commands(shape.commands),
            "env": (
                f"{{{', '.join(f'{_scalar(key)}: {json.dumps(v)}' for key, v in shape.env)}}}"
                if shape.env
                else ""
            ),
            "pass_env": _flow(shape.pass_env),
            "platforms": _flow(shape.platforms),
        }
        lines = (f"    {key}: {value}\n".replace(": \n", ":\n") for key, value in keys.items() if value)
        yield f"  {_scalar(name)}:\n{''.join(lines)}"


def _requirements(draft: Draft, tox: ToxFile, job: str, members: dict[Python, ToxEnv]) -> list[str]:
    """Drafts the job's requirements file, with a marker on lines that only some Pythons need."""
    lines = []
    for dep in dict.fromkeys(dep for env in members.values() for dep in env.deps):
        some = sorted(python for python, env in members.items() if dep in env.deps)
        if len(some) < len(members) and dep.startswith("-"):
            draft.not_carried.append(f"deps `{dep}` of {job} is for some Pythons only; it now holds for all")
        elif len(some) < len(members):
            start, _, marker = dep.partition(";")
            either = " or ".join(dict.fromkeys(_marker(python, list(members)) for python in some))
            dep = f"{start.strip()} ; " + (f"({marker.strip()}) and ({either})" if marker else either)
        lines.append(f"{dep}\n")
    if not lines:
        return []
    names = (f"requirements/{job}{end}.in" for end in ("", "-tox", *range(2, 1000)))
    path = next(name for name in names if not draft.exists(name))
    draft.add(path, f"# What the job `{job}` needs besides the project. From {tox.path}.\n{''.join(lines)}")
    return [path]


def _marker(python: Python, among: Sequence[Python]) -> str:
    version = f'python_version == "{python.version}"'
    if not any(other.minor == python.minor and other.pypy != python.pypy for other in among):
        return version
    return f'{version} and implementation_name == "{"pypy" if python.pypy else "cpython"}"'


def _commands(commands: Sequence[str]) -> str:
    texts = [
        text if re.fullmatch(r"\w[^#:]*", text) and text != "null" else json.dumps(text) for text in commands
    ]
    return texts[0] if len(texts) == 1 else "".join(f"\n      - {text}" for text in texts)


def _scalar(text: str) -> str:
    return text if re.fullmatch(r"\w[\w./-]*", text) and text.lower() != "null" else json.dumps(text)


def _flow(texts: Sequence[str]) -> str:
    return f"[{', '.join(map(_scalar, texts))}]" if texts else ""


def _list(pythons: Sequence[Python]) -> str:
    return json.dumps([str(python) for python in pythons])
