"""Keeps each cell's latest result and last pass, and tells from them why a cell has to run again."""

from __future__ import annotations

import marshal
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from noxrig import config
from noxrig.cache import fingerprint
from noxrig.cache.fingerprint import Fingerprint
from noxrig.errors import MachineError
from noxrig.results import model
from noxrig.results.model import Result
from noxrig.run import cell_dump
from noxrig.system import checkout, git, revisions, storage
from noxrig.system.checkout import Manifest

if TYPE_CHECKING:
    from noxrig.run.open_cell import Stage

# A larger file is not kept with a pass, so `why` lists a change to it as unproven.
LARGEST_KEPT = 32 << 20
# Up to this many edited files are kept without asking whether git has them.
_FEW = 50
# Another run may be about to name a file that it kept this recently.
_FRESH_SECONDS = 600


def _manifest_path(root: Path, digest: str) -> Path:
    return storage.state_folder(root) / "manifests" / digest


def kept_path(root: Path, name: str) -> Path:
    """Where the bytes that git does not hold are kept: a file by its entry, a lock by its digest."""
    return storage.state_folder(root) / "kept" / name


def manifest_of(root: Path, digest: str) -> dict[str, str]:
    return checkout.load_stamps(_manifest_path(root, digest))


def latest(root: Path, cell_id: str) -> dict[str, Any] | None:
    return storage.read_record(model.folder_of(root, cell_id) / "result.json")


def last_pass(root: Path, cell_id: str) -> dict[str, Any] | None:
    return storage.read_record(model.folder_of(root, cell_id) / "pass.json")


def save(root: Path, result: Result, manifest: Manifest | None) -> None:
    parts = result.fingerprint and asdict(result.fingerprint)
    if manifest and not (path := _manifest_path(root, manifest.digest)).exists():
        storage.write_atomically(path, marshal.dumps(dict(manifest.entries)))
    storage.write_record(
        model.folder_of(root, result.cell.id) / "result.json", {**result.to_json(), "parts": parts}
    )


def keep_evidence(stage: Stage, result: Result) -> None:
    """Writes the result's dump and, for a pass, all that `noxrig why` needs to run it again."""
    root, plan = stage.plan.root, stage.plan
    before = last_pass(root, stage.cell.id) or {}
    commit = plan.memo("head", revisions.head, root)
    if commit and commit != before.get("commit") and not plan.memo("in git", git.is_checkout, root):
        commit = None
    cell_dump.keep(stage, result, commit)
    # A pass of some tests does not stand in for a pass of all.
    partial = bool(stage.arguments) and before.get("whole")
    same = (before.get("fingerprint"), before.get("commit")) == (stage.parts.digest, commit)
    if result.status.good and not partial and not same:
        _keep_pass(stage, commit, before)


def _keep_pass(stage: Stage, commit: str | None, before: Mapping[str, Any]) -> None:
    root, parts, entries = stage.plan.root, stage.parts, stage.manifest.entries
    # Cells with the same files and the same past have the same to keep.
    past = before.get("commit"), before.get("parts", {}).get("files")
    stage.plan.memo(("kept", parts.files, past), _keep_files, stage, commit, before)
    for digest, lock in ((parts.lock, stage.locks.tests), (parts.build_lock, stage.locks.build)):
        if not kept_path(root, digest).exists():
            storage.write_atomically(kept_path(root, digest), lock.render().encode())
    record = {
        "fingerprint": parts.digest,
        "parts": asdict(parts),
        "commit": commit,
        "time": round(time.time()),
        "whole": not stage.arguments,
        "executor": stage.cell.job.executor.value,
        "executable": stage.executor.interpreter.executable,
        "config": entries.get(config.PATH) or _keep_config(root),
    }
    storage.write_record(model.folder_of(root, stage.cell.id) / "pass.json", record)


def _keep_files(stage: Stage, commit: str | None, before: Mapping[str, Any]) -> None:
    root, entries, folder = stage.plan.root, stage.manifest.entries, kept_path(stage.plan.root, "")
    try:
        paths = _unkept(root, entries, commit, before)
    except MachineError:  # a repository that git cannot read holds nothing for `why`
        paths = list(entries)
    for path in paths:
        if not entries[path].startswith(checkout.LINK):
            _keep_file(folder / entries[path], stage.tree / path, root / path)


def _unkept(
    root: Path, entries: Mapping[str, str], commit: str | None, before: Mapping[str, Any]
) -> list[str]:
    """The files that may be neither in the commit nor kept already. Mostly, those edited since `before`."""
    old = manifest_of(root, before["parts"]["files"]) if before else {}
    edited = [path for path, entry in entries.items() if old.get(path) != entry]
    if commit is None:
        return edited if before.get("commit") is None else list(entries)
    if old and len(edited) <= _FEW and before["commit"] == commit:
        return edited
    if old and len(edited) <= _FEW and before["commit"] and revisions.exists(root, before["commit"]):
        moved = revisions.between(root, before["commit"], commit)
        if len(moved) <= _FEW and all(path in entries for path in moved):
            return [*edited, *moved]
    return revisions.differing(root, commit, revisions.files_at(root, commit), entries)


def _keep_file(target: Path, *sources: Path) -> None:
    """Copies the first source that still has the bytes which the target's name stands for."""
    import hashlib

    for source in () if target.exists() else sources:
        with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError):
            data = source.read_bytes() if source.stat().st_size <= LARGEST_KEPT else b""
            if hashlib.sha256(data).hexdigest() == target.name[1:]:
                storage.write_atomically(target, data)
                if target.name.startswith(checkout.EXECUTABLE):
                    target.chmod(0o755)
                return


def _keep_config(root: Path) -> str | None:
    """For a job whose `inputs` leave the file out. One with a secret in it is not kept."""
    from noxrig_bot import mask_secrets

    path = root / config.PATH
    if not path.is_file():
        return None
    entry = checkout.PLAIN + storage.file_digest(path)
    if (
        not kept_path(root, entry).exists()
        and mask_secrets(text := path.read_text("utf-8", "replace")) == text
    ):
        _keep_file(kept_path(root, entry), path)
    return entry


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
    state = storage.state_folder(root)
    passes = [storage.read_record(path) or {} for path in state.glob("results/*/pass.json")]
    latests = [storage.read_record(path) or {} for path in state.glob("results/*/result.json")]
    named = {(record.get("parts") or {}).get("files") for record in (*passes, *latests)}
    for path in state.glob("manifests/[!.]*"):
        if path.name not in named:
            path.unlink(missing_ok=True)
    unused = set(os.listdir(state / "kept")) if (state / "kept").is_dir() else set()
    for record in filter(None, passes):
        unused -= {record["config"], record["parts"]["lock"], record["parts"]["build_lock"]}
    for digest in {record["parts"]["files"] for record in passes if record and unused}:
        unused.difference_update(manifest_of(root, digest).values())
    for name in unused:
        with suppress(FileNotFoundError):
            if kept_path(root, name).stat().st_mtime < time.time() - _FRESH_SECONDS:
                kept_path(root, name).unlink()
