"""Takes jobs from the queue one at a time, so that no two events for an issue are handled at once."""

from __future__ import annotations

import logging

from noxrig_bot.errors import BotError, ForgeError
from noxrig_bot.forges import Connection
from noxrig_bot.runner import handle
from noxrig_bot.service.queue import JobQueue, QueuedJob
from noxrig_bot.settings import RulesFile

_TRIES_IF_REFUSED = 3
_LONGEST_DELAY = 600

_log = logging.getLogger("noxrig_bot")


def _delay(queued: QueuedJob, error: Exception) -> float | None:
    """Return the retry delay, or None to give up. Outages are retried forever, other errors a few times."""
    outage = isinstance(error, ForgeError) and error.status is None
    if not outage and queued.attempts + 1 >= _TRIES_IF_REFUSED:
        return None
    return min(_LONGEST_DELAY, 2.0 ** min(queued.attempts + 1, 20))


def process_jobs(jobs: JobQueue, connection: Connection, rules: RulesFile, dry_run: bool) -> None:
    while queued := jobs.next():
        job = queued.job
        name = f"{job.repo}#{job.number or job.head[:10]}"
        try:
            plan = handle(connection.forge(job.repo), job, rules.settings(job.repo), {}, dry_run)
        except BotError as error:
            _log.error("%s: %s%s", name, error.message, f" ({error.hint})" if error.hint else "")
            if isinstance(error, ForgeError) and error.status == 410:  # the issue was deleted
                jobs.finish(queued)
            else:
                jobs.postpone(queued, _delay(queued, error))
        except Exception as error:  # one report must not stop the service for all the others
            _log.exception("%s: this is a bug in noxrig", name)
            jobs.postpone(queued, _delay(queued, error))
        else:
            done = plan.skipped or ", ".join(map(str, plan.actions)) or "nothing to do"
            _log.info("%s: %s%s", name, "(dry run) " if dry_run else "", done)
            jobs.finish(queued)
