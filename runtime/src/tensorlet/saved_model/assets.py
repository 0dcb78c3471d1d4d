"""A model's asset files, which are the only files that its ops may read."""

from __future__ import annotations

import ntpath
import os
from collections.abc import Iterable
from typing import Any

from tensorlet import errors
from tensorlet.formats import protos
from tensorlet.formats.binary import read_whole
from tensorlet.io import paths
from tensorlet.io.filesystem import file_error


def _declared(graph: Any, path: str) -> Iterable[Any]:
    """Older models list their assets in a collection."""
    if graph.asset_file_def or "saved_model_assets" not in graph.collection_def:
        return list(graph.asset_file_def)
    return [
        protos.parse("AssetFile", one.value, path)
        for one in graph.collection_def["saved_model_assets"].any_list.value
    ]


class Assets:
    def __init__(self, graph: Any, path: str) -> None:
        self._model = paths.split(path)[0]
        self._folder = paths.join(self._model, "assets")
        declared = list(_declared(graph, path))
        # The path to feed to each tensor that stands for an asset.
        self.feeds = {one.tensor_info.name: paths.join(self._folder, one.filename) for one in declared}
        self._names = {paths.join(self._folder, one.filename): one.filename for one in declared}

    def _is_inside(self, path: str) -> bool:
        name, (scheme, local) = self._names.get(path, ".."), paths.split_scheme(path)
        if ntpath.splitdrive(name)[0] or {"", ".."} & set(name.replace("\\", "/").split("/")):
            return False
        if scheme not in ("", "file"):
            return not set(name) & set("%?#")  # A server could read these as `..`, or as another request.
        root = os.path.join(os.path.realpath(paths.split_scheme(self._model)[1]), "assets", "")
        return "\0" not in local and os.path.realpath(local).startswith(root)

    def read(self, path: str) -> bytes:
        if not self._is_inside(path):
            reason = "a model may read only the assets that it declares, inside its own assets/ folder"
            raise file_error(errors.PermissionDeniedError, path, reason)
        return read_whole(path)
