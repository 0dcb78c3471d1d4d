"""The page of a real run in shards, as a browser shows it."""

import json
import re
import shutil
from xml.etree import ElementTree

from markdown_it import MarkdownIt

MARKUP = "<img src=x onerror=alert(1)></pre><script>alert(2)</script> | [a](b) `"
TESTS = f"""
import os, pathlib, time, pytest

@pytest.mark.parametrize("text", [{MARKUP!r}])
def test_mode(text):
    assert os.environ["MODE"] != "bad", text

def test_flaky():
    seen = pathlib.Path(os.environ["SEEN"])
    if os.environ["MODE"] == "shaky" and not seen.exists():
        seen.touch()
        pytest.fail("only at first")

def test_slow():
    time.sleep(0.2)

@pytest.mark.skip(reason="nobody runs this")
def test_never(): ...

@pytest.mark.skipif(os.environ["MODE"] == "bad", reason="not here")
def test_sometimes(): ...

@pytest.mark.xfail
def test_known(): assert False
"""
JOBS = """
python: HERE
project: null
pass_env: [SEEN]
jobs:
  bad: {env: {MODE: bad}}
  lost: {env: {MODE: good}}
  shaky: {env: {MODE: shaky}, retries: 1}
"""


def luminance(colour):
    parts = [int(part) / 255 for part in re.findall(r"\d+", colour)[:3]]
    linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts]
    return sum(weight * part for weight, part in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


def contrast(colours):
    low, high = sorted(map(luminance, colours))
    return (high + 0.05) / (low + 0.05)


def test_a_sharded_run_reads_well_in_light_and_dark(project, browse, tmp_path):
    project.write({"test_all.py": TESTS}).config(JOBS)
    for number in (1, 3):
        project.test("--shard", f"{number}/3", env={"SEEN": str(tmp_path / "seen")}, expect=None)
        shutil.copytree(project.root / ".noxrig/results", tmp_path / f"parts/{number}/results")
        shutil.copy(project.root / ".noxrig/run.json", tmp_path / f"parts/{number}")
    denied = {"name": "copyleft", "version": "1", "spdx": "GPL-3.0-only", "verdict": "denied"}
    licenses = {"schema": 1, "judged": True, "passed": False, "packages": [denied]}
    (tmp_path / "parts/licenses.json").write_text(json.dumps(licenses))
    done = project.run("report", "../parts", env={"GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}, expect=1)
    assert "Shard 2 of 3 is missing" in done.out

    page = project.root / ".noxrig/report.html"
    light, dark = browse(page, dark=False, width=1200), browse(page, dark=True, width=400)
    assert luminance(light["body"][1]) > 0.8 > 0.05 > luminance(dark["body"][1])
    for seen in (light, dark):
        assert all(contrast(pair) >= 4.5 for pair in [seen["body"], *seen["colours"].values()])
        assert len({tuple(pair) for name, pair in seen["colours"].items() if name != "verdict"}) == 3
        assert not {"img", "script", "link", "a"} & set(seen["tags"])
        assert not seen["overflows"]
    text = light["text"]
    assert "missing" in text[f"cell-lost-{project.python}"]
    assert f"test_all.py::test_mode[{MARKUP}]" in text["failures"]
    assert 'assert os.environ["MODE"] != "bad", text' in text["failures"]
    assert re.search(r"variable\s+MODE\s+bad\s+shaky", text["environments"])
    assert re.findall(r"::(test_\w+)", text["flaky"]) == ["test_flaky"]
    assert re.findall(r"::(test_\w+)", text["skipped"]) == ["test_never"]
    assert re.findall(r"::(test_\w+)", text["slowest"])[0] == "test_slow"
    assert re.search(r"copyleft 1\s+GPL-3.0-only\s+denied", text["licenses"])
    assert len(light["bars"]) == 3
    assert min(light["bars"]) > 2

    summary = MarkdownIt("commonmark").enable("table").render((tmp_path / "summary").read_text())
    assert "<strong>missing</strong>" in summary
    assert "test_mode" in summary
    assert not re.search("<(img|script|a)\\b", summary)
    merged = ElementTree.parse(project.root / ".noxrig/junit.xml").getroot()
    assert merged.attrib == {"tests": "14", "failures": "1", "errors": "2", "skipped": "5"}


def test_the_last_run_here_is_the_default_and_shows_its_log(project):
    assert "run `noxrig test` first" in project.script("").run("report", expect=2).err
    project.test()
    assert project.run("report", "--json").json["status"] == "passed"
    project.script("print('a \\x1b[2J<b>clue</b>'); raise SystemExit(7)").test(expect=1)
    project.run("report", ".", expect=1)
    assert "&lt;b&gt;clue&lt;/b&gt;" in project.read(".noxrig/report.html")


def test_a_run_that_is_cut_short_leaves_no_earlier_pass_to_report(project):
    project.script("").test()
    project.script("", "services: {db: {image: db}}").run("test", expect=2)
    assert "there are no results" in project.run("report", expect=2).err
