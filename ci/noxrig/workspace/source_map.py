"""Maps a wheel's installed files to their sources in the snapshot, for the import guard and logs."""

import os
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from noxrig import scripts
from noxrig.environments.wheel import Wheel
from noxrig.project.declarations import Project
from noxrig.system.manifests import Manifest


@dataclass(frozen=True)
class SourceMap:
    tree: Path
    site: Path
    shipped: frozenset[str]
    own: frozenset[str]  # the projects' names, as modules
    required: frozenset[str]  # the names of their dependencies and extras, likewise
    roots: frozenset[str]  # folders of top-level modules, from the root
    pairs: Mapping[str, str]  # a source package or module, from the root, and its name in site-packages

    def guard_files(self) -> dict[str, str]:
        """Returns the files of the import guard, by their path in site-packages."""
        settings = {
            "TREE": str(self.tree),
            "SHIPPED": sorted(self.shipped),
            "OWN": sorted(self.own),
            "REQUIRED": sorted(self.required),
            "ROOTS": sorted(str(self.tree / folder) for folder in self.roots),
            "INSTALLED": {
                str(self.tree / source): str(self.site / name) for source, name in self.pairs.items()
            },
        }
        files = scripts.package("import_guard", "patching", "real_files", "unshipped_imports")
        lines = [*(f"{name} = {value!a}\n" for name, value in settings.items()), "install()\n"]
        files["_noxrig/import_guard.py"] += "".join(lines)
        # First by name, so that it is in place before coverage's own `.pth` file starts measuring.
        return {**files, "00_noxrig.pth": "import _noxrig.import_guard\n"}

    def source_of(self, member: str) -> str | None:
        """Where in the checkout a file or folder of site-packages would have come from."""
        own = (pair for pair in self.pairs.items() if f"{member}/".startswith(f"{pair[1]}/"))
        return next((source + member[len(name) :] for source, name in own), None)

    def replacements(self, root: Path) -> dict[str, str]:
        """Maps installed paths, absolute and relative, to the checkout's, for rewriting logs."""
        found = {}
        for source, name in self.pairs.items():
            end = "" if name.endswith(".py") else os.sep
            found[f"{self.site / name}{end}"] = f"{root / source}{end}"
            found[os.path.relpath(self.site / name, self.tree) + end] = f"{Path(source)}{end}"
        return found


def match(wheels: Mapping[Project, Wheel], manifest: Manifest, tree: Path, site: Path) -> SourceMap:
    shipped, roots, pairs = set(), set(), {}
    for project, wheel in wheels.items():
        usual = [] if project.is_outside else [project.file(folder) for folder in (".", "src")]
        roots.update(usual)
        modules: dict[str, list[str]] = {}
        for member in wheel.members:
            if member.endswith((".py", ".so", ".pyd")):
                modules.setdefault(member.partition("/")[0], []).append(member)
        for name, members in modules.items():
            shipped.add(name.partition(".")[0])
            if folder := usual and _source_root(members, usual, manifest):
                roots.add(folder)
                pairs.update({posixpath.normpath(f"{folder}/{own}"): own for own in _owned(members)})
    own = frozenset(wheel.metadata.name.replace("-", "_") for wheel in wheels.values())
    requires = (text for wheel in wheels.values() for text in wheel.metadata.requires)
    required = frozenset(re.split(r"[^\w-]", text)[0].lower().replace("-", "_") for text in requires)
    return SourceMap(tree, site, frozenset(shipped), own, required, frozenset(roots), pairs)


def _owned(members: list[str]) -> set[str]:
    """The outermost regular packages and modules among these files. Namespace packages are shared."""
    packages = {posixpath.dirname(member) for member in members if member.endswith("/__init__.py")}
    owned = set()
    for member in members:
        parts = member.split("/")
        owned.add(next((p for n in range(1, len(parts)) if (p := "/".join(parts[:n])) in packages), member))
    return owned


def _source_root(members: list[str], usual: list[str], manifest: Manifest) -> str | None:
    for folder in reversed(usual):
        if any(posixpath.normpath(f"{folder}/{member}") in manifest.entries for member in members):
            return folder
    endings = tuple(f"/{member}" for member in members[:5])
    found = [
        path.removesuffix(end)
        for path in manifest.entries
        if path.endswith(endings)
        for end in endings
        if path.endswith(end)
    ]
    return min(
        (folder for folder in found if "test" not in folder and "build" not in folder), key=len, default=None
    )
