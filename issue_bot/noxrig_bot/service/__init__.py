"""Runs the webhook service: waitress puts deliveries in a queue, and one worker thread handles them."""

from __future__ import annotations

import logging
import signal
import sys
import threading
from pathlib import Path

from waitress.server import create_server

from noxrig_bot.forges import Connection
from noxrig_bot.service.queue import JobQueue
from noxrig_bot.service.webhook import Webhook
from noxrig_bot.service.worker import process_jobs
from noxrig_bot.settings import RulesFile

__all__ = ["serve"]

# Up to this size waitress takes in a body before it is refused, so that a sender who is still writing gets
# the 413 and not a reset connection.
_LARGEST_READ = 32 << 20

_log = logging.getLogger("noxrig_bot")


def serve(
    connection: Connection, rules: RulesFile, secret: str, queue: Path, host: str, port: int, dry_run: bool
) -> None:
    """Serve until SIGTERM or Ctrl-C. An unfinished job stays in the queue for the next start."""
    with JobQueue.open(queue) as jobs:
        worker = threading.Thread(target=process_jobs, args=(jobs, connection, rules, dry_run), daemon=True)
        webhook = Webhook(secret.encode(errors="surrogateescape"), jobs, rules, worker.is_alive)
        server = create_server(webhook, host=host, port=port, max_request_body_size=_LARGEST_READ)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        worker.start()
        _log.info("listening on http://%s:%s", host, getattr(server, "effective_port", port))
        server.run()
