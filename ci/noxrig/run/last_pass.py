"""Stores all that `noxrig why` needs to run a cell's last pass again: its files, locks and interpreter."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from noxrig import config
from noxrig.errors import MachineError
from noxrig.locks.lockfile import Locks
from noxrig.results import Result, history
from noxrig.system import manifests, revisions, state, storage
from noxrig.system.checkout import Checkout
from noxrig.system.manifests import Manifest
from noxrig_bot import mask_secrets

# A larger file is not kept with a pass, so `why` lists a change to it as unproven.
LARGEST_KEPT = 32 << 20
# Up to this many edited files are kept without asking whether git has them.
_FEW = 50


class Inputs(NamedTuple):
    """What a run was given."""

    checkout: Checkout
    manifest: Manifest
    locks: Locks
    arguments: Sequence[str]
    # Empty, and the root, for a run on another machine.
    executable: str
    snapshot: Path


def store(inputs: Inputs, result: Result) -> None:
    root, key, commit = inputs.checkout.root, result.fingerprint, inputs.checkout.head()
    if key is None:
        return
    before = history.last_pass(root, result.cell.id) or {}
    # A pass of some tests does not stand in for a pass of all.
    partial = bool(inputs.arguments) and before.get("whole")
    if (
        not result.status.good
        or partial
        or (before.get("fingerprint"), before.get("commit")) == (key.digest, commit)
    ):
        return
    _keep_files(inputs, commit, before)
    for digest, lock in ((key.lock, inputs.locks.tests), (key.build_lock, inputs.locks.build)):
        if not state.kept(root, digest).exists():
            storage.write_atomically(state.kept(root, digest), lock.render().encode())
    record = {
        "fingerprint": key.digest,
        "parts": asdict(key),
        "commit": commit,
        "time": round(time.time()),
        "whole": not inputs.arguments,
        "executor": result.cell.job.executor.value,
        "executable": inputs.executable,
        "config": inputs.manifest.entries.get(config.PATH) or _keep_config(root),
    }
    storage.write_record(state.results(root, result.cell.id) / state.LAST_PASS, record)


def _keep_files(inputs: Inputs, commit: str | None, before: Mapping[str, Any]) -> None:
    root, entries, folder = inputs.checkout.root, inputs.manifest.entries, state.kept(inputs.checkout.root)
    try:
        paths = _unkept(inputs.checkout, entries, commit, before)
    except MachineError:  # a repository that git cannot read holds nothing for `why`
        paths = list(entries)
    for path in paths:
        if not entries[path].startswith(manifests.LINK):
            _keep_file(folder / entries[path], inputs.snapshot / path, root / path)


def _unkept(
    checkout: Checkout, entries: Mapping[str, str], commit: str | None, before: Mapping[str, Any]
) -> list[str]:
    """Lists the files that may need copying: those that neither git nor an earlier pass holds."""
    root = checkout.root
    old = history.manifest_of(root, before["parts"]["files"]) if before else {}
    edited = [path for path, entry in entries.items() if old.get(path) != entry]
    if commit is None:
        return edited if before.get("commit") is None else list(entries)
    if old and len(edited) <= _FEW and before["commit"] == commit:
        return edited
    if old and len(edited) <= _FEW and before["commit"] and revisions.exists(root, before["commit"]):
        moved = revisions.between(root, before["commit"], commit)
        if len(moved) <= _FEW and all(path in entries for path in moved):
            return [*edited, *moved]
    return checkout.uncommitted(commit, tuple(entries))


def _keep_file(target: Path, *sources: Path) -> None:
    """Copies to `target` the first source whose content matches the digest in the target's name."""
    for source in () if target.exists() else sources:
        with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError):
            data = source.read_bytes() if source.stat().st_size <= LARGEST_KEPT else b""
            if hashlib.sha256(data).hexdigest() == target.name[1:]:
                storage.write_atomically(target, data)
                if target.name.startswith(manifests.EXECUTABLE):
                    target.chmod(0o755)
                return


def _keep_config(root: Path) -> str | None:
    """Keeps ci/rig.yaml for a job whose `inputs` omit it, unless it holds a secret."""
    path = root / config.PATH
    if not path.is_file():
        return None
    entry = manifests.PLAIN + storage.file_digest(path)
    if (
        not state.kept(root, entry).exists()
        and mask_secrets(text := path.read_text("utf-8", "replace")) == text
    ):
        _keep_file(state.kept(root, entry), path)
    return entry
