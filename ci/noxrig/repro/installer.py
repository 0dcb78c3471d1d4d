"""Installs the packages of a bug report, and explains each one that cannot be installed."""

import re
from collections.abc import Mapping

from noxrig.environments.virtualenv import Environment
from noxrig.errors import ProjectError
from noxrig.locks import index_pages


def install(environment: Environment, packages: Mapping[str, str], allow_source: bool) -> list[str]:
    """Installs exactly these releases, without dependencies. Returns a line for each that failed."""
    indexes = index_pages.without_mirrors(environment.indexes, packages)
    pins = environment.folder / "report.txt"
    options = ["--no-deps", "--index-strategy", "first-index", *(["--no-build"] if not allow_source else [])]
    waiting, missed = [dict(packages)], []
    while waiting:
        if not (batch := waiting.pop()):
            continue
        pins.write_text("".join(f"{name}=={version}\n" for name, version in batch.items()), encoding="utf-8")
        try:
            environment.install([*options, "-r", str(pins)], "install the report's packages", indexes)
        except ProjectError as error:
            name = _blamed(batch, error.message)
            if name is None:
                items, middle = list(batch.items()), len(batch) // 2
                waiting += [dict(items[middle:]), dict(items[:middle])]
                continue
            version = batch.pop(name)
            public, local, _ = version.partition("+")
            missed.append(f"{name} {version}: {_cause(error.message)}{f'; trying {public}' if local else ''}")
            waiting.append({**batch, name: public} if local else batch)
    return sorted(missed)


def _blamed(batch: Mapping[str, str], message: str) -> str | None:
    """Returns the package that uv's error message is about, if it names exactly one."""
    named = set(re.findall(r"([a-z0-9][a-z0-9-]*)==", message)) & set(batch) if len(batch) > 1 else set(batch)
    return named.pop() if len(named) == 1 else None


def _cause(message: str) -> str:
    text = " ".join(message.split())
    causes = {
        r"building from source is disabled|no usable wheels|--no-build": (
            "it has no wheel for this Python here; --allow-source would build it"
        ),
        r"was not found in the (package registry|provided)": "the index has no such package",
        r"there is no version of": "the index has no such release",
        r"no wheels with a matching|(requires|depends on) Python": "it is not for this Python or platform",
        r"Failed to build": "it failed to build",
    }
    found = (cause for pattern, cause in causes.items() if re.search(pattern, text))
    return next(found, text.partition(": ")[2][:200])
