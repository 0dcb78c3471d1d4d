"""Finds the engine's socket as the docker command would, and reads from it without the SDK."""

import hashlib
import json
import os
import socket
import sys
from pathlib import Path
from typing import Any

from noxrig.errors import MachineError

DEFAULT = "unix:///var/run/docker.sock"


def settings_file() -> Path:
    return Path(os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker"), "config.json")


def address() -> str:
    if host := os.environ.get("DOCKER_HOST"):
        return host
    context = os.environ.get("DOCKER_CONTEXT") or _settings(settings_file()).get("currentContext")
    if not context or context == "default":
        return DEFAULT
    digest = hashlib.sha256(os.fsencode(str(context))).hexdigest()
    meta = _settings(settings_file().parent / "contexts/meta" / digest / "meta.json")
    try:
        return str(meta["Endpoints"]["docker"]["Host"])
    except (KeyError, TypeError):
        raise MachineError(
            f"no container engine: there is no Docker context `{context}`",
            "choose one with `docker context use`, or set DOCKER_HOST",
        ) from None


def _settings(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def peek(host: str, path: str) -> dict[str, Any] | None:
    """Sends a GET to the engine's local socket. Returns None on any failure.

    This is all that a cached run asks, and importing the SDK would double its time.
    """
    if sys.platform == "win32" or not host.startswith("unix:///"):
        return None
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(2)
            connection.connect(host.removeprefix("unix://"))
            connection.sendall(f"GET {path} HTTP/1.0\r\nHost: docker\r\n\r\n".encode())
            head, _, body = b"".join(iter(lambda: connection.recv(1 << 16), b"")).partition(b"\r\n\r\n")
        return dict(json.loads(body)) if head.split()[1:2] == [b"200"] else None
    except (OSError, ValueError, TypeError):
        return None
