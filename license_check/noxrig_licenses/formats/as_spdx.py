"""The report as an SPDX 2.3 document, in JSON."""

from __future__ import annotations

import hashlib
import json
import os
import time
import uuid
from collections.abc import Iterator

from noxrig_licenses import spdx
from noxrig_licenses.findings import Finding, Report, Scope
from noxrig_licenses.sanitize import one_line

_ROOT = "SPDXRef-Project"
_MEANINGS = {
    spdx.PROPRIETARY.id: "The package is under its vendor's own terms. Read its licence file.",
    spdx.PUBLIC_DOMAIN.id: "The package's authors have placed it in the public domain.",
}


def render(report: Report) -> str:
    ids = {finding.title: f"SPDXRef-Package-{number}" for number, finding in enumerate(report.findings, 1)}
    packages = [_package(_ROOT, report.project, spdx.UNKNOWN, "The project that was checked.")]
    packages += (package for finding in report.findings for package in _packages(finding, ids[finding.title]))
    body = {
        "packages": packages,
        "relationships": [
            {"spdxElementId": subject, "relationshipType": kind, "relatedSpdxElement": target}
            for subject, kind, target in _relationships(report, ids)
        ],
        "hasExtractedLicensingInfos": [
            {
                "licenseId": name,
                "name": name,
                "extractedText": _MEANINGS.get(name, "Read the package's licence file."),
            }
            for name in _own_references(report)
        ],
    }
    digest = hashlib.sha256(json.dumps(body).encode()).hexdigest()
    head = {
        "spdxVersion": "SPDX-2.3",
        "dataLicense": "CC0-1.0",
        "SPDXID": "SPDXRef-DOCUMENT",
        "name": one_line(report.project),
        "documentNamespace": uuid.uuid5(uuid.NAMESPACE_OID, digest).urn,
        "creationInfo": {"created": _created(), "creators": ["Tool: noxrig"]},
    }
    return json.dumps(head | body, indent=2) + "\n"


def _created() -> str:
    """SPDX requires a date, and the clock would change the bytes on every run."""
    epoch = os.environ.get("SOURCE_DATE_EPOCH", "")
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(int(epoch[:11]) if epoch.isdecimal() else 0))


def _package(identifier: str, name: str, terms: spdx.Expression, evidence: str) -> dict[str, object]:
    return {
        "SPDXID": identifier,
        "name": one_line(name),
        "downloadLocation": "NOASSERTION",
        "filesAnalyzed": False,
        "licenseConcluded": str(terms),
        "licenseDeclared": str(terms),
        "licenseComments": one_line(evidence),
        "copyrightText": "NOASSERTION",
    }


def _packages(finding: Finding, identifier: str) -> Iterator[dict[str, object]]:
    reference = {
        "referenceCategory": "PACKAGE-MANAGER",
        "referenceType": "purl",
        "referenceLocator": finding.purl,
    }
    optional = {
        "versionInfo": finding.version and one_line(finding.version),
        "packageFileName": finding.artifact,
        "checksums": finding.sha256 and [{"algorithm": "SHA256", "checksumValue": finding.sha256}],
        "externalRefs": finding.purl and [reference],
    }
    known = {key: value for key, value in optional.items() if value}
    yield _package(identifier, finding.name, finding.spdx, finding.evidence) | known
    for number, part in enumerate(finding.bundled, 1):
        yield _package(f"{identifier}-{number}", part.name, part.spdx, part.evidence)


def _relationships(report: Report, ids: dict[str, str]) -> Iterator[tuple[str, str, str]]:
    yield "SPDXRef-DOCUMENT", "DESCRIBES", _ROOT
    for finding in report.findings:
        own = ids[finding.title]
        if finding.scope is Scope.TESTS:
            yield own, "TEST_DEPENDENCY_OF", _ROOT
        elif finding.direct:
            yield _ROOT, "DEPENDS_ON", own
        yield from ((own, "DEPENDS_ON", ids[title]) for title in finding.requires)
        yield from ((own, "CONTAINS", f"{own}-{number}") for number in range(1, len(finding.bundled) + 1))


def _own_references(report: Report) -> list[str]:
    ids = {term.id for finding in report.findings for part in finding.licenses for term in spdx.terms(part)}
    return sorted(name for name in ids if name.startswith("LicenseRef-"))
