"""Matches paths as the engine does for `COPY` and `.dockerignore`, whose rules are not git's."""

import posixpath
import re
from collections.abc import Callable, Sequence

from noxrig.errors import UsageError

_PART = re.compile(r"\*\*/?|\\.|\[[^]]+\]|.")
_WILD = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def clean(pattern: str) -> str:
    """Normalises a path relative to the build context."""
    return posixpath.normpath(f"/{pattern.strip().lstrip('/')}")[1:] or "."


def compiled(pattern: str) -> re.Pattern[str]:
    """Compiles a pattern to a regex that matches a path, or any folder above it."""
    parts = (
        _WILD.get(part) or (part if part[0] == "[" and len(part) > 1 else re.escape(part[-1]))
        for part in _PART.findall(pattern)
    )
    try:
        return re.compile(rf"{''.join(parts)}(?=/|\Z)", re.DOTALL)
    except re.error:
        raise UsageError(f"`{pattern}` is no pattern that Docker reads", "mend its `[…]`") from None


def ignoring(lines: Sequence[str]) -> Callable[[str], bool]:
    """Returns a function that says whether these `.dockerignore` lines exclude a path."""
    texts = [line.strip() for line in reversed(lines) if line.strip() and not line.startswith("#")]
    rules = [(compiled(clean(text.removeprefix("!"))), not text.startswith("!")) for text in texts]
    return lambda path: next((ignored for pattern, ignored in rules if pattern.match(path)), False)
