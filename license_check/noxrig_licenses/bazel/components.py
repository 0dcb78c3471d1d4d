"""Groups a graph's targets into third-party components, each with its licence files."""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass, field
from pathlib import Path

from noxrig_licenses.artifacts.contents import is_license_file
from noxrig_licenses.bazel.graph import Graph, Node
from noxrig_licenses.bazel.labels import Label

_BAZELS_OWN = re.compile(r"@(bazel_tools|platforms|local_config_(cc|platform|sh|xcode)\w*|host_platform)")
_THIRD_PARTY = re.compile(r"(?:.*?/)?third_party(?=/|$)")


@dataclass
class Component:
    name: str  # @zlib or //third_party/zlib
    folder: Path
    files: list[Path]  # its licence files
    nodes: list[Node] = field(default_factory=list)  # nearest to the target first

    @property
    def licenses(self) -> list[Label]:
        """The rules_license targets that its rules name."""
        return sorted({label for node in self.nodes for label in node.licenses})


class ComponentFinder:
    """Finds the components of a graph, listing each folder only once."""

    def __init__(self) -> None:
        self._listings: dict[Path, list[Path]] = {}

    def components(self, graph: Graph) -> dict[Path, Component]:
        found: dict[Path, Component] = {}
        for node in graph.nodes.values():
            if (home := self._home(node)) is not None:
                folder = node.repository / home
                name = node.label.prefix + (f"//{home}" if home else "")
                found.setdefault(folder, Component(name, folder, self._notices(folder))).nodes.append(node)
        return found

    def _home(self, node: Node) -> str | None:
        """Return the nearest folder with a licence file, else the repository or third_party package."""
        label = node.label
        folder = (
            posixpath.dirname(posixpath.join(label.package, label.name)) if node.is_source else label.package
        )
        third_party = _THIRD_PARTY.match(folder)
        if _BAZELS_OWN.fullmatch(label.prefix) or not (third_party or label.repository):
            return None
        top = "" if label.repository else third_party[0] if third_party else ""
        at = re.sub(r"(?i)(^|/)licen[cs]es?$", "", folder) if node.is_source else folder
        while len(at) > len(top):
            if any(not is_attribution(path) for path in self._notices(node.repository / at)):
                return at
            at = posixpath.dirname(at)
        if label.repository:
            return ""
        below_top = "/".join(folder.split("/")[: top.count("/") + 2])
        return label.package if len(label.package) > len(top) else below_top

    def _notices(self, folder: Path) -> list[Path]:
        if folder not in self._listings:
            paths = sorted([*folder.glob("*"), *folder.glob("LICENSES/*"), *folder.glob("licenses/*")])
            names = ((path, path.relative_to(folder).as_posix()) for path in paths)
            self._listings[folder] = [
                path
                for path, name in names
                if is_license_file(name) and path.is_file() and path.name != "BUILD"
            ]
        return self._listings[folder]


def is_attribution(path: Path) -> bool:
    return path.name.upper().startswith("NOTICE")


def is_wrapper(component: Component, graph: Graph) -> bool:
    """Whether a third_party package has no sources or licence, and only forwards to other targets."""
    if component.files or component.licenses or component.name.startswith("@"):
        return False
    own = {node.label for node in component.nodes}
    leads_on = any(
        label in graph.nodes and label not in own for node in component.nodes for label in node.inputs
    )
    return leads_on and not any(node.is_source for node in component.nodes)
