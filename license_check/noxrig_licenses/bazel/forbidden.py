"""Finds the path by which a target depends on packages that it should not."""

from __future__ import annotations

from collections.abc import Sequence

from noxrig_licenses.bazel.graph import dependencies
from noxrig_licenses.bazel.labels import Label
from noxrig_licenses.bazel.query import Workspace, quoted
from noxrig_licenses.errors import BadInput


def paths_to(workspace: Workspace, target: str, names: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Return a shortest path from `target` to each of `names` that it depends on.

    A name is a repository (`@zlib`), a package with all below it (`//third_party/gpl`) or a target pattern.
    One that matches no target is an error.
    """
    graph = dependencies(workspace, target)
    paths = {}
    for name in names:
        output = workspace.query("query", quoted(_pattern(name)), ["--output=label"], name)
        labels = {Label.parse(line) for line in output.decode("utf-8", "replace").splitlines() if line}
        if not labels:
            raise BadInput(f"{name} matches no target", "check the name")
        if nearest := next((label for label in graph.nodes if label in labels), None):
            paths[name] = graph.path_to(nearest)
    return paths


def _pattern(name: str) -> str:
    if ":" in name:
        return name
    absolute = name if "//" in name else f"{name}//" if name.startswith("@") else f"//{name}"
    folder = absolute.removesuffix("...") if "//" in name else absolute
    return folder + ("...:*" if folder.endswith("/") else "/...:*")
