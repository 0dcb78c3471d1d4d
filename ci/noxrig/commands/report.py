"""`noxrig report`: merges one run or many shards into a page and a JUnit file."""

import argparse
import os
import sys
from pathlib import Path

from noxrig import config
from noxrig.commands import options
from noxrig.console import terminal
from noxrig.report import merged_junit, merged_results, render
from noxrig.system import state, storage


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It exits as the merged run would have: 1 if a cell failed, 3 if a result is missing."
    parser.add_argument(
        "folders",
        nargs="*",
        type=Path,
        metavar="DIR",
        help="a copy of a run's .noxrig/, or a folder of them (default: the last run here)",
    )
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    root = config.find_root(Path.cwd().resolve())
    suites = merged_junit.combine(
        merged_results.merge(args.folders or [Path(storage.shown(root / state.NAME))])
    )
    merged = suites.merged
    page, xml = state.folder(root) / state.REPORT, state.folder(root) / state.JUNIT
    storage.write_together({page: render.page(suites, root.name), xml: suites.xml})
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(summary, "ab") as file:
            file.write(render.step_summary(suites))
    absent = [entry.label for entry in merged.entries if entry.status == "missing"]
    lines = [f"Tests {merged.verdict}. {merged.totals}.", *merged.gaps]
    lines += [f"No result for {', '.join(absent)}."] if absent else []
    lines.append(f"Wrote {storage.shown(page)} and {storage.shown(xml)}.")
    print(terminal.printable("\n".join(lines)), file=sys.stderr if args.json else sys.stdout)
    if args.json:
        cells = [entry.to_json() for entry in merged.entries]
        paths = {"page": page.relative_to(root).as_posix(), "junit": xml.relative_to(root).as_posix()}
        terminal.print_json({"status": merged.verdict, "cells": cells, "gaps": merged.gaps, **paths})
    return merged.status
