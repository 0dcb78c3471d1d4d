"""What a command in a container may do, and how its ends are reported."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from noxrig.executors.container.isolation import Capabilities, Isolation

DESCRIBE = """
import getpass, grp, json, os, socket
from multiprocessing import shared_memory

block = shared_memory.SharedMemory(create=True, size=200 << 20)
for start in range(0, block.size, 4096):
    block.buf[start] = 1
block.close(), block.unlink()
open(os.path.expanduser("~/note"), "w").close()
with socket.create_server(("localhost", 0)) as server:
    socket.create_connection(("localhost", server.getsockname()[1])).close()
status = dict(line.split(":", 1) for line in open("/proc/self/status"))
limit = next(filter(os.path.exists, ["/sys/fs/cgroup/pids.max", "/sys/fs/cgroup/pids/pids.max"]))
facts = {
    "user": [os.getuid(), getpass.getuser(), grp.getgrgid(os.getgid()).gr_name],
    "capabilities": int(status["CapBnd"], 16),
    "routes": open("/proc/net/route").readlines()[1:],
    "own address": socket.gethostbyname(socket.gethostname()),
    "init": open("/proc/1/comm").read(),
    "processes": int(open(limit).read()),
    "sees the checkout": os.path.exists("../../../../check.py"),
    "env": dict(os.environ),
}
json.dump(facts, open("facts.json", "w"))
"""


def test_a_cell_is_confined_and_its_shared_memory_follows_its_limit(boxed, engine):
    boxed.script(DESCRIBE, "memory: 1g\noutputs: [facts.json]\nenv: {ASKED: 'a b=c'}")
    boxed.write({"docker/config.json": '{"proxies": {"default": {"httpProxy": "http://127.0.0.1:9"}}}'})
    cell = boxed.test(env={"UNASKED": "1", "DOCKER_CONFIG": str(boxed.root / "docker")}).cell
    facts = json.loads(boxed.read(f".noxrig/out/{boxed.cell}/facts.json"))
    env = facts.pop("env")
    assert "init" in facts.pop("init")
    assert facts.pop("user")[0] == os.getuid()
    assert facts == {
        "capabilities": 0,
        "routes": [],
        "own address": "127.0.0.1",
        "processes": 4096,
        "sees the checkout": False,
    }
    assert (env["ASKED"], env["CUDA_VISIBLE_DEVICES"]) == ("a b=c", "")
    assert not {"UNASKED", "http_proxy", "HTTP_PROXY"} & set(env)
    assert cell["image"] == engine.inspect_image(f"rig-test/python:{boxed.python}")["Id"]


def test_a_user_unknown_to_the_image_has_a_name_and_a_home_and_needs_no_root_to_clean(boxed, tmp_path):
    socket = os.environ["DOCKER_HOST"].removeprefix("unix://")
    if os.getuid() or not shutil.which("setpriv") or not os.path.exists(socket):
        pytest.skip("taking another uid needs root, setpriv and a local socket")
    boxed.script(DESCRIBE, "outputs: [facts.json]").run("lock")
    subprocess.run(["chown", "-R", "12345:12345", tmp_path], check=True)
    # The one capability lets this user read a Python and a temporary folder that are private to root.
    switch = ["setpriv", "--reuid=12345", "--regid=12345", f"--groups={os.stat(socket).st_gid}"]
    switch += ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    env = {**boxed.env, "HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}

    def run(word):
        argv = [*switch, sys.executable, "-m", "noxrig", word]
        done = subprocess.run(argv, cwd=boxed.root, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    run("test")
    facts = json.loads(boxed.read(f".noxrig/out/{boxed.cell}/facts.json"))
    assert facts["user"] == [12345, "noxrig", "noxrig"]
    assert {path.lstat().st_uid for path in boxed.root.rglob("*")} == {12345}
    run("clean")
    assert not (boxed.root / ".noxrig").exists()


def test_each_way_to_end_has_its_own_reason(boxed):
    boxed.write({"plain.sh": "echo hello\n"}).script(
        "",
        """
        memory: 64m
        jobs:
          greedy: {command: "python -c 'b\\"x\\" * (1 << 30)'"}
          killed: {command: "python -c 'import os; os.kill(os.getpid(), 9)'"}
          status: {command: "sh -c 'exit 137'"}
          script: {command: ./plain.sh}
        """,
    )
    reasons = {cell["job"]: cell["reason"] for cell in boxed.test(expect=1).json["cells"]}
    assert reasons == {
        "greedy": "killed: out of memory at 64 MiB, the job's `memory`",
        "killed": "`python` was killed by SIGKILL",
        "status": "`sh` exited with 137",
        "script": "cannot start plain.sh: Permission denied",
    }


def test_commands_share_temporary_files_but_no_process_and_their_output_keeps_its_order(boxed):
    first = "sleep 1000 & echo $! > /tmp/child; for n in 1 2 3; do echo out$n; echo error$n >&2; done"
    second = "test -s /tmp/child && ! kill -0 $(cat /tmp/child) && head -c 3000000 /dev/zero | tr '\\0' x"
    boxed.write({"first.sh": first, "second.sh": second})
    boxed.script("", "jobs: {test: {command: [sh first.sh, sh second.sh]}}")
    log = boxed.read(boxed.test().cell["log"])
    assert "out1\nerror1\nout2\nerror2\nout3\nerror3\n" in log
    assert "x" * 3_000_000 in log


@pytest.fixture
def listed_gpu(tmp_path):
    """Variables under which nvidia-smi lists a GPU."""
    program = tmp_path / "bin" / "nvidia-smi"
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\necho '0, GPU-{tmp_path.parent.name}-absent, NVIDIA T4, 550.54'\n")
    program.chmod(0o755)
    return {"PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}"}


@pytest.mark.posix("the stand-in for nvidia-smi is a shell script")
def test_a_gpu_job_whose_tests_all_skip_themselves_is_no_pass(project, listed_gpu, no_libcuda):
    project.write({"test_it.py": "import pytest\ndef test_it(): pytest.skip('no CUDA')"})
    project.config("python: HERE\nproject: null\ndevice: gpu")
    for _ in range(2):
        cell = project.test(expect=1, env=listed_gpu).cell
        assert (cell["cached"], cell["reason"]) == (False, "no test ran: every test was skipped")


def test_a_gpu_that_the_engine_cannot_give_is_never_replaced_by_the_cpu(boxed, listed_gpu):
    boxed.script("print('it ran')", "device: gpu\njobs: {may: {optional: true}, must: {}}")
    done = boxed.test(expect=3, env=listed_gpu)
    may, must = done.json["cells"]
    assert (may["status"], must["status"]) == ("skipped", "error")
    assert must["reason"].startswith("no GPU in containers: ")
    assert "it ran" not in boxed.read(must["log"])


@pytest.mark.posix("noxrig starts no container there")
def test_a_gpu_cell_asks_for_its_own_gpu_alone_and_a_cpu_cell_for_none():
    from docker.types import DeviceRequest

    capabilities = Capabilities(1 << 30, limits_memory=True, limits_processes=True, rootless=False)
    asked = {"NVIDIA_VISIBLE_DEVICES": "all"}
    cpu = Isolation(capabilities).for_command("image", ["python"], asked)
    gpu = Isolation(capabilities, gpu="GPU-1").for_command("image", ["python"], asked)
    assert "DeviceRequests" not in cpu["HostConfig"]
    assert (cpu["Env"], gpu["Env"]) == (["NVIDIA_VISIBLE_DEVICES=void"], ["NVIDIA_VISIBLE_DEVICES=GPU-1"])
    (request,) = gpu["HostConfig"]["DeviceRequests"]
    by_the_sdk = DeviceRequest(device_ids=["GPU-1"], capabilities=[["gpu", "compute", "utility"]])
    assert {"Count": 0, "Options": {}, **request} == by_the_sdk
