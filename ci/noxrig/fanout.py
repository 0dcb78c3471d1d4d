"""`noxrig list --json | python -m noxrig.fanout FORGE FOLDER`: how a generated pipeline gets its matrix.

It prints a GitHub step's outputs or a GitLab child pipeline, and writes FOLDER/plan.json for `noxrig report`.
"""

import argparse
import json
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from noxrig.adoption.shards import Listed, Runner, Shard, assign
from noxrig.errors import MachineError, UsageError
from noxrig.system import state, storage

__all__: list[str] = []

# The Python that runs noxrig itself. `actions/setup-python` puts the last of its list first on PATH.
OWN_PYTHON = "3.13"
# GitHub's limit on a matrix.
MAX_SHARDS = 256


def _runners(forge: str) -> list[Runner]:
    def named(kind: str) -> list[str]:
        return os.environ.get(f"NOXRIG_{kind.upper()}_RUNNER", "").replace(",", " ").split()

    github = forge == "github"
    usual = {"linux": ["ubuntu-latest"], "macos": ["macos-latest"], "windows": ["windows-latest"]}
    linux, *others = [
        Runner(platform, named(platform) or labels)
        for platform, labels in (usual if github else {"linux": []}).items()
    ]
    gpu = Runner("linux", named("gpu") or ["self-hosted", "gpu"][not github :], True, bool(named("gpu")))
    return [linux, gpu, *others]


def _pythons(cells: Iterable[Listed]) -> list[str]:
    """The Pythons that the runner must install. Container cells need none."""
    return sorted({cell.python for cell in cells if not cell.docker})


def _for_github(shards: Sequence[Shard]) -> str:
    def described(cells: Sequence[Listed]) -> dict[str, str]:
        pythons = [*(python for python in _pythons(cells) if python != OWN_PYTHON), OWN_PYTHON]
        return {"cells": " ".join(cell.id for cell in cells), "pythons": "\n".join(pythons)}

    matrix = [{"name": s.name, "runner": s.runner.labels, **described(s.cells)} for s in shards]
    return f"matrix={json.dumps(matrix)}\nplain={json.dumps(described(_plain(shards)))}"


def _for_gitlab(shards: Sequence[Shard]) -> str:
    def job(template: str, cells: Sequence[Listed], labels: Sequence[str]) -> dict[str, object]:
        variables = {"CELLS": " ".join(cell.id for cell in cells), "PYTHONS": " ".join(_pythons(cells))}
        extends = [template, *([".noxrig-docker"] if any(cell.docker for cell in cells) else [])]
        return {"extends": extends, "variables": variables, **({"tags": labels} if labels else {})}

    linux, plain = _runners("gitlab")[0].labels, _plain(shards)
    pipeline: dict[str, object] = {"include": [{"local": "ci/gitlab-jobs.yml"}]}
    # Without this, a child of a merge request's pipeline would have no jobs.
    pipeline["workflow"] = {"rules": [{"when": "always"}]}
    pipeline["variables"] = {"TIER": os.environ.get("TIER", "nightly")}
    if os.environ.get("NOXRIG_UPGRADE"):
        pipeline["upgrade"] = job(".noxrig-upgrade", plain, linux)
        pipeline["propose"] = job(".noxrig-propose", [], linux)
    else:
        pipeline["check"] = job(".noxrig-check", [cell for cell in plain if not cell.docker] or plain, linux)
        pipeline.update(
            {shard.name: job(".noxrig-test", shard.cells, shard.runner.labels) for shard in shards}
        )
        pipeline["report"] = job(".noxrig-report", [], linux)
    return json.dumps(pipeline, indent=2)


def _plain(shards: Sequence[Shard]) -> list[Listed]:
    """The cells that an ordinary Linux runner can run."""
    return [c for s in shards if s.runner.platform == "linux" and not s.runner.gpu for c in s.cells]


def _main() -> int:
    parser = argparse.ArgumentParser(prog="python -m noxrig.fanout", description=__doc__)
    parser.add_argument("forge", choices=["github", "gitlab"])
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    try:
        cells = [Listed.from_json(cell) for cell in json.load(sys.stdin.buffer)["cells"]]
        shards, left_out = assign(cells, _runners(args.forge))
    except (ValueError, TypeError, LookupError):
        print("error: the input is not what `noxrig list --json` prints", file=sys.stderr)
        return UsageError.status
    for name, reason in left_out.items():
        print(f"{name} is left out: {reason}", file=sys.stderr)
    if not 0 < len(shards) <= MAX_SHARDS:
        fault = f"a pipeline takes {MAX_SHARDS} jobs at most" if shards else "no runner can run any cell"
        print(f"error: {fault}", file=sys.stderr)
        return MachineError.status
    plan = {
        "selected": [cell.id for cell in cells if cell.id not in left_out],
        "left_out": [{"id": name, "reason": reason} for name, reason in left_out.items()],
    }
    storage.write_record(args.folder / state.PLAN, plan)
    print(_for_github(shards) if args.forge == "github" else _for_gitlab(shards))
    return 0


if __name__ == "__main__":
    sys.exit(_main())
