"""Decides where a generated pipeline installs noxrig from, since it is on no package index."""

import base64
import hashlib
import io
import json
import re
import zipfile
from importlib import import_module, metadata
from pathlib import Path
from urllib.parse import urlsplit

from noxrig.adoption.draft import Draft
from noxrig.machine.indexes import local_folder
from noxrig.system import git
from noxrig.system.version import PACKAGES, __version__

PATH = "ci/noxrig.txt"
WHEEL = f"ci/noxrig-{__version__}-py3-none-any.whl"


def draft_origin(draft: Draft) -> None:
    if draft.exists(PATH):
        return
    source = requirement(metadata.distribution("noxrig").read_text("direct_url.json"), draft.root)
    if source is None:
        source = f"./{WHEEL}"
        draft.files.update({} if draft.exists(WHEEL) else {WHEEL: _repacked()})
        draft.notes.append(f"This noxrig came from no address that CI can reach, so {WHEEL} is a copy of it.")
    # Where noxrig is the project itself, its own locks name ruff.
    ruff = (
        "" if source == "." else f"ruff=={metadata.version('ruff')}  # another release may judge otherwise\n"
    )
    draft.add(PATH, f"# What the pipelines install, from the project's root.\n{source}\n{ruff}")


def requirement(direct_url: str | None, root: Path) -> str | None:
    """Returns a requirement for noxrig from its `direct_url.json`, or None if CI cannot reach the source."""
    record = json.loads(direct_url or "{}")
    url, inner = record.get("url", ""), record.get("subdirectory")
    if place := local_folder(url) if url else None:
        place = place.resolve()
        if place.is_relative_to(root) and place.exists() and "vcs_info" not in record:
            path = place.relative_to(root).as_posix()
            return path if path == "." else f"./{path}"
        # Only an editable install is known to be what the checkout now holds.
        return _published(place) if record.get("dir_info", {}).get("editable") else None
    if not _is_public(url):
        return None
    fragments = [f"subdirectory={inner}"] if inner else []
    if vcs := record.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    elif digest := record.get("archive_info", {}).get("hashes", {}).get("sha256"):
        fragments.append(f"sha256={digest}")
    return f"noxrig @ {url}{'#' if fragments else ''}{'&'.join(fragments)}"


def _is_public(url: str) -> bool:
    """Whether CI can fetch this URL: it needs no SSH key and holds no credentials."""
    parts = urlsplit(url)
    local = re.fullmatch(r"localhost|127\..*|::1|", parts.hostname or "")
    return parts.scheme in ("http", "https") and not (local or "@" in parts.netloc or parts.query)


def _published(folder: Path) -> str | None:
    """Returns the remote URL and commit of a clean checkout that has been pushed."""
    if not (folder / ".git").exists() or git.attempt(folder, "status", "--porcelain") != "":
        return None
    for remote in git.output(folder, "remote").splitlines():
        url = git.output(folder, "config", "--get", f"remote.{remote}.url")
        if _is_public(url) and git.attempt(
            folder, "for-each-ref", "--contains=HEAD", f"refs/remotes/{remote}/"
        ):
            return f"noxrig @ git+{url}@{git.output(folder, 'rev-parse', 'HEAD')}"
    return None


def _repacked() -> bytes:
    """Builds a wheel from the installed noxrig's own files."""
    own, info = metadata.distribution("noxrig"), f"noxrig-{__version__}.dist-info"
    files = {}
    for name in PACKAGES:
        folder = Path(import_module(name).__path__[0])
        paths = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
        files.update(
            {path.relative_to(folder.parent).as_posix(): path.read_bytes() for path in sorted(paths)}
        )
    for name in ("METADATA", "entry_points.txt", "licenses/LICENSE"):
        files.update({f"{info}/{name}": text.encode()} if (text := own.read_text(name)) else {})
    files[f"{info}/WHEEL"] = (
        b"Wheel-Version: 1.0\nGenerator: noxrig\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    )
    rows = [
        f"{name},sha256={base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip('=')},{len(data)}"
        for name, data in files.items()
    ]
    files[f"{info}/RECORD"] = "\n".join([*rows, f"{info}/RECORD,,", ""]).encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return packed.getvalue()
