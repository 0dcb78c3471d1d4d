"""The result of a cell, and the exit status of a run."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from enum import Enum

from noxrig.cache.fingerprint import Fingerprint
from noxrig.config import Cell
from noxrig.errors import MachineError, ProjectError
from noxrig.results.shares import Share


class Status(str, Enum):
    PASSED = "passed"
    FLAKY = "flaky"
    FAILED = "failed"
    TIMEOUT = "timeout"
    SKIPPED = "skipped"
    ERROR = "error"

    @property
    def good(self) -> bool:
        return self in (Status.PASSED, Status.FLAKY)


@dataclass(frozen=True)
class Counts:
    passed: int = 0
    failed: int = 0
    errors: int = 0
    skipped: int = 0

    def __str__(self) -> str:
        parts = [f"{count} {word}" for word, count in asdict(self).items() if count]
        return ", ".join("1 error" if part == "1 errors" else part for part in parts) or "no tests"


@dataclass(frozen=True)
class Failure:
    test: str  # pytest's node id, from the root
    message: str
    # Its file and line in the checkout. Between a runner's report and the result: its traceback.
    place: str = field(default="", compare=False)


@dataclass(frozen=True)
class Phase:
    name: str
    started: float  # seconds since the epoch
    seconds: float


@dataclass(frozen=True)
class Result:
    cell: Cell
    status: Status
    reason: str | None = None
    hint: str | None = None
    # The cache that had this pass: `local` or `shared`.
    cache_source: str | None = None
    # Why the cell ran again, where it has run before.
    miss: str | None = None
    seconds: float = 0.0
    fingerprint: Fingerprint | None = None
    log: str | None = None  # from the root, as is `junit`
    junit: str | None = None
    tests: Counts | None = None
    failures: Sequence[Failure] = ()
    phases: Sequence[Phase] = ()
    images: Mapping[str, str] = field(default_factory=dict)
    # The model, UUID and driver of the GPU that its commands ran on.
    gpu: Mapping[str, str] | None = None
    # Whether only some of its tests were to run, so that it stands for no whole run.
    partial: bool = False
    # Whether its failures are pytest's, whose ids pytest takes as arguments.
    by_pytest: bool = False
    # For one share of a split job: the tests that it collected and ran.
    share: Share | None = None

    @property
    def cached(self) -> bool:
        return self.cache_source is not None

    @property
    def is_allowed_failure(self) -> bool:
        return self.cell.job.allow_failure and self.status in (Status.FAILED, Status.TIMEOUT)

    def to_json(self) -> dict[str, object]:
        return {
            **self.cell.describe(),
            "status": self.status.value,
            "cached": self.cached,
            "cache_source": self.cache_source,
            "partial": self.partial,
            "share": self.share and self.share.to_json(),
            "reason": self.reason,
            "hint": self.hint,
            "miss": self.miss,
            "seconds": round(self.seconds, 3),
            "fingerprint": self.fingerprint and self.fingerprint.digest,
            "image": next(iter(self.images.values()), None),
            "gpu": self.gpu,
            "log": self.log,
            "junit": self.junit,
            "tests": self.tests and asdict(self.tests),
            "failures": [{"test": failure.test, "message": failure.message} for failure in self.failures],
            "phases": [asdict(phase) for phase in self.phases],
        }


def exit_status(results: Sequence[Result]) -> int:
    statuses = {Status.PASSED if result.is_allowed_failure else result.status for result in results}
    if statuses & {Status.FAILED, Status.TIMEOUT}:
        return ProjectError.status
    return MachineError.status if Status.ERROR in statuses or statuses == {Status.SKIPPED} else 0
