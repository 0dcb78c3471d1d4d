"""Runs a tenant's scheduler or one of its workers: Dask's own, under mutual TLS and with no HTTP port."""

from __future__ import annotations

import argparse
import asyncio
import ipaddress
import logging
import os
import shutil
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from tensorlet import errors
from tensorlet.distribute.channel import DEFAULT_TIMEOUT, Channel
from tensorlet.distribute.optional_imports import load
from tensorlet.distribute.server_def import parse_address
from tensorlet.distribute.tenants import Credentials


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m tensorlet.distribute", description=__doc__)
    roles = parser.add_subparsers(dest="role", required=True)
    scheduler = roles.add_parser("scheduler", help="keep a cluster's list of workers and its datasets")
    worker = roles.add_parser("worker", help="run ops and input pipelines")
    worker.add_argument("scheduler", help="the address that the scheduler printed")
    worker.add_argument("--name", metavar="JOB:TASK", help="default: the next free task of the job 'worker'")
    for role in (scheduler, worker):
        role.add_argument("--credentials", metavar="FOLDER", required=True, help="the tenant's credentials")
        role.add_argument("--host", default="127.0.0.1", help="the address to listen on (%(default)s)")
        role.add_argument("--port", type=int, default=0, help="default: any free one")
        role.add_argument("--owner", type=int, help=argparse.SUPPRESS)
        role.add_argument("--scratch", help=argparse.SUPPRESS)
    return parser


def _exit_after(owner: int, scratch: str) -> None:
    psutil = load("psutil")
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(owner)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.25)
    shutil.rmtree(scratch, ignore_errors=True)
    if sys.platform != "win32" and os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGKILL)
    os._exit(0)


def _check_listening_address(host: str, port: int) -> None:
    """Check the address to listen on. Dask would resolve a wildcard by probing the internet."""
    try:
        if not 0 <= port < 65536:
            raise OSError(0, "no such port")
        family, _, _, _, place = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if ipaddress.ip_address(place[0]).is_unspecified:
            raise OSError(0, "name the one address at which the other machines reach this one")
        socket.create_server(place, family=family).close()
    except OSError as error:
        raise errors.InvalidArgumentError(
            f"cannot listen on {host!r}, port {port}: {error.strerror}"
        ) from None


def _without_http(server: type) -> Any:
    """Disable Dask's HTTP server, which serves logs and task lists even with the dashboard off."""
    return type(server.__name__, (server,), {"start_http_server": lambda *_, **__: None})


def _build(options: argparse.Namespace, security: Any) -> Any:
    dask = load("distributed")
    host = f"[{options.host}]" if ":" in options.host else options.host
    common = {"host": host, "port": options.port, "protocol": "tls", "security": security, "dashboard": False}
    if options.role == "scheduler":
        return _without_http(dask.Scheduler)(**common)
    return _without_http(dask.Worker)(
        options.scheduler, name=options.name, memory_limit=0, local_directory=options.scratch, **common
    )


def _check_scheduler(options: argparse.Namespace) -> None:
    """Check that the scheduler is reachable, since Dask's worker would retry for ever."""
    with Channel(options.credentials, DEFAULT_TIMEOUT) as channel:
        # The scheduler takes a moment to notice that the last worker of this name has died.
        for _ in range(50):
            if options.name not in channel.list_workers(options.scheduler).values():
                return
            time.sleep(0.1)
    raise errors.AlreadyExistsError(f"the cluster already has a worker named {options.name}")


async def _serve(options: argparse.Namespace, security: Any) -> None:
    async with _build(options, security) as server:
        with suppress(NotImplementedError):
            loop = asyncio.get_running_loop()
            for number in (signal.SIGINT, signal.SIGTERM):
                loop.add_signal_handler(number, server.loop.add_callback, server.close)
        print(server.address, flush=True)
        if options.owner:
            # The owner reads no further, and a pipeline that prints must not fill the pipe.
            os.dup2(2, 1)
            sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
        await server.finished()


def main() -> int:
    options = _parser().parse_args()
    try:
        if options.owner:
            threading.Thread(target=_exit_after, args=(options.owner, options.scratch), daemon=True).start()
        security = Credentials(options.credentials)._security()
        _check_listening_address(options.host, options.port)
        load("dask").config.set({"distributed.worker.profile.enabled": False})
        for name in ("distributed", "tornado.general"):
            logging.getLogger(name).setLevel(logging.ERROR if options.owner else logging.WARNING)
        if options.role == "worker":
            given = sys.stdin.read() if options.scheduler == "-" else options.scheduler
            options.scheduler = parse_address(given, secure=True)
            _check_scheduler(options)
        asyncio.run(_serve(options, security))
    except (errors.OpError, ModuleNotFoundError) as error:
        print(error if options.owner else f"error: {error}", file=sys.stdout if options.owner else sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
