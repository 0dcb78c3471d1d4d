"""The findings and status of a check."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from enum import Enum

from noxrig.errors import MachineError, ProjectError


class Status(str, Enum):
    PASSED = "passed"
    WARNING = "warning"
    FAILED = "failed"
    SKIPPED = "skipped"
    ERROR = "error"


@dataclass(frozen=True)
class Finding:
    path: str  # from the root; empty where no file is at fault
    line: int
    message: str
    fix: str
    warning: bool = False


@dataclass(frozen=True)
class Outcome:
    status: Status
    # What was looked at, or why nothing was.
    reason: str | None = None
    findings: Sequence[Finding] = ()
    name: str = ""
    seconds: float = 0.0

    def to_json(self) -> dict[str, object]:
        return {
            "name": self.name,
            "status": self.status.value,
            "reason": self.reason,
            "seconds": round(self.seconds, 3),
            "findings": [asdict(finding) for finding in self.findings],
        }


def skipped(reason: str) -> Outcome:
    return Outcome(Status.SKIPPED, reason)


def judged(findings: Iterable[Finding], covered: str | None = None) -> Outcome:
    found = sorted(dict.fromkeys(findings), key=lambda finding: (finding.warning, finding.path, finding.line))
    status = Status.PASSED if not found else Status.WARNING if found[0].warning else Status.FAILED
    return Outcome(status, covered, found)


def exit_status(outcomes: Iterable[Outcome]) -> int:
    statuses = {outcome.status for outcome in outcomes}
    if Status.FAILED in statuses:
        return ProjectError.status
    return MachineError.status if Status.ERROR in statuses else 0
