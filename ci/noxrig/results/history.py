"""Stores each cell's latest result, and compares with it to explain why a cell runs again."""

import marshal
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from noxrig.cache import fingerprint
from noxrig.cache.fingerprint import Fingerprint
from noxrig.results import Result
from noxrig.system import manifests, state, storage
from noxrig.system.manifests import Manifest

# Another run may be about to name a file that it kept this recently.
_FRESH_SECONDS = 600


def manifest_of(root: Path, digest: str) -> dict[str, str]:
    return manifests.load_stat_cache(state.manifests(root, digest))


def latest(root: Path, cell_id: str) -> dict[str, Any] | None:
    return storage.read_record(state.results(root, cell_id) / state.RESULT)


def passed_last_time(root: Path, cell_id: str) -> bool:
    return (latest(root, cell_id) or {}).get("status") in ("passed", "flaky")


def last_pass(root: Path, cell_id: str) -> dict[str, Any] | None:
    return storage.read_record(state.results(root, cell_id) / state.LAST_PASS)


def save(root: Path, result: Result, manifest: Manifest | None) -> None:
    parts = result.fingerprint and asdict(result.fingerprint)
    if manifest and not (path := state.manifests(root, manifest.digest)).exists():
        storage.write_atomically(path, marshal.dumps(dict(manifest.entries)))
    storage.write_record(
        state.results(root, result.cell.id) / state.RESULT, {**result.to_json(), "parts": parts}
    )


def why_again(root: Path, cell_id: str, new: Fingerprint, manifest: Manifest) -> str | None:
    record = latest(root, cell_id)
    old = record and Fingerprint.from_json(record.get("parts") or {})
    if not record or not old:
        return None
    before = manifest_of(root, old.files) if old.files != new.files else None
    paths = fingerprint.changed_keys(before, manifest.entries) if before else []
    unchanged = (
        "its result has left the cache" if record["status"] == "passed" else "it did not pass last time"
    )
    return fingerprint.miss(old, new, paths) or unchanged


def prune(root: Path) -> None:
    """Removes the manifests that no kept result names, and the files that no kept pass needs."""
    passes = [storage.read_record(path) or {} for path in state.results(root).glob(f"*/{state.LAST_PASS}")]
    latests = [storage.read_record(path) or {} for path in state.results(root).glob(f"*/{state.RESULT}")]
    named = {(record.get("parts") or {}).get("files") for record in (*passes, *latests)}
    for path in state.manifests(root).glob("[!.]*"):
        if path.name not in named:
            path.unlink(missing_ok=True)
    unused = {path.name for path in state.kept(root).glob("*")}
    for record in filter(None, passes):
        unused -= {record["config"], record["parts"]["lock"], record["parts"]["build_lock"]}
    for digest in {record["parts"]["files"] for record in passes if record and unused}:
        unused.difference_update(manifest_of(root, digest).values())
    for name in unused:
        with suppress(FileNotFoundError):
            if state.kept(root, name).stat().st_mtime < time.time() - _FRESH_SECONDS:
                state.kept(root, name).unlink()
