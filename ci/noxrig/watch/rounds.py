"""Starts a round of runs for each save, and stops the round before it."""

import re
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from noxrig import config, results
from noxrig.cache import fingerprint
from noxrig.config import Cell
from noxrig.console import terminal
from noxrig.errors import RigError, from_os_error
from noxrig.project.projects import StaleMetadata
from noxrig.results import Result, Status
from noxrig.run import matrix, narrowing, selection, whole_results
from noxrig.run.plans import Request
from noxrig.run.selection import Selection
from noxrig.system import command_lines, interrupts
from noxrig.system.manifests import Scope
from noxrig.watch import saves
from noxrig.watch.screen import Screen
from noxrig.workspace import Workspace
from noxrig_bot import mask_secrets

_is_lock = re.compile(r"_lock_[^/]*\.txt$").search


def run(
    root: Path, wanted: Selection, options: matrix.Options, screen: Screen, stop: threading.Event
) -> None:
    """Returns once `stop` is set."""
    current: _Round | None = None
    try:
        for files in saves.watch(root, stop):
            if current is None:
                title = "Watching for saves. Ctrl-C ends it."
            elif changed := current.changed(files):
                title = terminal.printable(f"{fingerprint.some(changed)} changed")
                current.cancel()
            else:
                continue
            screen.begin(title)
            current = _Round(root, wanted, options, screen, files)
    finally:
        if current:
            current.cancel()


class _Round:
    """Runs the failed and affected tests and then all, in a thread."""

    def __init__(
        self, root: Path, wanted: Selection, options: matrix.Options, screen: Screen, files: Mapping[str, str]
    ) -> None:
        self._root, self._wanted, self._options, self._screen = root, wanted, options, screen
        self._files = files
        self._locks: Mapping[str, str] | None = None  # as the round left them
        self._guard, self._cancelled = threading.Lock(), False
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def changed(self, files: Mapping[str, str]) -> list[str]:
        """The files that differ from this round's. What it writes itself does not count."""
        if self._screen.is_running_in_place():  # such a job runs alone, so the others see any save meanwhile
            return []
        paths = [path for path in fingerprint.changed_keys(self._files, files) if not _is_lock(path)]
        locks = [] if self._locks is None else fingerprint.changed_keys(self._locks, files)
        return [*paths, *filter(_is_lock, locks)]

    def cancel(self) -> None:
        with self._guard:
            self._cancelled = True
            interrupts.requested.set()
        self._thread.join()
        interrupts.requested.clear()

    def _resume(self) -> None:
        """An error in one cell stops the others as a save would. This takes that back."""
        with self._guard:
            if not self._cancelled:
                interrupts.requested.clear()

    def _run(self) -> None:
        try:
            workspace = Workspace(config.load(self._root), assume_metadata=True)
            try:
                self._both(workspace)
            except (StaleMetadata, RigError):
                if not workspace.projects.backends.assumed:
                    raise
                self._resume()
                self._both(Workspace(workspace.config))
        except KeyboardInterrupt:
            pass
        except (RigError, OSError) as error:
            self._resume()
            with suppress(RigError, OSError, KeyboardInterrupt):
                self._locks = saves.files(self._root)
            failure = error if isinstance(error, RigError) else from_os_error(error)
            self._screen.conclude("Could not run. Waiting for a save.", "red", failure.for_user())

    def _both(self, workspace: Workspace) -> None:
        def note_locks() -> None:
            self._locks = {**self._files, **workspace.checkout.manifest(Scope()).entries}

        def note_edits(cell: Cell) -> None:
            if cell.job.in_place:
                self._files = saves.files(self._root)

        self._screen.on_running, self._screen.on_finished = note_locks, note_edits
        cells = selection.select(workspace.projects, self._wanted)
        asked = {cell.id for cell in selection.select(workspace.projects, self._wanted, with_needs=False)}
        named = selection.named_for_arguments(workspace.projects, self._wanted.names)
        options = replace(
            self._options, only_needed=frozenset(cell.id for cell in cells) - asked, named=named
        )
        first = replace(options, request=Request(affected=True, failed=True))
        outcomes = matrix.run(workspace, cells, first, self._screen)
        if any(result.partial for result in outcomes) and not narrowing.pytest_narrows(options.arguments):
            if results.exit_status(outcomes):
                self._screen.conclude("Failed. Running the other tests.", "red")
            else:
                self._screen.conclude("Passed so far. Running the other tests.", "yellow")
            # A cell that was skipped may have waited for a whole run of another.
            whole = [each for each in outcomes if not each.partial and each.status is not Status.SKIPPED]
            with whole_results.kept(self._root, cells):
                rest = replace(options, request=Request(record=True), known=whole)
                outcomes = matrix.run(workspace, cells, rest, self._screen)
        matrix.record(self._root, outcomes, {"shard": None, "selected": [cell.id for cell in cells]})
        self._screen.conclude(*_verdict(outcomes, options.arguments))


def _verdict(outcomes: Sequence[Result], arguments: Sequence[str]) -> tuple[str, str]:
    if results.exit_status(outcomes):
        return "Failed. Waiting for a save.", "red"
    if arguments or any(result.partial for result in outcomes):
        typed = mask_secrets(command_lines.join(["--", *arguments]))
        return f"Passed {f'with {typed}' if arguments else 'in part'}. Waiting for a save.", "green"
    if others := sum(not result.status.good for result in outcomes):
        return f"Passed, but for {terminal.counted(others, 'cell')}. Waiting for a save.", "green"
    return "The whole suite has passed. Waiting for a save.", "green"
