"""Reads the settings of uv, Poetry and PDM that change what is installed, and lists those it cannot obey."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any

from noxrig.errors import UsageError
from noxrig.machine import indexes
from noxrig.machine.indexes import Indexes
from noxrig.project import hatch, poetry, shapes, sources, uv_workspace
from noxrig.project.declarations import Project, normalise
from noxrig.system.text_files import table

# Settings that are handed to uv as they are. The first affect only resolving; the others, installing too.
RESOLVING = "exclude-newer exclude-newer-package prerelease prerelease-package fork-strategy resolution"
RESOLVING += " index-strategy dependency-metadata"
INSTALLING = "no-binary no-binary-package no-build no-build-package config-settings config-settings-package"
INSTALLING += " extra-build-dependencies extra-build-variables"
# Lists of requirements or markers, which noxrig has to read to check a lock offline.
_LISTS = "constraint-dependencies override-dependencies exclude-dependencies build-constraint-dependencies"
_LISTS += " environments"
_ISOLATION = "use `extra-build-dependencies` instead, or depend on a built wheel"
_REFUSED_OF_UV = {
    "no-build-isolation": _ISOLATION,
    "no-build-isolation-package": _ISOLATION,
    "torch-backend": "tie torch to an `explicit` index in [tool.uv.sources]",
}
_REFUSED_OF_PDM = ("no-binary", "only-binary", "prefer-binary")


@dataclass(frozen=True)
class Settings:
    # By uv's name for each. Those of Poetry and PDM are converted.
    values: Mapping[str, Any] = field(default_factory=dict)
    # The project that states each of them.
    owners: Mapping[str, Project] = field(default_factory=dict)
    indexes: Indexes = field(default_factory=Indexes)
    # Every index that a package can be tied to, by name.
    named: Mapping[str, Indexes] = field(default_factory=dict)
    # What identifies each of those in any checkout: its address as written, with no login.
    addresses: Mapping[str, str] = field(default_factory=dict)
    # Globs of package names, each with the index that it ties them to.
    ties: Sequence[tuple[str, str]] = ()
    refused: Sequence[UsageError] = ()

    def for_uv(self, keys: str) -> dict[str, Any]:
        return {key: self.values[key] for key in keys.split() if key in self.values}

    def index_by_glob(self, name: str) -> str | None:
        return next((index for glob, index in self.ties if fnmatchcase(name, glob)), None)

    def tied(self, index: str | None, usual: Indexes) -> Indexes:
        """Where a pin may come from, given the name or address of the index that it is tied to, if any."""
        if index is None:
            return usual
        # An address gets the login that the project or the user gives it.
        known = [*self.named.values(), *(Indexes(main=url) for url in (*usual.extra, usual.main) if url)]
        known += [Indexes(find_links=(url,), no_index=True) for url in usual.find_links]
        same = (
            each
            for each in known
            if indexes.without_login(each.main or "".join(each.find_links)).rstrip("/") == index.rstrip("/")
        )
        folder = indexes.local_folder(index)
        is_flat = folder is not None and any(folder.glob("*.*[lzp]")) and not any(folder.glob("*/index.html"))
        other = (
            Indexes(find_links=(index,), no_index=True)
            if is_flat
            else Indexes(index if "://" in index else None)
        )
        found = self.named.get(index) or next(same, other)
        return replace(
            usual,
            main=found.main or usual.main,
            extra=(),
            fallback=(),
            find_links=found.find_links,
            no_index=found.no_index,
        )


def settings_of(projects: Sequence[Project]) -> Settings:
    """Merges the projects' settings. As in uv, a workspace member has those of its root."""
    merged = Settings()
    roots = dict.fromkeys(map(uv_workspace.root_of, projects))
    parts = [*map(_of_uv, roots), *map(_of_poetry, projects), *map(_of_hatch, projects)]
    for part in [*parts, *map(_of_pdm, dict.fromkeys([*roots, *projects]))]:
        both = {
            key: merged.values[key] + value
            for key, value in part.values.items()
            if key in merged.values and isinstance(value, list)
        }
        merged = Settings(
            {**part.values, **merged.values, **both},
            {**part.owners, **merged.owners},
            merged.indexes.with_fallback(part.indexes),
            {**part.named, **merged.named},
            {**part.addresses, **merged.addresses},
            (*merged.ties, *part.ties),
            (*merged.refused, *part.refused),
        )
    return merged


def check_conflicts(project: Project, selected: frozenset[str], job: str) -> None:
    """Refuses a job that selects extras or groups which the project says cannot go together."""
    for conflict in project.tool("uv").get("conflicts", ()):
        names = (
            f"{kind}:{normalise(str(item[kind]))}"
            for item in map(table, conflict)
            for kind in ("extra", "group")
            if kind in item
        )
        if len(clash := sorted(selected.intersection(names))) > 1:
            message = f"{project.where('conflicts')}: {' and '.join(clash)} conflict, but `{job}` has both"
            raise UsageError(message, "give each a job of its own")


def _refusal(where: str, key: str, hint: str) -> UsageError:
    return UsageError(f"{where}: noxrig cannot obey `{key}`", hint)


def _of_uv(project: Project) -> Settings:
    own_file = project.checked_toml("uv.toml", shapes.UV)
    settings = {**project.tool("uv"), **own_file}
    values = {key: settings[key] for key in f"{RESOLVING} {INSTALLING} {_LISTS}".split() if settings.get(key)}
    if isinstance(values.get("environments"), str):
        values["environments"] = [values["environments"]]
    refused = [
        _refusal(project.where(key, "uv.toml" if key in own_file else "pyproject.toml"), key, hint)
        for key, hint in _REFUSED_OF_UV.items()
        if settings.get(key)
    ]
    for key in filter(values.__contains__, _LISTS.split()):
        if not isinstance(values[key], list) or not all(isinstance(text, str) for text in values[key]):
            refused.append(_refusal(project.where(key), key, "write it as a list of strings"))
            del values[key]
    # A member may declare indexes for its own sources.
    declaring = [(project, settings)]
    declaring += [
        (member, member.tool("uv"))
        for member in (Project(project.root, path) for path in uv_workspace.member_paths(project))
    ]
    named, addresses = {}, {}
    for owner, own in reversed(declaring):
        for entry in map(table, own.get("index") or ()):
            if "name" in entry and "url" in entry:
                url = indexes.uv_index_url(entry, owner.folder)
                flat = entry.get("format") == "flat"
                named[entry["name"]] = (
                    Indexes(find_links=(url,), no_index=True) if flat else Indexes(main=url)
                )
                addresses[entry["name"]] = indexes.without_login(str(entry["url"]))
    # The root's own are among the machine's, where the user's variables come before them.
    shared = (
        Indexes() if project.path == "." else indexes.from_uv(settings, project.folder / "pyproject.toml")
    )
    return Settings(values, dict.fromkeys(values, project), shared, named, addresses, refused=refused)


def _of_poetry(project: Project) -> Settings:
    primary: list[str] = []
    fallback, named, addresses = [], {}, {}
    for entry in map(table, project.tool("poetry").get("source") or ()):
        name, priority = str(entry.get("name")), str(entry.get("priority", "primary")).lower()
        prefix = "POETRY_HTTP_BASIC_" + re.sub(r"\W", "_", name).upper()
        login = (os.environ.get(f"{prefix}_{part}") for part in ("USERNAME", "PASSWORD"))
        url = indexes.with_login(str(entry.get("url", "")), *login)  # only the default index has none
        named[name], addresses[name] = Indexes(main=url or None), indexes.without_login(url)
        if priority in ("supplemental", "secondary") or entry.get("secondary"):
            fallback.append(url)
        elif priority != "explicit":
            primary.append(url)
    ordered = [*primary, *fallback] if primary else ["", *fallback]
    at = ordered.index("") if "" in ordered else len(ordered) - 1
    shared = Indexes(
        ordered[at] or None, tuple(ordered[:at]), fallback=tuple(filter(None, ordered[at + 1 :]))
    )
    early = {
        normalise(name): "allow"
        for dependencies in _poetry_tables(project)
        for name, fields in poetry.entries(dependencies)
        if fields.get("allow-prereleases")
    }
    values = {"prerelease-package": early} if early else {}
    return Settings(values, dict.fromkeys(values, project), shared, named, addresses)


def _poetry_tables(project: Project) -> Iterator[Mapping[str, Any]]:
    yield from (project.tool("poetry", key) for key in ("dependencies", "dev-dependencies"))
    yield from (
        project.tool("poetry", "group", name, "dependencies") for name in project.tool("poetry", "group")
    )


def _of_hatch(project: Project) -> Settings:
    environments = map(project.hatch_environment, [*project.hatch_environments, "default"])
    urls = (str(each["index"]) for env in environments for _, each in hatch.sources(env) if "index" in each)
    named = {sources.hatch_index_name(url): url for url in urls}
    return Settings(
        named={name: Indexes(main=url) for name, url in named.items()},
        addresses={name: indexes.without_login(url) for name, url in named.items()},
    )


def _of_pdm(project: Project) -> Settings:
    resolution = project.tool("pdm", "resolution")
    overrides = [
        f"{name} @ {text}" if "://" in text else f"{name}{'==' if text[:1].isdigit() else ''}{text}"
        for name, text in ((name, str(value)) for name, value in table(resolution, "overrides").items())
    ]
    converted = {
        "override-dependencies": overrides,
        "exclude-dependencies": resolution.get("excludes"),
        "exclude-newer": resolution.get("exclude-newer"),
        "prerelease": resolution.get("allow-prereleases") and "allow",
    }
    values = {key: value for key, value in converted.items() if value}
    hint = "remove it, and put `--no-binary` or `--only-binary` in a requirements file"
    refused = [_refusal(project.where(key), key, hint) for key in _REFUSED_OF_PDM if resolution.get(key)]
    shared, named, addresses, ties = Indexes(), {}, {}, []
    for entry in map(table, project.tool("pdm").get("source") or ()):
        name, written = str(entry.get("name")), str(entry.get("url", ""))
        login = (os.path.expandvars(str(entry.get(key, ""))) for key in ("username", "password"))
        url = os.path.expandvars(written.replace("file:///${PROJECT_ROOT}", project.folder.as_uri()))
        url, flat = indexes.with_login(url, *login), entry.get("type") == "find_links"
        named[name] = Indexes(find_links=(url,), no_index=True) if flat else Indexes(main=url)
        addresses[name] = indexes.without_login(written)
        ties += [(normalise(glob), name) for glob in entry.get("include_packages", ())]
        if not written:
            refused.append(_refusal(project.where("source"), name, "give the source its `url` here"))
        elif entry.get("exclude_packages") not in (None, [], ["*"]):
            hint = 'write `exclude_packages = ["*"]`, and name what it serves in `include_packages`'
            refused.append(_refusal(project.where("exclude_packages"), "exclude_packages", hint))
        elif not entry.get("exclude_packages"):
            own = named[name] if flat or name.lower() == "pypi" else Indexes(extra=(url,))
            shared = shared.with_fallback(replace(own, no_index=False))
        elif entry.get("include_packages") and not flat:  # so that an indirect dependency is found at all
            shared = shared.with_fallback(Indexes(fallback=(url,)))
    return Settings(values, dict.fromkeys(values, project), shared, named, addresses, ties, refused)
