"""What a package's metadata and texts are taken to say."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from noxrig_licenses import Policy, Scope, spdx
from noxrig_licenses.evidence.decision import Evidence, decide
from noxrig_licenses.evidence.metadata import Declared, from_classifiers


def classifier(name):
    return f"Classifier: License :: OSI Approved :: {name}"


def folded(text):
    return "License: " + text.strip().replace("\n", "\n        ")


def test_evidence_is_taken_in_order(examined, texts):
    fields = ["License-Expression: ISC", "License: Zlib", classifier("Apache Software License")]
    answers = [examined(*fields[n:], files={"@/LICENSE": texts.mit}).answer for n in range(4)]
    assert [str(answer.spdx) for answer in answers] == ["ISC", "Zlib", "Apache-2.0", "MIT"]
    assert [answer.evidence.split()[0] for answer in answers] == [
        "License-Expression:",
        "License:",
        "classifier:",
        "text",
    ]


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("mit", "MIT"),
        ("The MIT License (MIT)", "MIT"),
        ("MIT-0", "MIT-0"),
        ("Apache License, Version 2.0", "Apache-2.0"),
        ("Apache2", "Apache-2.0"),
        ("http://www.apache.org/licenses/LICENSE-2.0", "Apache-2.0"),
        ("BSD (3 clause)", "BSD-3-Clause"),
        ("2-clause BSD", "BSD-2-Clause"),
        ("Simplified BSD", "BSD-2-Clause"),
        ("MIT/Apache-2.0", "MIT OR Apache-2.0"),
        ("MIT and Apache 2.0", "MIT AND Apache-2.0"),
        ("MPL 2.0, MIT", "MPL-2.0 AND MIT"),
        ("BSD_3_Clause", "BSD-3-Clause"),
        ("Apache 2.0 or later", "Apache-2.0"),
        ("CeCILL v2.1", "CECILL-2.1"),
        ("GPL (>= 2)", "GPL-2.0-or-later"),
        ("Acme Software License Terms", "LicenseRef-Proprietary"),
        ("GPLv3+", "GPL-3.0-or-later"),
        ("GPL-2.0+", "GPL-2.0-or-later"),
        ("GPL-3.0", "GPL-3.0-only"),
        ("GNU General Public License v2 or later (GPLv2+)", "GPL-2.0-or-later"),
        ("GNU Lesser General Public License, version 2.1", "LGPL-2.1-only"),
        ("GNU Affero General Public License v3", "AGPL-3.0-only"),
        ("LGPL v3 or later", "LGPL-3.0-or-later"),
        ("GPL v3 or commercial", "GPL-3.0-only OR LicenseRef-Proprietary"),
        ("CC BY-NC-SA 4.0", "CC-BY-NC-SA-4.0"),
        ("Elastic License 2.0", "Elastic-2.0"),
        ("Public domain", "LicenseRef-Public-Domain"),
        ("Acme Proprietary Software", "LicenseRef-Proprietary"),
        ("LicenseRef-Acme-Proprietary", "LicenseRef-Proprietary"),
        ("Copyright 2024 Acme. All rights reserved.", "LicenseRef-Proprietary"),
        ("UNLICENSED", "LicenseRef-Proprietary"),
        ("Apache 2.0 with Commons Clause", "Apache-2.0 AND LicenseRef-Proprietary"),
        ("MIT for non-commercial use", "MIT AND LicenseRef-Proprietary"),
        ("MIT or Apache 2.0, non-commercial use only", "MIT AND Apache-2.0 AND LicenseRef-Proprietary"),
        ("BSD", "NOASSERTION"),
        ("GPL", "NOASSERTION"),
        ("MIT-like", "NOASSERTION"),
        ("not MIT", "NOASSERTION"),
        ("MIT AND Acme-Terms", "NOASSERTION"),
        ("UNKNOWN", "NOASSERTION"),
        ("LICENSE.txt", "NOASSERTION"),
    ],
)
def test_a_license_field_alone(examined, field, expected):
    assert str(examined(f"License: {field}").answer.spdx) == expected


def test_every_classifier_gives_a_valid_id_or_none():
    from trove_classifiers import classifiers

    names = [name.split(" :: ")[-1] for name in classifiers if name.startswith("License ::")]
    claims = {name: from_classifiers((name,)).claims for name in names}
    assert {name for name, found in claims.items() if len(found) > 1} == set()
    ids = [found[0].id for found in claims.values() if found and found[0].id]
    assert len(ids) > 50
    assert all(spdx.parse(name) for name in ids)


def test_a_bare_bsd_is_settled_by_the_text(examined, texts):
    bare = classifier("BSD License")
    assert str(examined(bare).answer.spdx) == "NOASSERTION"
    assert str(examined(bare, files={"@/LICENSE": texts.bsd2}).answer.spdx) == "BSD-2-Clause"
    assert str(examined(bare, files={"@/licenses/COPYING.md": texts.bsd3}).answer.spdx) == "BSD-3-Clause"
    assert str(examined(bare, files={"pkg/__init__.py": texts.bsd3}).answer.spdx) == "BSD-3-Clause"


def test_a_reworded_bsd_counts_but_one_with_a_new_clause_does_not(examined, texts):
    reworded = texts.bsd2.replace("in binary form must", "in bytecode form must")
    stricter = texts.bsd_with("3. You owe the authors a fee for each copy that you run on a server.\n")
    assert str(examined(files={"@/LICENSE": reworded}).answer.spdx) == "BSD-2-Clause"
    assert str(examined("License: BSD", files={"@/LICENSE": stricter}).answer.spdx) == "NOASSERTION"


@pytest.mark.parametrize(
    "field", ["License: Acme Proprietary", "Classifier: License :: Other/Proprietary License"]
)
def test_proprietary_metadata_beats_a_matching_text(examined, texts, field):
    assert examined(field, files={"@/LICENSE": texts.mit}).answer.spdx == spdx.PROPRIETARY


def test_a_proprietary_classifier_beats_a_text_in_the_field(examined, texts):
    closed = "Classifier: License :: Other/Proprietary License"
    assert examined(folded(texts.mit), closed).answer.spdx == spdx.PROPRIETARY


def test_a_text_in_the_field_is_read_from_its_opening(examined, texts):
    release = examined(folded(f"{texts.bsd3}\nIt bundles a library:\n\n{texts.gpl}"))
    assert str(release.answer.spdx) == "BSD-3-Clause"
    assert [str(part.spdx) for part in release.bundled] == ["GPL-3.0-or-later"]


@pytest.mark.parametrize("field", ["License: GPL", classifier("GNU General Public License (GPL)")])
def test_vague_copyleft_is_never_called_permissive_on_a_text(examined, texts, field):
    assert examined(field, files={"@/LICENSE": texts.mit}).answer.spdx == spdx.UNKNOWN


def test_own_terms_that_quote_a_permissive_text_are_not_permissive(examined, texts):
    terms = "Acme hereby lets the licensee run this. You may not redistribute it. It uses this library:\n\n"
    assert examined(files={"@/LICENSE": terms + texts.mit}).answer.spdx == spdx.UNKNOWN
    rider = f"{texts.mit}\nThe software may be used for non-commercial purposes only.\n"
    assert examined(files={"@/LICENSE": rider}).answer.spdx == spdx.PROPRIETARY
    assert [part.spdx for part in examined("License: MIT", files={"@/LICENSE": rider}).bundled] == [
        spdx.PROPRIETARY
    ]


def test_an_unknown_field_is_not_overruled_by_a_third_partys_text(examined, texts):
    release = examined("License: Acme Terms", files={"@/LICENSE-THIRD-PARTY": texts.mit})
    assert release.answer.spdx == spdx.UNKNOWN


def test_or_later_comes_from_a_classifier_or_a_notice(examined, texts):
    later = classifier("GNU General Public License v3 or later (GPLv3+)")
    assert str(examined("License: GPL-3.0", later).answer.spdx) == "GPL-3.0-or-later"
    assert (
        str(examined("License: GPLv3", files={"pkg/__init__.py": texts.gpl}).answer.spdx)
        == "GPL-3.0-or-later"
    )
    assert str(examined("License: GPL-3.0-only", later).answer.spdx) == "GPL-3.0-only"


def test_several_licences_all_apply_unless_a_choice_is_offered(examined, texts):
    both = [classifier("MIT License"), classifier("Apache Software License")]
    pair = {"@/LICENSE-MIT": texts.mit, "@/LICENSE-APACHE": texts.apache}
    assert str(examined(*both).answer.spdx) == "MIT AND Apache-2.0"
    assert str(examined(*both, files=pair).answer.spdx) == "MIT OR Apache-2.0"
    assert (
        str(examined(*both, files={**pair, "@/LICENSE": "Both apply."}).answer.spdx) == "MIT AND Apache-2.0"
    )
    offer = {**pair, "@/LICENSE": "Use it under either of the two licences here."}
    assert str(examined(files=offer).answer.spdx) == "Apache-2.0 OR MIT"


def test_a_choice_lifts_copyleft_only_where_it_names_it(examined, texts):
    pair = {"@/LICENSE-MIT": texts.mit, "@/LICENSE-GPL": texts.gpl}
    about_docs = {**pair, "@/LICENSE": "The manual is dual-licensed."}
    assert str(examined(files=about_docs).answer.spdx) == "GPL-3.0-or-later AND MIT"
    about_code = {**pair, "@/LICENSE": "This is dual-licensed under the MIT licence and the GPL."}
    assert str(examined(files=about_code).answer.spdx) == "GPL-3.0-or-later OR MIT"


def test_an_itemised_file_counts_only_the_files_that_are_there(examined):
    listing = (
        "This work is in the public domain, but for:\n\n"
        "* pkg/a.py\n\n  Released under the BSD 2-Clause License.\n\n"
        "* editor/mode.el\n\n  Released under the GPL version 3 or later.\n"
    )
    fields = ["Classifier: License :: Public Domain", classifier("BSD License"), classifier("GPL")]
    here = {"@/COPYING": listing, "pkg/a.py": ""}
    assert str(examined(*fields, files=here).answer.spdx) == "LicenseRef-Public-Domain AND BSD-2-Clause"
    assert "GPL-3.0-or-later" in str(examined(*fields, files={**here, "editor/mode.el": ""}).answer.spdx)


def test_a_text_reads_the_same_however_it_was_saved(examined, texts):
    saved = "\ufeff" + texts.mit.replace("\n", "\r\n")
    assert examined(files={"@/licence.TXT": saved}).texts[0][1] == texts.mit


def test_a_source_archive_is_read_like_a_wheel(examined, texts):
    release = examined(
        "License: BSD", files={"LICENSE": texts.bsd3, "setup.py": "raise SystemExit"}, tag=None
    )
    assert (str(release.answer.spdx), release.requires) == ("BSD-3-Clause", None)


WORDS = [
    "MIT",
    "GPL",
    "v2",
    "3.0",
    "+",
    "or",
    "and",
    "WITH",
    "later",
    "(",
    ")",
    "BSD",
    "Apache",
    "/",
    ",",
    "é",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(WORDS), max_size=8), st.sampled_from([" ", "-", ""]))
def test_any_field_gives_a_valid_expression(words, glue):
    answer = decide(Evidence(Declared(field=glue.join(words)), {}))
    assert spdx.parse(str(answer.spdx)) == answer.spdx
    assert answer.evidence


def test_a_tag_or_a_debian_paragraph_names_the_licence(examined, texts):
    header = {"pkg/__init__.py": "# SPDX-License-Identifier: BSD-2-Clause\n" + "pass\n" * 50}
    assert str(examined("License: BSD", files=header).answer.spdx) == "BSD-2-Clause"
    debian = f"Files: *\nCopyright: Example\nLicense: ISC\n\nFiles: a.c\nLicense: MIT\n\n{texts.mit}"
    assert str(examined(files={"@/LICENSE": debian}).answer.spdx) == "ISC"


def test_a_permissive_text_with_an_added_prohibition_is_unknown(examined, texts):
    text = f"{texts.mit}\nIt shall not be run by a company with over ten employees.\n"
    assert examined(files={"@/LICENSE": text}).answer.spdx == spdx.UNKNOWN


@pytest.mark.parametrize(
    "field",
    [
        "License: MIT, see LICENSE; its solver is under the GPLv3",
        "License: MIT, not allowed for commercial use",
        "License: MIT, permitted for non-commercial use only",
        "License-Expression: " + "MIT OR " * 2000 + "MIT AND GPL-3.0-only",
    ],
    ids=["after an aside", "a permission denied", "a permission limited", "past the longest expression"],
)
def test_no_limit_in_the_metadata_is_lost_to_a_permissive_text(examined, texts, field):
    answer = examined(field, files={"@/LICENSE": texts.mit}).answer
    assert Policy((spdx.Term("MIT"),)).refused(answer.spdx, Scope.SHIPS)


def test_a_proprietary_classifier_beats_the_field_where_the_text_agrees(examined, texts):
    fields = ["License: BSD", "Classifier: License :: Other/Proprietary License"]
    terms = f"This program is licensed, not sold. It holds code under this licence:\n\n{texts.bsd3}"
    assert examined(*fields, files={"@/LICENSE": terms}).answer.spdx == spdx.PROPRIETARY
    assert str(examined(*fields, files={"@/LICENSE": texts.bsd3}).answer.spdx) == "BSD-3-Clause"


@pytest.mark.parametrize(
    ("field", "header", "expected"),
    [
        ("BSD", "# The BSD\n# 3-clause licence covers this file.", "BSD-3-Clause"),
        ("BSD", "# Partly BSD 2-Clause and partly BSD 3-Clause.", "NOASSERTION"),
        ("BSD", "# It talks to a server that is under the MIT licence.", "NOASSERTION"),
        (
            "GNU General Public License v3",
            "# Share it under the GNU General Public License as published by the Free\n"
            "# Software Foundation; version 3 of that license, or at your choice any later version.",
            "GPL-3.0-or-later",
        ),
    ],
)
def test_a_remark_in_a_module_makes_a_vague_name_exact(examined, field, header, expected):
    files = {"pkg/__init__.py": header + "\npass" * 50, "pkg/data/NOTICE": "Made by Example."}
    assert str(examined(f"License: {field}", files=files).answer.spdx) == expected


@pytest.mark.parametrize(
    ("remark", "operator"),
    [
        ("Use this under the GNU LGPL or the MIT licence.", "OR"),
        ("Use this under the LGPL (see below), or under the terms of the MIT licence.", "OR"),
        ("Use this under the LGPL and the MIT licence.", "AND"),
        ("The core is under the LGPL. The icons are under the MIT or the Apache licence.", "AND"),
    ],
)
def test_a_plain_or_between_the_licences_offers_a_choice(examined, texts, remark, operator):
    fields = [classifier("GNU Library or Lesser General Public License (LGPL)"), classifier("MIT License")]
    files = {"@/LICENSE": f"{remark}\n\n{texts.lgpl}\n{texts.mit}"}
    assert str(examined(*fields, files=files).answer.spdx) == f"LGPL-3.0-or-later {operator} MIT"


def test_an_edited_copyleft_text_is_known_by_its_title_and_not_by_its_sample_notice(examined, texts):
    edited = (
        "GNU LESSER GENERAL PUBLIC LICENSE\nVersion 2.1, February 1999\n\n"
        "A clause that no template has, which speaks of an end-user license agreement.\n\n"
        f"END OF TERMS AND CONDITIONS\n\nHow to Apply These Terms to Your New Libraries\n\n{texts.lgpl}"
    )
    release = examined(files={"@/COPYING": edited})
    assert (str(release.answer.spdx), release.bundled) == ("LGPL-2.1-only", ())
