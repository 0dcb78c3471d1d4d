"""Describes what one lock must satisfy on one Python."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from noxrig.locks import markers
from noxrig.locks.requirements_file import Dependency
from noxrig.machine.indexes import Indexes
from noxrig.machine.python_versions import Python
from noxrig.project.resolver_settings import Settings
from noxrig.system import storage

# Who asks for a build requirement that only shows when the backend runs.
BACKEND = "the build backend"


@dataclass(frozen=True)
class Tie:
    """A package that must come from one named index, where the marker holds."""

    name: str
    index: str
    marker: str = ""


@dataclass(frozen=True)
class LockSpec:
    python: Python
    requirements: tuple[Dependency, ...]
    constraints: tuple[Dependency, ...] = ()
    # The names of the projects that are built and never fetched.
    local: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    lowest: bool = False
    indexes: Indexes = field(default_factory=Indexes)
    # Names that are asked for on other Pythons only.
    elsewhere: frozenset[str] = frozenset()
    # The path of each local project, the job's own first, with the marker under which it is needed.
    projects: Mapping[str, str] = field(default_factory=dict)
    overrides: tuple[Dependency, ...] = ()
    ties: tuple[Tie, ...] = ()
    # Packages that the project takes from a folder but that this job does not build, and where it says so.
    unbuilt: Mapping[str, str] = field(default_factory=dict)
    settings: Settings = field(default_factory=Settings)
    # With `lock: none`, requirements that are only a URL. The package there is known once it is fetched.
    unnamed: tuple[Dependency, ...] = ()
    # See `Lock.chosen`.
    chosen: str | None = None

    @property
    def excluded(self) -> list[str]:
        """The packages to leave out of the lock, whatever requires them."""
        return [*self.local, *self.settings.values.get("exclude-dependencies", ())]

    @property
    def recorded_settings(self) -> tuple[str, ...]:
        """Each setting and source with a digest of its value, by which a lock's header shows a change."""
        values: dict[str, object] = dict(self.settings.values)
        if self.settings.ties:
            values["include_packages"] = [(g, self.settings.addresses[i]) for g, i in self.settings.ties]
        for tie in self.ties:
            own = [other for other in self.ties if other.name == tie.name]
            values[f"source {tie.name}"] = [(t.marker, self.settings.addresses.get(t.index)) for t in own]
        for item in (*self.requirements, *self.constraints, *self.overrides):
            values.update({f"source {item.name}": item.url} if (item.url or "").startswith("git+") else {})
        return tuple(f"{key}={storage.digest(value)[:8]}" for key, value in sorted(values.items()))

    def index_of(self, name: str, marker: str) -> str | None:
        """The index that a pin with this marker is tied to on all of its platforms."""
        ties = (tie for tie in self.ties if tie.name == name)
        wanted = markers.matching_platforms(marker, self.python)
        covering = (
            tie.index for tie in ties if wanted <= markers.matching_platforms(tie.marker, self.python)
        )
        return next(covering, None) or self.settings.index_by_glob(name)

    @property
    def terms(self) -> tuple[str, ...]:
        """The extras, bounds and options that affect a lock but do not show in its pins."""
        found = {f"{item.name}[{extra}]" for item in self.requirements for extra in item.extras}
        found.update(self.options)
        if self.lowest:
            found.add("lowest")
            found.update(item.name + bound for item in self.requirements for bound in lower_bounds(item))
        return tuple(sorted(found))


def lower_bounds(item: Dependency) -> list[str]:
    return [part for part in item.specifier.split(",") if part.startswith((">", "~=", "=="))]


def applying(
    items: Iterable[Dependency], python: Python, extras: frozenset[str] = frozenset()
) -> list[Dependency]:
    found = []
    for item in items:
        if (marker := markers.simplify(item.marker, python, extras)) is not None:
            found.append(replace(item, marker=marker))
    return found
