"""Writes shards as `noxrig test` leaves them, and opens a page in headless Chromium."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

# The page allows no script, so this one reads it from a frame around it.
FRAME = """<iframe src="report.html" width="{width}" height="800" onload="
const page = this.contentDocument, style = (node) => this.contentWindow.getComputedStyle(node);
const all = (selector, read) =>
  Object.fromEntries([...page.querySelectorAll(selector)].map((n) => [n.id, read(n)]));
page.querySelectorAll('details').forEach((node) => node.open = true);
document.body.textContent = JSON.stringify({{
  text: all('[id]', (node) => node.innerText),
  colours: all('.state[id]', (node) => [style(node).color, style(node).backgroundColor]),
  body: [style(page.body).color, style(page.body).backgroundColor],
  tags: [...new Set([...page.querySelectorAll('*')].map((node) => node.localName))],
  bars: [...page.querySelectorAll('.bar.test')].map((node) => node.offsetWidth),
  overflows: page.documentElement.scrollWidth > {width},
}})"></iframe>"""


@pytest.fixture
def browse(tmp_path):
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("chromium is not on the PATH")

    def read(page, dark, width):
        page.with_name("frame.html").write_text(FRAME.format(width=width))
        flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
        flags += " --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
        flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
        more = [
            f"--blink-settings=preferredColorScheme={int(not dark)}",
            f"--user-data-dir={tmp_path / 'profile'}",
        ]
        more += ["--host-resolver-rules=MAP * ~NOTFOUND", page.with_name("frame.html").as_uri()]
        done = subprocess.run([program, *flags.split(), *more], capture_output=True, text=True, timeout=120)
        return json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout)[1]))

    return read


@pytest.fixture
def shard(project):
    def write(name, cells, **facts):
        """`cells` gives each id its status, and its JUnit test cases if it has any."""
        records = []
        for cell, (status, *cases) in cells.items():
            records.append({"id": cell, "status": status, "junit": "junit.xml" if cases else None})
            if cases:
                project.write(
                    {f"{name}/results/{cell}/junit.xml": f"<testsuite>{''.join(cases)}</testsuite>"}
                )
        project.write({f"{name}/run.json": json.dumps({"schema": 1, "cells": records, **facts})})

    return write
