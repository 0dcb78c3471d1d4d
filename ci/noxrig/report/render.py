"""Renders the HTML report and GitHub's step summary, escaping all text from tests."""

from collections import Counter
from dataclasses import astuple

import jinja2
from markupsafe import Markup

from noxrig.console import summary, terminal
from noxrig.report import environment_diffs, layout, notable_tests
from noxrig.report.merged_junit import Suites
from noxrig.report.result_files import Entry
from noxrig.results import Counts
from noxrig.system.version import __version__
from noxrig_bot import inline_code

# The page lists this many of a kind; the JUnit file has them all.
MAX_ROWS = 200
MAX_SUMMARY_ROWS = 20
# GitHub refuses a summary of over 1 MiB.
MAX_SUMMARY = 200_000
_MARKS = {"passed": "✓", "flaky": "~", "skipped": "·", "missing": "?", "error": "!", "warning": "!"}


def _text(value: object) -> object:
    return value if isinstance(value, Markup) else terminal.printable(str(value))


def _tests(entry: Entry) -> str:
    return str(entry.tests or entry.reason.partition("\n")[0][:90])


def page(suites: Suites, project: str) -> bytes:
    merged, cases = suites.merged, suites.cases
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        finalize=_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(duration=summary.duration, tests=_tests, mark=lambda s: _MARKS.get(s, "✕"))
    counts = [astuple(entry.tests) for entry in merged.entries if entry.tests]
    packages = merged.licenses.packages if merged.licenses else ()
    text = environment.get_template("page.html").render(
        project=project,
        version=__version__,
        limit=MAX_ROWS,
        merged=merged,
        tests=Counts(*map(sum, zip(*counts, strict=True))) if counts else None,
        grid=layout.grid(merged.entries),
        timeline=layout.timeline(merged.entries),
        phases=layout.PHASES,
        failures=notable_tests.failures(merged.entries, cases),
        logs=[
            (entry, log) for entry in merged.entries if entry.bad and (log := notable_tests.log_end(entry))
        ],
        contrasts=environment_diffs.find(merged.entries),
        flaky=notable_tests.flaky(merged.entries),
        slowest=notable_tests.slowest(cases),
        never_run=notable_tests.never_run(cases),
        notable=[package for package in packages if package.verdict != "allowed"],
        by_license=Counter(package.spdx for package in packages).most_common(),
    )
    return text.encode(errors="replace")


def step_summary(suites: Suites) -> bytes:
    merged, grid = suites.merged, layout.grid(suites.merged.entries)
    lines = [f"## noxrig: tests {merged.verdict}", "", f"{merged.totals}.", ""]
    lines += [f"- {inline_code(gap)}" for gap in merged.gaps[:MAX_SUMMARY_ROWS]]
    lines += [f"- The check {inline_code(name)} did not pass." for name in merged.failed_checks]
    lines += [
        "",
        f"| job | {' | '.join(map(inline_code, grid.pythons))} |",
        "| --- " * (len(grid.pythons) + 1) + "|",
    ]
    for (job, platform), row in grid.rows.items():
        words = (_word(row[python]) if python in row else "" for python in grid.pythons)
        lines.append(f"| {inline_code(job)}{platform and f' on {platform}'} | {' | '.join(words)} |")
    sections = {
        "Failures": notable_tests.failures(merged.entries, suites.cases),
        "Flaky": notable_tests.flaky(merged.entries),
    }
    for title, found in sections.items():
        lines += ["", f"### {title}", ""] if found else []
        for each in found[:MAX_SUMMARY_ROWS]:
            name, cells, message = map(inline_code, (each.name, ", ".join(each.cells), each.message))
            lines.append(f"- {name} in {cells}: {message}")
        lines += [f"- and {len(found) - MAX_SUMMARY_ROWS:,} more"] if found[MAX_SUMMARY_ROWS:] else []
    return ("\n".join(lines)[:MAX_SUMMARY] + "\n\n").encode(errors="replace")


def _word(entry: Entry) -> str:
    status = f"**{entry.status}**" if entry.bad else "cached" if entry.cached else entry.status
    status += ", allowed" if entry.is_allowed_failure else ""
    status += f" on {inline_code(entry.gpu)}" if entry.gpu else ""
    return f"{_MARKS.get(entry.status, '✕')} {status}" + (f" ({entry.tests})" if entry.tests else "")
