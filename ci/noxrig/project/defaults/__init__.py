"""Chooses the requirements and the command of a job in the root that states neither."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile

from noxrig.config import Config, Job
from noxrig.machine.host import Machine
from noxrig.machine.python_versions import Python
from noxrig.project import default_requirements
from noxrig.project.declarations import Metadata, Project
from noxrig.project.default_requirements import RequirementSources
from noxrig.project.defaults import answers, command, imported, sources, suite
from noxrig.project.defaults.answers import Answer, Recipe
from noxrig.system.memo import once


class Defaults:
    """tox or Hatch is asked once. Its answer is kept in the locks, whose header has it as `chosen`."""

    def __init__(
        self,
        config: Config,
        project: Project,
        metadata: Callable[[Project], Metadata],
        machine: Machine,
        offline: bool,
    ) -> None:
        self.config, self.project, self.metadata = config, project, metadata
        self.machine, self.offline = machine, offline

    def lock_folders(self) -> set[str]:
        """Where the locks lie that record a choice."""
        return {posixpath.dirname(path) for path, text in self._in_locks().items() if text}

    @once
    def requirements(self, python: Python | None) -> RequirementSources:
        if (answer := self._answer()) is None:
            return default_requirements.guess([self.project], self.metadata)
        recipe = answer.recipe_for(python)
        found = sources.choose(self.project, self.metadata(self.project), answer, recipe)
        is_told = recipe and recipe.commands and not (recipe.installs_more or found.absent)
        return replace(found if is_told else self.completed(found), chosen=answer.to_text())

    def completed(self, found: RequirementSources) -> RequirementSources:
        """A source archive often lacks the files that say what its tests need, so their imports count too."""
        if not suite.is_archive(self.project):
            return found
        return imported.added_to(found, self.project, self.metadata(self.project))

    @once
    def as_run(self, job: Job, python: Python, choice: RequirementSources) -> Job:
        """The job with the command, variables and folder that its tests need."""
        if choice.lock and not suite.is_archive(self.project):
            return job
        # The project's own lock has no place for a tool's answer, so none is asked for.
        found = command.choose(self.project, None if choice.lock else self._recipe(python))
        env = {**found.env, **job.env}
        return replace(job, command=found.commands, env=env, cwd=found.cwd)

    def _recipe(self, python: Python | None) -> Recipe | None:
        answer = self._answer()
        return answer.recipe_for(python) if answer else None

    @once
    def _answer(self) -> Answer | None:
        """None where the locks are from a noxrig that asked no tool. They keep the choice that it made."""
        texts = self._in_locks().values()
        recorded = list(filter(None, map(Answer.from_text, texts)))
        if texts and not any(texts):
            return None
        wanted = answers.question(self.project)
        if same := next((each for each in recorded if each.digest == wanted.digest), None):
            return same
        if not wanted.file:
            return wanted
        if self.offline:  # the new digest alone makes the locks stale
            return replace(wanted, recipes=recorded[0].recipes if recorded else ())
        from noxrig.project.defaults import recipes

        return recipes.obtain(self.project, wanted, self.machine)

    @once
    def _in_locks(self) -> dict[str, str]:
        """The `chosen` line of each lock for a job that this serves, or an empty text where it has none."""
        root, found = self.config.root, {}
        for path in sorted(p for folder in sources.FOLDERS for p in (root / folder).glob("*_lock_*.txt")):
            if "_build_lock_" in path.name or not path.is_file():
                continue
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                header = "".join(takewhile(lambda line: not line[0].isalnum(), file))
            listed, chosen = (re.search(rf"(?m)^# {key}: (.*)", header) for key in ("jobs", "chosen"))
            names = listed[1].strip().split(", ") if listed else []
            jobs = [self.config.jobs[name] for name in names if name in self.config.jobs]
            if chosen or (names and (not jobs or any(map(_is_served, jobs)))):
                found[path.relative_to(root).as_posix()] = chosen[1].strip() if chosen else ""
        return found


def _is_served(job: Job) -> bool:
    return job.requirements is None and not job.own_lock and job.project_paths == (".",)
