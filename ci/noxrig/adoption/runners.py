"""Chooses a pipeline's runners, from `runners` in ci/rig.yaml and the forge's variables."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from noxrig.config import PATH, Config

if TYPE_CHECKING:
    from noxrig.adoption.runner_assignment import Runner

KINDS = ("linux", "gpu", "macos", "windows")
Labels = Mapping[str, Sequence[str]]
_DEFAULTS: dict[str, Labels] = {
    "github": {
        # `actions/setup-python` has no Python 3.8 or 3.9 for later releases of Ubuntu.
        "linux": ["ubuntu-24.04"],
        "gpu": ["self-hosted", "gpu"],
        "macos": ["macos-latest"],
        "windows": ["windows-latest"],
    },
    "gitlab": {"linux": [], "gpu": ["gpu"]},
}


def configured(config: Config) -> dict[str, list[str]]:
    """Reads `runners`: the labels of each kind of runner, as a list or with commas between."""
    nodes = config.sections["runners"].fields(list(KINDS)) if "runners" in config.sections else {}
    found = {}
    for kind, node in nodes.items():
        labels = (label.strip() for text in node.texts() for label in text.split(","))
        found[kind] = [label for label in labels if label]
        if not found[kind]:
            raise node.error(f"the runner `{kind}` has no label", f"write `{kind}: [self-hosted, {kind}]`")
    return found


def available(forge: str, labels: Labels) -> list[Runner]:
    """The runners in order of preference. A variable overrides `labels`, which override the defaults."""
    from noxrig.adoption.runner_assignment import Runner

    found = []
    for kind in KINDS:
        named = _from_variable(kind) or labels.get(kind)
        if named or kind in _DEFAULTS[forge]:
            platform, gpu = "linux" if kind == "gpu" else kind, kind == "gpu"
            found.append(Runner(platform, named or _DEFAULTS[forge][kind], gpu, bool(named) or not gpu))
    return found


def github_annotations(labels: Labels) -> Iterator[str]:
    """Workflow commands that say where a fork's pull request, which gets no variables, runs differently."""
    for kind in KINDS:
        if _from_variable(kind) and kind not in labels:
            yield (
                f"::warning::A pull request from a fork does not get {_variable(kind)}. "
                f"Name the runner under `runners` in {PATH} instead."
            )
    if not labels and _is_from_fork():
        yield (
            "::notice::A pull request from a fork gets no variables, so this one uses the default runners. "
            f"To choose others, name them under `runners` in {PATH}."
        )


def _variable(kind: str) -> str:
    return f"NOXRIG_{kind.upper()}_RUNNER"


def _from_variable(kind: str) -> list[str]:
    return os.environ.get(_variable(kind), "").replace(",", " ").split()


def _is_from_fork() -> bool:
    with suppress(OSError, ValueError, LookupError, TypeError):
        pull = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())["pull_request"]
        return bool(pull["head"]["repo"]["full_name"] != pull["base"]["repo"]["full_name"])
    return False
