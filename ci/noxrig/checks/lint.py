"""Runs ruff's linter and formatter, with the project's own settings, and changes no file."""

import json
import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path

from noxrig.checks.context import CheckContext
from noxrig.checks.outcomes import Finding, Outcome, judged, skipped
from noxrig.console.terminal import counted
from noxrig.errors import ProjectError
from noxrig.locks import lockfile
from noxrig.locks.lockfile import Lock, Pin
from noxrig.system import command_lines, git, state, storage

# Paths to a command line, which Windows limits to 32,767 characters.
_BATCH = 150
_RUFF_TABLES = re.compile(r"(?ms)^\[+tool\.ruff\b.*?(?=^\[|\Z)")


@dataclass(frozen=True)
class _Ruff:
    program: str
    root: Path

    def __call__(self, *arguments: str, paths: Sequence[str] = (".",)) -> str:
        env = {name: value for name, value in os.environ.items() if not name.startswith("RUFF_")}
        env = {**env, "NO_COLOR": "1", "FORCE_COLOR": "", "CLICOLOR_FORCE": "0"}
        argv = [self.program, *arguments, "--no-cache", "--force-exclude", "--", *paths]
        done = subprocess.run(
            argv, cwd=self.root, env=env, capture_output=True, encoding="utf-8", errors="replace"
        )
        if done.returncode not in (0, 1):
            raise ProjectError(f"ruff could not run:\n{done.stderr.strip()}", "mend what it names")
        return done.stdout

    def relative(self, path: str) -> str:
        return Path(os.path.relpath(self.root / path, self.root)).as_posix()


def run(context: CheckContext) -> Outcome:
    program, version = _program(context)
    ruff = _Ruff(program, context.workspace.root)
    known = set(map(ruff.relative, ruff("check", "--show-files").splitlines()))
    wanted = context.paths if _rules_changed(context) else context.files
    files = [
        path
        for path in wanted
        if path in known and not path.endswith(".toml") and path not in context.settings.lint_ignore
    ]
    if not files:
        return skipped("there is no Python file" if context.changed is None else "no Python file changed")
    findings: list[Finding] = []
    for batch in (files[start : start + _BATCH] for start in range(0, len(files), _BATCH)):
        linted, unreadable = _lint(ruff, batch)
        findings += linted
        if context.settings.lint_format and (readable := [p for p in batch if p not in unreadable]):
            findings += _format(ruff, readable)
    return judged(findings, f"{counted(len(files), 'file')}, ruff {version}")


def _lint(ruff: _Ruff, files: Sequence[str]) -> tuple[list[Finding], set[str]]:
    """The findings, and the files that ruff could not parse."""
    findings, unreadable = [], set()
    options = ["--no-fix", "--no-fix-only", "--output-format=json"]
    for entry in json.loads(ruff("check", *options, paths=files)):
        path, code, mend = ruff.relative(entry["filename"]), entry["code"] or "", entry["fix"] or {}
        if not re.fullmatch(r"[A-Z]+\d+", code) or code in ("E902", "E999"):
            unreadable.add(path)
            fix = "make it valid Python, saved as UTF-8"
        elif mend.get("applicability") == "safe":
            fix = f"run `ruff check --fix {_word(path)}`"
        else:
            fix = mend.get("message") or f"`ruff rule {code}` explains it"
        line = (entry["location"] or {}).get("row") or 1
        findings.append(Finding(path, line, f"{code} {entry['message']}".strip(), fix))
    return findings, unreadable


def _format(ruff: _Ruff, files: Sequence[str]) -> Iterator[Finding]:
    diff = ruff("format", "--diff", paths=files)
    for name, start, same in re.findall(r"(?m)^--- .*\n\+\+\+ (.*)\n@@ -(\d+).*\n((?: .*\n)*)", diff):
        path = ruff.relative(re.sub(r":cell \d+$", "", name))
        line = max(1, int(start) + same.count("\n"))
        yield Finding(path, line, "not formatted as ruff would", f"run `ruff format {_word(path)}`")


def _word(path: str) -> str:
    return command_lines.quote(f"./{path}" if path.startswith("-") else path)


def _rules_changed(context: CheckContext) -> bool:
    """Whether ruff's settings changed, in which case every file has to be linted."""
    root = context.workspace.root
    for path in context.changed or ():
        name = path.rpartition("/")[2]
        if name in ("ruff.toml", ".ruff.toml"):
            return True
        if name == "pyproject.toml" and context.base:
            old = git.attempt(root, "show", f"{context.base.fork}:./{path}") or ""
            new = (root / path).read_text("utf-8-sig", "replace") if (root / path).is_file() else ""
            before, after = ("".join(_RUFF_TABLES.findall(text)).split() for text in (old, new))
            if before != after:
                return True
    return False


def _program(context: CheckContext) -> tuple[str, str]:
    """Returns the path and version of the ruff that a lock pins, or else of noxrig's own."""
    from ruff import find_ruff_bin  # type: ignore[import-untyped]

    own, pin = metadata.version("ruff"), _pinned(context)
    if pin is None or pin.version == own:
        return find_ruff_bin(), own
    from noxrig.environments.virtualenv import Environment
    from noxrig.executors.host import HostExecutor

    workspace, folder = context.workspace, state.cell_folder(context.workspace.root, "ruff.check")
    context.stack.enter_context(storage.file_lock(state.cell_lock(workspace.root, folder.name)))
    folder.mkdir(parents=True, exist_ok=True)
    environment = Environment(
        folder / "env",
        HostExecutor(workspace.machine.interpreters.own(), folder),
        workspace.root,
        workspace.machine.indexes(),
    )
    environment.prepare(Lock((replace(pin, marker=""),)))
    return str(environment.scripts / "ruff"), pin.version


def _pinned(context: CheckContext) -> Pin | None:
    for path in reversed(context.paths):
        if re.search(r"_lock_3_\d+\.txt$", path) and context.line_of_pin(path, "ruff"):
            lock = lockfile.read(context.workspace.root, path, strict=False) or Lock()
            if any(job in context.workspace.config.jobs for job in lock.jobs):
                return next((pin for pin in lock.pins if pin.name == "ruff"), None)
    return None
