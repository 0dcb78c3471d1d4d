"""Finds the machine's NVIDIA GPUs, and reserves each for one cell at a time across processes."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from noxrig import scripts
from noxrig.errors import MachineError
from noxrig.system import interrupts, storage

QUERY = ("--query-gpu=index,uuid,name,driver_version", "--format=csv,noheader")
# Only this lists MIG devices, each under its GPU.
LIST = ("-L",)
_MIG_MODES = ("--query-gpu=uuid,mig.mode.current", "--format=csv,noheader")
_MIG_DEVICE = re.compile(r"\s*MIG +(\S+) +Device +(\d+): \(UUID: (MIG-\S+)\)")


@dataclass(frozen=True)
class Gpu:
    """A whole GPU, or one MIG device of a GPU that is divided."""

    index: str  # as nvidia-smi counts; `0:1` is the second MIG device of the first GPU
    uuid: str
    model: str
    driver: str
    parent: str | None = None  # the UUID of a MIG device's GPU

    def __str__(self) -> str:
        return f"{self.model} ({self.uuid})"

    @property
    def kind(self) -> str:
        return f"{self.model}, driver {self.driver}"

    def has_uuid(self, bare: str) -> bool:
        """Whether CUDA means this device by a UUID. Drivers before 470 name a MIG device by its GPU."""
        return bare.lower() in self.uuid.lower()

    def describe(self) -> dict[str, str]:
        return {"model": self.model, "uuid": self.uuid, "driver": self.driver}


def discover(timeout: float = 20) -> list[Gpu]:
    """The GPUs that the caller may use. Raises an error that says why where there is none."""
    hint = "run this cell on a machine with an NVIDIA GPU, or mark its job `optional: true`"
    program = shutil.which("nvidia-smi")
    if program is None:
        raise MachineError("no GPU: nvidia-smi is not installed", hint)

    def ask(arguments: Sequence[str]) -> tuple[int, str]:
        argv = [program, *arguments]
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout)
        return done.returncode, (done.stdout + done.stderr).decode(errors="replace").strip()

    try:
        (status, rows), (_, listing), (_, modes) = interrupts.in_parallel(ask, [QUERY, LIST, _MIG_MODES], 3)
    except subprocess.TimeoutExpired:
        raise MachineError("no GPU: nvidia-smi did not answer", hint) from None
    found = parse_nvidia_smi(rows, listing)
    if status or not found:
        raise MachineError(f"no GPU: {(rows or 'nvidia-smi lists none').splitlines()[0]}", hint)
    found = visible(found, os.environ)
    if not found:
        allowed = os.environ["CUDA_VISIBLE_DEVICES"]
        raise MachineError(f"no GPU: CUDA_VISIBLE_DEVICES is `{allowed}`", "unset it, or name a GPU in it")
    # In MIG mode, CUDA cannot use the GPU itself.
    if not (found := [gpu for gpu in found if f"{gpu.uuid}, Enabled" not in modes]):
        raise MachineError(
            "no GPU: MIG is on, with no MIG device", "make one with `nvidia-smi mig -cgi … -C`"
        )
    return found


def parse_nvidia_smi(rows: str, listing: str) -> list[Gpu]:
    """Parses nvidia-smi's output for `QUERY` and for `LIST`. MIG devices take the place of their GPU."""
    divided: dict[str, list[re.Match[str]]] = {}
    parts: list[re.Match[str]] = []
    for line in listing.splitlines():
        if whole := re.match(r"GPU \d+: .*\(UUID: (\S+)\)", line):
            parts = divided[whole[1]] = []
        elif part := _MIG_DEVICE.match(line):
            parts.append(part)
    found = []
    for row in ([field.strip() for field in line.split(",")] for line in rows.splitlines()):
        if len(row) > 3 and row[0].isdigit():
            gpu = Gpu(row[0], row[1], ", ".join(row[2:-1]), row[-1])
            found += [
                Gpu(f"{gpu.index}:{part[2]}", part[3], f"{gpu.model} MIG {part[1]}", gpu.driver, gpu.uuid)
                for part in divided.get(gpu.uuid, ())
            ] or [gpu]
    return found


def visible(gpus: Sequence[Gpu], env: Mapping[str, str]) -> list[Gpu]:
    """Filters GPUs by CUDA_VISIBLE_DEVICES, which CUDA reads up to its first bad entry."""
    if "CUDA_VISIBLE_DEVICES" not in env:
        return list(gpus)
    words = [word.strip() for word in env["CUDA_VISIBLE_DEVICES"].split(",")]
    found: list[Gpu] = []
    for word in words:
        named = [gpu for gpu in gpus if _is_named(gpu, word)]
        if len({gpu.uuid if word.startswith("MIG-") else gpu.parent or gpu.uuid for gpu in named}) != 1:
            break
        found += named
    # nvidia-smi counts in the order of the PCI bus. CUDA, unless told to, counts the fastest first.
    orders_agree = env.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID" or len({gpu.model for gpu in gpus}) == 1
    if found and len(set(found)) < len(gpus) and any(map(str.isdecimal, words)) and not orders_agree:
        return _as_cuda_counts(gpus, env)
    return list(dict.fromkeys(found))


def probe_answer(output: bytes | bytearray) -> dict[str, Any] | None:
    """Finds what the script `gpu_probe` printed."""
    for line in output.decode(errors="replace").splitlines():
        if line.startswith('{"gpu_probe"'):
            return dict(json.loads(line)["gpu_probe"])
    return None


def _is_named(gpu: Gpu, word: str) -> bool:
    if word.startswith(("GPU-", "MIG-")):
        return any(uuid.startswith(word) for uuid in (gpu.uuid, gpu.parent or ""))
    return word == gpu.index.partition(":")[0]


def _as_cuda_counts(gpus: Sequence[Gpu], env: Mapping[str, str]) -> list[Gpu]:
    """Asks CUDA which devices these variables show. A guess could take a GPU that is someone else's."""
    answer = None
    with suppress(subprocess.TimeoutExpired):
        argv = [sys.executable, "-I", "-S", "-c", scripts.source("gpu_probe")]
        answer = probe_answer(subprocess.run(argv, env=env, capture_output=True, timeout=60).stdout)
    if answer is None or "error" in answer:
        raise MachineError(
            f"cannot tell which GPU CUDA_VISIBLE_DEVICES={env['CUDA_VISIBLE_DEVICES']} means: "
            f"the GPUs differ, and {answer['error'] if answer else 'CUDA did not answer'}",
            "name the GPU by its UUID, or set CUDA_DEVICE_ORDER=PCI_BUS_ID",
        )
    return [gpu for device in answer["devices"] for gpu in gpus if gpu.has_uuid(device["uuid"])]


@contextmanager
def reserve(gpus: Sequence[Gpu]) -> Iterator[Gpu]:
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
