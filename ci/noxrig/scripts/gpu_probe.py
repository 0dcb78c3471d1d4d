"""Prints, as JSON, the devices that CUDA offers this process, in CUDA's order.

With the argument `use`, it also makes a context on the first, as a program that computes there would.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import uuid
from typing import Any


class Refused(Exception):
    """A call to the driver failed."""


def through_cuda(use: bool) -> list[dict[str, Any]]:
    import ctypes

    cuda = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")

    def call(name: str, *arguments: object) -> None:
        status = getattr(cuda, name)(*arguments)
        if status:
            text = ctypes.c_char_p()
            if hasattr(cuda, "cuGetErrorString"):
                cuda.cuGetErrorString(status, ctypes.byref(text))
            said = (text.value or b"unknown error").decode(errors="replace")
            raise Refused(f"{name} failed: {said} ({status})")

    call("cuInit", 0)
    count, found = ctypes.c_int(), []
    call("cuDeviceGetCount", ctypes.byref(count))
    for ordinal in range(count.value):
        device, raw = ctypes.c_int(), ctypes.create_string_buffer(16)
        call("cuDeviceGet", ctypes.byref(device), ordinal)
        # Only the second version, from CUDA 11.4 on, gives a MIG device's own UUID.
        call("cuDeviceGetUuid_v2" if hasattr(cuda, "cuDeviceGetUuid_v2") else "cuDeviceGetUuid", raw, device)
        found.append({"uuid": str(uuid.UUID(bytes=raw.raw))})
        if use and not ordinal:
            call("cuDevicePrimaryCtxRetain", ctypes.byref(ctypes.c_void_p()), device)
    return found


def through_nvidia_smi() -> str:
    """The devices that nvidia-smi lists, or nothing where it cannot load CUDA's library either."""

    def ask(*arguments: str) -> str:
        done = subprocess.run(["nvidia-smi", *arguments], stdin=subprocess.DEVNULL, capture_output=True)
        return "" if done.returncode else done.stdout.decode(errors="replace")

    try:
        if re.search(r"CUDA (UMD )?Version *: *(N/A|ERR)", ask()):
            return ""
        return ask("-L") + ask("--query-gpu=index,uuid,name,driver_version", "--format=csv,noheader")
    except OSError:
        return ""


def probe(use: bool) -> dict[str, Any]:
    try:
        return {"devices": through_cuda(use)}
    except Refused as error:
        return {"error": str(error)}
    except (ImportError, OSError, AttributeError) as error:
        # This Python has no ctypes, or the library is not on the usual path, as on NixOS.
        return {"error": f"CUDA's library cannot be loaded: {error}", "listed": through_nvidia_smi()}


if __name__ == "__main__":
    print("\n" + json.dumps({"gpu_probe": probe("use" in sys.argv[1:])}))
