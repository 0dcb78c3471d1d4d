"""A container's GPU is seen from inside before a command starts."""

import json

import pytest

from noxrig.executors.container import cdi
from noxrig.executors.container.engine import Capabilities
from noxrig.executors.container.isolation import Isolation
from noxrig.machine.gpus import Gpu

UUID = "GPU-00000000-0000-0000-0000-000000000007"
# noxrig, with an engine that accepts a request for a GPU and ignores it, as Podman does before 5.4.
IGNORING = """
import runpy
from docker import APIClient

create = APIClient.create_container_from_config

def without_devices(self, config, *more, **named):
    config["HostConfig"].pop("DeviceRequests", None)
    return create(self, config, *more, **named)

APIClient.create_container_from_config = without_devices
runpy.run_module("noxrig", run_name="__main__")
"""


def test_a_command_starts_only_where_the_container_has_the_gpu(boxed, libcuda, built_images, tmp_path):
    boxed.write(
        {"bin/nvidia-smi": f"#!/bin/sh\necho '0, {UUID}, NVIDIA T4, 550.54'", "ignoring.py": IGNORING}
    )
    (boxed.root / "bin/nvidia-smi").chmod(0o755)
    # The host's driver works, which must not count for a container.
    driver = libcuda(boxed.root / "driver", [7])
    boxed.env |= {"PATH": f"{boxed.root / 'bin'}:{boxed.env['PATH']}", "LD_LIBRARY_PATH": driver}
    boxed.write({"Dockerfile": "FROM rig-test/python:{python}\nCOPY driver/ /usr/lib/\n"})
    boxed.script("print('it ran')", "device: gpu\njobs: {lacks: {}, has: {image: Dockerfile}}")
    lacks, has = boxed.test(program="ignoring", expect=3).json["cells"]
    built_images.add(has["image"])
    assert lacks["reason"].startswith("no GPU in the container: NVIDIA T4 cannot be used there")
    assert "it ran" not in boxed.read(lacks["log"])
    assert (has["status"], has["gpu"]["uuid"]) == ("passed", UUID)
    assert "opened through CUDA" in boxed.read(has["log"])


@pytest.mark.posix("noxrig starts no container there")
def test_podman_is_asked_by_a_name_that_the_machine_specifies(tmp_path):
    gpu = Gpu("1:0", "MIG-7", "NVIDIA A100 MIG 1g.5gb", "550.54", "GPU-1")
    assert cdi.device_name(gpu, [tmp_path / "absent"]) == "nvidia.com/gpu=MIG-7"
    (tmp_path / "old.yaml").write_text('kind: nvidia.com/gpu\ndevices:\n- name: "1:0"\n- name: all\n')
    assert cdi.device_name(gpu, [tmp_path]) == "nvidia.com/gpu=1:0"
    (tmp_path / "new.json").write_text(json.dumps({"kind": "nvidia.com/gpu", "devices": [{"name": "MIG-7"}]}))
    name = cdi.device_name(gpu, [tmp_path])
    isolation = Isolation(Capabilities(1 << 30, True, True, False, True), gpu=gpu.uuid, cdi_device=name)
    assert isolation.for_command("image", ["python"], {})["HostConfig"]["DeviceRequests"] == [
        {"Driver": "cdi", "DeviceIDs": ["nvidia.com/gpu=MIG-7"]}
    ]
