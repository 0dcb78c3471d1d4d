"""A pytest plug-in that deselects all but some tests. All are still collected, as imports can matter."""

from __future__ import annotations

import json
import os
from typing import Any

import pytest

from .node_ids import from_cwd


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: Any, items: list[Any]) -> None:
    with open(os.path.splitext(__file__)[0] + ".json", encoding="utf-8") as file:
        wanted = set(json.load(file))

    def is_wanted(item: Any) -> bool:
        # An error in collection is reported for a file or a class. xdist's workers report their own ids.
        ids = [str(node.nodeid) for node in item.listchain()]
        return not wanted.isdisjoint([*ids, *(from_cwd(config, own) for own in ids)])

    # Files from before these tests were written run whole.
    if kept := list(filter(is_wanted, items)):
        config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
        items[:] = kept
