"""`noxrig diff`: shows what differs between two dumps, reports or cells."""

import argparse
import os
import re
import sys
from dataclasses import asdict, replace

from noxrig import config
from noxrig.commands import options
from noxrig.console import terminal
from noxrig.dumps import extraction
from noxrig.dumps.comparison import Difference, compare
from noxrig.dumps.model import Dump
from noxrig.dumps.redaction import Redactor
from noxrig.errors import UsageError
from noxrig.run import cell_dump, selection
from noxrig.system import state
from noxrig.workspace import Workspace

_WIDEST = 48


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits with 0 where nothing differs, and with 1 otherwise."
    text = "a dump, a report that holds one, a `pip freeze` or `pip list` listing, `-` for stdin, or a cell"
    parser.add_argument("a", metavar="A", help=text)
    parser.add_argument("b", metavar="B", help="the same, for the other side")
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    if args.a == args.b == "-":
        raise UsageError("only one side can be standard input")
    redactor = Redactor(os.environ)
    differences = [
        replace(found, a=found.a and redactor.text(found.a), b=found.b and redactor.text(found.b))
        if found.kind in ("variable", "compiler", "package")
        else found
        for found in compare(_side(args.a), _side(args.b))
    ]
    if args.json:
        terminal.print_json({"differences": [asdict(found) for found in differences]})
    elif differences:
        print(terminal.table([("kind", "name", args.a, args.b), *map(_row, differences)], sys.stdout))
    else:
        print("No difference.")
    return 1 if differences else 0


def _side(name: str) -> Dump:
    if name == "-" or (os.path.exists(name) and not os.path.isdir(name)):
        return extraction.read(name)
    workspace = Workspace(config.load())
    if re.fullmatch(r"\w[\w.-]*", name) and (dump := extraction.stored(state.results(workspace.root, name))):
        return dump
    try:
        cell = selection.one(workspace.projects, name)
    except UsageError as error:
        raise UsageError(f"there is no file `{name}`, and {error.message}", error.hint) from None
    if dump := extraction.stored(state.results(workspace.root, cell.id)):
        return dump
    from noxrig.run import shell

    with shell.prepared(workspace, cell) as prepared:
        return cell_dump.collect(*prepared)


def _row(found: Difference) -> tuple[str, ...]:
    a, b = ("-" if value is None else value or '""' for value in (found.a, found.b))
    if max(len(a), len(b)) > _WIDEST:  # show the place at which two long values part
        start = max(0, next((at for at in range(len(a)) if a[at] != b[at : at + 1]), len(a)) - 12)
        a, b = (
            ("…" if start else "")
            + value[start : start + _WIDEST]
            + ("…" if len(value) > start + _WIDEST else "")
            for value in (a, b)
        )
    return tuple(" ".join(terminal.printable(text).split()) for text in (found.kind, found.name[:80], a, b))
