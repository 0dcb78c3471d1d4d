"""Resolves requirements with pip-tools, for the interpreter and platform that run it only."""

import os
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from packaging.version import Version

from noxrig.errors import MachineError, UsageError
from noxrig.locks import index_pages, lockfile, markers
from noxrig.locks.lockfile import Pin
from noxrig.locks.spec import LockSpec
from noxrig.locks.uv_resolver import write
from noxrig.machine import uv
from noxrig.machine.indexes import Indexes
from noxrig.machine.interpreters import Interpreter
from noxrig.system import processes, storage


def resolve(
    root: Path,
    lock_spec: LockSpec,
    indexes: Indexes,
    preferred: Sequence[Pin],
    pre: bool,
    interpreter: Interpreter,
) -> list[Pin]:
    if lock_spec.lowest:
        raise UsageError(
            "pip-tools cannot resolve to the lowest versions", "use `--resolver uv` for this job"
        )
    if unknown := [key.partition("=")[0] for key in lock_spec.recorded_settings if "constraint-" not in key]:
        raise UsageError(
            f"pip-tools cannot obey the project's {unknown[0]}", "use `--resolver uv` for this job"
        )
    # pip takes the highest release on any index. Ruling out the others makes an extra index win, as in uv.
    ruled_out: list[str] = []
    while True:
        pins = _compile(root, lock_spec, indexes, preferred, pre, interpreter, ruled_out)
        owned = {pin: index_pages.versions_on_extra_index(pin.name, indexes) for pin in pins if pin.version}
        owned = {pin: versions for pin, versions in owned.items() if versions}
        strays = [
            pin for pin, versions in owned.items() if Version(pin.version) not in map(Version, versions)
        ]
        if not strays:
            hashes = dict(zip(owned, index_pages.hashes_of(list(owned), indexes), strict=True))
            return [replace(pin, hashes=tuple(sorted(hashes.get(pin, pin.hashes)))) for pin in pins]
        ruled_out += [f"{pin.name}!={pin.version},<={max(map(Version, owned[pin])).public}" for pin in strays]


def _compile(
    root: Path,
    lock_spec: LockSpec,
    indexes: Indexes,
    preferred: Sequence[Pin],
    pre: bool,
    interpreter: Interpreter,
    ruled_out: Sequence[str],
) -> list[Pin]:
    with uv.scratch() as folder:
        output = write(folder / "output.txt", (pin.requirement for pin in preferred if pin.version))
        limits = [*(replace(item, extras=frozenset()) for item in lock_spec.constraints), *ruled_out]
        write(folder / "constraints.in", limits)
        options = [*lock_spec.options, *(["--pre"] if pre else []), "-c constraints.in"]
        argv = [interpreter.executable, "-s", "-m", "piptools", "compile", "--output-file", output]
        argv += [write(folder / "input.in", [*options, *lock_spec.requirements]), "--cache-dir", str(folder)]
        argv += ["--generate-hashes", "--allow-unsafe", "--strip-extras", "--no-config", "--quiet"]
        argv += ["--no-header", "--no-emit-options", "--no-emit-index-url"]
        status, said = processes.capture(argv, root, _variables(indexes))
        if status:
            # pip takes an index that does not answer for one with no releases; asking it again tells which.
            index_pages.hashes_of([Pin(lock_spec.requirements[0].name, "0")], indexes)
            raise uv.failure(f"lock for Python {lock_spec.python}", _reason(uv.without_credentials(said)))
        pins = lockfile.parse(
            Path(output).read_text(encoding="utf-8"), "pip-compile's output", strict=False
        ).pins
    typed = {item.name: item.url for item in lock_spec.requirements if item.url}
    return [
        replace(
            pin, url=typed.get(pin.name, pin.url), marker=markers.simplify(pin.marker, lock_spec.python) or ""
        )
        for pin in pins
        if pin.name not in lock_spec.local
    ]


def _reason(output: str) -> str:
    """Extracts the conflicting requirements from the last line of pip-compile's traceback."""
    before, traceback, after = output.strip().partition("Traceback (most recent call last)")
    return before + (after.splitlines()[-1].partition(": ")[2] if traceback else "")


def _variables(indexes: Indexes) -> dict[str, str]:
    installed = find_spec("piptools")
    if installed is None or installed.origin is None:
        raise MachineError("pip-tools is missing from noxrig's environment", "install noxrig again")
    kept = (
        "PIP_CACHE_DIR",
        "PIP_NO_CACHE_DIR",
        "PIP_RETRIES",
        "PIP_TIMEOUT",
        "PIP_DEFAULT_TIMEOUT",
        "PIP_PROXY",
    )
    env = {name: value for name, value in os.environ.items() if name in kept or not name.startswith("PIP_")}
    ours = {
        # pip-tools is pure Python, so noxrig's copy runs on the other interpreter.
        "PYTHONPATH": str(Path(installed.origin).parent.parent),
        "PYTHONPYCACHEPREFIX": str(storage.user_cache() / "bytecode"),
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_INPUT": "1",
        "PIP_INDEX_URL": indexes.main,
        "PIP_EXTRA_INDEX_URL": " ".join(indexes.extra + indexes.fallback),
        "PIP_FIND_LINKS": " ".join(indexes.find_links),
        "PIP_NO_INDEX": "1" if indexes.no_index else "",
        "PIP_TRUSTED_HOST": " ".join(indexes.trusted_hosts),
        "PIP_CERT": indexes.ca_bundle,
    }
    return {**env, **{name: value for name, value in ours.items() if value}}
