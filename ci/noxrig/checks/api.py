"""Finds public names and parameters that this branch removed or changed, without running its code."""

import os
import re
import sys
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import griffe
from griffe import BreakageKind, ParameterKind

from noxrig import config
from noxrig.checks import public_names
from noxrig.checks.context import CheckContext
from noxrig.checks.outcomes import Finding, Outcome, judged, skipped
from noxrig.checks.public_names import PublicApi
from noxrig.project import packages
from noxrig.system import git, revisions

_FAULTS = {
    BreakageKind.PARAMETER_REMOVED: "the parameter `{old.name}` of {name} was removed",
    BreakageKind.PARAMETER_MOVED: "the parameter `{old.name}` of {name} was moved",
    BreakageKind.PARAMETER_CHANGED_KIND: "the parameter `{old.name}` of {name} is now {new.kind.value}",
    BreakageKind.PARAMETER_CHANGED_REQUIRED: "the parameter `{old.name}` of {name} is now required",
    BreakageKind.PARAMETER_ADDED_REQUIRED: "{name} requires a new parameter, `{new.name}`",
}
# These break some callers only, and reading the source cannot tell which.
_DOUBTS = {
    BreakageKind.OBJECT_CHANGED_KIND: "{name} changed from {old.value} to {new.value}",
    BreakageKind.CLASS_REMOVED_BASE: "{name} lost a base class",
}
_UNNAMED = (ParameterKind.positional_only, ParameterKind.var_positional, ParameterKind.var_keyword)
_RENAMINGS = (
    BreakageKind.PARAMETER_REMOVED,
    BreakageKind.PARAMETER_ADDED_REQUIRED,
    BreakageKind.PARAMETER_CHANGED_KIND,
)
_COMPILED = (".pyx", ".c", ".cc", ".cpp")
_INCIDENTAL = ("__repr__", "__str__", "__del__", "__post_init__", "__slots__")


class _Break(NamedTuple):
    member: Any
    message: str
    doubtful: bool = False


def run(context: CheckContext) -> Outcome:
    workspace, root = context.workspace, context.workspace.root
    head = git.attempt(root, "rev-parse", "--verify", "--quiet", "HEAD") if git.is_checkout(root) else None
    commit = context.base.fork if context.base else head
    if commit is None:
        return skipped("there is no commit to compare with")
    since = context.base.revision if context.base else "HEAD"
    blobs = _blobs(root, commit)
    projects = dict.fromkeys(
        p for job in workspace.config.jobs.values() for p in workspace.projects.built(job)
    )
    old: dict[str, str] = {}
    new: dict[str, str] = {}
    for project in projects:
        name = workspace.projects.metadata(project).name
        old.update(packages.find(project, name, list(blobs)))
        new.update(packages.find(project, name, context.paths))
    if not old:
        return skipped(f"there is no package at {since}" if projects else "no job builds a package")
    if context.changed is not None and not any(
        path.endswith(public_names.SOURCES) for path in context.changed
    ):
        return skipped("no Python file changed")
    new = {**old, **new}  # what is still in its place counts, whatever has come to lie beside it
    then = _contents(root, {path: blob for path, blob in blobs.items() if public_names.module_of(path, old)})
    files = (path for path in context.paths if public_names.module_of(path, new) and (root / path).is_file())
    with tempfile.TemporaryDirectory(prefix="noxrig-", ignore_cleanup_errors=True) as scratch:
        tops = [Path(scratch).resolve() / side for side in ("old", "new")]
        before = public_names.read(then, old, tops[0])
        after = public_names.read({path: (root / path).read_bytes() for path in files}, new, tops[1])
        unknown = {*before.unparsed, *after.unparsed, *_compiled(context, new)}
        findings = [
            Finding(*_place(found.member, tops), found.message, _fix(found.member.path), found.doubtful)
            for found in _breaks(before, after)
            if found.member.path not in context.settings.api_ignore and not _rests_on(found.member, unknown)
        ]
    return judged([*findings, *_unparsed(context, before, after)], f"{', '.join(old)}, against {since}")


def _blobs(root: Path, commit: str) -> dict[str, str]:
    """Returns the git blob id of each regular file in the commit, outside submodules."""
    files = revisions.files_at(root, commit).items()
    plain = ((path, blob) for path, blob in files if blob.mode.startswith("100") and not blob.within)
    return {path: blob.id for path, blob in plain if ".." not in path.split("/")}


def _contents(root: Path, blobs: Mapping[str, str]) -> dict[str, bytes]:
    """Reads blobs from git. `git archive` would obey `export-ignore`, and a work tree writes to .git."""
    data = git.raw_output(root, "cat-file", "--batch", feed="\n".join(blobs.values()).encode())
    at, found = 0, {}
    for path in blobs:
        start = data.index(b"\n", at) + 1
        at = start + int(data[at:start].split()[2]) + 1
        found[path] = data[start : at - 1]
    return found


def _unparsed(context: CheckContext, before: PublicApi, after: PublicApi) -> Iterator[Finding]:
    """Reports modules that cannot be parsed. Only a syntax error that this branch added is a failure."""
    workspace = context.workspace
    oldest = min(
        python.minor for job in workspace.config.jobs.values() for python in workspace.projects.pythons(job)
    )
    too_new = oldest > sys.version_info.minor
    for name, fault in {**before.unparsed, **after.unparsed}.items():
        if name in context.settings.api_ignore or fault.path not in (context.changed or [fault.path]):
            continue
        fix = "mend its syntax" if name in after.unparsed else "compare it with the base yourself"
        if too_new:
            fix = f"run noxrig itself on Python 3.{oldest} or later, or {fix}"
        where = "" if name in after.unparsed else " at the base"
        message = f"{name} cannot be parsed{where}, so its API is not known: {fault.cause}"
        yield Finding(fault.path, fault.line, message, fix, too_new or name in before.unparsed)


def _compiled(context: CheckContext, found: Mapping[str, str]) -> Iterator[str]:
    """Modules whose only source is in another language."""
    for stem, suffix in map(os.path.splitext, context.paths):
        if suffix in _COMPILED and not any(
            (context.workspace.root / f"{stem}{e}").exists() for e in ("", *public_names.SOURCES)
        ):
            yield from filter(None, [public_names.module_of(f"{stem}.py", found)])


def _rests_on(member: Any, modules: Collection[str]) -> bool:
    if member.is_alias:
        return member.parent.path in modules or member.target_path.rpartition(".")[0] in modules
    return member.module.path in modules


def _breaks(before: PublicApi, after: PublicApi) -> Iterator[_Break]:
    for name, package in before.packages.items():
        if name not in after.packages:
            yield _removal(package, None)
            continue
        now = after.packages[name].modules_collection
        for breakage in griffe.find_breaking_changes(package, after.packages[name]):
            member, words = breakage.obj, _FAULTS.get(breakage.kind) or _DOUBTS.get(breakage.kind)
            if breakage.kind is BreakageKind.OBJECT_REMOVED:
                if not _is_incidental(member):
                    yield _removal(member, _at(now, member.path.rpartition(".")[0]))
            elif words and not _only_renames(breakage, package):
                message = words.format(name=member.path, old=breakage.old_value, new=breakage.new_value)
                yield _Break(member, message, breakage.kind in _DOUBTS)
        for module in public_names.modules(package):
            if not any(part.startswith("_") for part in module.path.split(".")):
                yield from _broken_exports(module, _at(now, module.path))


def _broken_exports(module: Any, now: Any) -> Iterator[_Break]:
    """Finds names that still appear in a module but no longer resolve, or that left `__all__`."""
    for name, member in module.members.items() if now and not now.is_alias else ():
        if not member.is_public or name not in now.members:
            continue
        kept = now.members[name]
        if _dangles(kept, module.modules_collection) and not _dangles(member, module.modules_collection):
            yield _Break(kept, f"{kept.path} was removed: there is no {kept.target_path}")
        elif name in (module.exports or ()) and now.exports is not None and name not in now.exports:
            yield _Break(kept, f"{kept.path} is no longer in `__all__`", doubtful=True)


def _dangles(member: Any, earlier: Any) -> bool:
    """Whether the name is imported from a module that lacks it, or that was removed since `earlier`."""
    if not member.is_alias:
        return False
    home, _, name = member.target_path.rpartition(".")
    source = _at(member.modules_collection, home)
    if source is None or source.is_alias:
        return source is None and _at(earlier, home) is not None
    open_ended = any(each == "__getattr__" or each.endswith("*") for each in source.members)
    return name not in source.members and not open_ended


def _at(collection: Any, path: str) -> Any:
    try:
        return collection[path]
    except (KeyError, ValueError, griffe.GriffeError):
        return None


def _removal(member: Any, parent: Any) -> _Break:
    lazy = parent and not parent.is_alias and parent.is_module and "__getattr__" in parent.members
    if lazy and re.search(rf"\b{re.escape(member.name)}\b", parent.source):
        return _Break(member, f"{member.path} was removed, unless `__getattr__` gives it", doubtful=True)
    return _Break(member, f"{member.path} was removed")


def _is_incidental(member: Any) -> bool:
    """Whether removing this special method, such as `__repr__`, breaks no caller."""
    if not member.parent.is_class:
        return False
    bare = member.name == "__init__" and member.is_function and len(member.parameters) == 1
    return bool(bare or member.name in _INCIDENTAL)


def _only_renames(breakage: Any, package: Any) -> bool:
    """Whether the change only renames `self`, `*args` or a positional-only parameter."""
    if breakage.kind not in _RENAMINGS:
        return False
    try:
        earlier = package.modules_collection[breakage.obj.path].parameters
    except (KeyError, AttributeError, griffe.GriffeError):
        return False
    parameter = breakage.old_value or breakage.new_value
    own = earlier if breakage.old_value else breakage.obj.parameters
    at = [each.name for each in own].index(parameter.name)
    if parameter.kind in _UNNAMED[1:]:
        return all(any(p.kind is parameter.kind for p in side) for side in (earlier, breakage.obj.parameters))
    if at >= min(len(earlier), len(breakage.obj.parameters)):
        return False
    was, now = earlier[at], breakage.obj.parameters[at]
    bound = not at and breakage.obj.parent.is_class and "staticmethod" not in breakage.obj.labels
    positional = now.kind in (ParameterKind.positional_only, ParameterKind.positional_or_keyword)
    # `__name` is the older way to mark a parameter as positional-only.
    unnamed = bound or was.kind in _UNNAMED or was.name.startswith("__")
    return unnamed and positional and (was.required or not now.required)


def _place(member: Any, tops: Sequence[Path]) -> tuple[str, int]:
    """Returns the member's file and line. For a removed member, they are those of the base."""
    file = member.parent.filepath if member.is_alias else member.filepath
    file = file[0] if isinstance(file, list) else file
    top = next(top for top in tops if file.is_relative_to(top))
    return file.relative_to(top).as_posix(), (member.alias_lineno if member.is_alias else member.lineno) or 1


def _fix(name: str) -> str:
    return f"keep it working, or if the break is meant, add `{name}` to `checks.api.ignore` in {config.PATH}"
