"""The generated presubmit workflow, unchanged, under the real runner `act`.

Only the actions have stand-ins, since they are fetched from GitHub and call its services.
"""

import json
import re
import shutil
import site
import subprocess
import venv

import pytest
import yaml

from noxrig.adoption import noxrig_source
from noxrig.adoption.noxrig_source import WHEEL
from noxrig.adoption.pipelines import ACTIONS
from noxrig.machine import uv

# Each has the inputs that the workflows give it, which test_pipelines.py checks with actionlint.
STAND_INS = {
    "checkout": ("fetch-depth submodules persist-credentials", 'git clone --quiet "$ORIGIN" .'),
    "setup-python": ("python-version allow-prereleases", 'echo "$TOOLS/bin" >> "$GITHUB_PATH"'),
    "cache": ("path key restore-keys", "true"),
    # One folder gives its contents, and several paths keep their places below their common folder.
    "upload-artifact": (
        "name path include-hidden-files overwrite",
        """
        if [ "$NAME" = "$LOSE" ]; then exit; fi
        mkdir "$STORE/$NAME"
        if [ -d "$PATH_" ]; then cp -r "$PATH_/." "$STORE/$NAME"; exit; fi
        for path in $PATH_; do
          if [ -e "$path" ] && [ "$INCLUDE_HIDDEN_FILES" = true ]; then cp -r "$path" "$STORE/$NAME"; fi
        done
        """,
    ),
    "download-artifact": ("pattern path", 'mkdir -p "$PATH_" && cp -r "$STORE"/$PATTERN "$PATH_"'),
}
TEST = "import pkg\n\n\ndef test_value():\n    assert pkg.VALUE == 1\n"


def write_action(folder, inputs, script):
    names = {name: name.upper().replace("-", "_").replace("PATH", "PATH_") for name in inputs.split()}
    step = {"run": script, "shell": "bash", "env": {v: f"${{{{ inputs.{k} }}}}" for k, v in names.items()}}
    action = {
        "name": folder.name,
        "description": "A stand-in",
        "runs": {"using": "composite", "steps": [step]},
    }
    folder.mkdir(parents=True)
    declared = {name: {"description": name, "default": ""} for name in names}
    (folder / "action.yml").write_text(yaml.safe_dump({**action, "inputs": declared}))


@pytest.fixture
def act(project, tmp_path):
    """Runs the workflow on a pull request of the last commit. Gives the failed jobs and the report."""
    if not shutil.which("act"):
        pytest.skip("act is not on the PATH")
    project.package().write({"tests/test_a.py": TEST, "requirements.in": "pytest\n"})
    project.config("python: HERE\nrequirements: requirements.in\njobs: {a: {}, b: {command: python -V}}\n")
    project.write({"ci/noxrig.txt": f"./{WHEEL}\n", WHEEL: noxrig_source._repacked()})
    project.commit().run("init", "--ci", "github")
    project.commit().git("switch", "--quiet", "--create", "change")

    # noxrig is installed as ci/noxrig.txt says. Its dependencies are this Python's, so pip fetches nothing.
    tools, store = tmp_path / "tools", tmp_path / "artifacts"
    venv.create(tools, symlinks=True)
    install = [uv.program(), "pip", "install", "--python", tools, "--no-deps", "--no-cache", "--no-index"]
    subprocess.run([*install, WHEEL], cwd=project.root, check=True, capture_output=True)
    (next(tools.glob("lib/*/site-packages")) / "ours.pth").write_text("\n".join(site.getsitepackages()))

    argv = ["act", "pull_request", "--workflows", ".github/workflows/noxrig.yaml", "--json"]
    argv += ["--eventpath", tmp_path / "event.json", "--action-cache-path", tmp_path / "act"]
    argv += ["--no-skip-checkout", "--no-cache-server", "--container-daemon-socket=-", "--concurrent-jobs=1"]
    argv += [f"--platform={label}=-self-hosted" for label in ("ubuntu-24.04", "windows-latest")]
    for name, (inputs, script) in STAND_INS.items():
        write_action(tmp_path / "actions" / name, inputs, script)
        argv += [
            f"--local-repository=actions/{name}@{ACTIONS[name].split()[0]}={tmp_path / 'actions' / name}"
        ]
    pull = {"number": 1, "base": {"ref": "main"}, "head": {"ref": "change"}}
    (tmp_path / "event.json").write_text(json.dumps({"action": "opened", "pull_request": pull}))
    env = {**project.env, "ACT_DISABLE_VERSION_CHECK": "1", "HOME": str(tmp_path), "GITHUB_TOKEN": "made-up"}
    env |= {"ORIGIN": str(project.root), "TOOLS": str(tools), "STORE": str(store)}

    def run(lose=""):
        shutil.rmtree(store, ignore_errors=True)
        store.mkdir()
        done = subprocess.run(
            argv, cwd=project.root, env={**env, "LOSE": lose}, capture_output=True, text=True, timeout=600
        )
        events = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
        print(*(event["msg"].rstrip() for event in events), done.stderr, sep="\n")
        # By steps, because act gives every job of a matrix the result of the worst so far.
        steps = [(e["job"].strip().partition("/")[2], e["stepResult"]) for e in events if "stepResult" in e]
        failed = {re.sub(r"-\d+$", "", job) for job, end in steps if end == "failure"}  # it numbers them too
        assert {"plan", "check", "report", "required"} <= {job for job, _ in steps}
        assert bool(done.returncode) == bool(failed)
        cells = json.loads((store / "noxrig-results/test.json").read_text())["cells"]
        return failed, [cell["status"] for cell in cells], (store / "noxrig-report/report.html").read_text()

    return run


def test_a_good_change_is_green(act):
    failed, cells, page = act()
    assert (failed, cells) == (set(), ["passed", "passed"])
    assert "tests passed" in page


def test_a_failing_test_fails_the_required_check(act, project):
    project.write({"pkg/__init__.py": "VALUE = 2\n"}).commit()
    failed, cells, page = act()
    assert (failed, cells) == ({f"a-{project.python}", "report", "required"}, ["failed", "passed"])
    assert "tests/test_a.py::test_value" in page


def test_a_missing_shard_or_platform_fails_it_though_every_test_job_passed(act, project):
    project.config(project.read("ci/rig.yaml").replace("python -V", "python -V, runs_on: windows")).commit()
    failed, cells, page = act(lose=f"noxrig-part-a-{project.python}")
    # The runner that claims to be Windows is this machine, so its result does not count as one from Windows.
    assert (failed, cells) == ({"report", "required"}, ["missing", "missing", "passed"])
    assert "tests incomplete" in page
