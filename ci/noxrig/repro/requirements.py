"""Extracts the Python version and pinned packages from a bug report."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

from noxrig.dumps import pip_listings
from noxrig.dumps.comparison import compare
from noxrig.dumps.model import Dump
from noxrig.errors import MachineError, UsageError
from noxrig.machine.python_versions import OLDEST, Python
from noxrig.project.declarations import normalise

MOST_PACKAGES = 2000
_LABELS = {"interpreter": "Python", "os": "OS", "gpu": "GPU", "cuda": "CUDA", "cpu": "CPU"}
# Differences that no test of a Python package is likely to feel.
_SLIGHT = ("kernel", "count", "build", "abi")


@dataclass(frozen=True)
class ReportedPackages:
    packages: Mapping[str, str]
    refused: tuple[str, ...]


def packages_of(report: Dump) -> ReportedPackages:
    if len(report.packages or ()) > MOST_PACKAGES:
        raise UsageError(f"the report lists more than the limit of {MOST_PACKAGES} packages")
    packages, refused = {}, []
    for name, text in (report.packages or {}).items():
        if not re.fullmatch(pip_listings.NAME, name):
            refused.append("an entry whose name is not that of a package")
        elif origin := (report.origins or {}).get(
            name
        ):  # the index's package of that name may be a stranger's
            refused.append(
                f"{normalise(name)}: it came from {' '.join(origin.split())[:60]}, not from the index"
            )
        elif version := _version(text) or _version(text.partition("+")[0]):  # a masked local part
            packages[normalise(name)] = version
        else:
            refused.append(f"{normalise(name)}: what stands for its version is not one")
    return ReportedPackages(packages, tuple(dict.fromkeys(refused)))


def _version(text: str) -> str | None:
    try:
        return str(Version(text)) if re.fullmatch(pip_listings.VERSION, text) else None
    except InvalidVersion:
        return None


def python_of(report: Dump) -> Python | None:
    facts = report.python or {}
    match = re.match(r"([23])\.(\d\d?)(?!\d)", str(facts.get("version")))
    if match is None:
        return None
    if match[1] == "2" or int(match[2]) < OLDEST:
        message = f"the report is of Python {match[0]}, and noxrig runs 3.{OLDEST} and later"
        raise MachineError(message, "choose another with `--python`")
    pypy = facts.get("implementation") == "pypy"
    return Python(int(match[2]), facts.get("free_threaded") is True and not pypy, pypy)


def unmatched(report: Dump, here: Dump) -> Iterator[str]:
    for found in compare(report, here):
        if (
            found.kind in _LABELS
            and found.name not in _SLIGHT
            and (found.kind, found.name) != ("cpu", "model")
        ):
            theirs, ours = (" ".join((value or "none").split())[:80] for value in (found.a, found.b))
            what = f"{_LABELS[found.kind]} {' '.join(found.name.split())[:20]}"
            if found.name == "flags":
                yield f"{what}: only the report has {theirs}; only this has {ours}"
            else:
                yield f"{what}: {theirs} in the report, {ours} here"
    if report.variables:
        yield "variables: none is taken from a report"
