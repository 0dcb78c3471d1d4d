"""Gathers a lock's requirements from a job and its projects, following local dependencies at any depth."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from noxrig.config import Job, Resolution
from noxrig.errors import UsageError, did_you_mean
from noxrig.locks import markers, requirements_file
from noxrig.locks.requirements_file import Dependency, RequirementsFiles
from noxrig.locks.spec import LockSpec, Tie, applying
from noxrig.machine.indexes import Indexes
from noxrig.machine.python_versions import Python
from noxrig.project import resolver_settings, uv_workspace
from noxrig.project.declarations import Metadata, Project, normalise
from noxrig.project.projects import Projects
from noxrig.project.resolver_settings import Settings
from noxrig.project.sources import Source, sources_of


def for_tests(projects: Projects, job: Job, python: Python) -> LockSpec:
    own, choice = projects.of(job), projects.requirements(job, python)
    first = own[0] if own else projects.at(".")
    files = RequirementsFiles(projects.root)
    for name in choice.files:
        files.read(projects.root / name)
    files.read_inline(job)
    origin = choice.tool_file or "the tests"
    files.read_lines(choice.lines, origin, f"{origin} (chosen)", origin)
    named = [source.lower().partition(":") for source in choice.sources if source not in choice.files]
    selected = frozenset(f"{kind}:{normalise(name.strip())}" for kind, _, name in named)
    extras = frozenset(name[6:] for name in selected if name.startswith("extra:"))
    known = [extra for project in own for extra in projects.metadata(project, python).extras]
    for name in sorted(extras.difference(known)):
        raise UsageError(
            f"the job's projects have no extra `{name}`", did_you_mean(name, known) if known else None
        )
    resolver_settings.check_conflicts(first, selected, job.name)
    walk = _Walk(first, python, resolver_settings.settings_of(own or [first]), selected)
    walk.describe = lambda path: (projects.at(path), projects.metadata(projects.at(path), python))
    walk.own = {projects.metadata(project, python).name: project.path for project in own}
    for project in own:
        walk.add([_local(project.path, extras)], project)
        walk.add(map(_local, uv_workspace.implied_members(project)), project)
    asked = [*files.requirements]
    if choice.guessed:
        asked.append(requirements_file.wanted("pytest", "the default command", "the default command"))
    walk.add(asked, first)
    for name in sorted(name[6:] for name in selected if name.startswith("group:")):
        having = [project for project in own if name in project.groups]
        for project in having or [first if name in first.groups else uv_workspace.root_of(first)]:
            via = f"{project.file('pyproject.toml')} (group {name})"
            walk.add(_parsed(project, project.group(name), via, f"the dependency group `{name}`"), project)
    found = walk.spec("constraint-dependencies", files.constraints, files.indexes)
    return replace(
        found,
        options=tuple(files.options),
        unnamed=tuple(files.unnamed),
        chosen=choice.chosen,
        lowest=job.resolution is Resolution.LOWEST,
    )


def for_build(projects: Sequence[Project], python: Python, indexes: Indexes, settings: Settings) -> LockSpec:
    """The job's settings apply to its build requirements too, but for those about its dependencies."""
    keys = ("constraint-dependencies", "override-dependencies", "exclude-dependencies", "resolution")
    values = {key: value for key, value in settings.values.items() if key not in keys}
    walk = _Walk(projects[0], python, replace(settings, values=values), frozenset())
    for project in projects:
        where = project.file("pyproject.toml")
        walk.add(_parsed(project, project.build_requires, f"{where} (build-system)", where), project)
    return walk.spec("build-constraint-dependencies", (), indexes)


def _local(path: str, extras: frozenset[str] = frozenset()) -> Dependency:
    return Dependency("", extras, "", None, "", "", "", folder=path)


def _parsed(project: Project, texts: Iterable[str], via: str, where: str) -> list[Dependency]:
    folder = project.root / project.path
    return [requirements_file.parse(text, project.root, [folder], via, where) for text in texts]


@dataclass
class _Walk:
    """Sorts requirements into local projects and third-party packages, as each project's sources say."""

    first: Project
    python: Python
    settings: Settings
    selected: frozenset[str]  # the job's `extra:NAME` and `group:NAME`
    # Returns the project at a path and its metadata. None where a local project cannot be used.
    describe: Callable[[str], tuple[Project, Metadata]] | None = None
    own: dict[str, str] = field(default_factory=dict)  # the path of each local project, by name
    asked: set[str] = field(default_factory=set)
    found: list[Dependency] = field(default_factory=list)
    needed: dict[str, list[str]] = field(default_factory=dict)  # the markers under which each path is needed
    ties: list[Tie] = field(default_factory=list)
    seen: set[object] = field(default_factory=set)

    def add(
        self,
        items: Iterable[Dependency],
        project: Project,
        extras: frozenset[str] = frozenset(),
        marker: str = "",
    ) -> None:
        """Adds what `project` requires, given its selected extras and the marker under which it is needed."""
        items = list(items)
        self.asked.update(item.name for item in items if "(project)" not in item.via)
        for item in applying(items, self.python, extras):
            item = replace(
                item, marker=marker if item.marker in marker else markers.both(marker, item.marker)
            )
            for located in self._located(item, project, extras):
                if located.folder is None:
                    requirements_file.check_hashable(located)
                    self.found.append(located)
                else:
                    self._add_project(located, located.folder)

    def spec(self, constraints_key: str, constraints: Sequence[Dependency], indexes: Indexes) -> LockSpec:
        overrides = self._setting("override-dependencies")
        overridden = {item.name for item in overrides}
        dropped = {*self.own, *map(normalise, self.settings.values.get("exclude-dependencies", ()))}
        platforms = markers.either(*self.settings.values.get("environments", [""]))
        requirements = [
            replace(item, specifier="", url=None) if item.name in overridden else item
            for item in self.found
            if item.name not in dropped
        ]
        requirements = applying(
            (replace(i, marker=markers.both(i.marker, platforms)) for i in requirements), self.python
        )
        limits = [*applying(constraints, self.python), *self._setting(constraints_key)]
        names = {item.name for item in requirements}
        unbuilt = {}
        # A package that only another one requires still comes from where the project says.
        for name in sorted(sources_of(self.first).keys() - names - dropped) if self.describe else ():
            bare = Dependency(name, frozenset(), "", None, "", "", self.first.file("pyproject.toml"))
            if any(source.path for source in self._sources(name, self.first, frozenset())):
                unbuilt[name] = sources_of(self.first)[name][0].where
            else:
                limits += [item for item in self._located(bare, self.first, frozenset()) if item.url]
        return LockSpec(
            self.python,
            tuple(dict.fromkeys(requirements)),
            tuple(item for item in limits if item.folder is None),
            tuple(sorted(filter(None, self.own))),
            indexes=indexes.with_fallback(self.settings.indexes),
            elsewhere=frozenset(self.asked - names),
            projects={path: markers.either(*texts) for path, texts in self.needed.items()},
            overrides=tuple(item for item in overrides if item.name not in self.own),
            ties=tuple(dict.fromkeys(self.ties)),
            unbuilt=unbuilt,
            settings=self.settings,
        )

    def _setting(self, key: str) -> list[Dependency]:
        if key not in self.settings.values:
            return []
        owner = self.settings.owners[key]
        items = applying(_parsed(owner, self.settings.values[key], key, owner.where(key)), self.python)
        if key != "override-dependencies":
            return items
        located = [each for item in items for each in self._located(item, owner, frozenset())]
        for item in located:
            if item.folder is not None:
                self._add_project(item, item.folder)
        return located

    def _sources(self, name: str, project: Project, extras: frozenset[str]) -> list[Source]:
        active = {None, *self.selected, *(f"extra:{extra}" for extra in extras)}
        declared = sources_of(project).get(name) or sources_of(self.first).get(name) or []
        return [source for source in declared if source.only_for in active]

    def _located(self, item: Dependency, project: Project, extras: frozenset[str]) -> list[Dependency]:
        """Applies the project's sources to a requirement. One source for each platform can make several."""
        if item.name in self.own and item.folder is None:
            return [replace(item, url=None, folder=self.own[item.name])]
        globs = (index for glob, index in self.settings.ties if fnmatchcase(item.name, glob))
        sources = (
            self._sources(item.name, project, extras) or [Source(item.where, index=i) for i in globs][:1]
        )
        found = [item]
        for source in sources if item.folder is None and not (item.url and sources) else ():
            if (marker := markers.simplify(source.marker, self.python)) is None:
                continue
            there = replace(item, specifier="", where=source.where, marker=markers.both(item.marker, marker))
            if source.index:
                if source.index not in self.settings.named and source.index.lower() != "pypi":
                    hint = "declare it under [[tool.uv.index]] or [[tool.poetry.source]]"
                    raise UsageError(f"{source.where}: no index is named `{source.index}`", hint)
                self.ties.append(Tie(item.name, source.index, marker))
                continue
            there = (
                requirements_file.at_path(there, project.root, source.path)
                if source.path
                else replace(there, url=source.url)
            )
            if not marker:
                return [there]
            if there.folder is not None:
                hint = (
                    "use the folder on every platform, or give each platform a job with its own requirements"
                )
                raise UsageError(
                    f"{source.where}: noxrig cannot take {item.name} from a folder on some platforms", hint
                )
            found.append(there)
        return found

    def _add_project(self, item: Dependency, path: str) -> None:
        if self.describe is None:
            hint = "give it a URL or an index, or put the backend in the project's `backend-path`"
            raise UsageError(
                f"{item.where}: noxrig cannot build with {item.name or path} from a folder", hint
            )
        if (key := (path, item.extras, item.marker)) in self.seen:
            return
        self.seen.add(key)
        project, metadata = self.describe(path)
        if item.name and metadata.name and item.name != metadata.name:
            raise UsageError(f"{item.where}: the project in `{path}` is {metadata.name}, not {item.name}")
        if self.own.setdefault(metadata.name, path) != path and metadata.name:
            other = self.own[metadata.name]
            raise UsageError(
                f"{item.where}: {metadata.name} is in both `{other}` and `{path}`", "use one of them"
            )
        self.needed.setdefault(path, []).append(item.marker)
        name = metadata.name or project.file("pyproject.toml")
        requires = _parsed(project, metadata.requires, f"{name} (project)", f"the project {name}")
        self.add(requires, project, item.extras, item.marker)
