"""Warns that the branch is behind its base."""

from noxrig.checks.context import CheckContext
from noxrig.checks.outcomes import Finding, Outcome, judged, skipped
from noxrig.console.terminal import counted
from noxrig.system import command_lines, git


def run(context: CheckContext) -> Outcome:
    root, base = context.workspace.root, context.base
    if base is None:
        return skipped("there is no other branch to compare with" if git.is_checkout(root) else "not in git")
    behind = int(git.output(root, "rev-list", "--count", "--end-of-options", base.revision, "^HEAD", "--"))
    if not behind:
        return judged([], f"up to date with {base.revision}")
    remote = base.revision.partition("/")[0]
    known = remote in git.output(root, "remote").splitlines()
    fetch = f"git fetch {command_lines.quote(remote)} && " if known else ""
    message = f"this branch is {counted(behind, 'commit')} behind {base.revision}"
    fix = f"run `{fetch}git rebase {command_lines.quote(base.revision)}`"
    return judged([Finding("", 0, message, fix, True)])
