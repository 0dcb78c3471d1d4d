"""`noxrig watch`: runs cells on each save."""

import argparse
import signal
import sys
import threading

from noxrig import config
from noxrig.commands import options
from noxrig.config import Tier
from noxrig.errors import INTERRUPTED, UsageError
from noxrig.run import matrix, selection
from noxrig.run.selection import Selection
from noxrig.system import interrupts
from noxrig.watch import rounds
from noxrig.watch.screen import Screen
from noxrig.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Arguments after -- go to each job's command, as for `noxrig test`."
    parser.set_defaults(rest=[])
    parser.add_argument("names", nargs="*", metavar="JOB-OR-CELL", help="what to run, whatever its tier")
    options.add_python(parser)
    options.add_tier(parser, "presubmit")
    options.add_executor(parser)
    options.add_workers(parser)


def run(args: argparse.Namespace) -> int:
    if option := next((word for word in args.rest if word in ("--pdb", "--trace")), None):
        raise UsageError("`watch` gives a debugger no input", f"run `noxrig test CELL --failed -- {option}`")
    workspace = Workspace(config.load(), assume_metadata=True)
    wanted = Selection(args.names, args.python, args.tier or Tier.PRESUBMIT, args.executor)
    with interrupts.deferred():
        selection.select(workspace.projects, wanted)  # a wrong name ends the command, and not only a round
    stop = threading.Event()
    screen = Screen(workspace.root, sys.stdout, stop)
    for number in interrupts.signals():
        signal.signal(number, lambda *_: stop.set())
    if hasattr(signal, "SIGWINCH"):
        signal.signal(signal.SIGWINCH, lambda *_: screen.redraw())
    with screen.shown():
        rounds.run(workspace.root, wanted, matrix.Options(args.workers, arguments=args.rest), screen, stop)
    return INTERRUPTED
