"""The options that several commands take."""

import argparse
from collections.abc import Callable
from enum import Enum
from typing import TypeVar

from noxrig.config import ExecutorKind, Tier
from noxrig.errors import UsageError
from noxrig.machine.python_versions import Python

E = TypeVar("E", bound=Enum)


def _python(text: str) -> Python:
    try:
        return Python.parse(text)
    except UsageError as error:
        raise argparse.ArgumentTypeError(f"{error.message}; {error.hint}") from None


def _member_of(kind: type[E]) -> Callable[[str], E]:
    def convert(text: str) -> E:
        try:
            return kind(text.lower())
        except ValueError:
            raise argparse.ArgumentTypeError(f"choose from {', '.join(m.value for m in kind)}") from None

    return convert


def _workers(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("give a number from 1 up")
    return int(text)


def add_workers(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-j",
        dest="workers",
        type=_workers,
        metavar="N",
        help="how many cells to run at once (default: one for each core)",
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--json", action="store_true", help="print one JSON object, and send other output to stderr"
    )


def add_python(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--python",
        action="append",
        default=[],
        type=_python,
        metavar="X.Y",
        help="use only this Python; may be repeated",
    )


def _tier(text: str) -> Tier:
    if text.lower() == Tier.MANUAL:
        raise argparse.ArgumentTypeError("a manual job runs only when it is named")
    if text.lower() not in list(Tier):
        raise argparse.ArgumentTypeError("choose from presubmit, continuous, nightly")
    return Tier(text.lower())


def add_tier(parser: argparse.ArgumentParser, default: str) -> None:
    text = f"presubmit, continuous or nightly; each includes those before it (default: {default})"
    parser.add_argument("--tier", type=_tier, metavar="T", help=text)


def add_executor(parser: argparse.ArgumentParser) -> None:
    text = "run on the host or in docker, whatever the job says"
    parser.add_argument("--executor", type=_member_of(ExecutorKind), metavar="E", help=text)
