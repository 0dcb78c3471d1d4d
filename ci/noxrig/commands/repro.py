"""`noxrig repro`: rebuilds a reported environment, and opens a shell or runs a command in it."""

import argparse
import sys

from noxrig import config
from noxrig.commands import options
from noxrig.config import Device, ExecutorKind
from noxrig.console import terminal
from noxrig.dumps import extraction
from noxrig.errors import UsageError
from noxrig.repro import reported_environment
from noxrig.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "A command goes after --: noxrig repro issue.md -- python bug.py"
    parser.set_defaults(rest=[])
    text = "a dump, or any text that holds one or a `pip freeze` or `pip list` listing; `-` for stdin"
    parser.add_argument("file", metavar="FILE", help=text)
    options.add_executor(parser)
    text = "for docker: a Dockerfile or an image's name, in which {python} is filled in"
    parser.add_argument("--image", help=text)
    options.add_python(parser)
    text = "build releases that have no wheel, which runs their code on this machine"
    parser.add_argument("--allow-source", action="store_true", help=text)


def run(args: argparse.Namespace) -> int:
    executor = args.executor or (ExecutorKind.DOCKER if args.image else ExecutorKind.HOST)
    if args.image and executor is ExecutorKind.HOST:
        raise UsageError("`--image` is for containers", "leave out `--executor host`")
    if len(args.python) > 1:
        raise UsageError("a report is rebuilt on one Python", "give `--python` once")
    report, workspace = extraction.read(args.file), Workspace(config.load())
    jobs = sorted(workspace.config.jobs.values(), key=lambda job: job.device is Device.GPU)
    image = args.image or next((job.image for job in jobs if job.image), None)
    choices = reported_environment.Choices(executor, image, next(iter(args.python), None), args.allow_source)
    return reported_environment.enter(workspace, report, choices, args.rest, _say)


def _say(text: str) -> None:
    print(terminal.printable(text), file=sys.stderr)
