"""The `tensorlet` command: argument parsing and exit statuses."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence

from tensorlet import errors
from tensorlet._version import __version__

__all__ = ["main"]

_CHECKPOINT = "a checkpoint's prefix, .index file or folder, or a SavedModel; a path or a URL"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "tensorlet",
        description="Inspect and run TensorFlow's checkpoints and SavedModels.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"tensorlet {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    listing = commands.add_parser(
        "list", help="list a checkpoint's tensors, or a model's signatures", allow_abbrev=False
    )
    listing.add_argument("path", help=_CHECKPOINT)
    listing.add_argument("--tensors", action="store_true", help="list a model's tensors, not its signatures")
    listing.add_argument("--json", action="store_true", help="print JSON")

    export = commands.add_parser("export", help="write the weights to an .npz file", allow_abbrev=False)
    export.add_argument("path", help=_CHECKPOINT)
    export.add_argument("output", help="the .npz file to write")
    export.add_argument(
        "--match", metavar="PATTERN", action="append", help="only names like this, as in 'dense*'"
    )

    run = commands.add_parser("run", help="run a signature on .npy files", allow_abbrev=False)
    run.add_argument("path", help="a SavedModel; a path or a URL")
    run.add_argument("inputs", nargs="*", metavar="NAME=FILE.npy", help="a lone input needs no NAME=")
    run.add_argument("-s", "--signature", help="default: serving_default, or the only one")
    run.add_argument("--tags", help="the graph's tags, with commas between, where a model has several graphs")
    run.add_argument(
        "-o", "--output", metavar="FILE.npz", help="write the outputs there, and do not print them"
    )
    return parser


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _parser()
    # argparse leaves over the inputs that follow an option.
    options, rest = parser.parse_known_args(argv)
    if rest and (options.command != "run" or any(one.startswith("-") for one in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    options.inputs = [*getattr(options, "inputs", []), *rest]
    return options


def main(argv: Sequence[str] | None = None) -> int:
    """Return 0, or 1 after an error. A mistake in the arguments exits with 2."""
    options = _parse(argv)
    from tensorlet.command import actions, listing

    try:
        if options.command == "list":
            listing.show(options.path, options.tensors, options.json)
        elif options.command == "export":
            actions.export(options.path, options.output, options.match or ["*"])
        else:
            actions.run(options.path, options.inputs, options.signature, options.tags, options.output)
        sys.stdout.flush()
    except errors.OpError as error:
        print(f"error: {listing.printable(str(error))}", file=sys.stderr)
        return 1
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
