"""Finds the machine's NVIDIA GPUs, and reserves each for one cell at a time across processes."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from noxrig.errors import MachineError
from noxrig.system import interrupts, storage

QUERY = ("--query-gpu=index,uuid,name,driver_version", "--format=csv,noheader")


@dataclass(frozen=True)
class Gpu:
    index: str
    uuid: str
    model: str
    driver: str

    @property
    def kind(self) -> str:
        return f"{self.model}, driver {self.driver}"


def discover(timeout: float = 20) -> list[Gpu]:
    """The GPUs that the caller may use. Raises an error that says why where there is none."""
    hint = "run this cell on a machine with an NVIDIA GPU, or mark its job `optional: true`"
    program = shutil.which("nvidia-smi")
    if program is None:
        raise MachineError("no GPU: nvidia-smi is not installed", hint)
    query = [program, *QUERY]
    try:
        done = subprocess.run(query, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        raise MachineError("no GPU: nvidia-smi did not answer", hint) from None
    lines = (done.stdout + done.stderr).decode(errors="replace").strip().splitlines()
    found = listed(lines)
    if done.returncode or not found:
        raise MachineError(f"no GPU: {lines[0] if lines else 'nvidia-smi lists none'}", hint)
    allowed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if allowed is not None and not (found := visible(found, allowed)):
        raise MachineError(f"no GPU: CUDA_VISIBLE_DEVICES is `{allowed}`", "unset it, or name a GPU in it")
    return found


def listed(lines: Sequence[str]) -> list[Gpu]:
    """Parses nvidia-smi's output for `QUERY`."""
    rows = [[field.strip() for field in line.split(",")] for line in lines]
    return [
        Gpu(row[0], row[1], ", ".join(row[2:-1]), row[-1])
        for row in rows
        if len(row) > 3 and row[0].isdigit()
    ]


def visible(gpus: Sequence[Gpu], allowed: str) -> list[Gpu]:
    """Filters GPUs by a CUDA_VISIBLE_DEVICES value, which CUDA reads up to its first bad entry."""
    found = []
    for word in map(str.strip, allowed.split(",")):
        named = [
            gpu
            for gpu in gpus
            if word == gpu.index or (word.startswith("GPU-") and gpu.uuid.startswith(word))
        ]
        if len(named) != 1:
            break
        found += named
    return list(dict.fromkeys(found))


@contextmanager
def held(gpus: Sequence[Gpu]) -> Iterator[Gpu]:
    """Waits until one of these GPUs is free, and reserves it for the block."""
    # Not TMPDIR, which differs between the users and runners that share a machine.
    folder = Path(os.environ.get("PROGRAMDATA", "") if os.name == "nt" else "/tmp", "noxrig-gpus")
    with suppress(FileExistsError):
        folder.mkdir()
        folder.chmod(0o1777)
    while True:
        for gpu in gpus:
            with storage.try_file_lock(folder / storage.digest(gpu.uuid)[:16]) as got:
                if got:
                    yield gpu
                    return
        interrupts.sleep(0.1)
