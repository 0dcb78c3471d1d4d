"""Prints an image's accounts, its Python tools and its other programs, as JSON."""

from __future__ import annotations

import json
import os

# Searched too, for a job that sets its own PATH.
USUAL = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")


def read(path: str, size: int = -1) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read(size))
    except OSError:
        return ""


def is_python_tool(path: str) -> bool:
    start = read(path, 300)
    script = start.startswith("#!") and (
        any(word in start.partition("\n")[0] for word in ("python", "pypy")) or "'''exec'" in start
    )
    prefix = os.path.dirname(os.path.dirname(os.path.realpath(path)))
    in_environment = os.path.exists(os.path.join(prefix, "pyvenv.cfg"))
    return script or in_environment or os.path.basename(path).startswith(("python", "pypy"))


def installed_by_pip(prefix: str) -> set[str]:
    """The programs that wheels brought, such as ruff, which are not scripts."""
    import glob

    records = glob.glob(os.path.join(glob.escape(prefix), "lib/*/*-packages/*.dist-info/RECORD"))
    rows = (row for record in records for row in read(record).splitlines())
    return {os.path.basename(row.partition(",")[0]) for row in rows if row.startswith("../../../bin/")}


def programs() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {"programs": [], "tools": []}
    for folder in {*map(os.path.normpath, os.get_exec_path()), *USUAL}:
        if os.path.isabs(folder) and os.access(folder, os.R_OK | os.X_OK) and os.path.isdir(folder):
            from_wheels = installed_by_pip(os.path.dirname(folder))
            for name in sorted(os.listdir(folder)):
                if os.path.isfile(path := os.path.join(folder, name)):
                    found["tools" if name in from_wheels or is_python_tool(path) else "programs"].append(path)
    return found


if __name__ == "__main__":
    print(json.dumps({**programs(), "passwd": read("/etc/passwd"), "group": read("/etc/group")}))
