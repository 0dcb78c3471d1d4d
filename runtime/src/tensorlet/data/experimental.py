"""Holds `service`, the data service, which is imported on first use."""

from typing import Any


def __getattr__(name: str) -> Any:
    if name != "service":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tensorlet.distribute import service

    return service
