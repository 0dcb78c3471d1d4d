"""The dataclasses of a licence report: packages, bundled code and verdicts."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from urllib.parse import quote

from noxrig_licenses.spdx import UNKNOWN, Expression


class Verdict(Enum):
    """What the policy says of a licence, in order from best to worst."""

    ALLOWED = "allowed"
    EXCEPTED = "excepted"
    UNKNOWN = "unknown"
    DENIED = "denied"

    @property
    def fails(self) -> bool:
        return self in (Verdict.UNKNOWN, Verdict.DENIED)


class Scope(Enum):
    SHIPS = "ships"
    TESTS = "tests"


@dataclass(frozen=True)
class Detection:
    spdx: Expression
    evidence: str

    @property
    def known(self) -> bool:
        return self.spdx != UNKNOWN


@dataclass(frozen=True)
class Bundled:
    """Someone else's code, data or native library inside a package."""

    name: str
    spdx: Expression
    evidence: str
    verdict: Verdict = Verdict.UNKNOWN


@dataclass(frozen=True)
class Release:
    """The licence data detected in one wheel or source archive, before a policy is applied."""

    artifact: str
    sha256: str
    version: str
    answer: Detection
    bundled: tuple[Bundled, ...]
    texts: tuple[tuple[str, str], ...]
    requires: tuple[str, ...] | None  # None where the artifact cannot tell


@dataclass(frozen=True)
class Finding:
    """One Python release or Bazel component. Its verdict includes what it bundles."""

    name: str
    version: str | None
    spdx: Expression
    evidence: str
    via: tuple[str, ...]
    scope: Scope = Scope.SHIPS
    bundled: tuple[Bundled, ...] = ()
    texts: tuple[tuple[str, str], ...] = ()  # each licence file's path and text
    artifact: str | None = None
    sha256: str | None = None
    requires: tuple[str, ...] = ()  # the titles of the findings that it depends on
    direct: bool = False  # whether the project itself depends on it
    verdict: Verdict = Verdict.UNKNOWN
    problems: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()  # of the exceptions that it relies on

    @property
    def title(self) -> str:
        return f"{self.name} {self.version}" if self.version else self.name

    @property
    def licenses(self) -> list[Expression]:
        return [self.spdx, *(part.spdx for part in self.bundled)]

    @property
    def purl(self) -> str | None:
        return f"pkg:pypi/{quote(self.name)}@{quote(self.version or '')}" if self.artifact else None


@dataclass(frozen=True)
class Gap:
    """A component that is linked and whose licence is not shipped, or the reverse."""

    name: str
    via: tuple[str, ...]


@dataclass(frozen=True)
class Report:
    project: str
    findings: tuple[Finding, ...]
    judged: bool  # False where there was no policy
    unused_exceptions: tuple[str, ...] = ()
    missing: tuple[Gap, ...] = ()
    extra: tuple[Gap, ...] = ()

    @property
    def passed(self) -> bool:
        refused = self.judged and any(finding.verdict.fails for finding in self.findings)
        return not (refused or self.missing or self.extra)
