"""Stand-ins for GitHub's and GitLab's runners, which run a generated pipeline's own shell steps."""

import itertools
import json
import os
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
import yaml

INSTALL = "python -m pip install --quiet -r ci/noxrig.txt"


class Context(dict):
    """As in GitHub's expressions, a property that is absent is empty."""

    def __getattr__(self, name):
        value = self.get(name, {})
        return Context(value) if isinstance(value, dict) else value


def evaluate(expression, scope):
    code = re.sub(r"!(?!=)", " not ", expression).replace("&&", " and ").replace("||", " or ")
    code = code.replace("needs.*.result", "[job['result'] for job in needs.values()]")
    code = code.replace("needs.try", "needs.__getattr__('try')")
    functions = {
        "fromJSON": lambda text: Context({"it": json.loads(text)}).it,
        "format": str.format,
        "join": lambda items, between: between.join(items),
        "cancelled": lambda: False,
        "always": lambda: True,
    }
    return eval(code.strip(), {**functions, **{name: Context(value) for name, value in scope.items()}})


def filled(value, scope):
    if isinstance(value, dict):
        return {key: filled(inner, scope) for key, inner in value.items()}
    if whole := re.fullmatch(r"\$\{\{([^$]*)\}\}", str(value)):
        found = evaluate(whole[1], scope)
        return str(found).lower() if isinstance(found, bool) else found or ""
    return re.sub(r"\$\{\{(.*?)\}\}", lambda match: str(evaluate(match[1], scope) or ""), str(value))


def holds(condition, scope, well):
    """Without a status function, a condition also asks that all went well so far."""
    if not (well or re.search(r"cancelled\(|always\(", condition)):
        return False
    return not condition or bool(evaluate(condition.removeprefix("${{").removesuffix("}}"), scope))


def copy(source, target):
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True)
    elif source.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)


class Forge:
    """Each job gets a fresh clone of the project's last commit."""

    def __init__(self, project, index, folder):
        self.project, self.folder, self.log = project, folder, ""
        self.artifacts, self.tools = folder / "artifacts", folder / "tools"
        # The names of jobs whose runner dies before their first step.
        self.lost = set()
        # The repository's settings, and the runner that each job asked for.
        self.variables, self.secrets, self.runners = {}, {"GITHUB_TOKEN": "made-up"}, {}
        self._numbers = itertools.count()
        index.add("ruff", metadata.version("ruff"))
        (folder / "bin").mkdir(parents=True)
        (folder / "bin/python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
        (folder / "bin/gh").write_text(f'#!/bin/sh\necho "$GH_TOKEN: $*" >> "{folder}/gh.log"\n')
        for program in (folder / "bin").iterdir():
            program.chmod(0o755)
        paths = [folder / "bin", self.tools / "bin", Path(sys.executable).parent, os.environ["PATH"]]
        self.env = {**project.env, "PATH": os.pathsep.join(map(str, paths)), "PYTHONPATH": str(self.tools)}
        self.env |= {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
        self.env["UV_PYTHON_DOWNLOADS"] = "never"

    def fresh(self):
        work = self.folder / f"job{next(self._numbers)}" / "project"
        work.mkdir(parents=True)
        return work

    def clone(self, work):
        self.project.git("clone", "--quiet", ".", str(work))

    def shell(self, script, work, env, powershell=False):
        if INSTALL in script:
            self._install(work)
            script = script.replace(INSTALL, "").replace(" -m venv .noxrig/tools", " -V")
        argv = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
        if powershell:  # GitLab's runner checks the status after each line
            lines = (f"{line}\nif (!$?) {{ exit 1 }}" for line in script.splitlines() if line)
            argv = ["pwsh", "-NoProfile", "-NonInteractive", "-Command", "\n".join(lines)]
        done = subprocess.run(argv, cwd=work, env={**self.env, **env}, capture_output=True, text=True)
        self.log += f"$ {script}\n{done.stdout}{done.stderr}"
        return not done.returncode

    def _install(self, work):
        """Once for all jobs. Later steps run that noxrig, with this Python's copies of its dependencies."""
        if not self.tools.exists():
            settings = {"PIP_TARGET": str(self.tools), "PIP_NO_DEPS": "1", "PIP_COMPILE": "0"}
            subprocess.run(["bash", "-c", INSTALL], cwd=work, env={**self.env, **settings}, check=True)
            (self.tools / "ruff.py").unlink()

    def github(self, name, done=(), **github):
        """Each job's result. The jobs in `done` are taken to have succeeded."""
        workflow = yaml.safe_load(self.project.read(f".github/workflows/{name}.yaml"))
        done = {key: {"result": "success", **end} for key, end in dict(done).items()}
        shutil.rmtree(self.artifacts, ignore_errors=True) if name == "noxrig" else None
        for key, job in workflow["jobs"].items():
            if key in done:
                continue
            names = job.get("needs", [])
            needs = {other: done[other] for other in ([names] if isinstance(names, str) else names)}
            scope = {"github": github, "needs": needs, "vars": self.variables, "secrets": self.secrets}
            if not holds(job.get("if", ""), scope, all(n["result"] == "success" for n in needs.values())):
                done[key] = {"result": "skipped"}
                continue
            matrix = filled(job["strategy"]["matrix"]["include"], scope) if "strategy" in job else [{}]
            self.runners[key] = filled(job["runs-on"], {**scope, "matrix": matrix[0]})
            ends = [self._github_job(workflow, job, {**scope, "matrix": each}) for each in matrix]
            done[key] = min(ends, key=lambda end: end["result"])
        return {key: job["result"] for key, job in done.items()}

    def _github_job(self, workflow, job, scope):
        if scope["matrix"].get("name") in self.lost:
            return {"result": "failure"}
        work, well = self.fresh(), True
        temp, output = work.with_name("temp"), work.with_name("output")
        temp.mkdir()
        declared = filled({**workflow.get("env", {}), **job.get("env", {})}, scope)
        scope = {**scope, "runner": {"temp": str(temp)}, "steps": {}, "env": declared}
        env = {"RUNNER_TEMP": str(temp), "GITHUB_OUTPUT": str(output), "GITHUB_ACTIONS": "true"}
        env |= {"GITHUB_STEP_SUMMARY": str(self.folder / "summary"), **declared}
        for step in job["steps"]:
            if not holds(step.get("if", ""), scope, well):
                continue
            if "uses" in step:
                self._action(step["uses"].partition("@")[0], filled(step.get("with", {}), scope), work)
                continue
            output.write_text("")
            well &= self.shell(step["run"], work, {**env, **filled(step.get("env", {}), scope)})
            outputs = dict(line.split("=", 1) for line in output.read_text().splitlines())
            scope["steps"][step.get("id")] = {"outputs": outputs}
        return {"result": "success" if well else "failure", "outputs": filled(job.get("outputs", {}), scope)}

    def _action(self, name, given, work):
        paths = [work / path for path in given.get("path", "").split()]
        if name == "actions/checkout":
            self.clone(work)
        elif name == "actions/upload-artifact":
            assert given.get("include-hidden-files") or ".noxrig" not in given["path"]
            for path in paths:
                copy(path, self.artifacts / given["name"] / path.relative_to(os.path.commonpath(paths)))
        elif name == "actions/download-artifact":
            for folder in self.artifacts.glob(given.get("pattern") or given["name"]):
                copy(folder, paths[0] / folder.name if "pattern" in given else paths[0])

    def gitlab(self, **variables):
        """Whether each job of the child pipeline passed."""
        shutil.rmtree(self.artifacts, ignore_errors=True)
        known = yaml.safe_load(self.project.read("ci/gitlab-jobs.yml"))
        known |= yaml.safe_load(self.project.read(".gitlab-ci.yml"))
        assert self._gitlab_job("plan", extended(known["noxrig-plan"], known), variables), self.log
        child = yaml.safe_load((self.artifacts / "noxrig-pipeline.yml").read_text())
        variables = {**variables, "TIER": child["variables"]["TIER"]}
        jobs = {name: extended(job, known) for name, job in child.items() if "extends" in job}
        return {name: self._gitlab_job(name, job, variables) for name, job in jobs.items()}

    def _gitlab_job(self, name, job, variables):
        if name in self.lost:
            return False
        work = self.fresh()
        env = {**job.get("variables", {}), **variables, "CI_JOB_ID": work.parent.name}
        if env.get("GIT_STRATEGY") != "none":
            self.clone(work)
        if job["stage"] == ".post":
            copy(self.artifacts / ".noxrig", work / ".noxrig")
        powershell = name.endswith("-windows")
        well = self.shell("\n".join([*job.get("before_script", ()), *job["script"]]), work, env, powershell)
        self.shell("\n".join(job.get("after_script", ())), work, env, powershell)
        for path in job.get("artifacts", {}).get("paths", ()):
            copy(work / path, self.artifacts / path)
        return well


def extended(job, known):
    names, merged = job.get("extends", []), {}
    for part in [
        *(extended(known[name], known) for name in ([names] if isinstance(names, str) else names)),
        job,
    ]:
        merged = {**merged, **part, "variables": {**merged.get("variables", {}), **part.get("variables", {})}}
    return merged


@pytest.fixture
def forge(project, index, tmp_path):
    if os.name == "nt":
        pytest.skip("not on Windows: it plays a Linux runner")
    if not shutil.which("bash"):
        pytest.skip("bash is not on the PATH")
    return Forge(project, index, tmp_path / "forge")
