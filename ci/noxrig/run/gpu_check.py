"""Checks from inside a cell that CUDA can use the GPU that the cell holds."""

from collections.abc import Mapping

from noxrig import scripts
from noxrig.errors import Unavailable
from noxrig.machine import gpus
from noxrig.machine.gpus import Gpu
from noxrig.run.open_cell import OpenCell
from noxrig.system.processes import Command

# Seconds. Waking a large machine's GPUs can take most of a minute.
TIMEOUT = 120
_HINTS = {
    True: "mend the driver, and check that the job's `env` does not put another libcuda on the library path",
    False: "install the NVIDIA Container Toolkit; Podman ignores the request before version 5.4",
}


def confirm(opened: OpenCell, gpu: Gpu, env: Mapping[str, str]) -> str:
    """Runs the probe with a command's variables, in the executor's session. Returns a line for the log."""
    output = bytearray()
    argv = [opened.environment().python, "-I", "-S", "-c", scripts.source("gpu_probe"), "use"]
    ended = opened.executor.run(Command(argv, opened.folder, env, TIMEOUT), output.extend)
    answer = gpus.probe_answer(output)
    if answer is None:
        fault = "CUDA did not answer" if ended.timed_out else f"the check ended with status {ended.status}"
    elif gpu.uuid in answer.get("listed", ""):
        return f"noxrig: GPU {gpu}, seen by nvidia-smi only, as {answer['error']}"
    elif "error" in answer:
        fault = answer["error"]
    elif not answer["devices"]:
        fault = "CUDA finds no device"
    elif not gpu.has_uuid(other := answer["devices"][0]["uuid"]):
        fault = f"CUDA offers another device, {other}"
    else:
        return f"noxrig: GPU {gpu}, opened through CUDA"
    on_host = opened.executor.on_host
    place = "the cell" if on_host else "the container"
    raise Unavailable(f"no GPU in {place}: {gpu.model} cannot be used there: {fault}", _HINTS[on_host])
