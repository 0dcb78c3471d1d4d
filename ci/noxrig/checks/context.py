"""What the checks look at: the checkout, the base that it is compared with, and its locks."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property

from noxrig import config
from noxrig.checks.settings import Settings
from noxrig.locks import update
from noxrig.locks.lockfile import Lock
from noxrig.locks.naming import Target
from noxrig.system import git, revisions
from noxrig.system.memo import once
from noxrig.workspace import Workspace


@dataclass(frozen=True)
class Base:
    revision: str
    # The commit at which HEAD left it.
    fork: str
    # False where it was only guessed.
    named: bool


def find_base(workspace: Workspace, named: str | None) -> Base | None:
    """The named revision, or else the branch that a pull request from here would go to."""
    if named is not None:
        return Base(named, revisions.fork_point(workspace.root, named), True)
    if not git.is_checkout(workspace.root):
        return None
    current = git.attempt(workspace.root, "symbolic-ref", "--quiet", "--short", "HEAD")
    for branch in _usual_branches(workspace):
        if branch != current and (fork := git.attempt(workspace.root, "merge-base", "--", branch, "HEAD")):
            return Base(branch, fork, False)
    return None


def _usual_branches(workspace: Workspace) -> Iterator[str]:
    for name in ("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME"):
        if os.environ.get(name):
            yield f"origin/{os.environ[name]}"
    for remote in ("upstream", "origin"):
        if head := git.attempt(
            workspace.root, "symbolic-ref", "--quiet", "--short", f"refs/remotes/{remote}/HEAD"
        ):
            yield head
        yield from (f"{remote}/main", f"{remote}/master")
    yield from ("main", "master")


@dataclass
class CheckContext:
    workspace: Workspace
    settings: Settings
    base: Base | None
    # Releases, when the command ends, what one check acquires and a later one uses.
    stack: ExitStack = field(default_factory=ExitStack)

    @cached_property
    def paths(self) -> list[str]:
        return [
            path for path in self.workspace.checkout.paths() if os.path.lexists(self.workspace.root / path)
        ]

    @cached_property
    def changed(self) -> frozenset[str] | None:
        """What differs from the base, deleted paths included. None stands for everything."""
        if self.base is None:
            return None
        found = frozenset(revisions.changed_paths(self.workspace.root, self.base.fork))
        # On the main branch itself, a pass that looked at no file would mislead.
        return found if found or self.base.named else None

    @cached_property
    def files(self) -> list[str]:
        """The changed files that exist."""
        return [path for path in self.paths if self.changed is None or path in self.changed]

    @property
    def main_config_file(self) -> str:
        """The file to name in a finding about the project as a whole."""
        built = {
            project
            for job in self.workspace.config.jobs.values()
            for project in self.workspace.projects.built(job)
        }
        own = [project.file(name) for project in built for name in config.PROJECT_FILES]
        names = (*(own if len(built) == 1 else ()), config.PATH, *config.PROJECT_FILES)
        return next((name for name in names if (self.workspace.root / name).is_file()), "")

    @once
    def lock(self, target: Target) -> Lock:
        """Returns the lock or, if it is stale, what `noxrig lock` would write, without writing it."""
        lock, _ = self.workspace.locks.check(target)
        return update.relock(self.workspace.locks, target, update.Options()).new if lock is None else lock

    def line_of_pin(self, path: str, name: str, version: str | None = None) -> int | None:
        file = self.workspace.root / path
        lines = file.read_text("utf-8-sig", "replace").splitlines() if file.is_file() else []
        release = rf"==\s*{re.escape(version)}(?![\w.])" if version else "=="
        pin = re.compile(rf"{re.escape(name)}\s*({release}|@|\[)", re.IGNORECASE)
        return next((number for number, line in enumerate(lines, 1) if pin.match(line)), None)
