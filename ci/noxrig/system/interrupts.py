"""Carries Ctrl-C and SIGTERM to every thread, so that each can end what it started."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

requested = threading.Event()


def check() -> None:
    if requested.is_set():
        raise KeyboardInterrupt


def sleep(seconds: float) -> None:
    requested.wait(seconds)
    check()


def signals() -> list[signal.Signals]:
    """The signals that ask noxrig to stop."""
    names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        numbers.remove(signal.SIGHUP)  # under nohup
    return numbers


@contextmanager
def deferred() -> Iterator[None]:
    """Turns the signals into `requested`, which waiting code polls, so that no clean-up is cut short."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = {number: signal.signal(number, lambda *_: requested.set()) for number in signals()}
    try:
        yield
        check()
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        requested.clear()


def in_parallel(work: Callable[[T], R], items: Sequence[T], limit: int = 8) -> list[R]:
    """Maps `work` over `items` in threads. The first error is raised once all have ended."""
    if min(len(items), limit) < 2:
        return [work(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor, wait

    with ThreadPoolExecutor(limit) as pool:
        futures = [pool.submit(work, item) for item in items]
        try:
            for future in futures:
                while wait([future], 0.1).not_done:  # on Windows, no signal is handled during a wait
                    pass
                future.result()
        finally:
            for future in futures:
                future.cancel()
        return [future.result() for future in futures]
