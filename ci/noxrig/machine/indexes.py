"""Reads the user's package index settings for pip and uv."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from noxrig.errors import UsageError
from noxrig.system.text_files import read_text, read_toml, table

# The settings of uv that are the user's to choose. Its others would change what a lock holds.
_CONNECTION = """
    native-tls system-certs offline no-cache cache-dir keyring-provider http-proxy https-proxy no-proxy
    concurrent-downloads concurrent-builds concurrent-installs
""".split()


@dataclass(frozen=True)
class Indexes:
    """Where packages come from. The URLs may hold credentials, so they are never printed or stored."""

    main: str | None = field(default=None, repr=False)  # None for uv's default
    extra: tuple[str, ...] = field(default=(), repr=False)
    find_links: tuple[str, ...] = field(default=(), repr=False)
    no_index: bool = False
    trusted_hosts: tuple[str, ...] = ()
    ca_bundle: str | None = None
    # Indexes that are asked only for what the main one lacks.
    fallback: tuple[str, ...] = field(default=(), repr=False)
    # The user's uv settings about caches and connections.
    connection: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def with_fallback(self, weaker: Indexes) -> Indexes:
        return Indexes(
            self.main or weaker.main,
            tuple(dict.fromkeys(self.extra + weaker.extra)),
            tuple(dict.fromkeys(self.find_links + weaker.find_links)),
            self.no_index or weaker.no_index,
            tuple(dict.fromkeys(self.trusted_hosts + weaker.trusted_hosts)),
            self.ca_bundle or weaker.ca_bundle,
            tuple(dict.fromkeys(self.fallback + weaker.fallback)),
            {**weaker.connection, **self.connection},
        )


def as_url(location: str, base: Path) -> str:
    if re.match(r"(https?|file):", location, re.IGNORECASE):
        return location
    return (base / os.path.expanduser(location)).resolve().as_uri()


def with_login(url: str, user: str | None, password: str | None) -> str:
    if not (user or password) or not url.lower().startswith("http"):
        return url
    from urllib.parse import quote

    user = quote(user, safe="") if user else urlsplit(url).username or ""
    login = f"{user}:{quote(password, safe='')}" if password else user
    return without_login(url).replace("://", f"://{login}@", 1)


def without_login(url: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", url, count=1)


def uv_index_url(entry: Mapping[str, Any], folder: Path) -> str:
    """The URL of a `[[tool.uv.index]]` entry, with the login that uv's variables give for its name."""
    prefix = "UV_INDEX_" + re.sub(r"[^A-Za-z0-9]", "_", str(entry.get("name"))).upper()
    login = (os.environ.get(f"{prefix}_{part}") for part in ("USERNAME", "PASSWORD"))
    return with_login(as_url(str(entry["url"]), folder), *login)


def local_folder(url: str) -> Path | None:
    if not url.lower().startswith("file:"):
        return None
    from urllib.parse import unquote

    parts = urlsplit(url)
    path = unquote(parts.path)
    if os.name == "nt" and parts.netloc not in (
        "",
        "localhost",
    ):  # a share, or `file://C:/`
        return Path(parts.netloc + path if parts.netloc.endswith(":") else f"//{parts.netloc}{path}")
    return Path(path.lstrip("/") if re.match(r"/\w:", path) else path)


def is_index_variable(name: str) -> bool:
    """Whether the variable names a package index, or gives the login for one."""
    return bool(
        re.fullmatch(r"(PIP|UV)_(DEFAULT_|EXTRA_)?INDEX(_\w+)?|PIP_TRUSTED_HOST|UV_INSECURE_HOST", name)
    )


def discover(root: Path) -> Indexes:
    """The user's settings. Variables come before files, and uv's before pip's."""
    pip_variables = {name[4:].lower(): value for name, value in os.environ.items() if name.startswith("PIP_")}
    pip_variables = {name.replace("_", "-"): value for name, value in pip_variables.items() if value}
    pip_files = {name: value for name, value in _pip_files().items() if name not in pip_variables}
    found = _from_uv_variables().with_fallback(_from_pip(pip_variables))
    for path, settings in _uv_files(root):
        found = found.with_fallback(from_uv(table(settings, "pip"), path)).with_fallback(
            from_uv(settings, path)
        )
    return found.with_fallback(_from_pip(pip_files))


def _from_pip(settings: Mapping[str, str]) -> Indexes:
    def present(key: str) -> tuple[str, ...]:
        """Returns the setting's URLs, without local folders that do not exist, as pip does."""
        urls = (as_url(word, Path.cwd()) for word in settings.get(key, "").split())
        return tuple(url for url in urls if (local_folder(url) or Path()).exists())

    main = settings.get("index-url", "").strip()
    return Indexes(
        as_url(main, Path.cwd()) if main else None,
        present("extra-index-url"),
        present("find-links"),
        settings.get("no-index", "").lower() in ("1", "true", "yes", "on"),
        tuple(settings.get("trusted-host", "").split()),
        settings.get("cert"),
    )


def _folders_of_settings() -> tuple[list[Path], list[Path]]:
    """Returns the system's and the user's configuration folders, lowest priority first."""
    home = Path(os.path.expanduser("~"))
    if sys.platform == "win32":
        return [Path(os.environ.get("PROGRAMDATA", "C:/ProgramData"))], [
            Path(os.environ.get("APPDATA", home))
        ]
    system = [Path(folder) for folder in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")]
    user = [Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")]
    if sys.platform == "darwin":
        return [*system, Path("/Library/Application Support")], [*user, home / "Library/Application Support"]
    return system, user


def _pip_files() -> dict[str, str]:
    import configparser

    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return {}
    name, legacy = ("pip.ini", "~/pip") if os.name == "nt" else ("pip.conf", "~/.pip")
    system, user = _folders_of_settings()
    paths = [*(folder / "pip" / name for folder in system), Path("/etc", name)]
    if not (named and os.path.exists(named)):
        paths += [Path(os.path.expanduser(legacy), name), *(folder / "pip" / name for folder in user)]
    paths += [Path(os.environ.get("VIRTUAL_ENV") or sys.prefix, name), *map(Path, filter(None, [named]))]
    sections: dict[str, dict[str, str]] = {"global": {}, "install": {}}
    for path in filter(os.path.isfile, paths):
        parser = configparser.RawConfigParser(strict=False)
        try:
            parser.read_string(read_text(path))
        except configparser.Error:
            # The parser's own message quotes the line, which may hold a password.
            raise UsageError(f"pip's settings in {path} cannot be read", "run `pip config list`") from None
        for section in filter(parser.has_section, sections):
            sections[section].update((key.replace("_", "-"), value) for key, value in parser.items(section))
    return {**sections["global"], **sections["install"]}


def _from_uv_variables() -> Indexes:
    def entries(variable: str, **more: bool) -> list[dict[str, Any]]:
        matches = (
            re.fullmatch(r"(?:([\w.-]+)=)?(.+)", word) for word in os.environ.get(variable, "").split()
        )
        return [{"name": match[1], "url": match[2], **more} for match in matches if match]

    settings = {
        "index": entries("UV_INDEX") + entries("UV_DEFAULT_INDEX", default=True),
        "index-url": os.environ.get("UV_INDEX_URL"),
        "extra-index-url": os.environ.get("UV_EXTRA_INDEX_URL", "").split(),
        "find-links": [word for word in os.environ.get("UV_FIND_LINKS", "").split(",") if word],
        "allow-insecure-host": os.environ.get("UV_INSECURE_HOST", "").split(),
    }
    return from_uv(settings, Path.cwd() / "variables")


def _uv_files(root: Path) -> Iterator[tuple[Path, Mapping[str, Any]]]:
    if os.environ.get("UV_NO_CONFIG", "").lower() in ("1", "true"):
        return
    if named := os.environ.get("UV_CONFIG_FILE"):
        yield Path(named), read_toml(Path(named))
        return
    yield root / "uv.toml", read_toml(root / "uv.toml")
    yield root / "pyproject.toml", table(read_toml(root / "pyproject.toml"), "tool", "uv")
    system, user = _folders_of_settings()
    for folder in (*user, *system, Path("/etc")):
        yield folder / "uv" / "uv.toml", read_toml(folder / "uv" / "uv.toml")


def from_uv(settings: Mapping[str, Any], path: Path) -> Indexes:
    def urls(key: str) -> list[str]:
        value = settings.get(key) or []
        return [as_url(str(item), path.parent) for item in (value if isinstance(value, list) else [value])]

    main: list[str] = []
    extra: list[str] = []
    flat = urls("find-links")
    for entry in map(table, settings.get("index") or []):
        if "url" in entry and not entry.get("explicit"):
            url = uv_index_url(entry, path.parent)
            (flat if entry.get("format") == "flat" else main if entry.get("default") else extra).append(url)
    connection = {key: settings[key] for key in _CONNECTION if key in settings}
    if "cache-dir" in connection:
        connection["cache-dir"] = os.path.abspath(os.path.expanduser(connection["cache-dir"]))
    return Indexes(
        next(iter(main + urls("index-url")), None),
        (*extra, *urls("extra-index-url")),
        tuple(flat),
        bool(settings.get("no-index")),
        tuple(settings.get("allow-insecure-host") or ()),
        connection=connection,
    )
