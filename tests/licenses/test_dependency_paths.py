"""Who pulled a package in, and whether it ships."""

from dataclasses import replace

from noxrig_licenses import Lock, Root, Sources, check_locks


def routes(report):
    return {finding.name: (finding.scope.value, " ".join(finding.via)) for finding in report.findings}


def test_what_the_project_requires_ships_and_the_rest_is_for_tests(index, check):
    pins = [
        index.add(
            "web",
            "Requires-Dist: Core_Lib (>=1); sys_platform == 'win32'",
            "Requires-Dist: tls; extra == 'secure'",
            "Requires-Dist: mock; (os_name == 'nt' or os_name == 'posix') and extra == 'test'",
        ),
        index.add("core-lib", "Requires-Dist: web"),
        index.add("tls"),
        replace(index.add("mock"), via=("web",)),
        index.add("runner", "Requires-Dist: web[test]", "Requires-Dist: core-lib"),
    ]
    assert routes(check(*pins, roots=(Root("app", ("web[Secure]>=1",)),))) == {
        "web": ("ships", "app web"),
        "core-lib": ("ships", "app web core-lib"),
        "tls": ("ships", "app web tls"),
        "mock": ("tests", "app runner web mock"),
        "runner": ("tests", "app runner"),
    }


def test_a_source_archives_dependencies_come_from_the_locks_notes(index, check):
    pins = [index.add("old", tag=None), replace(index.add("six"), via=("old",))]
    assert routes(check(*pins, roots=(Root("app", ("old",)),)))["six"] == ("ships", "app old six")


def test_with_no_project_everything_ships_even_a_cycle(index, check):
    pins = [index.add("a", "Requires-Dist: b"), index.add("b"), index.add("c", "Requires-Dist: c")]
    assert routes(check(*pins)) == {
        "a": ("ships", "app a"),
        "b": ("ships", "app a b"),
        "c": ("ships", "app c"),
    }


def test_a_release_in_several_locks_is_one_finding_with_all_that_it_bundles(index, tmp_path, texts):
    old = index.add("lib", "License: MIT")
    new = index.add("lib", "License: MIT", tag="py313-none-any", files={"lib/x/COPYING": texts.gpl})
    pin = replace(old, hashes=old.hashes + new.hashes)
    locks = [Lock((pin,), "3.13", ()), Lock((pin,), "3.12", (Root("app", ("lib",)),))]
    [finding] = check_locks("app", locks, Sources((index.url,)), None, tmp_path).findings
    assert (finding.scope.value, [str(part.spdx) for part in finding.bundled]) == (
        "ships",
        ["GPL-3.0-or-later"],
    )
