"""The third-party notices file: the full licence texts of everything that ships."""

from __future__ import annotations

from collections.abc import Iterator

from noxrig_licenses.findings import Finding, Report, Scope
from noxrig_licenses.formats.messages import bundled_groups
from noxrig_licenses.sanitize import one_line, printable


def render(report: Report) -> str:
    shipped = [finding for finding in report.findings if finding.scope is Scope.SHIPS]
    lines = [f"Third-party notices for {one_line(report.project)}", ""]
    lines += (f"  {one_line(finding.title)}: {finding.spdx}" for finding in shipped)
    lines += (text for finding in shipped for text in _entry(finding))
    return "\n".join(lines) + "\n"


def _entry(finding: Finding) -> Iterator[str]:
    yield from ("", "=" * 79, one_line(finding.title), f"Licence: {finding.spdx}")
    for terms, _, names in bundled_groups(finding):
        yield one_line(f"Bundles {', '.join(names)}: {terms}")
    yield "=" * 79
    if not finding.texts:
        yield from ("", "This package comes with no licence text.")
    first_with: dict[str, str] = {}
    for path, text in finding.texts:
        original = first_with.setdefault(text, path)
        body = printable(text).strip("\n") if original == path else f"The same text as {one_line(original)}."
        yield from ("", f"--- {one_line(path)} ---", "", body)
