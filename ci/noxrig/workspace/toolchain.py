"""Identifies the host's programs and compilers that a cell uses, for its fingerprint."""

import os
from collections.abc import Mapping, Sequence

from noxrig.config import Job
from noxrig.machine.host import Machine
from noxrig.machine.interpreters import Interpreter
from noxrig.machine.programs import digest, system_program
from noxrig.system import command_lines
from noxrig.system.manifests import Manifest


def programs(job: Job, search_path: str) -> dict[str, str]:
    """A digest of each program of the machine's that a command starts, such as `make`."""
    names = {argv[0] for argv in job.commands()}
    found = {
        name: _located(name) if os.path.isabs(name) else system_program(name, search_path) for name in names
    }
    return {name: digest(path)[:16] for name, path in found.items() if path and os.path.isfile(path)}


def _located(path: str) -> str:
    return command_lines.which(path, "") or path  # on Windows, the name may lack its `.exe`


def compilers(
    machine: Machine, interpreter: Interpreter, manifests: Sequence[Manifest], env: Mapping[str, str]
) -> dict[str, str]:
    compiles = any(manifest.has_compiled_sources for manifest in manifests)
    usual = {"CC": interpreter.compiler or "cl", "CXX": "c++"} if compiles else {}
    named = {**usual, **{name: env[name] for name in ("CC", "CXX", "FC") if env.get(name)}}
    if usual and any(path.endswith("Cargo.toml") for manifest in manifests for path in manifest.entries):
        named["rustc"] = "rustc"
    return {name: machine.compiler(command, env["PATH"], env=env) for name, command in named.items()}
