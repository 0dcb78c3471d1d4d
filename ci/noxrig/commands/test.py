"""`noxrig test`: runs cells and prints their results."""

import argparse
import os
import re
import sys
import time
from collections.abc import Sequence
from dataclasses import replace

from noxrig import config, results
from noxrig.cache import fingerprint
from noxrig.commands import options
from noxrig.config import Cell, Tier
from noxrig.console import summary, terminal
from noxrig.console.progress import Display
from noxrig.console.rerun import Typed
from noxrig.errors import RigError, UsageError
from noxrig.project.projects import StaleMetadata
from noxrig.results import Result
from noxrig.run import matrix, selection
from noxrig.run.plans import Request
from noxrig.run.selection import Selection
from noxrig.system import interrupts
from noxrig.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Arguments after -- go to each job's {args}, or else to its last command: noxrig test -- -k name"
    )
    parser.set_defaults(rest=[])
    parser.add_argument(
        "names",
        nargs="*",
        metavar="JOB-OR-CELL",
        help="names or globs of what to run (default: the whole tier)",
    )
    options.add_python(parser)
    options.add_tier(parser, "presubmit")
    options.add_executor(parser)
    options.add_workers(parser)
    parser.add_argument(
        "--locked", action="store_true", help="fail if a lock is missing or stale, instead of writing it"
    )
    parser.add_argument("--no-cache", action="store_true", help="build and run everything again")
    parser.add_argument("--fail-fast", action="store_true", help="stop at the first cell that fails")
    parser.add_argument(
        "--shard", type=_shard, metavar="I/N", help="divide the cells into N parts, and run part I (from 1)"
    )
    parser.add_argument(
        "--changed-since", metavar="REV", help="run only the cells affected by changes since REV"
    )
    parser.add_argument(
        "--cluster",
        metavar="ADDRESS",
        default=os.environ.get("NOXRIG_CLUSTER"),
        help="run the cells on the Dask cluster whose scheduler is there (default: $NOXRIG_CLUSTER)",
    )
    part = parser.add_mutually_exclusive_group()
    part.add_argument(
        "--affected", action="store_true", help="run only the tests affected by edits since the last pass"
    )
    part.add_argument("--failed", action="store_true", help="run only the tests that failed last time")
    options.add_json(parser)


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError("write it like 1/3, with shards counted from 1")
    return int(match[1]), int(match[2])


def run(args: argparse.Namespace) -> int:
    started = time.monotonic()
    workspace = Workspace(config.load(), assume_metadata=not args.cluster)  # only a local wheel confirms it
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
    display.follow(asked)
    debugger = _offers_debugger(args.rest, chosen, only_needed, on_terminal=not args.cluster)
    settings = matrix.Options(
        args.workers,
        args.locked,
        not args.no_cache,
        args.rest,
        only_needed,
        Request(args.affected, args.failed, debugger=debugger),
        named=selection.named_for_arguments(workspace.projects, args.names),
        fail_fast=args.fail_fast,
    )
    if args.cluster and not (debugger or matrix.may_be_partial(chosen, settings)):
        outcomes = _on_cluster(args.cluster.strip(), workspace, chosen, settings, display)
    else:
        if args.cluster:
            display.note("The cluster is not used: a debugger or a partial run needs this machine.")
        outcomes = matrix.run(workspace, chosen, settings, display)
    shard = args.shard and {"index": args.shard[0], "count": args.shard[1]}
    record = matrix.record(
        workspace.root, outcomes, {"shard": shard, "selected": [cell.id for cell in whole]}
    )
    if outcomes:
        typed = Typed(args.names, ["--executor", args.executor.value] if args.executor else [], args.rest)
        text = summary.render(
            workspace.root, outcomes, time.monotonic() - started, typed, display.streamed, display.stream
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


def _on_cluster(
    address: str, workspace: Workspace, cells: Sequence[Cell], settings: matrix.Options, display: Display
) -> list[Result]:
    from noxrig.cluster import client

    with client.connect(address) as cluster:
        outcomes = matrix.run(workspace, cells, replace(settings, cluster=cluster), display)
    if silent := cluster.roster.silent():
        display.note(f"warning: no answer came from the worker {fingerprint.some(silent)}")
    if refused := cluster.roster.of_other_versions():
        display.note(f"warning: not used, as it lacks this version of noxrig: {fingerprint.some(refused)}")
    if sizes := cluster.uploads.sent.values():
        display.note(f"Sent {terminal.counted(len(sizes), 'file')} to the cluster ({sum(sizes):,} bytes).")
    return outcomes


def _offers_debugger(
    arguments: Sequence[str], cells: Sequence[Cell], only_needed: frozenset[str], on_terminal: bool
) -> bool:
    """Whether a debugger is to get noxrig's input. With `on_terminal`, it need not have been asked for."""
    asked = [cell.id for cell in cells if cell.id not in only_needed]
    option = next((word for word in arguments if word in ("--pdb", "--trace")), None)
    if option and len(asked) > 1:
        raise UsageError(
            f"`{option}` needs a single cell", f"name one, as in `noxrig test {asked[-1]} -- {option}`"
        )
    return len(asked) == 1 and (bool(option) or (on_terminal and os.isatty(0) and os.isatty(2)))


def choices(workspace: Workspace, chosen: Sequence[Cell], guessed_pythons: bool) -> list[str]:
    """What noxrig chose for the user, as sentences."""
    lines = []
    for cell in {cell.job.declared_name: cell for cell in chosen}.values():
        job, parts = cell.job, []
        if guessed_pythons and not job.python:
            parts.append(f"Python {', '.join(map(str, workspace.projects.pythons(job)))} (installed here)")
        if job.requirements is None:
            parts.append(str(workspace.projects.requirements(job, cell.python)))
            parts += workspace.projects.describe_run(job, cell.python)
        if job.project is None and not workspace.projects.built(job):
            parts.append("no wheel, as there is no package to build")
        lines += [f"Chose for {job.declared_name}: {'; '.join(parts)}."] if parts else []
    return lines
