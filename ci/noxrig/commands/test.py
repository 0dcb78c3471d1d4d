"""`noxrig test`: runs cells and prints their results."""

import argparse
import re
import sys
import time
from collections.abc import Sequence

from noxrig import config, results
from noxrig.commands import options
from noxrig.config import Cell, Tier
from noxrig.console import summary, terminal
from noxrig.console.progress import Display
from noxrig.errors import RigError
from noxrig.project.projects import StaleMetadata
from noxrig.run import matrix, selection
from noxrig.run.selection import Selection
from noxrig.system import interrupts
from noxrig.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Arguments after -- go to each job's last command: noxrig test -- -k name"
    parser.set_defaults(rest=[])
    parser.add_argument("names", nargs="*", metavar="JOB-OR-CELL", help="what to run, whatever its tier")
    options.add_python(parser)
    options.add_tier(parser, "presubmit")
    options.add_executor(parser)
    parser.add_argument(
        "-j", dest="workers", type=_workers, metavar="N", help="cells at once (default: by the cores)"
    )
    parser.add_argument("--locked", action="store_true", help="fail on a missing or stale lock; write none")
    parser.add_argument("--no-cache", action="store_true", help="use no earlier result or wheel")
    parser.add_argument("--shard", type=_shard, metavar="I/N", help="run the Ith of N even parts, from 1")
    parser.add_argument("--changed-since", metavar="REV", help="run only cells that changes since REV affect")
    options.add_json(parser)


def _workers(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("give a number from 1 up")
    return int(text)


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError("write it like 1/3, with shards counted from 1")
    return int(match[1]), int(match[2])


def run(args: argparse.Namespace) -> int:
    started = time.monotonic()
    workspace = Workspace(config.load(), assume_metadata=True)
    try:
        return _run(workspace, args, started)
    except (StaleMetadata, RigError):
        if not workspace.projects.backends.assumed:
            raise
    return _run(Workspace(workspace.config), args, started)


def _run(workspace: Workspace, args: argparse.Namespace, started: float) -> int:
    display = Display(workspace.root, sys.stderr if args.json else sys.stdout)
    wanted = Selection(args.names, args.python, args.tier or Tier.PRESUBMIT, args.executor)
    with interrupts.deferred():
        whole = selection.select(workspace.projects, wanted)
        if args.changed_since:
            from noxrig.run import changed_cells

            whole = changed_cells.affected(workspace.locks, whole, args.changed_since)
        chosen = selection.shard(whole, *args.shard) if args.shard else whole
        for line in choices(workspace, chosen, guessed_pythons=not (args.python or args.names)):
            display.note(line)
    asked = {cell.id for cell in selection.select(workspace.projects, wanted, with_needs=False)}
    only_needed = frozenset(cell.id for cell in chosen) - asked
    outcomes = matrix.run(
        workspace,
        chosen,
        matrix.Options(args.workers, args.locked, not args.no_cache, args.rest, only_needed),
        display,
    )
    shard = args.shard and {"index": args.shard[0], "count": args.shard[1]}
    record = matrix.record(
        workspace.root, outcomes, {"shard": shard, "selected": [cell.id for cell in whole]}
    )
    if outcomes:
        rerun = [
            *(["--executor", args.executor.value] if args.executor else []),
            *(["--", *args.rest] if args.rest else []),
        ]
        text = summary.render(
            workspace.root, outcomes, time.monotonic() - started, rerun, display.streams, display.stream
        )
        display.note(("\n" if display.wrote else "") + text)
    else:
        display.note(
            "No cell is in this shard."
            if whole
            else f"No cell is affected by changes since {args.changed_since}."
        )
    if args.json:
        terminal.print_json(record)
    return results.exit_status(outcomes)


def choices(workspace: Workspace, chosen: Sequence[Cell], guessed_pythons: bool) -> list[str]:
    """What noxrig chose for the user, as sentences."""
    lines = []
    for job in {cell.job.name: cell.job for cell in chosen}.values():
        parts = []
        if guessed_pythons and not job.python:
            parts.append(f"Python {', '.join(map(str, workspace.projects.pythons(job)))} (installed here)")
        if job.requirements is None:
            parts.append(str(workspace.projects.requirements(job)))
        if job.project is None and not workspace.projects.built(job):
            parts.append("no wheel, as there is no package to build")
        lines += [f"Chose for {job.name}: {'; '.join(parts)}."] if parts else []
    return lines
