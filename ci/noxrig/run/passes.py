"""Stores a cell's pass, with its log and outputs, in the local and shared caches, and restores it."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from noxrig.cache import fingerprint
from noxrig.cache.fingerprint import Fingerprint
from noxrig.cache.store import Cache
from noxrig.config import Cell
from noxrig.results import Counts, Result, Status, history, outputs
from noxrig.results.shares import Share
from noxrig.run.open_cell import OpenCell
from noxrig.system import logs, masking, state, storage
from noxrig.system.manifests import Manifest
from noxrig.workspace import hypothesis_examples

if TYPE_CHECKING:
    from noxrig.cache.shared import SharedCache

# A cached pass keeps this much of the end of its log.
CACHED_LOG = 1 << 20
_FILES = (state.LOG, state.JUNIT, state.DUMP, state.DURATIONS)


@dataclass(frozen=True)
class Key:
    """What a cell's pass is stored under."""

    cell: Cell
    local: Fingerprint
    # For the shared cache: the fingerprint less its hashes of secrets, which differ from user to user,
    # and the entry's name, which does depend on the secrets.
    public: Fingerprint | None = None
    shared: str = ""

    @classmethod
    def of(cls, opened: OpenCell, for_shared: bool) -> Key:
        own = opened.fingerprint
        if not for_shared:
            return cls(opened.cell, own)
        values = opened.variables.fingerprinted
        secrets = {name: value for name, value in values.items() if masking.is_secret(name, value)}
        public = replace(own, variables={**own.variables, **dict.fromkeys(secrets, masking.HASHED)})
        if masking.is_secret("", " ".join(opened.arguments)):
            public, secrets[""] = replace(public, arguments=masking.HASHED), repr(list(opened.arguments))
        name = public.digest
        if secrets:  # whoever reads the store knows the other parts, so a guess at a secret has to be slow
            guessable = storage.digest(secrets).encode()
            name = hashlib.scrypt(guessable, salt=name.encode(), n=1 << 14, r=8, p=1, dklen=32).hex()
        return cls(opened.cell, own, public, f"passes/{name}")


class Miss(NamedTuple):
    reason: str | None


class Passes(Protocol):
    @property
    def is_shared(self) -> bool: ...

    def recall(self, keys: Sequence[Key], manifest: Manifest) -> Result | Miss:
        """Restores the pass of the first key that has one. A GPU cell has a key for each kind of GPU."""

    def remember(self, key: Key, result: Result) -> None: ...

    def withdraw(self, key: Key) -> None:
        """Removes the pass of inputs that have now been seen to fail."""


def clear(results: Path, out: Path) -> None:
    """Removes the last run's files, which must not be taken for this one's."""
    results.mkdir(parents=True, exist_ok=True)
    for path in (*(results / name for name in (state.RESULT, state.LOG, state.JUNIT, state.DUMP)), out):
        storage.remove(path)


def with_paths(result: Result, root: Path, results: Path) -> Result:
    """Names the log and the JUnit file, where the folder `results` has them."""
    paths = [results / name for name in (state.LOG, state.JUNIT)]
    log, junit = (Path(os.path.relpath(p, root)).as_posix() if p.exists() else None for p in paths)
    return replace(result, log=log, junit=junit)


def files_of(root: Path, cell: Cell) -> dict[str, Path]:
    """The files of a cell's latest result, with its outputs under `out/`."""
    results, out = state.results(root, cell.id), storage.listing(state.outputs(root, cell.id))
    files = {name: results / name for name in _FILES if (results / name).exists()}
    return files | {f"out/{name}": path for name, path in out.items()}


def place(folder: Path, made_in: str, root: Path, cell: Cell) -> None:
    """Moves the files that `files_of` named in the checkout `made_in` from a folder to their places here."""
    results, out = state.results(root, cell.id), state.outputs(root, cell.id)
    if made_in != str(root):
        outputs.rewrite(storage.listing(folder).values(), {made_in: str(root)})
    clear(results, out)
    out.parent.mkdir(exist_ok=True)
    for name in (name for name in (*_FILES, "out") if (folder / name).exists()):
        storage.replace(folder / name, out if name == "out" else results / name)


class CachedPasses:
    """A method that is given a cell's key needs that cell's lock."""

    def __init__(self, root: Path, cache: Cache) -> None:
        self._root, self._cache = root, cache
        self._shared: SharedCache | None = None
        self._used: dict[str, Key] = {}
        if url := os.environ.get("NOXRIG_SHARED_CACHE", "").strip():
            from noxrig.cache import shared

            self._shared = shared.SharedCache.open(url)

    @property
    def is_shared(self) -> bool:
        return self._shared is not None

    def recall(self, keys: Sequence[Key], manifest: Manifest) -> Result | Miss:
        cell, reason = keys[0].cell, None
        restored = state.cell_folder(self._root, cell.id) / "restored"
        for source in ("local", "shared"):
            for key in keys:
                found = self._get(source, key, restored)
                if isinstance(found, Miss):
                    reason = found.reason or reason
                elif set(self._examples(cell)) <= set(found["examples"]):
                    return self._restore(key, found, restored, source)
                else:
                    return Miss("Hypothesis has a new example to try")
        key = keys[-1]
        reason = reason or self._differs(key, key.local.files)
        return Miss(
            reason or history.why_again(self._root, cell.id, key.local, manifest) or self._differs(key)
        )

    def remember(self, key: Key, result: Result) -> None:
        self._used[key.cell.id], files = key, files_of(self._root, key.cell)
        if (log := files[state.LOG]).stat().st_size > CACHED_LOG:
            files[state.LOG] = state.cell_folder(self._root, key.cell.id) / "log-end.txt"
            note = b"[the start of this log was not kept]\n"
            storage.write_atomically(files[state.LOG], note + logs.tail(log, CACHED_LOG))
        facts = {
            "root": str(self._root),
            "tests": result.tests and asdict(result.tests),
            "gpu": result.gpu,
            "share": result.share and result.share.to_json(),
            "examples": self._examples(key.cell),
        }
        self._cache.put(key.local.digest, {**facts, "shared": self._publish(key, facts, files)}, files)

    def withdraw(self, key: Key) -> None:
        self._cache.drop(key.local.digest)
        if self._shared and key.cell.job.cache:
            self._shared.drop(key.shared)

    def withdraw_last(self, cell: Cell) -> None:
        """Withdraws the pass that this run stored or restored for a cell, if any."""
        if key := self._used.get(cell.id):
            self.withdraw(key)

    def _publish(self, key: Key, facts: Mapping[str, Any], files: Mapping[str, Path]) -> bool:
        if not (self._shared and key.public and self._shared.put(key.shared, facts, files)):
            return False
        for files_digest in (key.local.files, ""):
            self._shared.put(_last_pass(key.cell, files_digest), asdict(key.public), {})
        return True

    def _get(self, source: str, key: Key, into: Path) -> dict[str, Any] | Miss:
        if source == "shared":
            return self._fetch(key, into)
        facts = self._cache.get(key.local.digest, into)
        if facts is None or self._shared is None:
            return facts or Miss(None)
        if not facts.get("shared"):
            if self._publish(key, facts, files := storage.listing(into)):
                self._cache.put(key.local.digest, {**facts, "shared": True}, files)
        elif self._shared.has_lost(key.shared):
            # It may have been withdrawn, or signed by a key that is no longer trusted.
            self._cache.drop(key.local.digest)
            return Miss("its pass has left the shared cache")
        return facts

    def _fetch(self, key: Key, into: Path) -> dict[str, Any] | Miss:
        if self._shared is None:
            return Miss(None)
        from noxrig.system.archives import BadArchive

        try:
            facts = self._shared.get(key.shared, into)
        except BadArchive as fault:
            return Miss(f"its entry in the shared cache {fault}")
        if facts:
            self._cache.put(key.local.digest, {**facts, "shared": True}, storage.listing(into))
        return facts or Miss(None)

    def _restore(self, key: Key, facts: Mapping[str, Any], restored: Path, source: str) -> Result:
        self._used[key.cell.id] = key
        place(restored, facts["root"], self._root, key.cell)
        return Result(
            key.cell,
            Status.PASSED,
            cache_source=source,
            fingerprint=key.local,
            tests=facts["tests"] and Counts(**facts["tests"]),
            gpu=facts.get("gpu"),
            share=Share.from_json(facts.get("share")),
        )

    def _differs(self, key: Key, files_digest: str = "") -> str | None:
        """Compares with the cell's last shared pass of these files, or else of any."""
        if self._shared is None or key.public is None:
            return None
        from noxrig.system.archives import BadArchive

        with suppress(BadArchive):
            theirs = Fingerprint.from_json(self._shared.get(_last_pass(key.cell, files_digest)) or {})
            if theirs and (parts := fingerprint.differences(theirs, key.public)):
                return f"the shared pass differs in {parts}"
            if theirs and masking.HASHED in (*theirs.variables.values(), theirs.arguments):
                return "the shared pass had another secret, or has left the cache"
            if not (theirs or files_digest) and self._shared.is_empty():
                return "the shared cache is empty, or is somewhere else"
        return None

    def _examples(self, cell: Cell) -> Sequence[str]:
        return hypothesis_examples.names(state.examples(self._root, cell.id))


def _last_pass(cell: Cell, files_digest: str) -> str:
    """Names the entry that holds the fingerprint of a cell's last pass, by which a miss is explained."""
    return f"fingerprints/{storage.digest(cell.id, files_digest)}"
