"""Makes, on the host, a virtual environment that works with an image's Python."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

from noxrig.errors import MachineError, ProjectError
from noxrig.machine.interpreters import Interpreter, Interpreters, site_packages

# The versions of glibc 2 that uv has a name for.
_MANYLINUX = (17, 28, *range(31, 41))
# Either way in which uv starts a script with the interpreter that it was given.
_SHEBANG = re.compile(rb"#!/bin/sh\n'''exec' .*\n' '''\n|#!(?!/usr/bin/env )\S*/(python|pypy)[\w.]*\n")


def create(folder: Path, inner: Interpreter) -> None:
    site_packages(folder, inner.system, inner.name).mkdir(parents=True)
    (folder / "bin").mkdir()
    (folder / "lib64").symlink_to("lib")
    (folder / "bin/python").symlink_to(inner.executable)
    python = inner.python
    names = {"python3", f"python{python.version}"}
    names |= {"pypy", "pypy3", inner.name} if python.pypy else {f"python{python}"}
    for name in names:
        (folder / "bin" / name).symlink_to("python")
    (folder / "pyvenv.cfg").write_text(
        f"home = {os.path.dirname(inner.executable)}\ninclude-system-site-packages = false\n"
        f"version = {inner.version}\nexecutable = {inner.executable}\n",
        encoding="utf-8",
    )


def install_packages(
    folder: Path, inner: Interpreter, host: Interpreters, uv: Callable[[Sequence[str]], None]
) -> None:
    outer = _stand_in(inner, host)
    version = re.split(r"[^\d.]", inner.version)[0]
    target = ["--python-version", version, "--python-platform", platform_of(inner)]
    # uv lays a prefix out for the interpreter that it runs with.
    expected, actual = (site_packages(folder, "linux", one.name).parent for one in (outer, inner))
    if expected != actual:
        expected.symlink_to(actual.name)
    try:
        uv(["--python", outer.executable, "--prefix", str(folder), *target])
    except ProjectError as error:
        if "built wheel" not in error.message:
            raise
        raise MachineError(
            f"{error.message}\n  A locked package that has no wheel is built on the host.",
            f"install Python {inner.name} on a Linux host, or pin a release that has a wheel",
        ) from None
    finally:
        if expected != actual:
            expected.unlink()
    for script in (folder / "bin").iterdir():
        if script.is_file() and not script.is_symlink():
            _point_at(script, folder / "bin/python")


def platform_of(inner: Interpreter) -> str:
    """uv's name for the newest kind of wheel that the image's C library can load."""
    glibc = re.fullmatch(r"glibc 2\.(\d+).*", inner.libc)
    known = [minor for minor in _MANYLINUX if glibc and minor <= int(glibc[1])]
    if inner.machine in ("x86_64", "aarch64") and (known or not glibc):
        return f"{inner.machine}-manylinux_2_{known[-1]}" if known else f"{inner.machine}-unknown-linux-musl"
    if inner.machine == "riscv64" and glibc:
        return "riscv64-unknown-linux"
    raise MachineError(
        f"uv cannot choose wheels for an image with {inner.libc} on {inner.machine}",
        "use an image for x86_64 or aarch64, with musl or glibc 2.17 or later",
    )


def _stand_in(inner: Interpreter, host: Interpreters) -> Interpreter:
    """Finds a host interpreter of the same kind as the image's, for uv to install with."""
    kind = inner.python.pypy, inner.python.threaded
    found = host.find(inner.python) or host.own()
    if (found.python.pypy, found.python.threaded) == kind and (found.name == inner.name or not kind[0]):
        return found
    return host.require(inner.python)


def _point_at(script: Path, python: Path) -> None:
    with script.open("rb") as file:
        start = _SHEBANG.match(file.read(8192))
    if start is None:
        return
    if re.search(r"\s", str(python)) or len(os.fsencode(python)) > 120:  # more than a `#!` line can say
        line = f"#!/bin/sh\n'''exec' {shlex.quote(str(python))} \"$0\" \"$@\"\n' '''\n"
    else:
        line = f"#!{python}\n"
    if start[0] != os.fsencode(line):
        script.write_bytes(os.fsencode(line) + script.read_bytes()[start.end() :])
