"""Waits for changes to the files that cells see."""

import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import watchfiles

from noxrig import config
from noxrig.errors import MachineError, RigError
from noxrig.system import editor_files, git
from noxrig.system.checkout import CACHES, NEVER, Checkout
from noxrig.system.manifests import Scope

# Milliseconds of quiet after which a save is over, and the most to wait for that.
_QUIET, _LONGEST = 15, 500


def files(root: Path) -> dict[str, str]:
    """The manifest entries of all that any job sees, less editors' temporary files."""
    checkout = Checkout(root)
    entries = dict(checkout.manifest(Scope()).entries)
    with suppress(RigError):  # the run reports it
        for job in config.load(root).jobs.values():
            if job.inputs:  # they may name ignored files
                entries.update(checkout.manifest(Scope(job.inputs, job.project_paths)).entries)
    return {path: entry for path, entry in entries.items() if not editor_files.is_temporary(path)}


def watch(root: Path, stop: threading.Event) -> Iterator[dict[str, str]]:
    """Yields `files` once the watch has begun, and whenever they may have changed."""
    while not stop.is_set():
        folders, fresh = _folders(root, files(root)), True
        # Each folder by itself, or environments and snapshots would use up the system's watches.
        batches = watchfiles.watch(
            *folders,
            recursive=False,
            watch_filter=_may_matter,
            step=_QUIET,
            debounce=_LONGEST,
            rust_timeout=100,
            yield_on_timeout=True,
            stop_event=stop,
            ignore_permission_denied=True,
        )
        try:
            for events in batches:
                if events or fresh:
                    yield files(root)
                fresh = False
                if any(change is watchfiles.Change.added and os.path.isdir(path) for change, path in events):
                    break
        except FileNotFoundError:  # a folder went before its watch began
            if not root.is_dir():
                raise
        except (OSError, RuntimeError) as error:
            hint = "raise the system's limit on watches, or set WATCHFILES_FORCE_POLLING=1"
            raise MachineError(f"cannot watch {root}: {error}", hint) from None
        finally:
            batches.close()


def _may_matter(_: object, path: str) -> bool:
    return os.path.basename(path) not in NEVER and not editor_files.is_temporary(path)


def _folders(root: Path, entries: dict[str, str]) -> set[str]:
    """Those that hold the files, and any other in which a new file would count."""
    found = {os.path.normpath(root / folder) for folder in set(map(os.path.dirname, entries))}
    ignored = set()
    if git.is_checkout(root):
        listed = git.paths(root, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
        ignored = {os.path.normpath(root / path) for path in listed}
    for folder, inner, names in os.walk(root):
        found.add(folder)
        wanted = (name for name in inner if name not in NEVER and name not in CACHES)
        inner[:] = [name for name in wanted if os.path.join(folder, name) not in ignored]
        if "pyvenv.cfg" in names:
            inner.clear()
    return {folder for folder in found if os.path.isdir(folder)}
