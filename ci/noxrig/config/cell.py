"""A cell is one job on one Python."""

from dataclasses import dataclass

from noxrig.config.job import Job
from noxrig.machine.python_versions import Python


@dataclass(frozen=True)
class Cell:
    job: Job
    python: Python

    @property
    def id(self) -> str:
        return f"{self.job.name}-{self.python}"

    def describe(self) -> dict[str, object]:
        return {
            "id": self.id,
            "job": self.job.declared_name,
            "matrix": dict(self.job.matrix),
            "description": self.job.description or None,
            "python": str(self.python),
            "device": self.job.device.value,
            "tier": self.job.tier.value,
            "optional": self.job.optional,
            "allow_failure": self.job.allow_failure,
            "platforms": [platform.value for platform in self.job.platforms],
            "runs_on": [platform.value for platform in self.job.runs_on],
            "needs": list(self.job.declared_needs),
            "executor": self.job.executor.value,
        }
