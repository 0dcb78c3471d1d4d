"""Loads the libraries of the `distributed` extra, which nothing imports until a cluster is used."""

import importlib
from functools import cache
from typing import Any


@cache
def load(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"clusters need {error.name}: install tensorlet[distributed]", name=error.name
        ) from None
