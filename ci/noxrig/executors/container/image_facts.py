"""Finds out an image's Python, programs and user accounts, and caches them by image id."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from noxrig import scripts
from noxrig.errors import MachineError
from noxrig.executors.container.isolation import caller
from noxrig.executors.container.ownership import Owner
from noxrig.machine.interpreters import Interpreter
from noxrig.machine.python_versions import Python
from noxrig.system import interrupts, storage

USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
SECONDS = 120
_IN_TURN = "import sys\nfor source in sys.argv[1:]: exec(source, {'__name__': '__main__'})"


@dataclass(frozen=True)
class Image:
    name: str
    id: str
    variables: Mapping[str, str] = field(hash=False)
    # The command of its HEALTHCHECK.
    health: tuple[str, ...]

    @classmethod
    def read(cls, name: str, facts: Mapping[str, Any]) -> Image:
        config = facts.get("Config") or {}
        kind, *check = (config.get("Healthcheck") or {}).get("Test") or ["NONE"]
        pairs = (entry.partition("=") for entry in config.get("Env") or ())
        health = ("/bin/sh", "-c", *check) if kind == "CMD-SHELL" else tuple(check)
        return cls(name, facts["Id"], {key: value for key, _, value in pairs}, health)


@dataclass(frozen=True)
class ImageFacts:
    interpreter: Interpreter
    # The paths of the programs on its PATH that are no part of a Python installation.
    programs: Sequence[str]
    # The paths of those that are.
    tools: Sequence[str]
    passwd: str
    group: str


def of(owner: Owner, image: Image, python: Python) -> ImageFacts:
    sources = [scripts.source("image_probe"), scripts.source("interpreter_probe")]
    key = storage.digest(image.id, str(python), caller()[0], sources)
    memo = storage.user_cache() / "images" / f"{key[:24]}.json"
    with suppress(OSError, TypeError, KeyError):
        if record := storage.read_record(memo):
            return ImageFacts(**{**record, "interpreter": Interpreter(**record["interpreter"])})
    found = _search(owner, image, python, sources)
    with suppress(OSError):
        storage.write_record(memo, asdict(found))
    return found


def _search(owner: Owner, image: Image, python: Python, sources: list[str]) -> ImageFacts:
    faults = []
    for program in (str(python) if python.pypy else f"python{python}", "python3", "python"):
        said = _output(owner, image, [program, "-I", "-c", _IN_TURN, *sources])
        try:
            interpreter = Interpreter.from_probe(said)
            facts = json.loads(said.splitlines()[-2])
        except (ValueError, IndexError):
            if "No such file" not in said:
                faults.append(said.strip().rpartition("\n")[2].rpartition(")] ")[2][:200])
            continue
        if interpreter.name == str(python):
            return ImageFacts(interpreter, **facts)
        faults.append(f"its `{program}` is {interpreter.name}")
    raise MachineError(
        f"the image {image.name} has no Python {python}" + "".join(f": {fault}" for fault in faults[:1]),
        f'use an image with one on its PATH that every user may run; in `image`, "{{python}}" is {python}',
    )


def _output(owner: Owner, image: Image, argv: list[str]) -> str:
    from noxrig.executors.container import streams
    from noxrig.executors.container.isolation import Isolation

    settings = Isolation(owner.engine.capabilities).for_command(image.id, argv, {})
    said = {streams.OUT: b"", streams.ERROR: b""}
    deadline = time.monotonic() + SECONDS
    with (
        owner.container(settings, f"start {image.name}") as container,
        streams.started(owner.engine, container) as opened,
    ):
        while not opened.ended:
            interrupts.check()
            if time.monotonic() > deadline:
                raise MachineError(f"`{argv[0]}` in the image {image.name} did not answer")
            for number, data in opened.read():
                said[number] = (said.get(number, b"") + data)[-(1 << 22) :]
    return (said[streams.OUT] or said[streams.ERROR]).decode(errors="replace")
