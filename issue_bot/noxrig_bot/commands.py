"""Runs `noxrig bot triage`, `serve`, `sweep` and `check`, and prints their output."""

from __future__ import annotations

import json
import logging
import os
import sys
from collections.abc import Mapping, Sequence
from datetime import datetime, timezone
from pathlib import Path
from textwrap import indent

from noxrig_bot import runner
from noxrig_bot.ci_results import read_results
from noxrig_bot.diagnosis import failed_examples
from noxrig_bot.errors import ForgeError, InputError
from noxrig_bot.fields import Fields
from noxrig_bot.input_files import parse_json, read_input
from noxrig_bot.plans.actions import ActionKind
from noxrig_bot.plans.issues import Plan
from noxrig_bot.settings import RulesFile
from noxrig_bot.tracker.events import is_repo, parse_event

_LARGEST_EVENT = 25 << 20
# A job that has to wait longer goes back in the queue, so that it holds up no other repository's.
_LONGEST_WAIT_IN_SERVICE = 60


def _print_json(content: Mapping[str, object]) -> None:
    print(json.dumps({"schema": 1, **content}, indent=2))


def _plan_json(plan: Plan) -> dict[str, object]:
    diagnosis = plan.diagnosis
    verdicts = diagnosis.verdicts if diagnosis else ()
    return {
        "cause": diagnosis.cause.rule.id if diagnosis and diagnosis.cause else None,
        "fields": (diagnosis.fields if diagnosis else Fields()).as_dict(),
        "actions": [action.as_json() for action in plan.actions],
        "rules": [{"id": v.rule.id, "matched": v.matched, "why": v.why} for v in verdicts],
        "skipped": plan.skipped,
    }


def _print_plan(plan: Plan, dry_run: bool) -> None:
    if diagnosis := plan.diagnosis:
        print("cause:", diagnosis.cause.rule.id if diagnosis.cause else "none known")
        print(
            "fields:",
            ", ".join(f"{name} {value or '?'}" for name, value in diagnosis.fields.as_dict().items()),
        )
    # A live run's log leaves out the reporter's text, which an Actions runner might take for a command.
    if diagnosis and dry_run:
        print("rules:")
        width = max((len(verdict.rule.id) for verdict in diagnosis.verdicts), default=0)
        for verdict in diagnosis.verdicts:
            print(f"  {verdict.rule.id:{width}}  {'yes' if verdict.matched else 'no '}  {verdict.why}")
    if not plan.actions:
        print(f"nothing to do{f': {plan.skipped}' if plan.skipped else ''}")
        return
    print("would do:" if dry_run else "done:")
    for action in plan.actions:
        print(f"  {action}")
        if dry_run and action.kind is ActionKind.COMMENT:
            shown = (part for part in action.value.split("\n\n") if not part.startswith("<!-- noxrig-bot"))
            print(indent("\n\n".join(shown), "    | ", lambda _: True))


def triage(
    event_file: Path,
    rules: RulesFile,
    results: Sequence[Path],
    changed: Sequence[str],
    dry_run: bool,
    as_json: bool,
) -> None:
    event = parse_event(parse_json(read_input(event_file, _LARGEST_EVENT), str(event_file)), str(event_file))
    settings, sections = (
        rules.settings(event.job.repo if event.job else ""),
        read_results(results, event.conclusion),
    )
    reason = runner.reason_to_ignore(event, settings)
    if reason or event.job is None:
        plan = Plan(skipped=reason)
    elif dry_run:
        plan = runner.preview(event.job, event.issue, settings, sections, changed)
    elif not event.job.repo:
        raise InputError(f"{event_file} names no repository", "add `repository.full_name`, or use --dry-run")
    else:
        from noxrig_bot.forges import connect

        with connect(os.environ) as connection:
            plan = runner.handle(connection.forge(event.job.repo), event.job, settings, sections)
    if as_json:
        _print_json(_plan_json(plan))
    else:
        _print_plan(plan, dry_run)


def serve(rules: RulesFile, queue: Path, host: str, port: int, dry_run: bool) -> None:
    from noxrig_bot import service
    from noxrig_bot.forges import connect

    rules.settings("")  # a wrong file should stop the start, not each delivery
    secret = os.environ.get("NOXRIG_BOT_SECRET", "").strip()
    if not secret:
        raise InputError("NOXRIG_BOT_SECRET is not set", "set it to the webhook's secret")
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("noxrig_bot").setLevel(logging.INFO)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns of every burst
    with connect(os.environ, token_needed=not dry_run, longest_wait=_LONGEST_WAIT_IN_SERVICE) as connection:
        try:
            service.serve(connection, rules, secret, queue, host, port, dry_run)
        except ValueError as error:
            raise InputError(f"cannot listen on {host}:{port}: {error}") from None


def _sweep_line(issue: runner.SweepResult, with_repo: bool, dry_run: bool) -> str:
    done = issue.error or ("would " if dry_run else "") + ", ".join(map(str, issue.actions))
    return f"{issue.repo if with_repo else ''}#{issue.number}: {done}"


def _sweep_json(issue: runner.SweepResult) -> dict[str, object]:
    return {
        "repo": issue.repo,
        "number": issue.number,
        "actions": [action.as_json() for action in issue.actions],
        "error": issue.error and issue.error.message,
    }


def sweep(repo: str, rules: RulesFile, dry_run: bool, as_json: bool) -> None:
    """Sweep `repo` or, if that is "", every repository that the GitHub App is installed on."""
    from noxrig_bot.forges import connect, uses_app

    if not is_repo(repo) and (repo or not uses_app(os.environ)):
        raise InputError("the sweep needs a repository", "give --repo OWNER/NAME")
    rules.settings(repo)  # a wrong file should stop the sweep before it signs in
    swept: list[runner.SweepResult] = []
    failed: list[ForgeError] = []
    out = sys.stderr if as_json else sys.stdout
    with connect(os.environ, token_needed=not dry_run) as connection:
        for name in [repo] if repo else connection.repositories():
            try:
                forge, now = connection.forge(name), datetime.now(timezone.utc)
                for issue in runner.sweep(forge, name, rules.settings(name), now, dry_run):
                    swept.append(issue)
                    if issue.error or issue.actions:
                        print(_sweep_line(issue, not repo, dry_run), file=out)
            except ForgeError as error:
                if repo:
                    raise
                print(f"{name}: {error}", file=out)
                failed.append(error)
    changed = [issue for issue in swept if issue.actions]
    print(f"{len(swept)} awaiting a reply, {len(changed)} {'to change' if dry_run else 'changed'}", file=out)
    if as_json:
        _print_json({"issues": [_sweep_json(issue) for issue in swept]})
    if failed:
        raise ForgeError(f"the sweep failed in {len(failed)} of the repositories", failed[0].hint)
    if errors := [issue.error for issue in swept if issue.error]:
        raise ForgeError(f"the forge refused {len(errors)} of the issues", errors[0].hint)


def check(rules: RulesFile, as_json: bool) -> bool:
    """Run every rule's examples, print the outcome, and return whether all passed."""
    settings = rules.settings(os.environ.get("GITHUB_REPOSITORY", ""))
    comments = [rule.comment for rule in settings.rules] + [part.comment for part in settings.components]
    for comment in filter(None, comments):
        settings.render(comment, Fields())
    outcomes = [
        (rule, [f"{example.where}: {why}" for example, why in failed_examples(rule, settings)])
        for rule in settings.rules
    ]
    failed = sum(len(failures) for _, failures in outcomes)
    if as_json:
        _print_json(
            {"rules": [{"id": r.id, "examples": len(r.examples), "failures": f} for r, f in outcomes]}
        )
        return not failed
    for rule, failures in outcomes:
        print(f"{rule.id}: {'FAILED' if failures else 'ok' if rule.examples else 'no examples'}")
        for failure in failures:
            print(f"  {failure}")
    print(f"examples: {sum(len(rule.examples) for rule in settings.rules) - failed} right, {failed} wrong")
    return not failed
