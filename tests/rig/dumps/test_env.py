import json
import os
import platform
import re
import shutil
import sys
import venv
from pathlib import Path

import pytest

from noxrig.config import this_platform
from noxrig.machine.interpreters import Interpreters, scripts_folder, site_packages
from noxrig_bot.diagnosis import diagnose
from noxrig_bot.settings import RulesFile

# As the manual of nvidia-smi, and nvcc itself, give them.
SMI = """
case "$1" in
  --query-gpu=*) echo '0, GPU-0, NVIDIA T4, 550.54.15' ;;
  *) echo '| NVIDIA-SMI 550.54.15    Driver Version: 550.54.15    CUDA Version: 12.4     |' ;;
esac"""
NVCC = "echo 'nvcc: NVIDIA (R) Cuda compiler driver'; echo 'Cuda compilation tools, release 12.2, V12.2.140'"


@pytest.fixture
def bare(tmp_path, project):
    """An empty environment, and a way to make a package look installed in it."""
    venv.create(tmp_path / "bare", symlinks=os.name != "nt")

    def install(name, version, *requires, site=None):
        folder = (
            site or site_packages(tmp_path / "bare", this_platform(), project.python)
        ) / f"{name}-{version}.dist-info"
        folder.mkdir(parents=True)
        fields = "".join(f"Requires-Dist: {text}\n" for text in requires)
        (folder / "METADATA").write_text(
            f"Name: {name}\nVersion: {version}\n{fields}\nVersion: of the text\n"
        )

    install.python = shutil.which("python", path=scripts_folder(tmp_path / "bare", this_platform()))
    return install


def test_the_dump_describes_this_machine_and_interpreter(project):
    project.write({"json.py": "raise SystemExit('shadowed')"}).commit()
    dump = project.run("env", "--json", env={"VIRTUAL_ENV": None, "TZ": "UTC"}, cwd="..").json
    assert dump["python"]["version"] == platform.python_version()
    assert (dump["os"]["system"], dump["os"]["machine"]) == (this_platform(), platform.machine())
    assert dump["packages"]["pytest"] == pytest.__version__
    if sys.platform == "linux":
        assert set(dump["cpu"]["flags"]) <= set(Path("/proc/cpuinfo").read_text().split())
        assert len(dump["cpu"]["flags"]) > 5
    assert dump["memory"] > 1 << 27
    assert dump["variables"]["TZ"] == "UTC"
    (project.root / "json.py").unlink()
    commit = project.git("rev-parse", "HEAD").strip()
    assert project.run("env", "--json").json["git"] == {"commit": commit, "dirty": True}


def test_the_oldest_installed_python_can_be_inspected(project):
    found = Interpreters()
    oldest = found.require(found.installed(8)[0])
    assert (
        project.run("env", "--json", "--python", oldest.executable).json["python"]["version"]
        == oldest.version
    )


def test_what_is_plainly_wrong_is_warned_of(project, bare, tool, tmp_path):
    tool("nvidia-smi", SMI)
    bare(
        "App",
        "1.0",
        "lib>=2",
        "gone",
        "fine",
        "win ; os_name == 'nt'",
        "more ; extra == 'more'",
        "not valid!",
    )
    for name, version in {"lib": "1.5", "fine": "1", "torch": "2.7.0+cu128", "cupy-cuda12x": "13.0"}.items():
        bare(name, version)
    bare("jax-cuda13-plugin", "0.7")
    bare("fine", "2", site=tmp_path / "extra")
    egg = "lib<1\n\n[more]\nmore\n\n[:os_name == 'nt']\nwin\n"
    project.write({"../extra/egg.egg-info/PKG-INFO": "Name: egg\nVersion: 3\n"})
    project.write({"../extra/egg.egg-info/requires.txt": egg})
    dump = project.run(
        "env", "--json", "--python", bare.python, env={"PYTHONPATH": str(tmp_path / "extra")}
    ).json
    assert dump["gpus"] == [{"model": "NVIDIA T4", "driver": "550.54.15"}]
    assert (dump["packages"]["app"], dump["packages"]["fine"]) == ("1.0", "2")
    starts = [
        "jax-cuda13-plugin 0.7 is built for CUDA 13, newer than the driver's 12.4",
        "torch 2.7.0+cu128 is built for CUDA 12.8, newer than the driver's 12.4",
        "fine is installed twice: 2 in ",
        "egg 3 requires lib<1, but 1.5 is installed",
        "app 1.0 requires lib>=2, but 1.5 is installed",
        "app 1.0 requires gone, which is not installed",
    ]
    assert [text[: len(start)] for text, start in zip(dump["warnings"], starts, strict=True)] == starts


def test_a_tool_that_hangs_or_fails_or_is_missing_is_noted(project, tool, wait_until, tmp_path):
    tool("nvidia-smi", f"sleep 600 & echo $! >> {tmp_path / 'children'}; wait")
    tool("git", "exec sleep 600")
    tool("cc", "echo 'no licence'; exit 1")
    notes = project.run("env", "--json", env={"CC": None, "FC": "no-such-compiler"}).json["notes"]
    assert notes[:3] == [
        "git did not answer in 3 s",
        "cc failed: no licence",
        "nvidia-smi did not answer in 3 s",
    ]
    assert "no-such-compiler" in notes[-1]
    states = [Path("/proc", child, "cmdline") for child in (tmp_path / "children").read_text().split()]
    wait_until(lambda: not any(path.exists() and path.read_bytes() for path in states), 10)


def test_an_interpreter_that_hangs_is_noted(tool, monkeypatch, tmp_path):
    from noxrig.dumps import collector

    monkeypatch.setattr(collector, "_PATIENCE", 0.1)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    dump = collector.of_interpreter(str(tool("stuck", "exec sleep 600")))
    assert (dump.notes[0], dump.packages) == ("the interpreter did not answer in time", None)
    assert dump.cpu["count"] > 0


def test_a_wrong_python_is_refused(project, tool):
    assert "there is no Python at nowhere" in project.run("env", "--python", "nowhere", expect=3).err
    assert (
        "is not a working Python"
        in project.run("env", "--python", str(tool("other", "echo hi")), expect=2).err
    )


def test_the_bot_reads_the_folded_block(project, bare, tool):
    tool("nvidia-smi", SMI)
    tool("nvcc", NVCC)
    bare("tensorflow_cpu", "2.21.0")
    env = {"CUDA_HOME": None, "CUDA_PATH": None, "CFLAGS": "``` <!-- </details>"}
    block = project.run("env", "--markdown", "--python", bare.python, env=env).out
    assert block.startswith("<details><summary>noxrig env")
    assert (block.count("```"), block.count("</details>")) == (2, 1)
    dump = json.loads(block.split("```")[1].removeprefix("json"))
    assert (dump["cuda"], dump["variables"]["CFLAGS"]) == (
        {"toolkit": "12.2", "driver": "12.4"},
        env["CFLAGS"],
    )
    settings = RulesFile("rules.yaml", b"product: tensorflow").settings("o/r")
    fields = diagnose("It crashes", f"Like this:\n\n{block}\nThanks", settings).fields.as_dict()
    assert fields == {"os": "linux", "python": project.python, "version": "2.21.0", "cuda": "12.2"}


@pytest.mark.parametrize("form", [(), ("--json",), ("--markdown",)])
def test_no_format_shows_a_secret_the_user_or_the_home(project, secrets, tmp_path, form):
    home = tmp_path / "people" / "zelda"
    venv.create(home / "env", symlinks=os.name != "nt")
    env = {name: value for name, (value, _) in secrets.items()}
    env |= {"HOME": str(home), "USERPROFILE": str(home), "USER": "zelda"}
    env |= {"PIP_INDEX_URL": "https://example.invalid/opaque123/simple"}
    # A variable whose value is shown, with every secret in it.
    env["CFLAGS"] = " ".join(value for value, _ in secrets.values())
    env["LDFLAGS"] = "-I/scratch/zelda/include -I/home/other/x"
    text = project.run("env", *form, "--python", str(home / "env"), env=env).text
    hidden = [*(part for _, part in secrets.values()), "zelda", "people", "other/x", "opaque123"]
    assert [part for part in hidden if part in text] == []
    python = "~/env/Scripts/python" if os.name == "nt" else "~/env/bin/python"
    assert all(
        shown in re.sub(r"\\+", "/", text) for shown in (python, "-I/scratch/$USER/include", "PIP_INDEX_URL")
    )


def test_a_cell_is_dumped_from_within_beside_the_outside(pinned, index):
    index.add("liba")
    project = pinned("", ["liba"])
    project.write({"ci/rig.yaml": project.read("ci/rig.yaml") + "env: {MODE: fast}\npass_env: [OPAQUE]\n"})
    env = {"OPAQUE": "a-private-thing", "PYTHONHASHSEED": "7"}
    dump = project.run("env", project.cell, "--json", env=env).json
    assert (dump["cell"]["id"], dump["packages"]) == (project.cell, {"liba": "1.0"})
    assert (dump["variables"]["MODE"], dump["variables"]["OPAQUE"][:3]) == ("fast", "***")
    assert "PYTHONHASHSEED" in dump["outside"]["variables"].keys() - dump["variables"].keys()
    assert "pytest" in dump["outside"]["packages"]
    assert "  liba==1.0\n" in project.run("env", project.cell).out


def test_every_result_keeps_its_dump(pinned, index):
    index.add("liba")
    index.add("absent")
    project = pinned("import liba", ["liba", "absent ; os_name == 'java'"])
    path = f".noxrig/results/{project.cell}/env.json"
    first = json.loads(project.read(path))
    assert (first["schema"], first["packages"], first["git"]) == (1, {"liba": "1.0"}, {"commit": None})
    project.write({"check.py": "1 / 0"}).test(expect=1)
    assert json.loads(project.read(path))["cell"]["files"] != first["cell"]["files"]
    project.write({"check.py": "import liba"}).commit().git("pack-refs", "--all")
    assert project.test().cell["cached"]
    assert json.loads(project.read(path)) == {
        **first,
        "git": {"commit": project.git("rev-parse", "HEAD").strip()},
    }
    project.write({project.lock_name: project.read(project.lock_name).replace("liba==1.0", "liba==1.1")})
    project.test(expect=1)
    assert json.loads(project.read(path))["packages"] == {"liba": "1.1"}


def test_secrets_passed_to_a_cell_reach_no_log_report_dump_or_state(project, secrets):
    suite = """
    import os
    def test_leaks():
        values = {name: value for name, value in os.environ.items() if name.startswith("S_")}
        print(values, ascii(values), *values.values(), sep="\\n")
        print(values["S_HEADER"].split(), values["S_CONNECTION"].split(";"), os.fsencode(values["S_DB_PW"]))
        assert len(values) == COUNT
        assert not values, " ".join(values.values())
    """
    project.write({"test_a.py": suite.replace("COUNT", str(len(secrets)))})
    project.config("python: HERE\nproject: null\npass_env: ['S_*']\ncommand: pytest -o junit_logging=all")
    project.env |= {name: value for name, (value, _) in secrets.items()}
    said = project.run("test", expect=1).text + project.run("env", project.cell).text
    assert "assert not" in project.read(f".noxrig/results/{project.cell}/junit.xml")
    stored = project.state_bytes().decode(errors="replace")
    assert len(secrets) >= 12
    assert [name for name, (_, part) in secrets.items() if part in said or part in stored] == []
    parts = json.loads(project.read(f".noxrig/results/{project.cell}/result.json"))["parts"]
    assert all(parts["variables"][name].startswith("secret:") for name in secrets)


def test_a_driver_too_old_for_a_lock_is_named_with_nothing_installed(project, index, tool, bare):
    index.add("nvidia-cuda-nvrtc-cu12", "12.9.86")
    index.add("cupy-cuda13x", "14.0")
    index.add("cupy-cuda12x", "14.0")
    index.add("jax-cuda13-plugin", "0.7")
    wanted = "cupy-cuda13x\nnvidia-cuda-nvrtc-cu12\njax-cuda13-plugin ; sys_platform == 'win32'\n"
    project.write({"new.in": wanted, "old.in": "cupy-cuda12x\n"})
    project.script("", "jobs: {new: {requirements: new.in}, old: {requirements: old.in}}").run("lock")
    project.write(
        {"uv.lock": '[[package]]\nname = "Torch"\nversion = "2.9.0+cu130"\n', "a_lock_3_9.txt": b"\xff"}
    )
    assert project.run("env", "--json", "--python", bare.python).json["warnings"] == []
    tool("nvidia-smi", SMI)
    unusable = "is built for CUDA 13, newer than the driver's 12.4: it cannot use the GPU"
    lock = project.lock_name.replace("requirements", "new")
    assert project.run("env", "--json", "--python", bare.python).json["warnings"] == [
        f"in {lock}, cupy-cuda13x 14.0 {unusable}",
        f"in {lock}, nvidia-cuda-nvrtc-cu12 12.9.86 is built for CUDA 12.9, newer than the driver's 12.4: "
        "kernels compiled at run time may fail",
        f"in uv.lock, torch 2.9.0+cu130 {unusable}",
    ]
    assert len(project.run("env", "new", "--json").json["warnings"]) == 2
    assert project.run("env", "old", "--json").json["warnings"] == []
