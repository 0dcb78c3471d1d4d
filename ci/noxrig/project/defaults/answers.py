"""What tox or Hatch says about a project's tests, in the form in which a lock keeps it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from noxrig.machine.python_versions import Python
from noxrig.project.declarations import Project
from noxrig.project.other_runners import Words, tox_files
from noxrig.system import storage
from noxrig.system.text_files import table


@dataclass(frozen=True)
class Recipe:
    """The environment that runs the tests, from one minor version of Python until the next recipe's."""

    since: int = 0
    # `extra:NAME` and `group:NAME`, and lines as in a requirements file in the root.
    sources: Words = ()
    lines: Words = ()
    commands: tuple[Words, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict, hash=False)
    cwd: str = ""
    # Whether other environments or commands run other tests, so that no one selection is the whole.
    is_part: bool = False
    # Whether a command such as `poetry install` adds to what it lists.
    installs_more: bool = False


@dataclass(frozen=True)
class Answer:
    tool: str = ""
    file: str = ""
    digest: str = ""  # of the configuration
    recipes: tuple[Recipe, ...] = ()

    def recipe_for(self, python: Python | None) -> Recipe | None:
        reached = [each for each in self.recipes if not python or each.since <= python.minor]
        return reached[-1] if reached else None

    def to_text(self) -> str:
        fields = asdict(self, dict_factory=lambda pairs: {key: value for key, value in pairs if value})
        # A lock's header takes a comma and a space for the end of an item.
        return json.dumps(fields, separators=(",", ":")).replace(", ", ",\\u0020")

    @classmethod
    def from_text(cls, text: str) -> Answer | None:
        try:
            fields = json.loads(text)
            recipes = (
                Recipe(**{key: _tuples(value) for key, value in each.items()})
                for each in fields.pop("recipes", ())
            )
            return cls(recipes=tuple(recipes), **fields)
        except (ValueError, TypeError, AttributeError):
            return None


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def question(project: Project) -> Answer:
    """Which tool to ask, and the digest of its configuration, with no recipes yet."""
    if name := tox_files.find(project):
        return Answer("tox", name, tox_files.digest(project, name))
    environments = project.hatch_environments
    # Plain lists of dependencies are read as groups. With plug-ins, Hatch would first install those.
    has_logic = any(
        "overrides" in table(env) or "env-vars" in table(env) or "test" in str(table(env, "scripts"))
        for env in environments.values()
    )
    if has_logic and not project.tool("hatch", "env").get("requires"):
        in_file = "envs" in project.text("hatch.toml")
        return Answer(
            "Hatch", "hatch.toml" if in_file else "pyproject.toml", storage.digest(environments)[:16]
        )
    return Answer()
