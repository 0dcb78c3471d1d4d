"""Takes jobs from the queue one at a time, so that no two events for an issue are handled at once."""

from __future__ import annotations

import logging

from noxrig_bot.errors import BotError, ForgeError
from noxrig_bot.forges import Forge
from noxrig_bot.runner import handle
from noxrig_bot.service.queue import Inbox, Ticket
from noxrig_bot.settings import RulesFile

__all__ = ["work"]

_TRIES_IF_REFUSED = 3
_LONGEST_DELAY = 600

_log = logging.getLogger("noxrig_bot")


def _delay(ticket: Ticket, error: Exception) -> float | None:
    """An outage is retried for as long as it lasts; anything else a few times."""
    outage = isinstance(error, ForgeError) and error.status is None
    if not outage and ticket.attempts + 1 >= _TRIES_IF_REFUSED:
        return None
    return min(_LONGEST_DELAY, 2.0 ** min(ticket.attempts + 1, 20))


def work(inbox: Inbox, forge: Forge, rules: RulesFile, dry_run: bool) -> None:
    while ticket := inbox.next():
        job = ticket.job
        name = f"{job.repo}#{job.number or job.head[:10]}"
        try:
            plan = handle(forge, job, rules.settings(job.repo), {}, dry_run)
        except BotError as error:
            _log.error("%s: %s%s", name, error.message, f" ({error.hint})" if error.hint else "")
            if isinstance(error, ForgeError) and error.status == 410:  # the issue was deleted
                inbox.finish(ticket)
            else:
                inbox.postpone(ticket, _delay(ticket, error))
        except Exception as error:  # one report must not stop the service for all the others
            _log.exception("%s: this is a bug in noxrig", name)
            inbox.postpone(ticket, _delay(ticket, error))
        else:
            done = plan.skipped or ", ".join(map(str, plan.actions)) or "nothing to do"
            _log.info("%s: %s%s", name, "(dry run) " if dry_run else "", done)
            inbox.finish(ticket)
