"""A package index on loopback, with the real test tools and any tiny wheels that a test adds."""

import base64
import http.server
import os
import re
import subprocess
import sys
import textwrap
import uuid
import zipfile
from pathlib import Path

from noxrig.locks import lockfile
from noxrig.project.declarations import normalise
from noxrig.system import storage

REPOSITORY = Path(__file__).resolve().parents[2]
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


def download_tools():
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
                (member := zipfile.ZipInfo(path)).create_system = 3  # the same bytes on Windows
                archive.writestr(member, text)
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
