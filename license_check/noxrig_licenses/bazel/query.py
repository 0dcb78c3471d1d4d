"""Runs Bazel's queries, and turns every failure into an error."""

from __future__ import annotations

import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from noxrig_licenses.errors import BadInput, Unavailable

# A wrong command line, a failed analysis and a failed query. Any other status is the machine's fault.
_INPUT_FAULTS = (1, 2, 3, 7, 48)
_LOGIN = re.compile(r"(?<=://)[^/@ ]+@")
_DOWNLOAD_FAULT = re.compile(r"Error downloading|Failed to download|Error accessing registry|Unknown host")


@dataclass(frozen=True)
class Workspace:
    """A folder in a Bazel workspace. `flags` go to `cquery`, after those of the .bazelrc."""

    folder: Path
    flags: tuple[str, ...] = ()

    def query(self, command: str, expression: str, options: list[str], subject: str) -> bytes:
        program = shutil.which("bazel") or shutil.which("bazelisk")
        if program is None:
            raise Unavailable("bazel is not on the PATH", "install Bazel 7 or Bazelisk")
        flags = self.flags if command == "cquery" else ()
        with tempfile.TemporaryDirectory() as scratch:
            # In a file, since a query can outgrow a command line and some launchers split their arguments.
            query = Path(scratch, "query")
            query.write_text(expression, "utf-8")
            fixed = [
                "--nokeep_going",
                "--consistent_labels",
                "--color=no",
                "--curses=no",
                f"--query_file={query}",
            ]
            words = [program, command, *flags, *options, *fixed]
            done = subprocess.run(words, cwd=self.folder, stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode:
            raise _failure(done.returncode, done.stderr.decode("utf-8", "replace"), subject)
        return done.stdout


def quoted(target: str) -> str:
    """Validate a target pattern, and quote it for use in a query."""
    if not re.fullmatch(r'[^\s"-][^\s"]*', target):
        raise BadInput(f"`{target}` is not a Bazel target", "write it like //app:server")
    return f'"{target}"'


def _failure(status: int, log: str, subject: str) -> BadInput | Unavailable:
    lines = log.strip().splitlines()
    said = [line for line in lines if line.startswith(("ERROR", "FATAL", "Error")) and "did NOT" not in line]
    details = "".join(f"\n  {_LOGIN.sub('', line)}" for line in said[:4] or lines[-4:])
    message = f"Bazel could not query {subject} (exit status {status}){details}"
    if status in _INPUT_FAULTS and not _DOWNLOAD_FAULT.search(log):
        return BadInput(message, "check the target's name, and that `bazel build --nobuild` accepts it")
    return Unavailable(message)
