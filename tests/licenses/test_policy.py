"""How a policy judges findings."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from noxrig_licenses import (
    BadInput,
    Bundled,
    Finding,
    Policy,
    Scope,
    Waiver,
    allowed_license,
    excepted_license,
    spdx,
)
from noxrig_licenses.verdicts import judge


def judged(terms, allow=(), exceptions=(), bundles=(), scope=Scope.SHIPS, in_tests=()):
    bundled = tuple(Bundled("part", spdx.parse(text), "") for text in bundles)
    finding = Finding("my-pkg", "1", spdx.parse(terms), "", ("app", "my-pkg"), scope, bundled)
    waivers = tuple(Waiver("My_Pkg", excepted_license(text), "Reviewed.") for text in exceptions)
    policy = Policy(tuple(map(allowed_license, allow)), tuple(map(allowed_license, in_tests)), waivers)
    return judge("app", [finding], policy)


def verdict(*args, **options):
    return judged(*args, **options).findings[0].verdict.value


@pytest.mark.parametrize(
    ("terms", "allow", "expected"),
    [
        ("MIT", ["mit"], "allowed"),
        ("MIT-0", ["MIT"], "denied"),
        ("MIT OR GPL-3.0-only", ["MIT"], "allowed"),
        ("MIT AND GPL-3.0-only", ["MIT"], "denied"),
        ("MIT OR ISC AND GPL-3.0-only", ["MIT"], "allowed"),
        ("(MIT OR ISC) AND GPL-3.0-only", ["MIT", "ISC"], "denied"),
        ("GPL-2.0-or-later", ["GPL-3.0-only"], "allowed"),
        ("GPL-3.0-or-later", ["GPL-2.0-only"], "denied"),
        ("GPL-2.0-only", ["GPL-3.0-or-later"], "denied"),
        ("GPL-3.0-only", ["GPL-2.0+"], "allowed"),
        ("GPL-2.0-only", ["GPL-2.0"], "allowed"),
        ("AGPL-3.0-only", ["GPL-3.0-or-later"], "denied"),
        ("GPL-3.0-only", ["LGPL-2.1-or-later"], "denied"),
        ("MPL-1.1+", ["MPL-2.0"], "allowed"),
        ("BSD-4-Clause", ["BSD-3-Clause"], "denied"),
        ("Apache-2.0 WITH LLVM-exception", ["Apache-2.0"], "allowed"),
        ("GPL-3.0-or-later WITH GCC-exception-3.1", ["GPL-3.0-only WITH GCC-exception-3.1"], "allowed"),
        ("GPL-3.0-only", ["GPL-3.0-only WITH GCC-exception-3.1"], "denied"),
        ("GPL-2.0-only WITH Classpath-exception-2.0", ["GPL-2.0-only WITH GCC-exception-2.0"], "denied"),
        ("LicenseRef-Public-Domain", ["licenseref-public-domain"], "allowed"),
        ("NOASSERTION", ["MIT"], "unknown"),
    ],
)
def test_an_allow_list(terms, allow, expected):
    report = judged(terms, allow)
    assert (report.findings[0].verdict.value, report.passed) == (expected, expected == "allowed")


IDS = ["MIT", "ISC", "Zlib", "Unlicense"]
EXPRESSIONS = st.recursive(
    st.sampled_from(IDS),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(["AND", "OR"]), inner)
        | st.builds("{} {} {}".format, inner, st.sampled_from(["AND", "OR"]), inner)
    ),
    max_leaves=10,
)


@given(EXPRESSIONS, st.sets(st.sampled_from(IDS)))
def test_a_verdict_is_what_boolean_logic_gives(terms, allow):
    truth = eval(terms.lower(), {name.lower(): name in allow for name in IDS})
    assert judged(terms, allow).passed == truth
    assert spdx.parse(str(spdx.parse(terms))) == spdx.parse(terms)


def test_tests_may_use_more_than_ships():
    assert verdict("MPL-2.0", ["MIT"], in_tests=["MPL-2.0"], scope=Scope.TESTS) == "allowed"
    assert verdict("MIT", ["MIT"], in_tests=["MPL-2.0"], scope=Scope.TESTS) == "allowed"
    assert verdict("MPL-2.0", ["MIT"], in_tests=["MPL-2.0"]) == "denied"


@pytest.mark.parametrize(
    ("terms", "exception", "expected"),
    [
        ("MPL-2.0", "MPL-2.0", "excepted"),
        ("MPL-2.0 AND MIT", "MPL-2.0", "excepted"),
        ("MPL-2.0 AND MIT", "MIT AND MPL-2.0", "excepted"),
        ("AGPL-3.0-only OR LicenseRef-Proprietary", "LicenseRef-Proprietary", "excepted"),
        ("NOASSERTION", "NOASSERTION", "excepted"),
        ("GPL-3.0-only", "MPL-2.0", "denied"),
        ("GPL-3.0-only", "GPL-2.0-or-later", "denied"),
        ("GPL-3.0-only", "NOASSERTION", "denied"),
        ("MPL-2.0 AND GPL-3.0-only", "MPL-2.0", "denied"),
        ("MPL-2.0 AND GPL-3.0-only", "MPL-2.0 OR GPL-3.0-only", "denied"),
        ("NOASSERTION", "MPL-2.0", "unknown"),
    ],
)
def test_an_exception_holds_only_for_the_licence_that_it_names(terms, exception, expected):
    assert verdict(terms, ["MIT"], [exception]) == expected


def test_a_lapsed_or_needless_exception_is_reported():
    lapsed = judged("GPL-3.0-only", ["MIT"], ["MPL-2.0"])
    assert "its exception for MPL-2.0 has lapsed" in lapsed.findings[0].problems
    needless = judged("MIT", ["MIT"], ["MIT"])
    assert (needless.passed, needless.unused_exceptions) == (True, ("My_Pkg (MIT)",))
    used = judged("MPL-2.0", ["MIT"], ["MPL-2.0"])
    assert (used.unused_exceptions, used.findings[0].reasons) == ((), ("Reviewed.",))


def test_what_is_bundled_is_judged():
    assert verdict("MIT", ["MIT"], bundles=["LGPL-2.1-only"]) == "denied"
    assert verdict("MIT", ["MIT"], bundles=["NOASSERTION"]) == "unknown"
    assert verdict("MIT", ["MIT"], ["LGPL-2.1-only"], bundles=["LGPL-2.1-only"]) == "excepted"
    assert verdict("MIT", ["MIT"], ["LGPL-2.1-only"], bundles=["LGPL-2.1-only", "GPL-2.0-only"]) == "denied"


@pytest.mark.parametrize(
    ("typed", "nearest"),
    [
        ("Apache 2.0", "Apache-2.0"),
        ("Apache2", "Apache-2.0"),
        ("Apche-2.0", "Apache-2.0"),
        ("BSD", "BSD-3-Clause"),
        ("BSD-3", "BSD-3-Clause"),
        ("BSD-3-Clase", "BSD-3-Clause"),
        ("MTI", "MIT"),
        ("MITT", "MIT"),
        ("Beerwaer", "Beerware"),
        ("Unlisence", "Unlicense"),
        ("GPLv3", "GPL-3.0-only"),
        ("Public Domain", "LicenseRef-Public-Domain"),
        ("Apache-2.0 WITH LLVM-exeption", "LLVM-exception"),
    ],
)
def test_an_unknown_id_is_answered_with_the_nearest(typed, nearest):
    with pytest.raises(BadInput, match="is not an SPDX") as raised:
        allowed_license(typed)
    assert raised.value.hint == f"did you mean `{nearest}`?"


@pytest.mark.parametrize(
    "typed", ["NOASSERTION", "MIT OR ISC", "MIT OR", "", "(" * 5000 + "MIT" + ")" * 5000]
)
def test_what_an_allow_list_cannot_hold(typed):
    with pytest.raises(BadInput):
        allowed_license(typed)
