# PYTHON_ARGCOMPLETE_OK
"""Parses the command line, loads only the command that was named, and turns errors into exit statuses."""

import argparse
import gc
import os
import sys
from importlib import import_module

from noxrig.errors import INTERRUPTED, RigError, from_os_error
from noxrig.system import private_key, streams
from noxrig.system.version import __version__

COMMANDS = {
    "test": "run the test matrix",
    "watch": "run the failed and affected tests on each save, then the rest",
    "list": "print the cells of the matrix",
    "lock": "write, upgrade or check the hashed locks",
    "shell": "open a shell, or run a command, in a cell's environment",
    "env": "dump an environment, safe to paste into a bug report",
    "diff": "compare two dumps, reports or cells",
    "why": "find what broke a cell, and prove it by running",
    "repro": "rebuild a reported environment, and open a shell or run a command in it",
    "licenses": "check third-party licences",
    "check": "run the pull-request checks",
    "report": "merge results into one HTML page",
    "init": "adopt noxrig in a project, with pipelines",
    "bot": "answer bug reports",
    "cache": "make the keys of a shared cache",
    "clean": "remove noxrig's state and stray containers",
}


def build_parser(loaded: list[str]) -> argparse.ArgumentParser:
    """The parser, with the options of the `loaded` commands only: loading one imports it."""
    parser = argparse.ArgumentParser(
        prog="noxrig",
        description="A reproducible build and test harness for Python projects.",
        epilog="Start with `noxrig test` in a project's folder. It needs no configuration.",
    )
    parser.add_argument("--version", action="version", version=f"noxrig {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in loaded:
            module = import_module(f"noxrig.commands.{name}")
            command.set_defaults(run=module.run)
            module.add_arguments(command)
    return parser


def _dispatch(words: list[str]) -> int:
    if "_ARGCOMPLETE" in os.environ:
        import argcomplete

        argcomplete.autocomplete(build_parser(os.environ.get("COMP_LINE", "").split()[1:2]))
    split = words.index("--") if "--" in words else len(words)
    parser = build_parser(words[:1])
    args = parser.parse_args(words[:split] or ["--help"])
    # A command that takes words after `--` declares `rest` as a default.
    if words[split + 1 :]:
        if "rest" not in args:
            parser.error(f"`{args.command}` takes nothing after --")
        args.rest = words[split + 1 :]
    status: int = args.run(args)
    sys.stdout.flush()
    return status


def _complain(error: RigError) -> int:
    print(error.for_user(), file=sys.stderr)
    return error.status


def main(argv: list[str] | None = None) -> int:
    gc.set_threshold(50_000)  # start-up makes many objects and little garbage
    streams.prepare()
    try:
        with private_key.withheld():
            return _dispatch(sys.argv[1:] if argv is None else argv)
    except RigError as error:
        return _complain(error)
    except OSError as error:
        if not streams.is_reader_gone(error):
            return _complain(from_os_error(error))
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141  # what a shell reports for SIGPIPE
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return INTERRUPTED
    finally:
        gc.freeze()  # or the interpreter spends a tenth of a cached run collecting at its exit
