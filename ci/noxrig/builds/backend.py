"""Runs a project's build backend on a clean copy of its files, with only its locked requirements."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from noxrig import scripts
from noxrig.environments.virtualenv import Environment
from noxrig.errors import MachineError, ProjectError
from noxrig.project.declarations import Project
from noxrig.system import git, snapshot, storage
from noxrig.system.manifests import Manifest
from noxrig.system.processes import Command, Sink

# The earliest time that a zip file can hold, so that one commit always gives the same wheel.
EPOCH = "315532800"
# setuptools packs whatever an earlier build left here, even modules that have since been deleted.
_LEFTOVERS = re.compile(r"build/(lib|bdist|temp)[^/]*/")


class BuildFailed(ProjectError):
    """The backend itself reported an error."""


@dataclass(frozen=True)
class HookResult:
    artifact: Path  # a wheel, or a `.dist-info` folder
    folder: Path  # the copy of the project that the backend ran in
    asks: tuple[str, ...]
    # Of "metadata": the files that it was seen to read, and with a final `/` the folders that it listed.
    read: tuple[str, ...]


@dataclass(frozen=True)
class Backend:
    """Calls build backend hooks in one folder. Not safe for several threads."""

    folder: Path
    environment: Environment
    variables: Mapping[str, str]
    timeout: float | None = None

    def call(self, hook: str, project: Project, source: Path, manifest: Manifest, sink: Sink) -> HookResult:
        """Runs a hook of `scripts/build_backend.py` on a copy of the manifest's files from `source`."""
        tree = self._lay_out(project, source, manifest)
        return self.isolated().call_in(tree, hook, project, sink)

    def isolated(self) -> "Backend":
        """With a fixed date, and no git repository to find above the copy."""
        ceiling = os.pathsep.join(map(str, (self.folder, self.folder.parent)))
        env = {"SOURCE_DATE_EPOCH": EPOCH, **self.variables, "GIT_CEILING_DIRECTORIES": ceiling}
        return replace(self, variables=env)

    def call_in(self, tree: Path, hook: str, project: Project, sink: Sink = lambda _: None) -> HookResult:
        output = storage.empty_folder(self.folder / "output")
        script = self.folder / "script" / "backend.py"
        storage.write_atomically(script, scripts.source("build_backend").encode())
        request: dict[str, object] = {
            "hook": hook,
            "backend": project.backend,
            "backend_path": project.backend_path,
        }
        request["settings"] = project.config_settings or None
        argv = [
            self.environment.python,
            str(script),
            json.dumps({**request, "tree": str(tree), "output": str(output)}),
        ]
        env = self.environment.activate(self.variables)
        said = bytearray()

        def keep(chunk: bytes) -> None:
            said[:] = (said + chunk)[-8000:]
            sink(chunk)

        ended = self.environment.executor.run(Command(argv, tree / project.path, env, self.timeout), keep)
        if ended.status or not (output / "answer.json").is_file():
            text = said.decode(errors="replace").replace(str(tree), str(project.root))
            reason = ended.cause or ("it took too long" if ended.timed_out else "")
            lines = [f"  {line}" for line in [*text.splitlines()[-20:], reason] if line.strip()]
            error = (
                MachineError if "No space left on device" in text else ProjectError if reason else BuildFailed
            )
            name = "the project" if project.path == "." else project.path
            raise error("\n".join([f"could not build {name}:", *lines]))
        answer = json.loads((output / "answer.json").read_bytes())
        return HookResult(
            output / answer.get("made", ""),
            tree / project.path,
            tuple(answer.get("asks", ())),
            tuple(answer["read"]),
        )

    def _lay_out(self, project: Project, source: Path, manifest: Manifest) -> Path:
        versioned = project.versioned_by_git and git.is_checkout(project.root)
        # Backends name the project after its folder at times, and look upwards for a repository.
        prefix = git.prefix(project.root) if versioned else ""
        top = self.folder / "tree" / project.root.name
        tree = top / prefix
        start = len(project.file("x")) - 1
        clean = {path: entry for path, entry in manifest.entries.items() if not _LEFTOVERS.match(path, start)}
        wanted = Manifest(clean)
        if snapshot.sync(source, wanted, tree, self.folder / "tree.stamps") is not wanted:
            raise MachineError("the project's files changed while noxrig read them", "run it again")
        if versioned:
            git.add_work_tree(project.root, top, clean)
        return tree
