"""The product that reports are about, and the names that reporters call it by."""

from __future__ import annotations

import re
from dataclasses import dataclass

__all__ = ["Product"]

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
        """Matches each name and its builds, such as `NAME-gpu`, in `re` and RE2 alike."""
        names = (self.name, *self.aliases, *_USUAL_ALIASES.get(self.name.lower(), ()))
        spellings = ("[-_. ]".join(map(re.escape, re.split(r"[-_. ]", name))) for name in names)
        return f"(?:{'|'.join(spellings)}){_BUILDS}"
