"""`noxrig bot`: the issue bot's command line."""

import argparse
import os
from pathlib import Path

import noxrig_bot
from noxrig.errors import MachineError, UsageError

__all__ = ["add_arguments", "run"]

_ACTIONS = {
    "triage": "handle one event, inside GitHub or Gitea Actions",
    "serve": "handle events as a webhook service",
    "sweep": "mark, then close, issues whose reporters stay silent",
    "check": "check a rules file and run its examples",
}
_VARIABLES = (
    "The forge is GitHub with GITHUB_TOKEN, or as an app with NOXRIG_BOT_APP_ID and NOXRIG_BOT_APP_KEY; "
    "or Gitea with GITEA_URL and GITEA_TOKEN."
)


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError("must be a number from 0 to 65535")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", title="actions", required=True)
    triage, serve, sweep, check = (
        actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for name, summary in _ACTIONS.items()
    )
    triage.add_argument("--event", metavar="FILE", type=Path, required=True, help="the event, as JSON")
    triage.add_argument(
        "--results",
        metavar="PATH",
        type=Path,
        action="append",
        default=[],
        help="the JSON of `noxrig check` or `noxrig test`, or a folder of such files; may be repeated",
    )
    triage.add_argument(
        "--changed",
        metavar="PATH",
        action="append",
        default=[],
        help="with --dry-run, a path that the pull request changes; may be repeated",
    )
    serve.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    serve.add_argument("--port", type=_port, default=8080, help="the port (default: %(default)s)")
    serve.add_argument(
        "--queue", metavar="FILE", type=Path, default="noxrig-bot.db", help="the queue (default: %(default)s)"
    )
    sweep.add_argument(
        "--repo",
        metavar="OWNER/NAME",
        help="the repository (default: $GITHUB_REPOSITORY, else all of a GitHub App's)",
    )
    for action in (triage, serve, sweep, check):
        action.add_argument(
            "--rules", metavar="FILE", type=Path, help="settings and rules, over the defaults"
        )
    for action in (triage, serve, sweep):
        action.add_argument(
            "--dry-run", action="store_true", help="show what would be done, and change nothing"
        )
        action.epilog = _VARIABLES
    serve.epilog = f"{_VARIABLES} NOXRIG_BOT_SECRET is the webhook's secret."
    for action in (triage, sweep, check):
        action.add_argument("--json", action="store_true", help="print one JSON object")


def _dispatch(args: argparse.Namespace) -> bool:
    rules = noxrig_bot.RulesFile.read(args.rules)
    if args.action == "triage":
        if args.changed and not args.dry_run:
            raise UsageError("--changed is for --dry-run", "a live run asks the forge which paths changed")
        noxrig_bot.triage(args.event, rules, args.results, args.changed, args.dry_run, args.json)
    elif args.action == "serve":
        noxrig_bot.serve(rules, args.queue, args.host, args.port, args.dry_run)
    elif args.action == "sweep":
        noxrig_bot.sweep(args.repo or os.environ.get("GITHUB_REPOSITORY", ""), rules, args.dry_run, args.json)
    return args.action != "check" or noxrig_bot.check(rules, args.json)


def run(args: argparse.Namespace) -> int:
    try:
        return 0 if _dispatch(args) else 1
    except noxrig_bot.InputError as error:
        raise UsageError(error.message, error.hint) from None
    except noxrig_bot.ForgeError as error:
        raise MachineError(error.message, error.hint) from None
