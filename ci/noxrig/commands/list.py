"""`noxrig list`: prints the cells of the matrix."""

import argparse
import sys

from noxrig import config
from noxrig.commands import options
from noxrig.console import terminal
from noxrig.run import selection
from noxrig.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_tier(parser, "all")
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    found = [
        cell.describe()
        for cell in selection.select(
            Workspace(config.load(), assume_metadata=True).projects, selection.Selection(tier=args.tier)
        )
    ]
    if args.json:
        terminal.print_json({"cells": found})
    else:
        columns = ("id", "job", "python", "device", "executor", "tier")
        rows = [[str(cell[column]) for column in columns] for cell in found]
        print(terminal.table([("cell", *columns[1:]), *rows], sys.stdout))
    return 0
