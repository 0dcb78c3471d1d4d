"""Finds a dependency path from a job's locks, or from a Bazel target, to packages that it must not reach."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from noxrig import config
from noxrig.checks.context import CheckContext
from noxrig.checks.outcomes import Finding, Outcome, judged, skipped
from noxrig.checks.settings import Ban
from noxrig.locks import dependency_paths
from noxrig.locks.naming import Target
from noxrig.project.declarations import normalise


def run(context: CheckContext) -> Outcome:
    bans = context.settings.forbidden
    if not bans:
        return skipped(f"{config.PATH} forbids no package")
    findings = [
        finding
        for ban in bans
        for finding in (_in_locks(context, ban, ban.job) if ban.job else _in_graph(context, ban))
    ]
    return judged(findings, ", ".join(dict.fromkeys(str(ban.job or ban.bazel) for ban in bans)))


def _in_locks(context: CheckContext, ban: Ban, name: str) -> Iterator[Finding]:
    workspace = context.workspace
    cells = [
        (job, python) for job in workspace.config.named(name) for python in workspace.projects.pythons(job)
    ]
    told = set()
    for job, python in reversed(cells):
        target = Target(workspace.locks.name(job, python))
        lock = context.lock(target)
        # An asker that is no package, such as `-r FILE`, has a space in it.
        paths = dependency_paths.shortest(
            lock, ((who, pin.name) for pin in lock.pins for who in pin.via if " " in who)
        )
        for pin in lock.pins:
            path = paths.get(pin.name, (target.path, pin.name))
            if path not in told and any(fnmatchcase(pin.name, normalise(glob)) for glob in ban.packages):
                told.add(path)
                shown = " -> ".join(path).removeprefix("-r ").replace(" (project)", "")
                line = context.line_of_pin(target.path, pin.name)
                yield Finding(
                    *((target.path, line) if line else (config.PATH, ban.line)),
                    f"the job `{name}` depends on {pin.name}: {shown}",
                    "cut a link of this path, then run `noxrig lock`",
                )


def _in_graph(context: CheckContext, ban: Ban) -> Iterator[Finding]:
    from noxrig import licensing

    for name, path in licensing.bazel_paths(context.workspace.root, str(ban.bazel), ban.packages).items():
        message = f"{ban.bazel} depends on {name}: {' -> '.join(path)}"
        yield Finding(config.PATH, ban.line, message, "cut a link of this path")
