"""Caches the dependencies and build requirements that only a project's build backend knows."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from noxrig.builds.project_files import files_of
from noxrig.config import PROJECT_FILES, Config
from noxrig.machine.host import Machine
from noxrig.machine.python_versions import Python
from noxrig.project.declarations import Metadata, Project
from noxrig.system import state, storage
from noxrig.system.checkout import Checkout
from noxrig.system.manifests import Scope
from noxrig.system.memo import once
from noxrig.system.version import code_digest

_PROSE = r"(?i)(^|/)(readme|licen[cs]e|copying|notice|authors|change|history|version|pkg-info)|\.(md|rst)$"


@dataclass(frozen=True)
class _Answer:
    metadata: Metadata
    asks: tuple[str, ...] = ()
    files: tuple[str, ...] = ()  # that the backend was seen to read


@dataclass
class MetadataCache:
    """Asks each backend once, and reuses the answer while no file changes.

    With `assume_metadata`, it is also used after an edit that is unlikely to alter it, which saves a run of
    the backend; the wheel then has to confirm it. With that or `offline`, a fresh clone reads a build lock.
    """

    config: Config
    checkout: Checkout
    machine: Machine
    assume_metadata: bool
    offline: bool
    assumed: set[Project] = field(default_factory=set)

    def metadata(self, project: Project, python: Python | None) -> Metadata:
        return self._answer(project, python).metadata

    def build_requirements(self, project: Project, python: Python) -> tuple[str, ...]:
        return self._answer(project, python).asks

    def lock_header(self, project: Project, python: Python) -> str:
        found = self._answer(project, python)
        files = sorted(
            path for path in found.files if not _seldom_matters(path) and self._digest(project, path)
        )
        line = {"path": project.path, **asdict(found.metadata), "from": files}
        return json.dumps({**line, "digest": self._text_digest(project, files)}, separators=(",", ":"))

    def _answer(self, project: Project, python: Python | None) -> _Answer:
        matters = python and project.varies_by_python and self.machine.interpreters.find(python)
        return self._recall_or_ask(project, python if matters else None)

    @once
    def _recall_or_ask(self, project: Project, python: Python | None) -> _Answer:
        folder = state.metadata(self.config.root, storage.digest(project.path, python)[:16]).resolve()
        entries = files_of(self.checkout, project)[0].manifest(Scope()).entries.items()
        key = storage.digest(code_digest(), [pair for pair in entries if "_lock_" not in pair[0]])
        with storage.file_lock(folder / "lock"):
            if record := storage.read_record(folder / "answer.json"):
                changed = (
                    path for path, digest in record["files"].items() if self._digest(project, path) != digest
                )
                certain = record.get("key") == key
                if certain or (self.assume_metadata and all(map(_seldom_matters, changed))):
                    self.assumed.update([] if certain else [project])
                    return _Answer(_metadata(record["metadata"]), tuple(record["asks"]), (*record["files"],))
            elif (self.assume_metadata or self.offline) and (locked := self._from_locks(project, python)):
                self.assumed.add(project)
                return _Answer(locked)
            from noxrig.builds.metadata_query import ask

            metadata, asks, digests = ask(self.config, self.checkout, self.machine, project, python, folder)
            record = {"metadata": asdict(metadata), "asks": asks, "files": digests, "key": key}
            storage.write_record(folder / "answer.json", record)
            return _Answer(metadata, asks, tuple(digests))

    def _from_locks(self, project: Project, python: Python | None) -> Metadata | None:
        from noxrig.locks import lockfile, naming

        for path in naming.build_lock_paths(self.checkout):
            header = lockfile.header_of(self.config.root / path)
            for text in header.projects if python is None or header.python == str(python) else ():
                with suppress(ValueError, KeyError, TypeError):
                    line = json.loads(text)
                    if (line["path"], line["digest"]) == (
                        project.path,
                        self._text_digest(project, line["from"]),
                    ):
                        return _metadata(line)
        return None

    def _text_digest(self, project: Project, files: Iterable[str]) -> str:
        """Hashes these files and the project's build settings, ignoring line endings."""
        inner = files_of(self.checkout, project)[1]
        root, paths = inner.root, sorted({*files, *map(inner.file, PROJECT_FILES)})
        texts = [
            self._digest(project, path)
            if path.endswith("/")
            else (root / path).is_file() and (root / path).read_text("utf-8", "replace")
            for path in paths
        ]
        return storage.digest(paths, texts)[:16]

    def _digest(self, project: Project, path: str) -> str | None:
        checkout = files_of(self.checkout, project)[0]
        if path.endswith("/"):
            return checkout.names_digest(path)
        return storage.file_digest(file) if (file := checkout.root / path).is_file() else None


def _seldom_matters(path: str) -> bool:
    """Whether the file is a module or prose, which backends seldom read for dependencies."""
    return bool(re.search(_PROSE, path)) or (path.endswith(".py") and Path(path).name != "setup.py")


def _metadata(fields: Mapping[str, Any]) -> Metadata:
    return Metadata(
        fields["name"], fields["requires_python"], tuple(fields["requires"]), tuple(fields["extras"])
    )
