"""Fixtures that drive the real command line on small projects, against an index on loopback."""

import functools
import http.server
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import textwrap
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from noxrig.locks import lockfile
from noxrig.machine.interpreters import Interpreters

from .loopback_index import Handler, Index, download_tools

HERE = f"3.{sys.version_info.minor}"
# Windows sends Ctrl-C only to the sender's own console.
CTRL_C = """
import ctypes, sys
kernel = ctypes.windll.kernel32
kernel.FreeConsole()
assert kernel.AttachConsole(int(sys.argv[1])) and kernel.SetConsoleCtrlHandler(None, True)
assert kernel.GenerateConsoleCtrlEvent(0, 0)
"""
PYPROJECT = """
[build-system]
requires = ["flit_core"]
build-backend = "flit_core.buildapi"

[project]
name = "{name}"
version = "1.0"
description = "A sample"
dependencies = {dependencies}
"""


@pytest.fixture(scope="session")
def tools():
    return download_tools()


@pytest.fixture(scope="session")
def server(tmp_path_factory, tools):
    folder = tmp_path_factory.mktemp("served")
    shutil.copytree(tools, folder / "tools")
    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=folder)
    ) as found:
        found.folder, found.requests, found.logins = folder, [], {}
        threading.Thread(target=found.serve_forever, daemon=True).start()
        yield found
        found.shutdown()


@pytest.fixture
def index(server):
    return Index(server)


@pytest.fixture
def new_index(server):
    return functools.partial(Index, server, tools=False)


@dataclass
class Done:
    status: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    @property
    def cells(self):
        return {cell["id"]: cell for cell in self.json["cells"]}

    @property
    def cell(self):
        (only,) = self.json["cells"]
        return only


class Project:
    """A folder in which to type `noxrig`. In what is written, `HERE` stands for this Python's version."""

    python = HERE
    cell = f"test-{HERE}"
    lock_name = f"requirements_lock_{HERE.replace('.', '_')}.txt"

    def __init__(self, root, env):
        self.root, self.env = root, env
        root.mkdir(parents=True, exist_ok=True)

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            data = text if isinstance(text, bytes) else textwrap.dedent(text).replace("HERE", HERE).encode()
            (self.root / name).write_bytes(data)
        return self

    def read(self, name):
        return (self.root / name).read_text(encoding="utf-8")

    def config(self, text):
        return self.write({"ci/rig.yaml": text})

    def script(self, code, config=""):
        """One quick cell with no project or requirements, which runs this code."""
        base = "python: HERE\nproject: null\nrequirements: []\ncommand: python check.py\n"
        return self.write({"check.py": code}).config(base + textwrap.dedent(config))

    def package(self, name="pkg", dependencies=(), folder=".", more=""):
        text = PYPROJECT.format(name=name, dependencies=json.dumps(list(dependencies))) + textwrap.dedent(
            more
        )
        return self.write({f"{folder}/pyproject.toml": text, f"{folder}/{name}/__init__.py": "VALUE = 1\n"})

    def pins(self, name=lock_name):
        return {pin.name: pin.version for pin in lockfile.parse(self.read(name), name).pins}

    def start(self, *words, env=None, cwd=".", program="noxrig", interruptible=False, **options):
        variables = {name: value for name, value in {**self.env, **(env or {})}.items() if value is not None}
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            **options,
        }
        argv = [sys.executable, "-m", program, *words]
        if interruptible and os.name == "nt":
            import ctypes

            ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)  # or it may inherit that it is ignored
            streams["creationflags"] = subprocess.CREATE_NO_WINDOW  # a console of its own
        return subprocess.Popen(
            argv, cwd=self.root / cwd, env=variables, encoding="utf-8", errors="replace", **streams
        )

    def press_ctrl_c(self, process):
        """The process must have been started as `interruptible`."""
        if os.name == "nt":
            subprocess.run([sys.executable, "-c", CTRL_C, str(process.pid)], check=True, capture_output=True)
        else:
            process.send_signal(signal.SIGINT)

    def run(self, *words, expect=0, **options):
        """Runs noxrig, and checks its exit status (unless None) and that it printed no traceback."""
        with self.start(*words, **options) as process:
            try:
                out, err = process.communicate(timeout=240)
            finally:
                process.kill()
        done = Done(process.returncode, out, err)
        assert not re.search(r'File ".*[/\\]noxrig\w*[/\\].*\.py", line', done.text), done.text
        assert expect in (None, done.status), done.text
        return done

    def test(self, *words, **options):
        return self.run("test", "--json", *words, **options)

    def git(self, *words):
        if not shutil.which("git"):
            pytest.skip("git is not on the PATH")
        if words[0] in ("clone", "submodule"):
            self.require_cloning()
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        argv = ["git", *identity, "-c", "protocol.file.allow=always", *words]
        return subprocess.run(
            argv, cwd=self.root, env=self.env, check=True, capture_output=True, encoding="utf-8"
        ).stdout

    @property
    def other_platform(self):
        return "linux" if os.name == "nt" else "windows"

    def require_cloning(self):
        if subprocess.run(["git", "-c", "alias.try=!cd . && true", "try"], env=self.env).returncode:
            pytest.skip("this git has no shell, which it needs for clones and submodules")

    def commit(self):
        if not (self.root / ".git").exists():
            self.git("init", "--quiet", "--initial-branch=main")
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message=Change")
        return self

    def state_bytes(self):
        """All that noxrig stored, but for environments."""
        paths = (
            p for p in (self.root / ".noxrig").rglob("*") if p.is_file() and "site-packages" not in p.parts
        )
        return b"".join(path.read_bytes() for path in paths if not path.is_symlink())


@pytest.fixture(scope="session")
def caches(tmp_path_factory):
    return tmp_path_factory.mktemp("caches")


@pytest.fixture
def new_project(tmp_path, index, caches):
    ours = (
        "PIP_",
        "UV_",
        "NOXRIG_",
        "PYTEST_",
        "GIT",
        "CUDA_",
        "PYTHONDONTWRITE",
        "FORCE_COLOR",
        "REQUIREMENTS_",
    )
    env = {name: value for name, value in os.environ.items() if not name.startswith(ours) and name != "CI"}
    env |= {
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_INDEX_URL": index.url,
        "UV_HTTP_RETRIES": "0",
        "UV_PYTHON_DOWNLOADS": "never",
        "PIP_RETRIES": "0",
    }
    if os.name == "nt":  # where uv has its cache and its settings there
        env |= {"LOCALAPPDATA": str(caches), "APPDATA": str(tmp_path / "settings")}
    env |= {"XDG_CACHE_HOME": str(caches), "XDG_CONFIG_HOME": str(tmp_path / "settings")}
    # No test reaches the engine or the registry logins of whoever runs it, unless DOCKER_HOST offers one.
    env = {"DOCKER_HOST": f"unix://{tmp_path}/none", **env, "DOCKER_CONFIG": str(tmp_path / "settings")}
    return lambda name: Project(tmp_path / name, dict(env))


@pytest.fixture
def project(new_project):
    return new_project("project")


@pytest.fixture(scope="session")
def two_pythons():
    found = [str(python) for python in Interpreters().installed(10)]
    if len(found) < 2:
        pytest.skip("this needs two Pythons from 3.10 on")
    return found[-2:]


@pytest.fixture
def wait_until():
    def wait(condition, seconds=90):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "the condition never held"
            time.sleep(0.02)

    return wait


@pytest.fixture
def compiler():
    if not shutil.which((sysconfig.get_config_var("CC") or "cc").split()[0]):
        pytest.skip("there is no C compiler")


@pytest.fixture
def no_libcuda(tmp_path, project):
    """Hides the machine's own CUDA driver, if it has one, which would not know a test's made-up GPUs."""
    (tmp_path / "hidden").mkdir()
    (tmp_path / "hidden" / "libcuda.so.1").write_text("not a library")
    project.env["LD_LIBRARY_PATH"] = str(tmp_path / "hidden")


@pytest.fixture
def libcuda(compiler):
    """Builds a stand-in for NVIDIA's driver in a folder. `context` is the error that opening a GPU gives."""

    def build(folder, devices, context=0, ignores_variable=False):
        folder.mkdir(parents=True, exist_ok=True)
        settings = {"DEVICES": ",".join(map(str, devices)), "CONTEXT": context}
        flags = [f"-D{k}={v}" for k, v in {**settings, "IGNORES_VARIABLE": int(ignores_variable)}.items()]
        source = Path(__file__).with_name("fake_libcuda.c")
        subprocess.run(["cc", "-shared", "-fPIC", *flags, "-o", folder / "libcuda.so.1", source], check=True)
        return str(folder)

    return build


@pytest.fixture
def tool(tmp_path, project):
    """Puts a shell script first on the project's PATH."""
    if os.name == "nt":
        pytest.skip("not on Windows: a shell script stands in for a program")
    folder = tmp_path / "bin"
    folder.mkdir()
    project.env["PATH"] = f"{folder}{os.pathsep}{project.env['PATH']}"

    def add(name, body):
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
        return folder / name

    return add


@pytest.fixture(scope="session")
def secrets():
    """A made-up secret of each kind, in pieces so that no scanner takes this file for a leak."""
    tail = "Zq7Lm2Xv9Rt4Kp8Wn3Bc6Hd1Fg5Js0YuAe"
    shaped = {
        "GitHub": "ghp" + f"_{tail}Ab",
        "GitHub, fine-grained": "github" + f"_pat_11{tail}",
        "GitLab": "glpat" + f"-{tail}",
        "PyPI": "pypi" + f"-AgEI{tail}",
        "npm": "npm" + f"_{tail}Cd",
        "Hugging Face": "hf" + f"_{tail}",
        "AWS": "AKIA" + "Q7LM2XV9RT4KP8WN",
        "Google": "AIza" + f"{tail}x",
        "Slack": "xoxb" + f"-1234-{tail}",
        "OpenAI": "sk" + f"-proj-{tail}",
        "JSON web token": "eyJ" + f"hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{tail}",
    }
    found = {f"S_{number}": (value, value) for number, value in enumerate(shaped.values())}
    key = "-----BEGIN " + f"PRIVATE KEY-----\nMIIEv{tail}\n-----END PRIVATE KEY-----"
    # By a variable's name: its value, and the part of that which must show nowhere.
    return found | {
        "S_URL": ("https://bob:w0mbat-pie@index.example.invalid/simple", "w0mbat-pie"),
        "S_SIGNED": ("https://example.invalid/a?sig=c2lnbmVkLXVybA", "c2lnbmVkLXVybA"),
        "S_PEM": (key, f"MIIEv{tail}"),
        "S_DB_PASSWORD": ('plain <words> & "quotes"', "<words>"),
        "S_HEADER": ("Basic Ym9iOnR1cnRsZS1kb3Zl", "Ym9iOnR1cnRsZS1kb3Zl"),
        "S_CONNECTION": ("Server=db;Password=marsh-harrier;Pooling=no", "marsh-harrier"),
        "S_DB_PW": ("p\xe4ssed-pigeon", "ssed-pigeon"),
        "S_API_KEY": ("0f3a9c1e77b24d58", "0f3a9c1e77b24d58"),
    }


@pytest.fixture
def pinned(project):
    """A cell that runs this code with these requirements, and has passed."""

    def make(code, requirements):
        project.write({"check.py": code, "requirements.in": "\n".join(requirements)})
        project.config("python: HERE\nproject: null\ncommand: python check.py\n").test()
        return project

    return make
