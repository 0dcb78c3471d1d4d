"""Prints the machine, its tools and this interpreter's packages, as JSON on the last line."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from typing import Any

# Seconds for all the tools together. nvidia-smi can take two to wake a GPU.
PATIENCE = 3.0


def _text(path: str, size: int = 1 << 14) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read(size)
    except OSError:
        return ""


def _fields(text: str, sign: str) -> dict[str, str]:
    pairs = (line.partition(sign) for line in reversed(text.splitlines()))
    return {name.strip(): value.strip().strip('"') for name, _, value in pairs}


def machine() -> dict[str, Any]:
    """What can be read with no program started."""
    if sys.platform == "linux":
        name, kernel = _fields(_text("/etc/os-release"), "=").get("PRETTY_NAME"), os.uname().release
        cores = len(os.sched_getaffinity(0))
    else:
        import platform

        name, kernel, cores = platform.platform(terse=True), platform.version(), os.cpu_count() or 0
    cpu = _fields(_text("/proc/cpuinfo").partition("\n\n")[0], ":")
    flags = cpu.get("flags") or cpu.get("Features")
    return {
        "os": {
            "system": {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform),
            "name": name,
            "kernel": kernel,
        },
        "cpu": {
            "model": cpu.get("model name") or os.environ.get("PROCESSOR_IDENTIFIER"),
            "count": cores,
            "flags": sorted(flags.split()) if flags else _windows_flags(),
        },
        "memory": _memory(),
    }


def _windows_flags() -> list[str]:
    found: list[str] = []
    if sys.platform == "win32":
        import ctypes

        features = {"sse2": 10, "sse4_1": 37, "sse4_2": 38, "avx": 39, "avx2": 40, "avx512f": 41}
        has = ctypes.windll.kernel32.IsProcessorFeaturePresent
        found = sorted(name for name, number in features.items() if has(number))
    return found


def _memory() -> int | None:
    """Bytes: the machine's, or a container's share of them."""
    paths = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
    sizes = [int(text) for text in map(_text, paths) if text.strip().isdigit()]
    if sys.platform == "win32":
        import ctypes

        kibibytes = ctypes.c_ulonglong()
        if ctypes.windll.kernel32.GetPhysicallyInstalledSystemMemory(ctypes.byref(kibibytes)):
            sizes.append(kibibytes.value * 1024)
    else:
        with suppress(OSError, ValueError):
            sizes.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    return min(sizes, default=None)


def tools(commands: dict[str, list[str]]) -> dict[str, dict[str, Any]]:
    """Runs them all at once. Each gives its `output` and `status`; the status is None where it hung."""
    import subprocess
    import tempfile
    import time

    started, answers = {}, {}
    for name, argv in commands.items():
        # A file, because a pipe would stay open for as long as any child of a hung tool lives.
        output = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            process = subprocess.Popen(
                argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )
            started[name] = process, output
        except OSError:
            output.close()
    deadline = time.monotonic() + PATIENCE
    for name, (process, output) in started.items():
        try:
            status = process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            status = None
            with suppress(OSError):
                if sys.platform == "win32":
                    process.kill()
                else:
                    os.killpg(process.pid, 9)
        with output:
            output.seek(0)
            answers[name] = {"status": status, "output": output.read(1 << 14).decode(errors="replace")}
    return answers


def distributions(folders: list[str]) -> list[dict[str, Any]]:
    """Every installed copy, in the order in which imports find them."""
    found = []
    for folder in dict.fromkeys(map(os.path.realpath, folders)):
        with suppress(OSError):
            for name in sorted(os.listdir(folder)):
                if name.endswith((".dist-info", ".egg-info")) or name == "EGG-INFO":
                    found.append(_distribution(os.path.join(folder, name)))
    return found


def _distribution(path: str) -> dict[str, Any]:
    fields: dict[str, list[str]] = {}
    places = (os.path.join(path, "METADATA"), os.path.join(path, "PKG-INFO"), path)
    metadata = next(filter(os.path.isfile, places), path)
    with suppress(OSError), open(metadata, encoding="utf-8", errors="replace") as file:
        for line in file:
            if line == "\n":
                break
            key, _, value = line.partition(":")
            fields.setdefault(key.lower(), []).append(value.strip())
    return {
        "name": fields.get("name", [""])[0],
        "version": fields.get("version", [""])[0],
        "requires": fields.get("requires-dist") or _egg_requirements(path),
        "path": path,
        "origin": _origin(path),
    }


def _origin(path: str) -> str | None:
    """Where a package that is not from an index came from. Its address may be private, so it is left out."""
    import json

    with suppress(ValueError, KeyError, TypeError):
        record = json.loads(_text(os.path.join(path, "direct_url.json")))
        if "vcs_info" in record:
            return f"{record['vcs_info']['vcs']} commit {record['vcs_info']['commit_id']}"
        return "a local path" if record["url"].startswith("file:") else "a URL"
    return None


def _egg_requirements(path: str) -> list[str]:
    """Older setuptools lists them in a file, under headings like `[EXTRA:MARKER]`."""
    found, extra, marker = [], "", ""
    for line in map(str.strip, _text(os.path.join(path, "requires.txt")).splitlines()):
        if line.startswith("["):
            extra, _, marker = line.strip("[]").partition(":")
        elif line and not extra:
            found.append(f"{line} ; {marker}" if marker else line)
    return found


def markers() -> dict[str, str]:
    import platform

    return {
        "implementation_name": sys.implementation.name,
        "implementation_version": ".".join(map(str, sys.implementation.version[:3])),
        "os_name": os.name,
        "platform_machine": platform.machine(),
        "platform_python_implementation": platform.python_implementation(),
        "platform_system": platform.system(),
        "python_full_version": platform.python_version().rstrip("+"),
        "python_version": f"{sys.version_info[0]}.{sys.version_info[1]}",
        "sys_platform": sys.platform,
    }


if __name__ == "__main__":
    import json

    sys.path.insert(0, os.path.dirname(__file__))
    from interpreter_probe import describe  # type: ignore[import-not-found]

    _survey = {
        **machine(),
        "interpreter": {**describe(), "executable": sys.executable},
        "distributions": distributions(sys.path),
        "markers": markers(),
        "tools": tools(json.loads(sys.argv[1])) if sys.argv[1:] else {},
    }
    print("\n" + json.dumps(_survey))
