"""Parses Bazel labels, in the spelling of any Bazel version."""

from __future__ import annotations

import re
from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Label:
    repository: str  # canonical; empty for the main one
    package: str
    name: str

    @classmethod
    def parse(cls, text: str) -> Label:
        repository, _, rest = text.partition("//")
        package, _, name = rest.partition(":")
        return cls(repository.lstrip("@"), package, name or package.rpartition("/")[2])

    @property
    def prefix(self) -> str:
        """The repository's short name: `@zlib` for zlib, zlib~, zlib~1.3, zlib+ and rules_x++ext+zlib."""
        parts = re.split(r"[~+]", self.repository)
        return f"@{parts[0] if len(parts) < 3 else parts[-1]}" if self.repository else ""

    @property
    def canonical(self) -> str:
        return f"@@{self.repository}//{self.package}:{self.name}"

    def __str__(self) -> str:
        return f"{self.prefix}//{self.package}:{self.name}"
