"""A pytest plug-in that keeps, from run to run, what `--lf`, `--ff`, `--nf` and `--sw` go by.

The rest of pytest's cache goes with the snapshot, since no fingerprint holds it.
"""

from __future__ import annotations

import os
import shutil
from typing import Any

_KEPT = ("lastfailed", "nodeids", "stepwise")


class Memory:
    def __init__(self, config: Any, kept: str, partial: bool) -> None:
        folder = os.path.expandvars(os.path.expanduser(config.getini("cache_dir")))
        root = getattr(config, "rootpath", None) or config.rootdir
        self._kept, self._cache = kept, os.path.join(root, folder, "v", "cache")
        # Where a setting that noxrig did not see asks for part of the tests, pytest must know of no part.
        narrows = any(getattr(config.option, name, False) for name in ("lf", "stepwise", "stepwise_skip"))
        if (partial or not narrows) and not os.path.exists(self._cache):
            _copy(self._kept, self._cache)

    def pytest_unconfigure(self) -> None:
        _copy(self._cache, self._kept)


def _copy(source: str, target: str) -> None:
    for name in _KEPT:
        try:
            if os.path.isfile(os.path.join(source, name)):
                os.makedirs(target, exist_ok=True)
                scratch = shutil.copyfile(os.path.join(source, name), os.path.join(target, f".{name}"))
                os.replace(scratch, os.path.join(target, name))
        except OSError:  # pytest too does without a cache that it cannot write
            return
