"""`noxrig lock`: writes, upgrades or checks the locks."""

import argparse
import sys
from collections.abc import Sequence

from noxrig import config
from noxrig.commands import options
from noxrig.console import terminal
from noxrig.errors import ProjectError, RigError, UsageError, did_you_mean
from noxrig.locks import differences, lock_set, requirements_file, unused, update, upgrade_table
from noxrig.locks.naming import Target
from noxrig.run import selection
from noxrig.system import interrupts, state, storage
from noxrig.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names", nargs="*", metavar="JOB-OR-CELL", help="names or globs of what to lock (default: everything)"
    )
    options.add_python(parser)
    parser.add_argument("--check", action="store_true", help="exit 1 if a lock is stale; needs no index")
    parser.add_argument("--upgrade", action="store_true", help="move every pin to its newest release")
    parser.add_argument(
        "--upgrade-package",
        action="append",
        default=[],
        metavar="NAME",
        help="upgrade one package, or move it to a version with NAME==1.2",
    )
    parser.add_argument("--pre", action="store_true", help="move to pre-releases where they are newer")
    parser.add_argument("--prune", action="store_true", help="remove the locks that no job uses")
    parser.add_argument("--resolver", choices=["uv", "pip-tools"], default="uv", help="default: uv")
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    packages = tuple(requirements_file.wanted(text, "", "--upgrade-package") for text in args.upgrade_package)
    if args.check and (args.upgrade or args.pre or packages or args.prune):
        what = "prune" if args.prune else "upgrade"
        raise UsageError(f"--check writes nothing, so it cannot {what}", "run the two one after the other")
    workspace = Workspace(config.load(), offline=args.check)
    with interrupts.deferred():
        chosen = selection.select(
            workspace.projects, selection.Selection(args.names, args.python), with_needs=False
        )
        targets = workspace.locks.targets((cell.job, cell.python) for cell in chosen if cell.job.is_locked)
        if args.check:
            _unused(workspace, prune=False)
            return _check(workspace, [target for target in targets if not target.is_state], args.json)
        with storage.file_lock(state.relock_lock(workspace.root)):
            wanted = update.Options(args.upgrade, packages, args.pre, args.resolver == "pip-tools")
            _relock(workspace, targets, wanted, args.json)
            _unused(workspace, args.prune)
    return 0


def _unused(workspace: Workspace, prune: bool) -> None:
    for path in unused.find(workspace.locks):
        if prune:
            (workspace.root / path).unlink()
        said = (
            f"Removed {path}" if prune else f"warning: no job uses {path}; `noxrig lock --prune` removes it"
        )
        print(said, file=sys.stderr)


def _describe(target: Target, status: str, reason: str | None = None) -> dict[str, object]:
    name = target.name
    return {
        "path": target.path,
        "python": str(name.python),
        "jobs": name.jobs,
        "status": status,
        "reason": reason,
    }


def _check(workspace: Workspace, targets: Sequence[Target], as_json: bool) -> int:
    checked = {target: workspace.locks.check(target) for target in targets}
    causes = {target: cause for target, (_, cause) in checked.items()}
    for line in differences.warnings(workspace.locks, {t: lock for t, (lock, _) in checked.items() if lock}):
        print(line, file=sys.stderr)
    if as_json:
        terminal.print_json(
            {"locks": [_describe(t, "stale" if c else "fresh", c) for t, c in causes.items()]}
        )
    if errors := [lock_set.stale_error(target, cause) for target, cause in causes.items() if cause]:
        raise ProjectError("\nerror: ".join(dict.fromkeys(error.message for error in errors)), errors[0].hint)
    print(f"{_count(targets)} fresh.", file=sys.stderr if as_json else sys.stdout)
    return 0


def _relock(workspace: Workspace, targets: Sequence[Target], wanted: update.Options, as_json: bool) -> None:
    try:
        changes = interrupts.in_parallel(
            lambda target: update.upgrade(workspace.locks, target, wanted), targets, update.max_parallel()
        )
        refusals = _refusals(changes, wanted)
    except RigError as error:
        if as_json:
            terminal.print_json({"locks": [], "moves": [], "error": error.message})
        raise
    own = list(dict.fromkeys(target.path for target in targets if target.is_own))
    known = sorted({pin.name for change in changes if not change.target.is_own for pin in change.new.pins})
    for item in wanted.packages:
        if item.name not in known and own:
            raise UsageError(
                f"noxrig does not write {own[0]}", f"upgrade {item.name} with the tool that does"
            )
        if item.name not in known:
            raise UsageError(f"no lock holds {item.name}", did_you_mean(item.name, known) if known else None)
    written = update.write(workspace.locks, changes)
    changes = [change for change in changes if not change.target.is_state]
    moved = upgrade_table.between(changes)
    first = [(workspace.locks.job_of(c.target), c.target.name.python) for c in written if c.old is None]
    # The table alone goes to standard output, to be pasted or piped into a pull request.
    notes = [
        f"Chose for {job.declared_name}: {workspace.projects.requirements(job, python)}."
        for job, python in {job.declared_name: (job, python) for job, python in first}.values()
        if job.requirements is None
    ]
    notes += update.first_lock_notes(changes)
    notes += [f"Updated {change.target.path}" for change in written if change.old is not None]
    if wanted.pip_tools:
        notes.append(
            f"pip-tools resolves for {sys.platform} alone; `noxrig lock` makes these locks universal."
        )
    ours = [target for target in targets if not target.name.own]
    notes = notes if written or (own and not ours) else [f"{_count(ours)} unchanged."]
    notes += [
        f"{path} is fresh. noxrig installs from it, and leaves upgrades to its own tool." for path in own
    ]
    notes += refusals
    notes += differences.warnings(workspace.locks, {change.target: change.new for change in changes})
    print("\n".join(notes), file=sys.stderr)
    if as_json:
        locks = [
            _describe(change.target, "written" if change in written else "unchanged") for change in changes
        ]
        terminal.print_json({"locks": locks, "moves": [move.to_json() for move in moved]})
    elif moved:
        print(upgrade_table.markdown(moved, with_jobs=len(workspace.config.jobs) > 1))


def _refusals(changes: Sequence[update.Change], wanted: update.Options) -> list[str]:
    """Says which locks could not take a version that was asked for. If none could, that is an error."""
    notes = []
    for item in wanted.packages:
        if refusing := [change for change in changes if item in change.refused]:
            if not any(pin.name == item.name for c in changes if item not in c.refused for pin in c.new.pins):
                raise refusing[0].refused[item]
            pythons, jobs = upgrade_table.pythons_and_jobs([change.target.name for change in refusing])
            notes.append(f"warning: {', '.join(jobs)} could not take {item} on Python {', '.join(pythons)}")
            notes.append(refusing[0].refused[item].message.partition("\n")[2])
    return list(filter(None, notes))


def _count(targets: Sequence[Target]) -> str:
    count = len({target.path for target in targets})
    return "The lock is" if count == 1 else f"All {count} locks are"
