"""Fixtures that drive the real command line on small projects, against an index on loopback."""

import base64
import functools
import http.server
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import textwrap
import threading
import time
import uuid
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from noxrig.locks import lockfile
from noxrig.machine.interpreters import Interpreters
from noxrig.project.declarations import normalise
from noxrig.system import storage

REPOSITORY = Path(__file__).resolve().parents[2]
HERE = f"3.{sys.version_info.minor}"
TOOLS = {
    "pytest",
    "pytest-cov",
    "pytest-xdist",
    "coverage",
    "flit-core",
    "hatchling",
    "setuptools",
    "setuptools-scm",
    "editables",
    "django",
    "poetry-core",
}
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
    """Pure wheels of pytest and some backends, at the development lock's pins, downloaded once."""
    path = REPOSITORY / "requirements" / "dev_lock_3_10.txt"
    pins = lockfile.parse(path.read_text(), path.name).pins
    names = set(TOOLS)
    while more := {pin.name for pin in pins if names & set(pin.via)} - names:
        names |= more
    wanted = sorted(f"{pin.name}=={pin.version}" for pin in pins if pin.name in names)
    folder = REPOSITORY / ".pytest_cache" / f"tools-{storage.digest(wanted)[:12]}"
    with storage.file_lock(folder.with_suffix(".lock")):
        if not folder.exists():
            pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
            pure = ["--platform=any", "--python-version=3.10", "--dest", f"{folder}-partial"]
            subprocess.run([*pip, *pure, *wanted], check=True, capture_output=True)
            os.rename(f"{folder}-partial", folder)
    return folder


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        top = self.path.split("/")[1]
        self.server.requests.append(self.path)
        login = self.server.logins.get(top)
        if (
            login
            and self.headers.get("Authorization") != f"Basic {base64.b64encode(login.encode()).decode()}"
        ):
            return self.send_error(401)
        del self.headers["If-Modified-Since"]  # its seconds are too coarse for a test
        return super().do_GET()

    def log_message(self, *_):
        pass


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


class Index:
    """A simple index of tiny wheels. With `listed_hashes` off, it is a bare listing of folders."""

    def __init__(self, server, tools=True, listed_hashes=True):
        self.server, self.listed_hashes = server, listed_hashes
        self.token = uuid.uuid4().hex
        self.folder = server.folder / self.token / "simple"
        self.folder.mkdir(parents=True)
        self.url = f"http://127.0.0.1:{server.server_port}/{self.token}/simple"
        for wheel in (server.folder / "tools").iterdir() if tools else ():
            self._list(wheel, f"/tools/{wheel.name}")

    def add(self, name, version="1.0", requires=(), code="", tag="py3-none-any", metadata="", year=2020):
        stem = f"{name.replace('-', '_')}-{version}"
        wheel = self.folder / normalise(name) / f"{stem}-{tag}.whl"
        wheel.parent.mkdir(exist_ok=True)
        extras = set(re.findall(r"extra == .(\w+)", " ".join(requires)))
        metadata += "".join(f"Requires-Dist: {text}\n" for text in requires)
        metadata += "".join(f"Provides-Extra: {extra}\n" for extra in extras)
        head = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        files = {
            f"{name.replace('-', '_')}.py": f"VERSION = {version!r}\n{textwrap.dedent(code)}",
            f"{stem}.dist-info/METADATA": head + metadata,
            f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        }
        files[f"{stem}.dist-info/RECORD"] = "".join(f"{p},,\n" for p in [*files, f"{stem}.dist-info/RECORD"])
        with zipfile.ZipFile(wheel, "w") as archive:
            for path, text in files.items():
                archive.writestr(zipfile.ZipInfo(path), text)
        if self.listed_hashes:
            self._list(wheel, wheel.name, year)
        return wheel

    def require_login(self, login):
        """Returns the URL with the login in it."""
        self.server.logins[self.token] = login
        return self.url.replace("://", f"://{login}@")

    def was_asked_for(self, name):
        return any(path.startswith(f"/{self.token}/simple/{name}/") for path in self.server.requests)

    def _list(self, wheel, link, year=2020):
        page = self.folder / normalise(wheel.name.partition("-")[0]) / "index.html"
        page.parent.mkdir(exist_ok=True)
        with page.open("a") as file:
            uploaded = f'data-upload-time="{year}-01-01T00:00:00Z"'
            file.write(f'<a href="{link}#sha256={storage.file_digest(wheel)}" {uploaded}>{wheel.name}</a>\n')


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

    def start(self, *words, env=None, cwd=".", program="noxrig", **options):
        variables = {name: value for name, value in {**self.env, **(env or {})}.items() if value is not None}
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            **options,
        }
        argv = [sys.executable, "-m", program, *words]
        return subprocess.Popen(
            argv, cwd=self.root / cwd, env=variables, text=True, errors="replace", **streams
        )

    def run(self, *words, expect=0, **options):
        """Runs noxrig, and checks its exit status (unless None) and that it printed no traceback."""
        with self.start(*words, **options) as process:
            try:
                out, err = process.communicate(timeout=240)
            finally:
                process.kill()
        done = Done(process.returncode, out, err)
        assert not re.search(r'File ".*/noxrig\w*/.*\.py", line', done.text), done.text
        assert expect in (None, done.status), done.text
        return done

    def test(self, *words, **options):
        return self.run("test", "--json", *words, **options)

    def git(self, *words):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        argv = ["git", *identity, "-c", "protocol.file.allow=always", *words]
        return subprocess.run(
            argv, cwd=self.root, env=self.env, check=True, capture_output=True, text=True
        ).stdout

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
