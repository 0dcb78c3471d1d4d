"""Times locking four Pythons against uv and pip-compile: `ci/dev python benchmarks/locks.py`."""

from __future__ import annotations

import functools
import http.server
import sys
import tempfile
import threading
import zipfile
from hashlib import sha256
from pathlib import Path

from timing import ENV, SCRIPTS, compare, medians, run

from noxrig.machine.interpreters import Interpreters
from noxrig.machine.python_versions import Python

PYTHONS = ["3.10", "3.11", "3.12", "3.13"]
REAL = "pytest pytest-cov hypothesis requests flask rich httpx pyyaml packaging"


def prepare(folder: Path, names: str) -> Path:
    (folder / "ci").mkdir(parents=True)
    (folder / "ci/rig.yaml").write_text(f"python: {PYTHONS}\nproject: null\n")
    (folder / "requirements.in").write_text("\n".join(names.split()))
    return folder


def with_uv(folder: Path, env: dict[str, str]) -> None:
    for python in PYTHONS:
        options = ["--universal", "--generate-hashes", "--python", sys.executable, "--python-version", python]
        run(
            SCRIPTS / "uv",
            "pip",
            "compile",
            "requirements.in",
            *options,
            "-o",
            f"uv_lock_{python}.txt",
            cwd=folder,
            env=env,
        )


def with_pip_compile(folder: Path) -> None:
    for python in PYTHONS:
        program = folder.parent / python / "bin/pip-compile"
        run(
            program,
            "--generate-hashes",
            "--allow-unsafe",
            "requirements.in",
            "-o",
            f"pip_lock_{python}.txt",
            cwd=folder,
        )


def time_locking(folder: Path, env: dict[str, str], pip_compile: bool, rounds: int) -> dict[str, float]:
    def forget(side: str) -> None:
        for path in folder.glob({"noxrig": "requirements"}.get(side, side[:2]) + "*_lock_*"):
            path.unlink()

    sides = {
        "noxrig": lambda: run(SCRIPTS / "noxrig", "lock", cwd=folder, env=env),
        "uv": lambda: with_uv(folder, env),
    }
    return medians(
        sides | ({"pip-compile": lambda: with_pip_compile(folder)} if pip_compile else {}), rounds, forget
    )


def publish(folder: Path, count: int) -> None:
    """Packages p0 to pN, each with two wheels, and each needing the one at half its number."""
    for number in range(count):
        name, links = f"p{number}", ""
        (folder / name).mkdir(parents=True)
        for tag in ("py3-none-any", "py3-none-win_amd64"):
            wheel = folder / name / f"{name}-1.0-{tag}.whl"
            needs = f"Requires-Dist: p{number // 2}\n" if number else ""
            files = {"METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{needs}", "RECORD": ""}
            with zipfile.ZipFile(wheel, "w") as archive:
                for member, text in {**files, "WHEEL": f"Wheel-Version: 1.0\nTag: {tag}\n"}.items():
                    archive.writestr(f"{name}-1.0.dist-info/{member}", text)
            links += (
                f'<a href="{wheel.name}#sha256={sha256(wheel.read_bytes()).hexdigest()}">{wheel.name}</a>'
            )
        (folder / name / "index.html").write_text(links)


class Cacheable(http.server.SimpleHTTPRequestHandler):
    def end_headers(self) -> None:
        self.send_header("Cache-Control", "max-age=3600")
        super().end_headers()

    def log_message(self, *_: object) -> None:
        pass


def growth(top: Path) -> None:
    publish(top / "index", 300)
    http.server.ThreadingHTTPServer.request_queue_size = 512
    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Cacheable, directory=top / "index")
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {
            **ENV,
            "UV_DEFAULT_INDEX": f"http://127.0.0.1:{server.server_port}",
            "UV_CACHE_DIR": str(top / "cache"),
        }
        times = {}
        for count in (30, 300):
            folder = prepare(top / str(count), " ".join(f"p{number}" for number in range(count)))
            times[count] = time_locking(folder, env, pip_compile=False, rounds=5)
            compare(f"{count} made-up packages", times[count], {})
        server.shutdown()
    print(
        ", ".join(f"{side} grew {times[300][side] / times[30][side]:.1f} times" for side in ("noxrig", "uv"))
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        for python in PYTHONS:
            program = Interpreters().require(Python.parse(python)).executable
            run(SCRIPTS / "uv", "venv", "--python", program, python, cwd=top)
            run(SCRIPTS / "uv", "pip", "install", "--python", top / python, "pip-tools", cwd=top)
        folder = prepare(top / "real", REAL)
        times = time_locking(folder, ENV, pip_compile="--no-pip-compile" not in sys.argv, rounds=3)
        pins = (folder / "requirements_lock_3_12.txt").read_text().count("==") - 1
        compare(f"About {pins} real packages", times, {"uv": 1.3, "pip-compile": 0.1})
        check = medians({"noxrig": lambda: run(SCRIPTS / "noxrig", "lock", "--check", cwd=folder)}, 5)
        compare("lock --check", check, {})
        growth(top)


if __name__ == "__main__":
    main()
