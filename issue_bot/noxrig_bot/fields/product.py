"""The name and aliases of the project that the reports are about."""

from __future__ import annotations

import re
from dataclasses import dataclass

_USUAL_ALIASES = {
    "tensorflow": ("tf",),
    "torch": ("pytorch",),
    "pytorch": ("torch",),
    "scikit-learn": ("sklearn",),
}
_BUILDS = r"(?:[-_ ](?:nightly|gpu|cpu|macos|intel|rocm|aarch64|cuda\d\dx)){0,2}"


@dataclass(frozen=True)
class Product:
    name: str
    aliases: tuple[str, ...] = ()

    @property
    def pattern(self) -> str:
        """A regex for any of its names and builds, such as `NAME-gpu`, valid in both `re` and RE2."""
        names = (self.name, *self.aliases, *_USUAL_ALIASES.get(self.name.lower(), ()))
        spellings = ("[-_. ]".join(map(re.escape, re.split(r"[-_. ]", name))) for name in names)
        return f"(?:{'|'.join(spellings)}){_BUILDS}"
