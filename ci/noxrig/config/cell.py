"""A cell is one job on one Python, or one share of its tests if the job is split."""

from dataclasses import dataclass, replace

from noxrig.config.job import Job
from noxrig.machine.python_versions import Python


@dataclass(frozen=True)
class Cell:
    job: Job
    python: Python
    share: int = 0  # counted from 1; 0 where the cell has all of the tests

    @property
    def id(self) -> str:
        return f"{self.job.share_name(self.share)}-{self.python}"

    @property
    def whole(self) -> "Cell":
        """The cell that has the tests of all shares."""
        return replace(self, share=0)

    def describe(self) -> dict[str, object]:
        return {
            "id": self.id,
            "job": self.job.declared_name,
            "matrix": dict(self.job.matrix),
            "description": self.job.description or None,
            "python": str(self.python),
            "split": {"index": self.share, "count": self.job.split} if self.share else None,
            "device": self.job.device.value,
            "tier": self.job.tier.value,
            "optional": self.job.optional,
            "allow_failure": self.job.allow_failure,
            "platforms": [platform.value for platform in self.job.platforms],
            "runs_on": [platform.value for platform in self.job.runs_on],
            "needs": list(self.job.declared_needs),
            "executor": self.job.executor.value,
        }
