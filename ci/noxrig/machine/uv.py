"""Runs uv with the user's indexes, and converts its failures to errors that hold no credentials."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from noxrig.errors import MachineError, ProjectError, RigError
from noxrig.machine.indexes import Indexes, with_login, without_login
from noxrig.system import processes

# uv's variables about caches and connections. Its others would change what a lock holds or where it goes.
_KEPT = re.compile(
    r"UV_(CACHE_DIR|NO_CACHE|OFFLINE|NATIVE_TLS|SYSTEM_CERTS|HTTP_.*|REQUEST_TIMEOUT|CONCURRENT_.*"
    r"|KEYRING_PROVIDER|CREDENTIALS_DIR|INDEX_.*_(USERNAME|PASSWORD))"
)
# A framework build of Python on macOS takes the last for its own path.
_WITHHELD = ("UV_", "PYTHON", "VIRTUAL_ENV", "CONDA_PREFIX", "__PYVENV_LAUNCHER__")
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
        arguments = ["pip", "compile", "empty.in", "--emit-index-url", "--offline"]
        found = re.search(r"(?m)^--index-url (\S+)", run_raw(arguments, folder, Indexes())[1])
    if not found:
        raise MachineError("uv does not name its default index", "set UV_DEFAULT_INDEX")
    return found[1]


def is_offline() -> bool:
    return os.environ.get("UV_OFFLINE", "").lower() in ("1", "true", "yes", "on")


def index_urls(indexes: Indexes) -> tuple[str, ...]:
    """In order: a package is taken from the first index that has it."""
    return () if indexes.no_index else (*indexes.extra, indexes.main or default_index(), *indexes.fallback)


def with_keyring_login(url: str, indexes: Indexes) -> str:
    """Adds the password that uv would get from the keyring, for requests that noxrig makes itself."""
    provider = os.environ.get("UV_KEYRING_PROVIDER") or indexes.connection.get("keyring-provider")
    parts = urlsplit(url)
    keyring = shutil.which("keyring") if provider == "subprocess" else None
    if keyring and parts.username and not parts.password:
        for service in (without_login(url), parts.netloc.rpartition("@")[2]):
            argv = [keyring, "get", service, unquote(parts.username)]
            done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)
            if not done.returncode and done.stdout.strip():
                return with_login(url, None, done.stdout.rstrip("\n"))
    return url


@contextmanager
def scratch() -> Iterator[Path]:
    """Makes a temporary folder to run uv in, so that it finds no project of its own accord."""
    with tempfile.TemporaryDirectory(prefix="noxrig-", ignore_cleanup_errors=True) as folder:
        Path(folder, "pyproject.toml").write_text("[tool.uv]\n", encoding="utf-8")
        yield Path(folder).resolve()


def run(
    arguments: Sequence[str],
    doing: str,
    project: Path,
    indexes: Indexes | None = None,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> str:
    """Runs uv and returns its output. A failure is reported as "could not `doing`"."""
    status, output = run_raw(arguments, project, indexes or Indexes(no_index=True), cwd, env, settings)
    output = without_credentials(output).strip()
    if status:
        raise failure(doing, re.sub(r"(?m)^DEBUG .*\n", "", output))
    return output


def run_raw(
    arguments: Sequence[str],
    project: Path,
    indexes: Indexes,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> tuple[int, str]:
    """`settings` take the place of every uv.toml, so that the user's own cannot change a lock."""
    import tomli_w

    config = project / "settings.toml"
    config.write_text(tomli_w.dumps({**indexes.connection, **(settings or {})}), encoding="utf-8")
    argv = [
        program(),
        "--project",
        str(project),
        "--config-file",
        str(config),
        "--color",
        "never",
        "--no-progress",
        *arguments,
    ]
    argv += ["--no-index"] if indexes.no_index and arguments[0] == "pip" else []
    argv += [] if "--python" in arguments else ["--python", sys.executable]
    return processes.capture(argv, cwd or project, {**_variables(indexes), **(env or {})})


def failure(doing: str, output: str) -> RigError:
    # These speak of the Python that runs noxrig, and of Pythons that the lock is not for.
    aside = r" for split \(markers: [^)]*\)|\s*hint: While the active Py.*|warning: The requested Py.*\n"
    output = re.sub(aside, "", output)
    reason = "\n".join(f"  {line}" for line in output.removeprefix("error: ").splitlines())
    if re.search("No space left on device|Dis[ck] quota exceeded|not enough space on the disk", output):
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

    *extra, main = (
        index_urls(indexes) if indexes.fallback and not indexes.no_index else (*indexes.extra, indexes.main)
    )
    env = {
        name: value
        for name, value in os.environ.items()
        if _KEPT.fullmatch(name) or not name.startswith(_WITHHELD)
    }
    ours = {
        "UV_PYTHON_DOWNLOADS": "never",
        "UV_NO_WRAP": "1",
        "UV_DEFAULT_INDEX": main,
        "UV_INDEX": " ".join(filter(None, extra)),
        "UV_FIND_LINKS": ",".join(indexes.find_links),
        "UV_INSECURE_HOST": " ".join(indexes.trusted_hosts),
        "SSL_CERT_FILE": env.get("SSL_CERT_FILE") or indexes.ca_bundle or "",
    }
    return {**env, **{name: value for name, value in ours.items() if value}}
