"""Checks the types of what noxrig reads in other tools' tables, so that its readers can rely on them."""

from collections.abc import Iterator
from typing import Any

# A shape is `str`, `[SHAPE]` for a list, `{KEY: SHAPE}` for a table, where `*` is any key, or a tuple of
# alternatives. Keys that are not named here are not checked.
_UV_SOURCE = {"extra": str, "group": str, "marker": str}
_POETRY_DEPENDENCY = {"extras": [str], "markers": str}
_POETRY_DEPENDENCIES = {"*": (str, _POETRY_DEPENDENCY, [(str, _POETRY_DEPENDENCY)])}
UV = {
    "workspace": {"members": [str], "exclude": [str]},
    "sources": {"*": (_UV_SOURCE, [_UV_SOURCE])},
    "no-sources-package": [str],
    "index": [{"name": str, "url": str}],
    "conflicts": [[{"extra": str, "group": str}]],
}
HATCH = {
    "envs": {
        "*": {
            "template": str,
            "dependencies": [str],
            "extra-dependencies": [str],
            "dependency-groups": [str],
            "features": [str],
            "workspace": {"members": [(str, {"path": str, "features": [str]})], "exclude": [str]},
        }
    }
}
_POETRY = {
    "source": [{"name": str, "url": str}],
    "dependencies": _POETRY_DEPENDENCIES,
    "dev-dependencies": _POETRY_DEPENDENCIES,
    "group": {"*": {"dependencies": _POETRY_DEPENDENCIES, "include-groups": [str]}},
    "extras": {"*": [str]},
}
_PDM = {
    "workspace": {"members": [str]},
    "source": [{"name": str, "url": str, "include_packages": [str]}],
    "resolution": {"excludes": [str]},
}
PYPROJECT = {"tool": {"uv": UV, "poetry": _POETRY, "pdm": _PDM, "hatch": HATCH}}


def faults(value: Any, shape: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yields the keys that lead to each value of the wrong type, and what it should be."""
    choices = shape if isinstance(shape, tuple) else (shape,)
    fitting = next((each for each in choices if isinstance(value, str if each is str else type(each))), None)
    if fitting is None:
        yield keys, " or ".join(map(_described, choices))
    elif isinstance(fitting, list):
        if wrong := [fault for item in value for fault in faults(item, fitting[0], keys)]:
            yield (keys, _described(fitting)) if wrong[0][0] == keys else wrong[0]
    elif isinstance(fitting, dict):
        for key, item in value.items():
            if inner := fitting.get(key, fitting.get("*")):
                yield from faults(item, inner, (*keys, key))


def _described(shape: Any) -> str:
    if isinstance(shape, list):
        names: dict[type, str] = {list: "lists", dict: "tables"}
        return f"a list of {names.get(type(shape[0]), 'strings')}"
    return "a string" if shape is str else "a table"
