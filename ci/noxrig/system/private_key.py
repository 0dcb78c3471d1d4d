"""Keeps the shared cache's private key from every program that noxrig starts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

VARIABLE = "NOXRIG_CACHE_PRIVATE_KEY"
_withheld: list[str] = []


@contextmanager
def withheld() -> Iterator[None]:
    """Takes the key out of the environment for the block."""
    if VARIABLE not in os.environ:
        yield
        return
    _withheld.append(os.environ.pop(VARIABLE))
    try:
        yield
    finally:
        os.environ[VARIABLE] = _withheld.pop()


def get() -> str:
    return _withheld[-1].strip() if _withheld else ""
