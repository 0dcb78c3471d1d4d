"""`noxrig list`: prints the cells of the matrix."""

import argparse
import sys

from noxrig import config
from noxrig.adoption import runners
from noxrig.commands import options
from noxrig.console import terminal
from noxrig.run import selection
from noxrig.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_tier(parser, "all")
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    workspace = Workspace(config.load(), assume_metadata=True)
    labels = runners.configured(workspace.config)
    cells = selection.select(workspace.projects, selection.Selection(tier=args.tier))
    found = [cell.describe() for cell in cells]
    if args.json:
        terminal.print_json({"cells": found, "runners": labels})
    else:
        columns: tuple[str, ...] = ("id", "job", "python", "device", "executor", "tier", "description")
        columns = columns if any(cell.job.description for cell in cells) else columns[:-1]
        rows = [[terminal.printable(str(cell[column] or "")) for column in columns] for cell in found]
        print(terminal.table([("cell", *columns[1:]), *rows], sys.stdout))
    return 0
