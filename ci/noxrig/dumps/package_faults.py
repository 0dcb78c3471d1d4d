"""Finds faults in installed packages: duplicates, unmet requirements and CUDA mismatches."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from packaging.requirements import Requirement

from noxrig.project.declarations import normalise

Copies = Sequence[Mapping[str, Any]]
# Each of these is published under several names, whose files overwrite one another.
_RIVALS = (
    r"opencv(-contrib)?-python(-headless)?",
    r"cupy(-cuda\d+x?|-rocm.*)?",
    r"onnxruntime(-gpu|-directml|-openvino)?",
    r"tensorflow(-gpu)?|tensorflow-cpu|tf-nightly(-cpu)?",
    r"pillow(-simd)?",
    r"psycopg2(-binary)?",
    r"faiss-(cpu|gpu)",
)
# These carry the version of the CUDA toolkit that they are part of.
_TOOLKIT = r"nvidia-(cuda-(runtime|nvrtc|nvcc|cupti)|nvjitlink)(-cu\d+)?|cuda-toolkit"


def find(
    copies: Copies, packages: Mapping[str, str], markers: Mapping[str, str], driver: str | None
) -> list[str]:
    """Lists the faults. `copies` are in import order; `driver` is the newest CUDA it can run."""
    by_name: dict[str, list[Mapping[str, Any]]] = {}
    for copy in copies:
        by_name.setdefault(normalise(copy["name"]), []).append(copy)
    broken = [f"{copy['path']} has no metadata: an install was cut short" for copy in by_name.pop("", [])]
    unmet = (text for name, own in by_name.items() for text in _unmet(name, own[0], packages, markers))
    return [*too_new(packages.items(), driver), *_doubles(by_name), *broken, *dict.fromkeys(unmet)]


def _unmet(
    name: str, copy: Mapping[str, Any], packages: Mapping[str, str], markers: Mapping[str, str]
) -> Iterator[str]:
    for text in copy["requires"]:
        with suppress(ValueError, KeyError):  # pip, too, passes over a requirement that it cannot read
            if re.search(r"""\bextra\s*==""", text) and " or " not in text:
                continue
            asked = Requirement(text)
            if asked.marker and not asked.marker.evaluate({**markers, "extra": ""}):
                continue
            start = f"{name} {copy['version']} requires {asked.name}{asked.specifier}"
            if (version := packages.get(normalise(asked.name))) is None:
                yield f"{start}, which is not installed"
            elif asked.specifier and not asked.specifier.contains(version, prereleases=True):
                yield f"{start}, but {version} is installed"


def _doubles(by_name: Mapping[str, Copies]) -> Iterator[str]:
    for name, copies in by_name.items():
        # setuptools leaves an editable project's metadata in its source folder too.
        echo = len({copy["version"] for copy in copies}) == 1 and copies[-1]["path"].endswith(".egg-info")
        if len(copies) > 1 + echo:
            places = " and ".join(f"{copy['version']} in {os.path.dirname(copy['path'])}" for copy in copies)
            yield f"{name} is installed {'twice' if len(copies) == 2 else 'several times'}: {places}"
    for pattern in _RIVALS:
        if len(names := sorted(filter(re.compile(pattern).fullmatch, by_name))) > 1:
            yield f"{' and '.join(names)} are copies of one package, and overwrite each other's files"


def _cuda_of(name: str, version: str) -> tuple[int, int] | None:
    """The oldest CUDA that a wheel's name or version says that it was built for."""
    if re.fullmatch(_TOOLKIT, name) and (match := re.match(r"(1\d)\.(\d+)", version)):
        return int(match[1]), int(match[2])
    match = re.search(r"\+(?:.*\.)?cu(?:da)?(1\d)(\d?)", version) or re.search(
        r"-cu(?:da)?(1\d)(\d?)x?(-|$)", name
    )
    return (int(match[1]), int(match[2] or 0)) if match else None


def too_new(packages: Iterable[tuple[str, str]], driver: str | None) -> Iterator[str]:
    """Describes the packages, given by name and version, that need a newer CUDA than the driver's."""
    if driver is None:
        return
    limit = tuple(map(int, driver.split(".")))
    wheels: dict[tuple[int, int], list[str]] = {}
    for name, version in sorted(packages, key=lambda item: (item[0].startswith("nvidia-"), item)):
        if (cuda := _cuda_of(name, version)) and cuda > limit:
            wheels.setdefault(cuda, []).append(f"{name} {version}")
    for (major, minor), names in wheels.items():
        which = f"{names[0]} is" if len(names) == 1 else f"{names[0]} and {len(names) - 1} more are"
        # Within one major version CUDA runs on an older driver, but for PTX and the newer calls.
        effect = "it cannot use the GPU" if major > limit[0] else "kernels compiled at run time may fail"
        version = f"{major}.{minor}" if minor else str(major)
        yield f"{which} built for CUDA {version}, newer than the driver's {driver}: {effect}"
