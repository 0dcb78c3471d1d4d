"""Nested structures: lists, tuples, named tuples and dictionaries of leaves."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

__all__ = ["assert_same_structure", "flatten", "is_nested", "map_structure", "pack_sequence_as"]

_NESTED = (list, tuple, dict)


def is_nested(seq: Any) -> bool:
    """Return whether a value is a structure, and not a leaf.

    >>> tl.nest.is_nested({"a": 1}), tl.nest.is_nested("a")
    (True, False)
    """
    return isinstance(seq, _NESTED)


def _keys(mapping: dict[Any, Any]) -> list[Any]:
    try:
        return sorted(mapping)
    except TypeError:
        raise TypeError(f"the keys of a nested dictionary must be sortable: {list(mapping)}") from None


def flatten(structure: Any) -> list[Any]:
    """Return the leaves, with a dictionary's in the order of its sorted keys.

    >>> tl.nest.flatten({"b": (2, 3), "a": 1})
    [1, 2, 3]
    """
    leaves: list[Any] = []
    outline(structure, leaves)
    return leaves


def outline(structure: Any, leaves: list[Any]) -> Any:
    """Return a hashable description of the nesting alone, and append the leaves to `leaves`."""
    if not isinstance(structure, _NESTED):
        leaves.append(structure)
        return None
    if isinstance(structure, dict):
        return (dict, *[(key, outline(structure[key], leaves)) for key in _keys(structure)])
    return (type(structure), *[outline(item, leaves) for item in structure])


def pack_sequence_as(structure: Any, flat_sequence: Sequence[Any]) -> Any:
    """Return `structure` with other leaves.

    >>> tl.nest.pack_sequence_as({"b": (0, 0), "a": 0}, [1, 2, 3])
    {'b': (2, 3), 'a': 1}
    """
    expected = len(flatten(structure))
    if expected != len(flat_sequence):
        raise ValueError(f"a structure of {expected} leaves cannot take {len(flat_sequence)}")
    return rebuild(structure, iter(flat_sequence))


def rebuild(structure: Any, leaves: Iterator[Any]) -> Any:
    if not isinstance(structure, _NESTED):
        return next(leaves)
    if isinstance(structure, dict):
        built = {key: rebuild(structure[key], leaves) for key in _keys(structure)}
        pairs = [(key, built[key]) for key in structure]
        if isinstance(structure, defaultdict):
            return defaultdict(structure.default_factory, pairs)
        return type(structure)(pairs)
    items = [rebuild(item, leaves) for item in structure]
    return type(structure)(*items) if hasattr(structure, "_fields") else type(structure)(items)


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True) -> None:
    """Raise ValueError if the nesting differs, or TypeError if only the types of sequence do.

    >>> tl.nest.assert_same_structure([1, (2, 3)], ["a", ("b", "c")])
    """
    if outline(nest1, []) == outline(nest2, []):
        return
    first, second = (rebuild(nest, iter(lambda: ..., None)) for nest in (nest1, nest2))
    message = f"the structures differ: {first} and {second}".replace("Ellipsis", "_")
    if _as_lists(first) != _as_lists(second):
        raise ValueError(message)
    if check_types:
        raise TypeError(message)


def _as_lists(structure: Any) -> Any:
    if isinstance(structure, dict):
        return {key: _as_lists(item) for key, item in structure.items()}
    return [_as_lists(item) for item in structure] if is_nested(structure) else None


def map_structure(func: Callable[..., Any], *structure: Any) -> Any:
    """Apply `func` to the matching leaves of structures of one form.

    >>> tl.nest.map_structure(lambda a, b: a + b, (1, [2]), (10, [20]))
    (11, [22])
    """
    for other in structure[1:]:
        assert_same_structure(structure[0], other)
    results = [func(*leaves) for leaves in zip(*map(flatten, structure), strict=True)]
    return rebuild(structure[0], iter(results))
