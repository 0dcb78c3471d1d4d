"""Whether a lock still satisfies its requirements. No process is started."""

import pytest

from noxrig.locks import staleness
from noxrig.locks.lockfile import Lock, Pin
from noxrig.locks.requirements_file import wanted
from noxrig.locks.spec import LockSpec
from noxrig.machine.python_versions import Python

HASHES = (f"sha256:{'0' * 64}",)
PINS = (Pin("a", "1.0", hashes=HASHES, via=("-r r.in",)), Pin("b", "2.0", hashes=HASHES, via=("a",)))


def cause(*texts, pins=PINS, constraints=(), python="3.12", **options):
    asked, limits = (
        tuple(wanted(text, "-r r.in", "r.in:1") for text in each) for each in (texts, constraints)
    )
    lock = Lock(pins, python, needs={"a 1.0": ("b",)})
    return staleness.cause(lock, LockSpec(Python(12), asked, limits, **options))


@pytest.mark.parametrize("texts", [["a"], ["A>=1,<2"], ["a", "b"], ["a ; sys_platform == 'win32'"]])
def test_a_lock_that_meets_every_requirement_is_fresh(texts):
    assert cause(*texts) is None


def test_each_kind_of_staleness_is_named():
    assert cause("a>1") == "r.in:1 asks for a>1, but a 1.0 is pinned"
    assert cause("a", "c") == "r.in:1 asks for c, which has no pin"
    assert cause("b") == "it pins a, which nothing asks for on Python 3.12"
    assert cause("a[x]") == "a[x] is now asked for"
    assert cause("a", constraints=["b<2"]) == "r.in:1 asks for b<2, but b 2.0 is pinned"
    assert cause("a", pins=PINS[:1]) == "a 1.0 needs b, which has no pin"
    assert cause("a", pins=(Pin("a", "1.0"),)) == "a 1.0 has no hashes"
    assert cause("a", python="3.11") == "it is for Python 3.11, not 3.12"
    assert cause("a", lowest=True) == "`resolution: lowest` is now asked for"
