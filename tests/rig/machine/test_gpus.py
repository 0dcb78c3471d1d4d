"""A script stands in for nvidia-smi, with the output that its manual gives for `--query-gpu`."""

import os

import pytest

HOLD = """
import os, sys, time
mine = os.path.join(sys.argv[1], os.environ["CUDA_VISIBLE_DEVICES"])
os.mkdir(mine)  # fails where another cell has this GPU
time.sleep(0.5)
os.rmdir(mine)
print("on", os.environ["CUDA_VISIBLE_DEVICES"])
"""


@pytest.fixture
def fit(tmp_path, project):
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
