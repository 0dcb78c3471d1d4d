"""A script stands in for nvidia-smi, with the output that its manual gives for `--query-gpu` and `-L`."""

import os

import pytest

from noxrig.machine import gpus

HOLD = """
import os, sys, time
mine = os.path.join(sys.argv[1], os.environ["CUDA_VISIBLE_DEVICES"])
os.mkdir(mine)  # fails where another cell has this GPU
time.sleep(0.5)
os.rmdir(mine)
print("on", os.environ["CUDA_VISIBLE_DEVICES"])
"""


@pytest.fixture
def fit(tmp_path, project, no_libcuda):
    if os.name == "nt":
        pytest.skip("not on Windows: a shell script stands in for a program")

    def fit(count, driver="550.54"):
        rows = "".join(
            f"echo '{n}, GPU-{n}-{tmp_path.parent.name}-{tmp_path.name}, NVIDIA T4, {driver}'\n"
            for n in range(count)
        )
        program = tmp_path / "bin" / "nvidia-smi"
        program.parent.mkdir(exist_ok=True)
        program.write_text("#!/bin/sh\n" + (rows or "echo 'No devices were found'; exit 6\n"))
        program.chmod(0o755)
        project.env["PATH"] = f"{program.parent}{os.pathsep}{os.environ['PATH']}"

    return fit


def test_with_no_gpu_a_required_cell_is_exit_3_and_an_optional_one_is_skipped(project, fit):
    fit(0)
    project.script("print('ran')", "jobs: {cpu: {}, may: {device: gpu, optional: true}, must: {device: gpu}}")
    _, may, must = project.test(expect=3).json["cells"]
    assert (may["status"], must["status"]) == ("skipped", "error")
    assert may["reason"] == must["reason"] == "no GPU: No devices were found"
    assert must["log"] is None
    project.test("cpu", "may")


def test_cells_never_share_a_gpu_even_across_projects(project, new_project, fit, tmp_path):
    fit(2)
    other = new_project("other")
    other.env = project.env
    runs = [
        one.script(HOLD, "device: gpu\njobs: {a: {}, b: {}, c: {}}").start(
            "test", "-j", "3", "--", str(tmp_path)
        )
        for one in (project, other)
    ]
    assert ["3 passed" in run.communicate()[0] for run in runs] == [True, True]


def test_the_callers_visible_devices_are_respected(project, fit, tmp_path):
    fit(2)
    project.script(HOLD, "device: gpu")
    assert "on GPU-1-" in project.test("--", str(tmp_path), env={"CUDA_VISIBLE_DEVICES": "1"}).err
    assert "CUDA_VISIBLE_DEVICES" in project.test(env={"CUDA_VISIBLE_DEVICES": ""}, expect=3).cell["reason"]


def test_another_driver_misses_the_cache(project, fit):
    fit(1)
    project.script("", "device: gpu").test()
    assert project.test().cell["cached"]
    fit(1, driver="570.1")
    assert project.test().cell["miss"] == "the GPU changed"


def test_a_required_job_is_not_excused_by_the_optional_one_that_it_needs(project, fit):
    fit(0)
    project.script("", "jobs: {cpu: {}, may: {device: gpu, optional: true}, must: {needs: may}}")
    assert project.test(expect=3).cells[f"must-{project.python}"]["status"] == "error"


def uuid(number, kind="GPU"):
    return f"{kind}-00000000-0000-0000-0000-{number:012x}"


ROWS = f"0, {uuid(1)}, NVIDIA T4, 550.54\n1, {uuid(2)}, NVIDIA A100, 550.54"
WHOLE = f"GPU 0: NVIDIA T4 (UUID: {uuid(1)})\nGPU 1: NVIDIA A100 (UUID: {uuid(2)})"
DIVIDED = f"""{WHOLE}
  MIG 3g.20gb     Device  0: (UUID: {uuid(3, "MIG")})
  MIG 1g.5gb      Device  1: (UUID: {uuid(4, "MIG")})"""


@pytest.fixture
def smi(tool, no_libcuda):
    def write(listing=WHOLE, modes="", cuda="12.4"):
        answers = {"-L": listing, "*mig.mode*": modes, "--query-gpu=*": ROWS, "*": f"CUDA Version: {cuda}"}
        cases = "".join(f"{pattern}) echo '{text}' ;;\n" for pattern, text in answers.items())
        tool("nvidia-smi", f'case "$1" in\n{cases}esac')

    return write


def test_a_result_names_the_gpu_that_cuda_opened(project, smi, libcuda, tmp_path):
    smi()
    project.env |= {"LD_LIBRARY_PATH": libcuda(tmp_path / "lib", [2, 1]), "CUDA_VISIBLE_DEVICES": uuid(2)}
    cell = project.script("print('it ran')", "device: gpu").test().cell
    assert cell["gpu"] == {"model": "NVIDIA A100", "uuid": uuid(2), "driver": "550.54"}
    assert project.read(cell["log"]).startswith(f"noxrig: GPU NVIDIA A100 ({uuid(2)}), opened through CUDA")
    assert "on NVIDIA A100" in project.run("test").out
    assert project.test().cell["gpu"] == cell["gpu"]
    project.run("report")
    assert "on NVIDIA A100" in project.read(".noxrig/report.html")


@pytest.mark.parametrize(
    ("driver", "said"),
    [
        ({"devices": [9]}, "cuInit failed: no CUDA-capable device is detected (100)"),
        ({"devices": [1], "context": 46}, "busy or unavailable (46)"),
        ({"devices": [9], "ignores_variable": True}, "CUDA offers another device"),
        (None, "CUDA's library cannot be loaded"),
    ],
)
def test_no_command_starts_where_cuda_cannot_use_the_gpu(project, smi, libcuda, tmp_path, driver, said):
    smi(cuda="12.4" if driver else "N/A")
    project.env["CUDA_VISIBLE_DEVICES"] = uuid(1)
    if driver:
        project.env["LD_LIBRARY_PATH"] = libcuda(tmp_path / "lib", **driver)
    done = project.script("print('it ran')", "device: gpu\njobs: {may: {optional: true}, must: {}}").test(
        expect=3
    )
    assert [(cell["status"], cell["gpu"]) for cell in done.json["cells"]] == [
        ("skipped", None),
        ("error", None),
    ]
    assert all(said in cell["reason"] for cell in done.json["cells"])
    assert b"it ran\n" not in project.state_bytes()


def test_a_shell_command_needs_the_gpu_and_a_dump_only_warns(project, smi, libcuda, tmp_path):
    smi()
    project.env |= {"LD_LIBRARY_PATH": libcuda(tmp_path / "lib", [9]), "CUDA_VISIBLE_DEVICES": uuid(1)}
    project.script("", "device: gpu")
    assert "no GPU in the cell" in project.run("shell", "test", "--", "python", "-V", expect=3).err
    assert "warning: no GPU in the cell" in project.run("env", "test").err


def test_a_cell_holds_one_mig_device(project, smi, libcuda, tmp_path):
    smi(DIVIDED, modes=f"{uuid(1)}, [N/A]\n{uuid(2)}, Enabled")
    project.env["LD_LIBRARY_PATH"] = libcuda(tmp_path / "lib", [3, 4, 1])
    project.env["CUDA_VISIBLE_DEVICES"] = uuid(4, "MIG")
    done = project.script("import os; print('on', os.environ['CUDA_VISIBLE_DEVICES'])", "device: gpu").test()
    assert done.cell["gpu"]["model"] == "NVIDIA A100 MIG 1g.5gb"
    assert f"on {uuid(4, 'MIG')}" in done.err
    assert project.run("env", "--json").json["gpus"] == [
        {"model": "NVIDIA A100 MIG 1g.5gb", "driver": "550.54"}
    ]
    smi(modes=f"{uuid(2)}, Enabled")
    cell = project.test(env={"CUDA_VISIBLE_DEVICES": uuid(2)}, expect=3).cell
    assert cell["reason"] == "no GPU: MIG is on, with no MIG device"


@pytest.mark.parametrize(
    ("allowed", "expected"),
    [
        (None, ["0", "1:0", "1:1"]),
        ("1", ["1:0", "1:1"]),
        (uuid(2), ["1:0", "1:1"]),
        (f"{uuid(3, 'MIG')}, 0", ["1:0", "0"]),
        ("0,MIG-0000,1", ["0"]),  # an ambiguous prefix ends the list
        ("-1,0", []),
        ("", []),
    ],
)
def test_which_devices_the_variable_allows(allowed, expected):
    env = {
        "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
        **({} if allowed is None else {"CUDA_VISIBLE_DEVICES": allowed}),
    }
    assert [gpu.index for gpu in gpus.visible(gpus.parse_nvidia_smi(ROWS, DIVIDED), env)] == expected


def test_an_index_means_what_it_means_to_cuda(project, smi, libcuda, tmp_path):
    smi()
    project.script("", "device: gpu\ncache: false")
    project.env |= {"LD_LIBRARY_PATH": libcuda(tmp_path / "lib", [2, 1]), "CUDA_VISIBLE_DEVICES": "0"}
    assert project.test().cell["gpu"]["model"] == "NVIDIA A100"
    assert project.test(env={"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}).cell["gpu"]["model"] == "NVIDIA T4"
    (tmp_path / "lib/libcuda.so.1").write_text("damaged")
    assert "CUDA_DEVICE_ORDER" in project.test(expect=3).cell["hint"]
