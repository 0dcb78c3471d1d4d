"""Collects a dump from a live environment: an interpreter on this machine, or a cell."""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from noxrig import scripts
from noxrig.dumps import package_faults
from noxrig.dumps.model import Dump, python_and_os
from noxrig.dumps.redaction import Redactor, shown_variables
from noxrig.errors import MachineError, UsageError
from noxrig.machine import gpus
from noxrig.project.declarations import normalise
from noxrig.scripts import environment_probe
from noxrig.system import command_lines, processes, storage
from noxrig.system.processes import Command, Exit
from noxrig.system.version import __version__

if TYPE_CHECKING:
    from noxrig.environments.virtualenv import Environment

Answers = Mapping[str, Mapping[str, Any]]
_COMPILERS = ("cc", "cxx", "fc", "rustc", "nvcc")
# Seconds that an interpreter may take, beyond what its tools may.
_PATIENCE = 5.0


def of_interpreter(named: str | None) -> Dump:
    """Dumps the named interpreter, or else the one in use, with secrets redacted."""
    python = _located(named) if named else _in_use()
    commands = _commands(os.environ)
    with ThreadPoolExecutor() as pool:
        tools, commit = pool.submit(environment_probe.tools, commands), pool.submit(_ask_git, Path.cwd())
        output = bytearray()
        try:
            command = Command([python, "-B", environment_probe.__file__], Path.cwd(), os.environ, _PATIENCE)
            ended = processes.run(command, output.extend)
        except OSError as error:
            raise UsageError(f"cannot start {python}: {error.strerror}", "name a Python's program") from None
    found = _parsed(output)
    if found is None and named and not ended.timed_out:
        said = Redactor(os.environ).text(output.decode(errors="replace").strip().rpartition("\n")[2][:200])
        raise UsageError(f"{named} is not a working Python, 3.8 or later" + (f": {said}" if said else ""))
    dump = _assembled(
        {**(found or environment_probe.machine()), "tools": tools.result()}, commands, os.environ, ended
    )
    dump = replace(dump, noxrig=__version__, variables=shown_variables(os.environ))
    return Redactor(os.environ).dump(_with_commit(dump, commit.result()))


def within(environment: Environment, cwd: Path, env: Mapping[str, str]) -> Dump:
    """Dumps what a command in this environment sees. The result is not redacted yet."""
    commands, output = _commands(env), bytearray()
    folder = environment.folder.with_name("survey")  # a container sees only the cell's folder
    storage.write_together(
        {
            folder / f"{name}.py": scripts.source(name).encode()
            for name in ("environment_probe", "interpreter_probe")
        }
    )
    argv = [environment.python, "-B", str(folder / "environment_probe.py"), json.dumps(commands)]
    ended = environment.executor.run(
        Command(argv, cwd, env, environment_probe.PATIENCE + _PATIENCE), output.extend
    )
    return _assembled(_parsed(output) or {}, commands, env, ended)


def with_commit(dump: Dump, folder: Path) -> Dump:
    return _with_commit(dump, _ask_git(folder))


def _located(named: str) -> str:
    """Finds the Python given as a path, a program name, a version or an environment's folder."""
    path = os.path.expanduser(named)
    inner = [os.path.join(path, name) for name in ("bin/python", "bin/python3", "Scripts/python.exe")]
    found = next(filter(os.path.isfile, [path, *inner]), None) or shutil.which(path)
    if found is None and re.fullmatch(r"(pypy)?3\.\d+t?", named):
        from noxrig.machine.interpreters import Interpreters
        from noxrig.machine.python_versions import Python

        return Interpreters().require(Python.parse(named)).executable
    if found is None:
        raise MachineError(f"there is no Python at {named}", "name its program, such as .venv/bin/python")
    return os.path.abspath(found)


def _in_use() -> str:
    """Finds the user's active Python. If pipx or uv installed noxrig, that is not noxrig's own."""
    with suppress(KeyError, MachineError):
        return _located(os.environ["VIRTUAL_ENV"])
    marks = ("pipx_metadata.json", "uv-receipt.toml", "../../CACHEDIR.TAG")
    if any(Path(sys.prefix, mark).exists() for mark in marks):
        return shutil.which("python") or shutil.which("python3") or sys.executable
    return sys.executable


def _with_commit(dump: Dump, answers: Answers) -> Dump:
    """Adds the commit and dirty flag from git's output, if git ran."""
    answer = answers.get("git", {"status": 1, "output": ""})
    commit = _first(r"(?m)^# branch\.oid (\w+)", answer["output"])
    dirty = bool(_first(r"(?m)^([12u?] )", answer["output"])) if commit else None
    late = [f"git did not answer in {environment_probe.PATIENCE:g} s"] if answer["status"] is None else []
    return replace(dump, git={"commit": commit, "dirty": dirty}, notes=[*late, *dump.notes])


def _ask_git(folder: Path) -> Answers:
    status = ["status", "--porcelain=v2", "--branch", "--no-ahead-behind"]
    return environment_probe.tools({"git": ["git", "--no-optional-locks", "-C", str(folder), *status]})


def _commands(env: Mapping[str, str]) -> dict[str, list[str]]:
    def compiler(variable: str, usual: str) -> list[str]:
        with suppress(ValueError):
            return [*(command_lines.split(env.get(variable, "")) or [usual]), "--version"]
        return [usual, "--version"]

    homes = filter(None, [env.get("CUDA_HOME"), env.get("CUDA_PATH")])
    nvcc = next((path for home in homes if (path := command_lines.which("nvcc", Path(home, "bin")))), "nvcc")
    commands = {
        "cc": compiler("CC", "cc"),
        "cxx": compiler("CXX", "c++"),
        "fc": compiler("FC", "gfortran"),
        "rustc": ["rustc", "--version"],
        "nvcc": [nvcc, "--version"],
        **({} if os.name == "nt" else {"unlisted nvcc": ["/usr/local/cuda/bin/nvcc", "--version"]}),
        "gpus": ["nvidia-smi", *gpus.QUERY],
        "gpu list": ["nvidia-smi", *gpus.LIST],
        "driver": ["nvidia-smi"],
    }
    return {**commands, "sysctl": ["sysctl", "machdep.cpu"]} if sys.platform == "darwin" else commands


def _parsed(output: bytearray) -> dict[str, Any] | None:
    for line in reversed(output.decode(errors="replace").splitlines()):
        with suppress(ValueError):
            if line.startswith('{"os"'):
                return dict(json.loads(line))
    return None


def _assembled(
    found: Mapping[str, Any], commands: Mapping[str, Sequence[str]], env: Mapping[str, str], ended: Exit
) -> Dump:
    answers = found.get("tools", {})
    said = {name: answer["output"] for name, answer in answers.items() if answer["status"] == 0}
    said.setdefault("nvcc", said.get("unlisted nvcc", ""))
    devices, notes = gpus.parse_nvidia_smi(said.get("gpus", ""), said.get("gpu list", "")), []
    try:
        devices = gpus.visible(devices, env)
    except MachineError as error:
        notes.append(error.message)
    driver = _first(r"CUDA (?:UMD )?Version *: *(\d+\.\d+)", said.get("driver", ""))
    dump = Dump(
        os=found.get("os"),
        cpu=_with_sysctl(found["cpu"], said.get("sysctl", "")) if "cpu" in found else None,
        memory=found.get("memory"),
        gpus=[{"model": device.model, "driver": device.driver} for device in devices],
        cuda={"toolkit": _first(r"release (\d+\.\d+)", said["nvcc"]), "driver": driver},
        compilers={
            name: line.strip() for name in _COMPILERS if (line := _first(r"(.*\d\.\d.*)", said.get(name, "")))
        },
        notes=[*notes, *_notes(answers, commands)] if "tools" in found else [],
    )
    if "interpreter" not in found:
        fate = "did not answer in time" if ended.timed_out else f"failed with status {ended.status}"
        return replace(dump, python={}, notes=[f"the interpreter {fate}", *dump.notes])
    copies = found["distributions"]
    packages = {normalise(copy["name"]): copy["version"] for copy in reversed(copies) if copy["name"]}
    return replace(
        dump,
        packages=dict(sorted(packages.items())),
        origins={normalise(copy["name"]): copy["origin"] for copy in copies if copy["origin"]} or None,
        warnings=package_faults.find(copies, packages, found["markers"], driver),
        **python_and_os(found["interpreter"], found["os"]),
    )


def _first(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text)
    return match[1] if match else None


def _with_sysctl(cpu: Mapping[str, Any], text: str) -> dict[str, Any]:
    """Adds the CPU model and flags from `sysctl` output, since macOS has no /proc."""
    flags = " ".join(re.findall(r"cpu\.(?:leaf7_)?features: (.*)", text)).lower().replace("avx1.0", "avx")
    model = _first(r"brand_string: (.*)", text)
    return {
        **cpu,
        "model": model or cpu["model"],
        "flags": sorted(flags.replace(".", "_").split()) or cpu["flags"],
    }


def _notes(answers: Answers, commands: Mapping[str, Sequence[str]]) -> list[str]:
    found: dict[str, str] = {}
    for name, answer in answers.items():
        program = os.path.basename(commands[name][0])
        if answer["status"] is None:
            found[program] = f"{program} did not answer in {environment_probe.PATIENCE:g} s"
        elif answer["status"]:
            reason = answer["output"].strip().partition("\n")[0][:200]
            found[program] = f"{program} failed: {reason or 'status ' + str(answer['status'])}"
    programs = {name: os.path.basename(argv[0]) for name, argv in commands.items()}
    missing = sorted(set(programs.values()) - {programs[name] for name in answers})
    return [*found.values(), *([f"not installed: {', '.join(missing)}"] if missing else [])]
