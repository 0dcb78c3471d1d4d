"""The report as a CycloneDX 1.6 bill of materials."""

from __future__ import annotations

import json

from noxrig_licenses import spdx
from noxrig_licenses.findings import Finding, Report, Scope
from noxrig_licenses.sanitize import one_line

_ROOT = "project"


def render(report: Report) -> str:
    references = {f.title: f.purl or f"component-{number}" for number, f in enumerate(report.findings, 1)}
    needs = {_ROOT: [finding.title for finding in report.findings if finding.direct]}
    needs |= {references[finding.title]: list(finding.requires) for finding in report.findings}
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "tools": {"components": [{"type": "application", "name": "noxrig"}]},
            "component": {"type": "application", "bom-ref": _ROOT, "name": one_line(report.project)},
        },
        "components": [_component(finding, references[finding.title]) for finding in report.findings],
        "dependencies": [
            {"ref": ref, "dependsOn": [references[t] for t in titles]} for ref, titles in needs.items()
        ],
    }
    return json.dumps(document, indent=2) + "\n"


def _component(finding: Finding, reference: str) -> dict[str, object]:
    fields = {
        **_licensed(finding.name, finding.spdx, finding.evidence, reference),
        "version": finding.version and one_line(finding.version),
        "scope": "required" if finding.scope is Scope.SHIPS else "excluded",
        "purl": finding.purl,
        "hashes": finding.sha256 and [{"alg": "SHA-256", "content": finding.sha256}],
        "components": [
            _licensed(part.name, part.spdx, part.evidence, f"{reference}#bundled-{number}")
            for number, part in enumerate(finding.bundled, 1)
        ],
    }
    return {key: value for key, value in fields.items() if value}


def _licensed(name: str, terms: spdx.Expression, evidence: str, reference: str) -> dict[str, object]:
    return {
        "type": "library",
        "bom-ref": reference,
        "name": one_line(name),
        **({} if terms == spdx.UNKNOWN else {"licenses": [{"expression": str(terms)}]}),
        "properties": [{"name": "noxrig:evidence", "value": one_line(evidence)}],
    }
