"""Lists what differs between two dumps, likeliest cause of a failure first."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from noxrig.dumps.model import Dump, gibibytes
from noxrig.project.declarations import normalise
from noxrig_bot import MASK


@dataclass(frozen=True)
class Difference:
    """One value that differs. `a` or `b` is None where that dump lacks it."""

    kind: str
    name: str
    a: str | None
    b: str | None


# Each entry is a kind, with a name or a degree where that matters.
_LIKELIEST_FIRST = (
    *("os system", "os machine", "interpreter implementation", "interpreter free_threaded"),
    *("interpreter minor", "package major", "package absent", "gpu", "cuda", "package minor", "image"),
    *("package patch", "job", "commit", "source", "variable", "build-package", "cpu flags", "interpreter"),
    *("os libc", "compiler", "os name", "variable weak", "cpu", "memory", "os", "noxrig"),
)
_PLACES = ("PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV")
# The instruction sets that wheels are built for. Other flags differ between any two machines.
_INSTRUCTIONS = re.compile(r"avx|amx|sse|ssse|fma|f16c|bmi|neon|asimd|sve|bf16|i8mm")


def compare(a: Dump, b: Dump) -> list[Difference]:
    """Lists the differences, skipping parts that either dump did not record."""
    return sorted(_differences(a, b), key=lambda found: (_rank(found), found.name))


def _differences(a: Dump, b: Dump) -> Iterator[Difference]:
    python = list(_stated("interpreter", a.python, b.python, "version", "implementation", "free_threaded"))
    yield from python or _stated("interpreter", a.python, b.python, "abi", "build")
    yield from _stated("os", a.os, b.os, "system", "machine", "libc", "name", "kernel")
    yield from _stated("cpu", a.cpu, b.cpu, "model", "count")
    yield from _flags(a.cpu or {}, b.cpu or {})
    yield from _stated("memory", _memory(a), _memory(b), "size")
    yield from _named("gpu", _gpus(a), _gpus(b))
    yield from _named("cuda", a.cuda, b.cuda)
    yield from _stated("compiler", a.compilers, b.compilers, *(a.compilers or ()))
    yield from _stated("commit", a.git, b.git, "commit", "dirty")
    yield from filter(_is_another_release, _named("package", _packages(a), _packages(b)))
    yield from _named("variable", a.variables, b.variables)
    yield from _stated("noxrig", {"version": a.noxrig}, {"version": b.noxrig}, "version")
    yield from _stated("image", a.cell, b.cell, "executor")
    yield from _stated("source", a.cell, b.cell, "files")
    for kind, key in (("image", "images"), ("build-package", "build_packages"), ("job", "job")):
        yield from _named(kind, (a.cell or {}).get(key), (b.cell or {}).get(key))


def _text(value: object) -> str | None:
    return None if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _named(kind: str, a: object, b: object) -> Iterator[Difference]:
    """Compares a part in which a missing name means that the thing is not installed or set."""
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        for name in {*a, *b}:
            if _text(a.get(name)) != _text(b.get(name)):
                yield Difference(kind, name, _text(a.get(name)), _text(b.get(name)))


def _stated(
    kind: str, a: Mapping[str, Any] | None, b: Mapping[str, Any] | None, *names: str
) -> Iterator[Difference]:
    """Compares a part in which a missing name only means that the value is unknown."""
    for found in _named(kind, a, b):
        if found.name in names and found.a and found.b and not _is_vaguer(found):
            yield found


def _is_vaguer(found: Difference) -> bool:
    """Whether one version is only a less exact form of the other, as 3.12 is of 3.12.1."""
    short, long = sorted((found.a or "", found.b or ""), key=len)
    return found.kind == "interpreter" and long.startswith(f"{short}.")


def _flags(a: Mapping[str, Any], b: Mapping[str, Any]) -> Iterator[Difference]:
    if a.get("flags") and b.get("flags"):
        ours, theirs = (set(filter(_INSTRUCTIONS.match, cpu["flags"])) for cpu in (a, b))
        if ours != theirs:
            only = [" ".join(sorted(flags)) or None for flags in (ours - theirs, theirs - ours)]
            yield Difference("cpu", "flags", *only)


def _memory(dump: Dump) -> dict[str, str]:
    return {"size": gibibytes(dump.memory)} if dump.memory else {}


def _gpus(dump: Dump) -> dict[str, str | None] | None:
    if dump.gpus is None:
        return None
    drivers = dict.fromkeys(str(gpu.get("driver")) for gpu in dump.gpus)
    models = sorted(str(gpu.get("model")) for gpu in dump.gpus)
    return {"model": ", ".join(models) or None, "driver": ", ".join(drivers) or None}


def _packages(dump: Dump) -> dict[str, str] | None:
    return None if dump.packages is None else {normalise(name): v for name, v in dump.packages.items()}


def _is_another_release(found: Difference) -> bool:
    from packaging.utils import canonicalize_version

    return None in (found.a, found.b) or len({canonicalize_version(v or "") for v in (found.a, found.b)}) > 1


def _degree(found: Difference) -> str:
    if found.a is None or found.b is None:
        return "absent"
    a, b = (re.split(r"[.+]", version) for version in (found.a, found.b))
    if a[0] != b[0] or (a[0] == "0" and a[:2] != b[:2]):
        return "major"
    # The local part tells a CPU build from a CUDA one.
    return "minor" if a[:2] != b[:2] or found.a.partition("+")[2] != found.b.partition("+")[2] else "patch"


def _rank(found: Difference) -> int:
    detail = found.name
    if found.kind == "package" or (found.kind, found.name) == ("interpreter", "version"):
        detail = _degree(found)
    elif found.kind == "variable":
        # Hidden values are hashed with each machine's own key, so between machines they always differ.
        hidden = all(value and value.startswith(f"{MASK} (") for value in (found.a, found.b))
        detail = "weak" if hidden or found.name in _PLACES else ""
    key = f"{found.kind} {detail}"
    return _LIKELIEST_FIRST.index(key if key in _LIKELIEST_FIRST else found.kind)
