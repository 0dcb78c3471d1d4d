"""The `tensorlet` command: argument parsing and exit statuses."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence

from tensorlet import errors
from tensorlet._version import __version__

__all__ = ["main"]

_CHECKPOINT = "a checkpoint's prefix, .index file or folder, a SavedModel or a frozen graph; a path or a URL"
_ENGINES = ("numpy", "onnxruntime")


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
    listing.add_argument("--engine", choices=_ENGINES, help="load the model, and show which ops run where")

    export = commands.add_parser(
        "export", help="write the weights as .npz, or a signature as .onnx", allow_abbrev=False
    )
    export.add_argument("path", help=_CHECKPOINT)
    export.add_argument("output", help="the .npz or .onnx file to write")
    export.add_argument(
        "--match", metavar="PATTERN", action="append", help="only names like this, as in 'dense*'"
    )

    run = commands.add_parser("run", help="run a signature on .npy files", allow_abbrev=False)
    run.add_argument("path", help="a SavedModel or a frozen graph; a path or a URL")
    run.add_argument("inputs", nargs="*", metavar="NAME=FILE.npy", help="a lone input needs no NAME=")
    run.add_argument("--engine", choices=_ENGINES, default="numpy", help="default: numpy")
    run.add_argument(
        "-o", "--output", metavar="FILE.npz", help="write the outputs there, and do not print them"
    )
    for one in (export, run):
        one.add_argument("-s", "--signature", help="default: serving_default, or the only one")
        one.add_argument(
            "--tags", help="the graph's tags, with commas between, where a model has several graphs"
        )
    for one in (listing, export, run):
        one.add_argument("--feed", metavar="NODE", action="append", help="an input of a frozen graph")
        one.add_argument("--fetch", metavar="NODE", action="append", help="an output of a frozen graph")
    return parser


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _parser()
    # argparse leaves over the inputs that follow an option.
    options, rest = parser.parse_known_args(argv)
    if rest and (options.command != "run" or any(one.startswith("-") for one in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if options.command == "export":
        is_onnx = options.output.lower().endswith(".onnx")
        wrong = ["match"] if is_onnx else ["signature", "tags", "feed", "fetch"]
        for name in filter(vars(options).get, wrong):
            parser.error(f"--{name} applies only to an {'.npz' if is_onnx else '.onnx'} file")
    options.inputs = [*getattr(options, "inputs", []), *rest]
    return options


def main(argv: Sequence[str] | None = None) -> int:
    """Return 0, or 1 after an error. A mistake in the arguments exits with 2."""
    options = _parse(argv)
    from tensorlet.command import actions, listing

    try:
        if options.command == "list":
            listing.show(options)
        elif options.command == "run":
            actions.run(options)
        elif options.output.lower().endswith(".onnx"):
            actions.export_onnx(options)
        else:
            actions.export(options.path, options.output, options.match or ["*"])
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
