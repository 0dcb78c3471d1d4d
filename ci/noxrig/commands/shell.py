"""`noxrig shell`: opens a shell, or runs a command, in a cell's environment."""

import argparse

from noxrig import config
from noxrig.commands import options
from noxrig.run import selection, shell
from noxrig.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "A command goes after --: noxrig shell test-3.12 -- pytest --pdb"
    parser.set_defaults(rest=[])
    parser.add_argument("cell", metavar="CELL", help="a cell's id, as `noxrig list` prints it")
    parser.add_argument(
        "--in-place", action="store_true", help="work in the checkout, with an editable install"
    )
    options.add_executor(parser)


def run(args: argparse.Namespace) -> int:
    workspace = Workspace(config.load())
    return shell.enter(
        workspace, selection.one(workspace.projects, args.cell, args.executor), args.rest, args.in_place
    )
