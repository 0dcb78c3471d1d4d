"""Runs uv with the user's indexes, and converts its failures to errors that hold no credentials."""

import os
import re
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from noxrig.errors import MachineError, ProjectError, RigError
from noxrig.machine.indexes import Indexes
from noxrig.system import processes

# uv's variables about caches and connections. Its others would change what a lock holds or where it goes.
_KEPT = re.compile(
    r"UV_(CACHE_DIR|NO_CACHE|OFFLINE|NATIVE_TLS|SYSTEM_CERTS|HTTP_.*|REQUEST_TIMEOUT|CONCURRENT_.*"
    r"|KEYRING_PROVIDER|CREDENTIALS_DIR|INDEX_.*_(USERNAME|PASSWORD)|EXCLUDE_NEWER|CONFIG_FILE)"
)
_UNREACHABLE = re.compile(
    r"error sending request|Request failed after|could not be queried|\b(401 Unauthorized|403 Forbidden)"
    r"|HTTP status (server error|client error \(429)|[Nn]etwork (connectivity is|was) disabled"
    r"|Failed to read `--find-links`|Local index not found|operation timed out"
    r"|Could not fetch URL|NewConnectionError|40[13] Error"
)
_LOOKING = threading.Lock()


@cache
def program() -> str:
    from uv import find_uv_bin

    with _LOOKING:  # before Python 3.12, sysconfig is not safe for threads
        return find_uv_bin()


@cache
def default_index() -> str:
    with scratch() as folder:
        (folder / "empty.in").touch()
        arguments = ["pip", "compile", "empty.in", "--emit-index-url", "--no-config", "--offline"]
        found = re.search(r"(?m)^--index-url (\S+)", run_raw(arguments, folder, Indexes())[1])
    if not found:
        raise MachineError("uv does not name its default index", "set UV_DEFAULT_INDEX")
    return found[1]


def index_urls(indexes: Indexes) -> tuple[str, ...]:
    """In order: a package is taken from the first index that has it."""
    return () if indexes.no_index else (*indexes.extra, indexes.main or default_index())


@contextmanager
def scratch(settings: str = "") -> Iterator[Path]:
    """Makes a temporary project folder with only these `[tool.uv]` settings, to run uv in."""
    with tempfile.TemporaryDirectory(prefix="noxrig-") as folder:
        Path(folder, "pyproject.toml").write_text(f"[tool.uv]\n{settings}\n", encoding="utf-8")
        yield Path(folder).resolve()


def run(
    arguments: Sequence[str],
    doing: str,
    project: Path,
    indexes: Indexes | None = None,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> str:
    """Runs uv and returns its output. A failure is reported as "could not `doing`"."""
    status, output = run_raw(arguments, project, indexes or Indexes(no_index=True), cwd, env)
    output = without_credentials(output).strip()
    if status:
        raise failure(doing, output)
    return output


def run_raw(
    arguments: Sequence[str],
    project: Path,
    indexes: Indexes,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> tuple[int, str]:
    argv = [program(), "--project", str(project), "--color", "never", "--no-progress", *arguments]
    argv += ["--no-index"] if indexes.no_index and arguments[0] == "pip" else []
    argv += [] if "--python" in arguments else ["--python", sys.executable]
    return processes.capture(argv, cwd or project, {**_variables(indexes), **(env or {})})


def failure(doing: str, output: str) -> RigError:
    # These speak of the Python that runs noxrig, and of Pythons that the lock is not for.
    aside = r" for split \(markers: [^)]*\)|\s*hint: While the active Py.*|warning: The requested Py.*\n"
    output = re.sub(aside, "", output)
    reason = "\n".join(f"  {line}" for line in output.removeprefix("error: ").splitlines())
    if "No space left on device" in output or "Disk quota exceeded" in output:
        return MachineError(f"could not {doing}:\n{reason}", "free some space")
    if _UNREACHABLE.search(output):
        hint = "check the network, and the index and credentials that you set for pip or uv"
        return MachineError(f"could not {doing}, because an index did not answer:\n{reason}", hint)
    return ProjectError(f"could not {doing}:\n{reason}")


def without_credentials(text: str) -> str:
    """Shortens each URL to its host and file: a token may stand anywhere else in it."""

    def shorten(match: re.Match[str]) -> str:
        last = re.split("[?#]", match[3])[0].rpartition("/")[2]
        return f"{match[1]}{match[2]}/…" + (f"/{last}" if last.endswith((".whl", ".tar.gz", ".zip")) else "")

    text = re.sub(r"(https?://)(?:[^\s/`]*@)?([^\s/`)'\"]+)([^\s`)'\"]*)", shorten, text)
    return re.sub(r"(?<=': )/\S+/$", "/…", text, flags=re.MULTILINE)  # pip's retries name the bare path


def _variables(indexes: Indexes) -> dict[str, str]:
    """Builds uv's variables. URLs go here, because any local user can read a command line."""

    def named(url: str) -> str:
        return f"{indexes.names[url]}={url}" if url in indexes.names else url

    env = {
        name: value
        for name, value in os.environ.items()
        if _KEPT.fullmatch(name) or not name.startswith(("UV_", "PYTHON", "VIRTUAL_ENV", "CONDA_PREFIX"))
    }
    ours = {
        "UV_PYTHON_DOWNLOADS": "never",
        "UV_NO_WRAP": "1",
        "UV_DEFAULT_INDEX": named(indexes.main or ""),
        "UV_INDEX": " ".join(map(named, indexes.extra)),
        "UV_FIND_LINKS": ",".join(indexes.find_links),
        "UV_INSECURE_HOST": " ".join(indexes.trusted_hosts),
        "SSL_CERT_FILE": env.get("SSL_CERT_FILE") or indexes.ca_bundle or "",
    }
    return {**env, **{name: value for name, value in ours.items() if value}}
