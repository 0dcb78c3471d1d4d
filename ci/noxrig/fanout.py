"""`noxrig list --json | python -m noxrig.fanout FORGE FOLDER`: how a generated pipeline gets its matrix.

It prints a GitHub step's outputs or a GitLab child pipeline, and writes FOLDER/plan.json for `noxrig report`.
"""

import argparse
import json
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from noxrig.adoption import runners
from noxrig.adoption.runner_assignment import Listed, Runner, Shard, Unassigned, assign
from noxrig.errors import MachineError, UsageError
from noxrig.system import state, storage, streams

__all__: list[str] = []

# The Python that runs noxrig itself. `actions/setup-python` puts the last of its list first on PATH.
OWN_PYTHON = "3.13"
# GitHub's limit on a matrix.
MAX_SHARDS = 256
GITLAB_JOBS = "ci/gitlab-jobs.yml"


def _pythons(cells: Iterable[Listed]) -> list[str]:
    """The Pythons that the runner must install. Container cells need none."""
    return sorted({cell.python for cell in cells if not cell.docker})


def _for_github(shards: Sequence[Shard], linux: Runner) -> str:
    def described(runner: Runner, cells: Sequence[Listed]) -> dict[str, object]:
        pythons = [*(python for python in _pythons(cells) if python != OWN_PYTHON), OWN_PYTHON]
        ids = " ".join(cell.id for cell in cells)
        return {"runner": runner.labels, "cells": ids, "pythons": "\n".join(pythons)}

    matrix = [{"name": shard.name, **described(shard.runner, shard.cells)} for shard in shards]
    return f"matrix={json.dumps(matrix)}\nplain={json.dumps(described(linux, _plain(shards)))}"


def _for_gitlab(shards: Sequence[Shard], linux: Runner) -> str:
    def job(template: str, cells: Sequence[Listed], runner: Runner = linux) -> dict[str, object]:
        variables = {"CELLS": " ".join(cell.id for cell in cells), "PYTHONS": " ".join(_pythons(cells))}
        contained = [cell for cell in cells if cell.docker]
        # Docker-in-Docker has no GPU, so a GPU cell uses the engine of the runner's own machine.
        needs_service = contained and not any(cell.gpu for cell in contained)
        extends = [template, ".noxrig-docker"] if needs_service else [template]
        tags = {"tags": runner.labels} if runner.labels else {}
        return {"extends": extends, "variables": variables, **tags}

    plain = _plain(shards)
    pipeline: dict[str, object] = {"include": [{"local": GITLAB_JOBS}]}
    # Without this, a child of a merge request's pipeline would have no jobs.
    pipeline["workflow"] = {"rules": [{"when": "always"}]}
    pipeline["variables"] = {"TIER": os.environ.get("TIER", "nightly")}
    if os.environ.get("NOXRIG_UPGRADE"):
        pipeline["upgrade"] = job(".noxrig-upgrade", plain)
        pipeline["propose"] = job(".noxrig-propose", [])
    else:
        pipeline["check"] = job(".noxrig-check", [cell for cell in plain if not cell.docker] or plain)
        pipeline.update({s.name: job(_gitlab_template(s.runner), s.cells, s.runner) for s in shards})
        pipeline["report"] = job(".noxrig-report", [])
    return json.dumps(pipeline, indent=2)


def _gitlab_template(runner: Runner) -> str:
    return ".noxrig-test" if runner.platform == "linux" else f".noxrig-test-{runner.platform}"


def _with_gitlab_jobs(found: Sequence[Runner]) -> list[Runner]:
    """Leaves out the runners for which the project's file of jobs, if it is an older one, has no job."""
    file, kept = Path(GITLAB_JOBS), []
    for runner in found:
        name = _gitlab_template(runner)
        if runner.platform == "linux" or not file.is_file() or f"{name}:".encode() in file.read_bytes():
            kept.append(runner)
        else:
            print(f"{GITLAB_JOBS} has no {name}, so no {runner.platform} runner is used", file=sys.stderr)
    return kept


def _plain(shards: Sequence[Shard]) -> list[Listed]:
    """The cells that an ordinary Linux runner can run."""
    return [c for s in shards if s.runner.platform == "linux" and not s.runner.gpu for c in s.cells]


def _is_required(each: Unassigned) -> bool:
    """Whether the pipeline fails for lack of this cell. A platform that `runs_on` names must be tested."""
    return bool(each.platform) and not each.cell.optional


def _plan(
    cells: Sequence[Listed], shards: Sequence[Shard], unassigned: Sequence[Unassigned]
) -> dict[str, object]:
    """What `noxrig report` is to expect."""
    left_out = {(u.cell.id, u.platform): u.reason for u in unassigned if not _is_required(u)}
    reasons = {(u.cell.id, u.platform): u.reason for u in unassigned}
    placed: dict[str, dict[str, None]] = {cell.id: dict.fromkeys(cell.runs_on) for cell in cells}
    for shard in shards:
        for cell in shard.cells:
            placed[cell.id][shard.runner.platform] = None
    wanted: list[tuple[str, str | None]] = []
    for cell in cells:
        # A cell also runs on the platforms of the jobs that need it, and then each result is expected.
        by_platform = cell.runs_on or len(placed[cell.id]) > 1
        wanted += [(cell.id, platform) for platform in placed[cell.id]] if by_platform else [(cell.id, None)]
    expected = [key for key in wanted if key not in left_out]
    return {
        "selected": list(dict.fromkeys(name for name, _ in expected)),
        "runs_on": [{"id": n, "platform": p, "reason": reasons.get((n, p))} for n, p in expected if p],
        "left_out": [{"id": n, "platform": p, "reason": reason} for (n, p), reason in left_out.items()],
    }


def _main() -> int:
    parser = argparse.ArgumentParser(prog="python -m noxrig.fanout", description=__doc__)
    parser.add_argument("forge", choices=["github", "gitlab"])
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    github = args.forge == "github"
    try:
        listing = json.load(sys.stdin.buffer)
        cells, labels = [*map(Listed.from_json, listing["cells"])], dict(listing.get("runners", {}))
        found = runners.available(args.forge, labels)
        shards, unassigned = assign(cells, found if github else _with_gitlab_jobs(found))
    except (ValueError, TypeError, LookupError):
        print("error: the input is not what `noxrig list --json` prints", file=sys.stderr)
        return UsageError.status
    for line in runners.github_annotations(labels) if github else ():
        print(line, file=sys.stderr)
    for each in unassigned:
        name = f"{each.cell.id} on {each.platform}" if each.platform else each.cell.id
        fate = "cannot run, so the report will fail" if _is_required(each) else "is left out"
        print(f"{name} {fate}: {each.reason}", file=sys.stderr)
    for shard in shards:
        if split := next((cell for cell in shard.cells if cell.is_share and shard.cells[1:]), None):
            print(f"All shares of {split.job} run on one runner, as `needs` joins them.", file=sys.stderr)
    if not 0 < len(shards) <= MAX_SHARDS:
        fault = f"a pipeline takes {MAX_SHARDS} jobs at most" if shards else "no runner can run any cell"
        print(f"error: {fault}", file=sys.stderr)
        return MachineError.status
    storage.write_record(args.folder / state.PLAN, _plan(cells, shards, unassigned))
    print((_for_github if github else _for_gitlab)(shards, found[0]))
    return 0


if __name__ == "__main__":
    streams.prepare()
    sys.exit(_main())
