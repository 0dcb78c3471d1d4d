"""Evaluates environment markers for one Python version, on the platforms that a lock covers."""

import re
from functools import cache

from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName

from noxrig.errors import UsageError
from noxrig.machine.interpreters import Interpreter
from noxrig.machine.python_versions import Python

_SYSTEMS = {
    "linux": ("Linux", "posix", ("x86_64", "aarch64")),
    "darwin": ("Darwin", "posix", ("x86_64", "arm64")),
    "win32": ("Windows", "nt", ("AMD64", "ARM64")),
}
# A lock serves every patch release of its Python, so the first and a late one are both tried.
PLACES = tuple(
    (system, machine, patch)
    for system, (*_, machines) in _SYSTEMS.items()
    for machine in machines
    for patch in (0, 99)
)
Place = tuple[str, str, int]


@cache
def matching_platforms(marker: str, python: Python, extra: str = "") -> frozenset[Place]:
    """Returns the platforms on which the marker is true. An empty marker is true on all."""
    if not marker:
        return frozenset(PLACES)
    parsed = Marker(marker)
    try:
        return frozenset(place for place in PLACES if parsed.evaluate(environment(python, place, extra)))
    except (UndefinedComparison, UndefinedEnvironmentName, KeyError) as error:
        raise UsageError(f"the marker `{marker}` cannot be evaluated: {error}") from None


def environment(python: Python, place: Place, extra: str) -> dict[str, str]:
    system, machine, patch = place
    return {
        "implementation_name": "pypy" if python.pypy else "cpython",
        "platform_python_implementation": "PyPy" if python.pypy else "CPython",
        "implementation_version": f"{python.version}.{patch}",
        "python_full_version": f"{python.version}.{patch}",
        "python_version": python.version,
        "sys_platform": system,
        "platform_system": _SYSTEMS[system][0],
        "os_name": _SYSTEMS[system][1],
        "platform_machine": machine,
        "platform_release": "0",
        "platform_version": "0",
        "extra": extra,
    }


def simplify(marker: str, python: Python, extras: frozenset[str] = frozenset()) -> str | None:
    """Removes the terms that this Python and these extras decide. Returns None if it is never true."""
    tokens = re.findall(r"""[()]|\band\b|\bor\b|(?:"[^"]*"|'[^']*'|(?!\band\b|\bor\b)[^()"'])+""", marker)
    stack = [token.strip() for token in reversed(tokens) if token.strip()]

    def term() -> bool | str:
        token = stack.pop()
        if token != "(":
            return _decide(token, python, extras)
        inner = joined("or")
        stack.pop()
        return inner

    def joined(word: str) -> bool | str:
        parts = [term() if word == "and" else joined("and")]
        while stack and stack[-1] == word:
            stack.pop()
            parts.append(term() if word == "and" else joined("and"))
        decisive = word == "or"
        texts = list(dict.fromkeys(part for part in parts if isinstance(part, str)))
        if decisive in parts or not texts:
            return decisive if decisive in parts else not decisive
        wrap = len(texts) > 1
        return f" {word} ".join(
            f"({text})" if wrap and re.search(" (and|or) ", text) else text for text in texts
        )

    result = joined("or") if stack else True
    return "" if result is True else result or None


def _decide(term: str, python: Python, extras: frozenset[str]) -> bool | str:
    variable = re.sub(r""""[^"]*"|'[^']*'""", "", term)
    if "extra" in variable:
        return any(matching_platforms(term, python, extra) for extra in extras or [""])
    if re.search("python(_full)?_version", variable) and not re.search(rf"3\.{python.minor}\.[1-9]", term):
        holds = matching_platforms(term, python)
        if len(holds) in (0, len(PLACES)):
            return bool(holds)
    return term.replace('"', "'") if "'" not in term else term


def both(*texts: str) -> str:
    given = list(dict.fromkeys(filter(None, texts)))
    return " and ".join(f"({text})" for text in given) if len(given) > 1 else "".join(given)


def either(*texts: str) -> str:
    """An empty marker is always true, and so makes the result empty."""
    given = list(dict.fromkeys(texts))
    return "" if "" in given else " or ".join(f"({text})" for text in given) if len(given) > 1 else given[0]


def of_interpreter(interpreter: Interpreter) -> dict[str, str]:
    """The values that markers have for this interpreter."""
    system = {"macos": "darwin", "windows": "win32"}.get(interpreter.system, interpreter.system)
    patch = int(re.findall(r"\d+", interpreter.version)[2])
    return environment(interpreter.python, (system, interpreter.machine, patch), "")


def holds(marker: str, interpreter: Interpreter) -> bool:
    return not marker or Marker(marker).evaluate(of_interpreter(interpreter))
