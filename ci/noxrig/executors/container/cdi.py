"""Names a GPU as the Container Device Interface does, which is how Podman is asked for one."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from noxrig.machine.gpus import Gpu

FOLDERS = (Path("/etc/cdi"), Path("/var/run/cdi"))


def device_name(gpu: Gpu, folders: Sequence[Path] = FOLDERS) -> str:
    """By UUID, unless the machine's specifications name the GPU only by index, as older toolkits' do."""
    names: set[str] = set()
    for file in (file for folder in folders for file in folder.glob("*")):
        with suppress(OSError):
            if b"nvidia.com/gpu" in (text := file.read_bytes()):
                names.update(name.decode() for name in re.findall(rb"""\bname"?: *["']?([\w:-]+)""", text))
    return f"nvidia.com/gpu={gpu.index if gpu.uuid not in names and gpu.index in names else gpu.uuid}"
