"""`noxrig env`: dumps an interpreter's environment, or a cell's."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from noxrig.commands import options
from noxrig.console import dump_text, terminal
from noxrig.dumps import collector, package_faults
from noxrig.dumps.model import Dump
from noxrig.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Secrets, your name and your home folder are masked, so the output is safe to paste."
    parser.add_argument(
        "cell", nargs="?", metavar="CELL", help="dump the environment that this cell's commands see"
    )
    parser.add_argument("--python", metavar="PATH", help="inspect this interpreter, 3.8 or later")
    options.add_executor(parser)
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--markdown", action="store_true", help="print a folded block for a bug report")
    form.add_argument("--json", action="store_true", help="print one JSON object; all else goes to stderr")


def run(args: argparse.Namespace) -> int:
    if args.cell and args.python:
        raise UsageError("a cell has its own interpreter", "give either CELL or `--python`")
    if args.executor and not args.cell:
        raise UsageError("`--executor` needs a cell", "`noxrig list` prints the cells")
    if args.cell:
        from noxrig import config
        from noxrig.run import cell_dump, selection, shell
        from noxrig.workspace import Workspace

        workspace = Workspace(config.load())
        with shell.prepared(
            workspace, selection.one(workspace.projects, args.cell, args.executor)
        ) as prepared:
            dump = replace(cell_dump.collect(*prepared), outside=collector.of_interpreter(None))
    else:
        dump = collector.of_interpreter(args.python)
    dump = _with_driver_warnings(dump)
    if args.json:
        terminal.print_json(dump.to_json())
    else:
        print(dump_text.markdown(dump) if args.markdown else dump_text.text(dump, sys.stdout))
    return 0


def _with_driver_warnings(dump: Dump) -> Dump:
    """Adds the wheels that are too new for the machine's driver: the cell's, or else those in any lock."""
    driver = ((dump.outside or dump).cuda or {}).get("driver")
    if not driver:
        return dump
    if dump.outside:
        # A container that does not get the GPU has no driver of its own to compare with.
        inner = (dump.cuda or {}).get("driver")
        more = [] if inner else [*package_faults.too_new((dump.packages or {}).items(), str(driver))]
    else:
        from noxrig.dumps import locked_wheels

        more = locked_wheels.too_new(Path.cwd().resolve(), str(driver))
    return replace(dump, warnings=[*dump.warnings, *more])
