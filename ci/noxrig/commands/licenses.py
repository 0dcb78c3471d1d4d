"""`noxrig licenses`: checks third-party licences, from locks or from a Bazel graph."""

import argparse
import sys
from pathlib import Path

from noxrig import config, licensing
from noxrig.errors import UsageError
from noxrig.machine.python_versions import Python
from noxrig.workspace import Workspace
from noxrig_licenses import FORMATS, Report, conclusion, render, starter_policy


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--lock", type=Path, metavar="FILE", help="check this pinned requirements file instead"
    )
    source.add_argument(
        "--bazel", metavar="TARGET", help="check this target's graph; flags for Bazel follow --"
    )
    parser.add_argument("--python", metavar="X.Y", help="check only what this Python would install")
    parser.add_argument(
        "--bazel-licenses", metavar="TARGET", help="compare with the licence files that this target gathers"
    )
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--format", type=str.lower, choices=FORMATS, help="default: table")
    output.add_argument("--json", dest="format", action="store_const", const="json", help="--format json")
    parser.set_defaults(rest=[])


def run(args: argparse.Namespace) -> int:
    report = _check(args)
    name = args.format or "table"
    # As bytes, so that a redirected file is the same on every system.
    sys.stdout.buffer.write(render(report, name).encode())
    sys.stdout.buffer.flush()
    if name != "table":
        print(conclusion(report), end="", file=sys.stderr)
    if not report.judged and report.findings:
        offer = f"\nTo judge them, add a policy to {config.PATH}. Here is one to start from:\n\n"
        print(offer + starter_policy(report), end="", file=sys.stdout if name == "table" else sys.stderr)
    return 0 if report.passed else 1


def _check(args: argparse.Namespace) -> Report:
    if args.bazel is not None:
        if args.python:
            raise UsageError("`--python` has no meaning with `--bazel`")
        return licensing.check_bazel(config.load(), args.bazel, args.bazel_licenses, args.rest)
    if args.bazel_licenses is not None or args.rest:
        given = "flags after --" if args.rest else "`--bazel-licenses`"
        raise UsageError(f"{given} can only follow `--bazel TARGET`")
    python = Python.parse(args.python) if args.python else None
    if args.lock:
        return licensing.check_file(config.load(), args.lock, python)
    return licensing.check_project(Workspace(config.load()).locks, python)
