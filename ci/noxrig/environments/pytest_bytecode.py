"""Gives each new environment pytest's bytecode, which is compiled once for each version on the machine.

It is compiled before any test has run in an environment, so no test can alter what other environments get.
"""

import hashlib
import marshal
import os
import struct
from contextlib import suppress
from pathlib import Path

from noxrig.machine.interpreters import Interpreter
from noxrig.system import manifests, processes, storage

MAX_KEPT = 24
_PACKAGES = ("pytest", "pluggy", "iniconfig", "packaging", "pygments")
_IMPORT = """
import importlib, sys
sys.path.append(sys.argv[1])
import pytest, _pytest.config
for name in _pytest.config.default_plugins:
    importlib.import_module("_pytest." + name)
"""


def provide(site: Path, interpreter: Interpreter) -> None:
    """Any fault leaves the compiling to Python, as usual."""
    versions = sorted(path.name for name in _PACKAGES for path in site.glob(f"{name}-*.dist-info"))
    if not any(name.startswith("pytest-") for name in versions):
        return
    store = storage.user_cache() / "bytecode" / storage.digest(interpreter, versions)[:32]
    with suppress(OSError):
        if kept := manifests.load_stat_cache(store):
            _restore(site, kept)
        else:
            _compile(site, interpreter, store)


def _source(bytecode: Path) -> Path:
    return bytecode.parent.with_name(f"{bytecode.name.partition('.')[0]}.py")


def _compile(site: Path, interpreter: Interpreter, store: Path) -> None:
    argv = [interpreter.executable, "-I", "-S", "-c", _IMPORT, str(site)]
    env = {name: os.environ[name] for name in ("SYSTEMROOT", "LD_LIBRARY_PATH") if name in os.environ}
    if processes.capture(argv, site, env, 120)[0]:
        return
    kept = {}
    for package in ("_pytest", *_PACKAGES):
        for path in (site / package).glob("**/__pycache__/*.pyc"):
            data = path.read_bytes()
            kept[path.relative_to(site).as_posix()] = _seal(_source(path).read_bytes(), data), data
    storage.write_atomically(store, marshal.dumps(kept))
    for old in sorted(store.parent.iterdir(), key=os.path.getmtime)[:-MAX_KEPT]:
        old.unlink()


def _restore(site: Path, kept: dict[str, tuple[bytes, bytes]]) -> None:
    for name, (seal, data) in kept.items():
        path = site / name
        if _seal((source := _source(path)).read_bytes(), data) == seal:
            # Python trusts bytecode whose header has its source's time and size (PEP 552).
            status = source.stat()
            header = struct.pack("<III", 0, int(status.st_mtime) & 0xFFFFFFFF, status.st_size & 0xFFFFFFFF)
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(data[:4] + header + data[16:])


def _seal(source: bytes, bytecode: bytes) -> bytes:
    return hashlib.sha256(source + bytecode).digest()
