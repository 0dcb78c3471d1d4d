"""`noxrig check`: runs the pull-request checks."""

import argparse
import os
import sys

from noxrig import checks, config
from noxrig.checks import outcomes, output, settings
from noxrig.checks.context import CheckContext, find_base
from noxrig.commands import options
from noxrig.console import terminal
from noxrig.system import git, interrupts, state, storage
from noxrig.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"The checks, set under `checks` in {config.PATH}: {', '.join(settings.NAMES)}."
    parser.add_argument("--base", metavar="REV", help="compare with this (default: the main branch)")
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    workspace = Workspace(config.load())
    chosen = settings.read(workspace.config)
    context = CheckContext(
        workspace, chosen, find_base(workspace, chosen.base_branch if args.base is None else args.base)
    )
    stream = sys.stderr if args.json else sys.stdout
    result = state.folder(workspace.root) / state.CHECK
    result.unlink(missing_ok=True)  # a run that is cut short must not leave an earlier pass on show
    print(output.heading(context), end="\n\n", file=stream)
    found = []
    with interrupts.deferred(), context.stack:
        for name in settings.NAMES:
            found.append(checks.run(name, context))
            interrupts.check()
            print(output.block(found[-1], stream), file=stream, flush=True)
    if os.environ.get("GITHUB_ACTIONS") == "true":
        prefix = git.prefix(workspace.root) if git.is_checkout(workspace.root) else ""
        stream.writelines(f"{line}\n" for each in found for line in output.for_github(each, prefix))
    print(f"\n{output.totals(found, stream)}", file=stream)
    record = {"base": context.base and context.base.revision, "checks": [each.to_json() for each in found]}
    storage.write_record(result, record)
    if args.json:
        terminal.print_json(record)
    return outcomes.exit_status(found)
