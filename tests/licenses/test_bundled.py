"""What is found inside a package besides its own code."""

import pytest

OWN = "License-Expression: MIT"


@pytest.fixture
def bundled(examined):
    return lambda files, *fields: {
        p.name: str(p.spdx) for p in examined(*fields or [OWN], files=files).bundled
    }


def test_a_plain_package_bundles_nothing(bundled, texts):
    files = {
        "@/licenses/LICENSE": texts.mit,
        "@/licenses/AUTHORS": "Example",
        "@/licenses/NOTICE": "This product includes software by Example.",
        "@/licenses/licenses/LICENSE-MIT": texts.mit + "\n",
        "pkg/LICENSE": texts.mit,
        "pkg/license.py": texts.gpl,
        "pkg/_speed.cpython-312-x86_64-linux-gnu.so": "",
    }
    assert bundled(files) == {}


def test_vendored_projects_are_read_by_their_own_evidence(bundled, texts):
    files = {
        "pkg/_vendor/one/__init__.py": "",
        "pkg/_vendor/one-2.0.dist-info/METADATA": "Name: one\nLicense: LGPLv3+\n",
        "pkg/_vendor/two/__init__.py": "",
        "pkg/_vendor/two/LICENSE": texts.bsd2,
        "pkg/_vendor/three.py": "# " + texts.gpl.replace("\n", "\n# "),
        "pkg/_vendor/four/__init__.py": "",
    }
    assert bundled(files) == {
        "one": "LGPL-3.0-or-later",
        "two": "BSD-2-Clause",
        "three": "GPL-3.0-or-later",
        "four": "NOASSERTION",
    }


def test_a_notice_is_tied_to_the_libraries_that_it_names(bundled, texts):
    stanza = "\nName: Geometry\nFiles: pkg.libs/libgeo*.so\nLicense: LGPLv2.1\n"
    files = {
        "@/LICENSE": f"{texts.mit}{stanza}\n----\n\nZIPPER\n\n{texts.bsd3}",
        "pkg.libs/libgeo-3ef06f11.so.3.1": "",
        "pkg.libs/libzipper-0a1b2c3d.so.1": "",
    }
    assert bundled(files) == {"libgeo": "LGPL-2.1-only", "libzipper": "BSD-3-Clause"}


def test_a_notice_in_a_wheel_for_windows_has_backslashes(bundled, texts):
    stanza = "\nName: Geometry\nFiles: pkg.libs\\libgeo*.dll\nLicense: LGPLv2.1\n"
    files = {"@/LICENSE": f"{texts.mit}{stanza}".replace("\n", "\r\n"), "pkg.libs/libgeo64_-3ef06f11.dll": ""}
    assert bundled(files) == {"libgeo64_": "LGPL-2.1-only"}


def test_libraries_with_no_notice(bundled):
    files = {
        "pkg.libs/libssl-3e69114b.so.1.1": "",
        "pkg/.dylibs/libcrypto.3.dylib": "",
        "pkg.libs/libmystery-3e69114b.so.2": "",
        "pkg/vendor/other.dll": "",
        "pkg/libpkg.so.1": "",
    }
    assert bundled(files) == {
        "libssl": "OpenSSL",
        "libcrypto": "Apache-2.0",
        "libmystery": "NOASSERTION",
        "other": "NOASSERTION",
        "libpkg": "MIT",
    }


def test_a_text_that_contradicts_the_metadata_is_listed(bundled, texts):
    assert bundled({"@/LICENSE": texts.gpl}) == {"other terms in LICENSE": "GPL-3.0-or-later"}


def test_a_copyleft_classifier_that_no_text_refutes_is_listed(bundled, texts):
    fields = ["License: MIT", "Classifier: License :: OSI Approved :: GNU General Public License v3 (GPLv3)"]
    assert bundled({}, *fields) == {"other terms in a classifier": "GPL-3.0-only"}
    assert bundled({"@/LICENSE": texts.mit}, *fields) == {}


def test_terms_that_match_nothing_are_listed_as_unknown(bundled):
    terms = "Permission is hereby given to the licensee to look. You may not redistribute the font."
    assert bundled({"pkg/fonts/LICENSE.txt": terms}) == {"fonts": "NOASSERTION"}


def test_a_runtime_exception_is_kept(bundled, texts):
    notice = f"{texts.gpl}\nYou have the permissions of the GCC Runtime Library Exception, version 3.1.\n"
    assert bundled({"@/LICENSE_runtime": notice}) == {"runtime": "GPL-3.0-or-later WITH GCC-exception-3.1"}
    stanza = f"{texts.mit}\nName: runtime\nLicense: GPLv3 + runtime exception\n{notice}"
    assert bundled({"@/LICENSE": stanza}) == {"runtime": "GPL-3.0-or-later WITH GCC-exception-3.1"}


def test_a_choice_in_a_bundled_works_notice_is_kept(bundled, texts):
    offer = f"You must choose *one* of the MIT licence and the GPL.\n\n{texts.mit}\n{texts.gpl}"
    icons = "Icons by Example.\n\nLicense: [CC-BY-2.5](https://a.test/by/2.5/)\nor CC-BY-3.0\n"
    assert bundled({"pkg/engine/LICENSE": offer, "pkg/ICON_LICENSE.md": icons}) == {
        "engine": "MIT OR GPL-3.0-or-later",
        "ICON": "CC-BY-2.5 OR CC-BY-3.0",
    }


def test_no_text_is_lost_to_another_of_the_same_name(bundled, texts):
    assert list(bundled({"@/LICENSE": texts.gpl, "@/licenses/LICENSE": texts.mit}).values()) == [
        "GPL-3.0-or-later"
    ]


def test_among_top_level_folders_the_packages_own_holds_its_licence(examined, texts):
    release = examined(files={"adapter/LICENSE": texts.lgpl, "pkg/LICENSE": texts.mit})
    assert (str(release.answer.spdx), [part.name for part in release.bundled]) == ("MIT", ["adapter"])


def test_a_vendored_projects_header_says_or_later(bundled, texts):
    files = {
        "pkg/_vendor/one/__init__.py": texts.lgpl,
        "pkg/_vendor/one-2.0.dist-info/METADATA": "Name: one\nLicense: LGPLv3\n",
        "pkg/_vendor/two-2.0.dist-info/METADATA": "Name: two\nLicense: LGPLv3\n",
    }
    assert bundled(files) == {"one": "LGPL-3.0-or-later", "two": "LGPL-3.0-only"}
