"""`noxrig why`: finds what broke a cell, and proves it by running."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from noxrig import config
from noxrig.commands import options
from noxrig.config import Cell, ExecutorKind
from noxrig.console import terminal
from noxrig.results import history
from noxrig.run import selection
from noxrig.system import interrupts
from noxrig.why import investigation, output
from noxrig.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Arguments after -- go to the job's last command. Exits with 0 when it proves a culprit."
    parser.set_defaults(rest=[])
    parser.add_argument("cell", metavar="CELL", help="a cell's id, as `noxrig list` prints it")
    parser.add_argument("--good", metavar="REV", help="compare with this commit, not with the last pass")
    options.add_executor(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    workspace = Workspace(config.load())
    with interrupts.deferred():
        cell = selection.one(workspace.projects, args.cell, args.executor)
        if cell.job.split > 1:
            cell = _failed_share(workspace.root, cell)
        latest = history.latest(workspace.root, cell.id)
        # The question is about the run that failed, which `--executor` may have moved.
        if not args.executor and latest and latest["status"] != "passed":
            cell = selection.one(workspace.projects, cell.id, ExecutorKind(latest["executor"]))
        finding = investigation.investigate(workspace, cell, args.good, args.rest, _say)
    if finding.runs:
        _say("")
    print(output.text(workspace.projects, finding), file=sys.stderr if args.json else sys.stdout)
    if args.json:
        terminal.print_json(output.to_json(finding))
    return 0 if finding.conclusion.faults else 1


def _failed_share(root: Path, cell: Cell) -> Cell:
    """Trials run the tests of all shares, so the question is about whichever failed."""
    shares = [replace(cell, share=share) for share in (cell.share or 1, *cell.job.shares)]
    return min(shares, key=lambda share: history.passed_last_time(root, share.id))


def _say(text: str) -> None:
    print(terminal.printable(text), file=sys.stderr)
