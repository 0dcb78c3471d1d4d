"""A persistent job queue in SQLite. It stores issue numbers, never issue text."""

from __future__ import annotations

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from noxrig_bot.errors import InputError
from noxrig_bot.tracker.events import Job, Trigger

_VERSION = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    repo TEXT NOT NULL,
    number INTEGER NOT NULL,
    head TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    due REAL DEFAULT 0,  -- null once it has been set aside
    UNIQUE (kind, repo, number, head)
);
PRAGMA user_version = {_VERSION};
COMMIT;
"""


@dataclass(frozen=True)
class QueuedJob:
    id: int
    job: Job
    attempts: int


def _prepare(database: sqlite3.Connection, path: Path) -> None:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version == 0 and not database.execute("SELECT 1 FROM sqlite_master").fetchone():
        database.executescript(_SCHEMA)
    elif version != _VERSION:
        raise InputError(f"{path} is not a queue that this noxrig can read", "name another file with --queue")
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("PRAGMA synchronous = FULL")
    # A restart often follows a mended token, so what was set aside gets another turn.
    database.execute("UPDATE jobs SET due = 0, attempts = 0")


class JobQueue:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._changed = threading.Condition()
        self._closed = False

    @staticmethod
    @contextmanager
    def open(path: Path) -> Iterator[JobQueue]:
        path.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(f"{path}.lock", timeout=2))
                database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
                _prepare(stack.enter_context(closing(database)), path)
            except Timeout:
                raise InputError(f"another `noxrig bot serve` is using {path}") from None
            except sqlite3.Error as error:
                raise InputError(
                    f"{path} cannot be the queue: {error}", "name another file with --queue"
                ) from None
            jobs = JobQueue(database)
            stack.callback(jobs._close)
            yield jobs

    def _close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._changed:
            return self._database.execute(statement, values).fetchall()

    def put(self, job: Job) -> None:
        """Write the job to disk. It replaces an equal job under a new id, so a running one runs again."""
        with self._changed:
            statement = "INSERT OR REPLACE INTO jobs (kind, repo, number, head) VALUES (?, ?, ?, ?)"
            self._run(statement, job.trigger.value, job.repo, job.number, job.head)
            self._changed.notify()

    def next(self) -> QueuedJob | None:
        """Wait for a job that is due, and return it without removing it. Return None once closed."""
        with self._changed:
            while not self._closed:
                columns = "due, id, attempts, kind, repo, number, head"
                rows = self._run(f"SELECT {columns} FROM jobs WHERE due IS NOT NULL ORDER BY due, id LIMIT 1")
                if rows and rows[0][0] <= time.time():
                    _, row, attempts, kind, *subject = rows[0]
                    return QueuedJob(row, Job(Trigger(kind), *subject), attempts)
                self._changed.wait(rows[0][0] - time.time() if rows else None)
        return None

    def finish(self, queued: QueuedJob) -> None:
        with self._changed:
            if not self._closed:
                self._run("DELETE FROM jobs WHERE id = ?", queued.id)

    def postpone(self, queued: QueuedJob, seconds: float | None) -> None:
        """Retry the job after `seconds`, or, if that is None, at the service's next start."""
        due = None if seconds is None else time.time() + seconds
        with self._changed:
            if not self._closed:
                self._run("UPDATE jobs SET attempts = attempts + 1, due = ? WHERE id = ?", due, queued.id)

    def counts(self) -> dict[str, int]:
        ((queued, total),) = self._run("SELECT count(due), count(*) FROM jobs")
        return {"queued": queued, "failed": total - queued}
