"""Resolves requirements with uv, for one Python on every platform."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from noxrig.locks import index_pages, lockfile, markers
from noxrig.locks.lockfile import Pin
from noxrig.locks.requirements_file import Dependency
from noxrig.locks.spec import LockSpec, lower_bounds
from noxrig.machine import uv
from noxrig.machine.indexes import Indexes, local_folder

_CARRIER = "noxrig-unbounded"


def resolve(
    root: Path, lock_spec: LockSpec, indexes: Indexes, preferred: Sequence[Pin], pre: bool, refresh: bool
) -> list[Pin]:
    python = lock_spec.python
    # Without `environments`, uv also solves for every later Python, and fails where one of those cannot be.
    with uv.scratch(f"environments = [\"python_version == '{python.version}'\"]") as folder:
        asked = _lowest_only_where_bounded(lock_spec, folder) if lock_spec.lowest else lock_spec.requirements
        output = write(folder / "output.txt", (pin.requirement for pin in preferred if pin.version))
        arguments = ["pip", "compile", write(folder / "input.in", asked), "--output-file", output]
        arguments += ["--universal", "--python-version", python.version, "--generate-hashes", "--no-header"]
        arguments += ["--resolution", "lowest-direct" if lock_spec.lowest else "highest"]
        offline = os.environ.get("UV_OFFLINE", "").lower() in ("1", "true", "yes", "on")  # uv refuses both
        arguments += ["--index-strategy", "first-index", *(["--refresh"] if refresh and not offline else [])]
        arguments += ["--prerelease", "allow"] if pre or "--pre" in lock_spec.options else []
        arguments += [option for option in lock_spec.options if option != "--pre"]
        if lock_spec.constraints:
            arguments += ["--constraints", write(folder / "constraints.in", lock_spec.constraints)]
        if lock_spec.local:
            arguments += ["--excludes", write(folder / "local.in", lock_spec.local)]
        said = uv.run(arguments, f"lock for Python {python}", folder, indexes, cwd=root)
        for warning in re.findall(r"(?m)^warning: .*(?:does not have an extra|is yanked).*", said):
            print(f"{warning} (Python {python})", file=sys.stderr)
        pins = lockfile.parse(Path(output).read_text(encoding="utf-8"), "uv's output").pins
    simplified = [(pin, markers.simplify(pin.marker, python)) for pin in pins if pin.name != _CARRIER]
    return _fully_hashed(
        [replace(pin, marker=marker) for pin, marker in simplified if marker is not None], indexes
    )


def write(path: Path, lines: Iterable[object]) -> str:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return str(path)


def _lowest_only_where_bounded(lock_spec: LockSpec, folder: Path) -> list[Dependency | str]:
    """Keeps `lowest-direct` from taking a requirement with no bound, such as `pytest`, to 2.0.

    So those that state no lower bound are made indirect, as the dependencies of an empty wheel.
    """
    import zipfile

    bounded = {item.name for item in lock_spec.requirements if item.url or lower_bounds(item)}
    stem = _CARRIER.replace("-", "_") + "-0"
    requires = "".join(
        f"Requires-Dist: {item}\n" for item in lock_spec.requirements if item.name not in bounded
    )
    with zipfile.ZipFile(wheel := folder / f"{stem}-py3-none-any.whl", "w") as archive:
        metadata = f"Metadata-Version: 2.1\nName: {_CARRIER}\nVersion: 0\n{requires}"
        tags = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        for name, text in {"METADATA": metadata, "WHEEL": tags, "RECORD": ""}.items():
            archive.writestr(f"{stem}.dist-info/{name}", text)
    return [
        *(item for item in lock_spec.requirements if item.name in bounded),
        f"{_CARRIER} @ {wheel.as_uri()}",
    ]


def _fully_hashed(pins: list[Pin], indexes: Indexes) -> list[Pin]:
    usual = indexes == Indexes(ca_bundle=indexes.ca_bundle, find_links=indexes.find_links)
    folders = " ".join(map(_names_in, indexes.find_links))
    # uv's default index lists every hash, so only a package in a folder can be short of them there.
    doubtful = [
        pin
        for pin in pins
        if pin.version
        and (f" {pin.name}-" in f" {folders}" or (len(pin.hashes) < 2 and (not usual or "*" in folders)))
    ]
    more = dict(zip(doubtful, index_pages.hashes_of(doubtful, indexes), strict=True))
    return [replace(pin, hashes=tuple(sorted({*pin.hashes, *more.get(pin, ())}))) for pin in pins]


def _names_in(url: str) -> str:
    folder = local_folder(url)
    if folder is None or not folder.is_dir():
        return "*"
    return " ".join(re.sub(r"[-_.]+", "-", path.name).lower() for path in folder.iterdir())
