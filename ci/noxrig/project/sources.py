"""Reads where a project takes each dependency from: a folder, a file, git, a URL or a named index."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from noxrig.errors import UsageError
from noxrig.machine.indexes import without_login
from noxrig.project import hatch, poetry, uv_workspace
from noxrig.project.declarations import Project, normalise
from noxrig.system import storage
from noxrig.system.memo import once
from noxrig.system.text_files import table


@dataclass(frozen=True)
class Source:
    """One of `path`, `url` and `index` is set."""

    where: str
    path: str | None = None  # from the root
    url: str | None = None
    index: str | None = None  # its name
    marker: str = ""
    # `extra:NAME` or `group:NAME`, where it applies only to a job that selects that.
    only_for: str | None = None


@once
def sources_of(project: Project) -> dict[str, list[Source]]:
    """By package name. A workspace member has its root's too, unless it has its own for that name."""
    root = uv_workspace.root_of(project)
    members = uv_workspace.members(root)
    found = {name: [Source(root.file("pyproject.toml"), path)] for name, path in members.items()}
    for owner in dict.fromkeys([root, project]):
        found.update(_grouped(_of_uv(owner, members)))
    return {**_grouped(_of_hatch(project)), **_grouped(_of_poetry(project)), **found}


def _grouped(pairs: Iterator[tuple[str, Source]]) -> dict[str, list[Source]]:
    found: dict[str, list[Source]] = {}
    for name, source in pairs:
        found.setdefault(normalise(name), []).append(source)
    return found


def _of_uv(project: Project, members: Mapping[str, str]) -> Iterator[tuple[str, Source]]:
    settings = project.tool("uv")
    ignored = list(map(normalise, settings.get("no-sources-package", ())))
    for name, entries in () if settings.get("no-sources") else table(settings, "sources").items():
        for entry in map(table, entries if isinstance(entries, list) else [entries]):
            where = project.where(name)
            place = _place(project, entry, where)
            if entry.get("workspace"):
                if entry["workspace"] is not True or normalise(name) not in members:
                    hint = "add its folder to `members` under [tool.uv.workspace], or give it a `path`"
                    raise UsageError(f"{where}: {name} is not a member of this workspace", hint)
                place = {"path": members[normalise(name)]}
            elif "index" in entry:
                place = {"index": str(entry["index"])}
            if not place:
                raise UsageError(f"{where}: the source of {name} has no path, git, url, index or workspace")
            only = next(
                (f"{kind}:{normalise(entry[kind])}" for kind in ("extra", "group") if kind in entry), None
            )
            if normalise(name) not in ignored:
                yield name, Source(where, **place, marker=str(entry.get("marker", "")), only_for=only)


def _of_poetry(project: Project) -> Iterator[tuple[str, Source]]:
    tables = {
        None: project.tool("poetry", "dependencies"),
        "group:dev": project.tool("poetry", "dev-dependencies"),
    }
    for group in project.tool("poetry", "group"):
        own = project.tool("poetry", "group", group, "dependencies")
        tables[f"group:{normalise(group)}"] = {**tables.get(f"group:{normalise(group)}", {}), **own}
    for only, dependencies in tables.items():
        for name, fields in poetry.entries(dependencies):
            where = project.where(name)
            place = _place(
                project, {**fields, **({"path": fields["file"]} if "file" in fields else {})}, where
            )
            if place or "source" in fields:
                place = place or {"index": str(fields["source"])}
                yield name, Source(where, **place, marker=poetry.marker(fields), only_for=only)


def _of_hatch(project: Project) -> Iterator[tuple[str, Source]]:
    """Those of the default environment come last, and hold for every job."""
    for environment in (*(name for name in project.hatch_environments if name != "default"), "default"):
        env = project.hatch_environment(environment)
        only = None if environment == "default" else f"group:{normalise(hatch.group_of(environment))}"
        file = "hatch.toml" if project.text("hatch.toml") else "pyproject.toml"
        paths = (project.near(member.path) for member in hatch.members(env, project.folder))
        members = uv_workspace.by_name(project.root, paths)
        for name, path in members.items():
            yield name, Source(project.where("members", file), path, only_for=only)
        for name, fields in hatch.sources(env):
            where = project.where(name, file)
            if "index" in fields:
                yield name, Source(where, index=hatch_index_name(str(fields["index"])), only_for=only)
            elif place := _place(project, fields, where):
                yield name, Source(where, **place, only_for=only)
            elif normalise(name) not in members:
                hint = "add its folder to the environment's `workspace.members`, or give it a `path`"
                raise UsageError(f"{where}: {name} is not a member of this workspace", hint)


def hatch_index_name(url: str) -> str:
    """Hatch gives an index no name, and a lock must not hold its address."""
    return f"hatch-{storage.digest(without_login(url))[:8]}"


def subdirectory(fields: Mapping[str, Any]) -> str:
    """The end of a URL that names a folder inside a repository or an archive."""
    return f"#subdirectory={fields['subdirectory']}" if fields.get("subdirectory") else ""


def _place(project: Project, entry: Mapping[str, Any], where: str) -> dict[str, str]:
    """The path or URL that an entry names. uv, Poetry and Hatch use the same keys."""
    fragment = subdirectory(entry)
    if "git" in entry:
        if entry.get("lfs"):
            raise UsageError(
                f"{where}: noxrig cannot pin the Git LFS files of a dependency", "use a wheel's URL"
            )
        revision = next((f"@{entry[key]}" for key in ("rev", "tag", "branch") if key in entry), "")
        return {"url": git_url(str(entry["git"])) + revision + fragment}
    if "url" in entry:
        return {"url": f"{entry['url']}{fragment}"}
    return {"path": project.near(str(entry["path"]))} if "path" in entry else {}


def git_url(address: str) -> str:
    """Spells a repository's address as a requirement does, `git@host:path` included."""
    address = address.removeprefix("git+")
    return f"git+{address}" if "://" in address else f"git+ssh://{address.replace(':', '/', 1)}"
