"""Reading reports, and `noxrig diff`."""

import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from noxrig.console import dump_text
from noxrig.dumps import extraction
from noxrig.dumps.comparison import compare
from noxrig.dumps.model import Dump
from noxrig.errors import UsageError

RECORD = {
    "python": {"version": "3.12.1", "implementation": "cpython"},
    "os": {"system": "linux", "kernel": "6.1"},
    "cpu": {"flags": ["avx2", "hypervisor", "sse2"]},
    "gpus": [],
    "packages": {"numpy": "2.2.6", "six": "1.16.0", "torch": "2.7.0+cpu"},
    "variables": {"LANG": "C.UTF-8", "PATH": "/bin"},
}
DUMP = Dump.from_json(RECORD)
BLOCK = dump_text.markdown(DUMP)
LISTINGS = {
    "freeze": "NumPy==2.2.6\n# a comment\n\nsix==1.16.0 ; os_name > 'a'\ntorch==2.7.0+cpu \\\n  --hash=a:0",
    "list": "Package Version Place\n--- ---\nnumpy   2.2.6\nsix 1.16.0  /x\ntorch 2.7.0+cpu\n\nPython 3.12",
    "list, through grep": "numpy      2.2.6\nsix        1.16.0\ntorch      2.7.0+cpu",
    "list as JSON": json.dumps([{"name": n, "version": v} for n, v in RECORD["packages"].items()]),
    "a table": "| Package | Version |\n|---|---|\n| numpy | 2.2.6 |\n| six | 1.16.0 |\n| torch | 2.7.0+cpu |",
}
SAVED_AS = {
    "typed": lambda text: text,
    "with a BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "quoted twice": lambda text: "\n".join(f"> > {line}" for line in text.split("\n")),
    "indented": lambda text: "\n".join(f"    {line}  " for line in text.split("\n")),
    "amid text": lambda text: (
        f'It says {{"error": 1}} and {{"odd\n```py\nx==1.5\n```\n{text}\n```\nThanks, Al 2'
    ),
    "after a long log": lambda text: '{"level": "info"}\n' * 300 + text,
    "from a web page": lambda text: text.replace(" ", "\u00a0"),
    "by a word processor": lambda text: text.replace(" ", "\u00a0").replace('"', "\u201d"),
}


@pytest.mark.parametrize("how", SAVED_AS)
def test_a_dump_or_a_listing_reads_the_same_however_it_is_saved(how):
    whole = {"schema": 1, **RECORD}
    for text in (BLOCK, json.dumps(whole), json.dumps(whole, indent=4, sort_keys=True)):
        assert compare(extraction.parse(SAVED_AS[how](text), "f"), DUMP) == []
        assert extraction.parse(SAVED_AS[how](text), "f").variables == DUMP.variables
    for name, text in LISTINGS.items():
        assert extraction.parse(SAVED_AS[how](text), "f").packages == DUMP.packages, name


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_report_reads_the_same_in_any_of_windows_encodings(tmp_path, encoding):
    for text in (BLOCK, LISTINGS["freeze"]):
        (tmp_path / "report").write_text(f"D\xe9sol\xe9\n{text}", encoding)
        assert extraction.read(str(tmp_path / "report")).packages == DUMP.packages


def test_the_words_around_a_listing_give_its_python_and_system():
    found = extraction.parse("### OS\n\nWindows 11\n\n### Python version\n\n3.10.11\n\nipython==3.2.1\n", "f")
    assert (found.python, found.os) == ({"version": "3.10.11"}, {"system": "windows"})


@pytest.mark.parametrize("end", ["\n", "\n\n"])
def test_words_after_a_table_are_no_packages(end):
    table = end.join(["Package Version", "------- -------", "attrs 23.1.0", "six 1.16.0"])
    after = "\n\nTested 3.12 too" if end == "\n" else ""
    assert extraction.parse(table + after, "f").packages == {"attrs": "23.1.0", "six": "1.16.0"}


def test_the_plain_format_reads_as_a_listing():
    found = extraction.parse(dump_text.text(DUMP, sys.stdout), "f")
    assert (found.python["version"], found.packages) == ("3.12.1", DUMP.packages)


@pytest.mark.parametrize("text", [BLOCK, json.dumps({"schema": 1, **RECORD}, indent=2)])
def test_a_dump_cut_anywhere_is_refused_as_cut_short(text):
    for end in range(text.index('"schema"') + 8, text.rindex("}")):
        with pytest.raises(UsageError, match="cut short"):
            extraction.parse(f"{text[:end]}\n", "f")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no environment"),
        ("It crashes on Python 3.12 when x==1", "holds no environment"),
        ("```python\nratio == 1.5\n```", "holds no environment"),
        ('{"schema": 1, "cells": []}', "holds no environment"),
        ('{"schema": 2, "anything": []}', "newer noxrig"),
        (BLOCK.replace('"schema": 1', '"schema": 9'), "newer noxrig"),
        (BLOCK[:200] + "\n```\nsix==1.16.0\n", "cut short"),
        ('{"schema": 1, "python": {}, "packages": ["six"]}', "`packages` is not as"),
        ('{"a":' * 100_000, "holds no environment"),
        ("x" * (5 << 20), "larger than the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_input_is_exit_2_with_the_cause(project, text, cause):
    project.write({"bad.md": text.encode(), "good.md": BLOCK})
    assert cause in project.run("diff", "good.md", "bad.md", expect=2).err


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["version", "flags", "model", "images", "job"]), inner, max_size=3)
    ),
    max_leaves=5,
)


@given(st.dictionaries(st.sampled_from([*RECORD, "cell", "memory", "cuda", "git", "outside"]), values))
def test_any_shape_is_refused_or_can_be_compared(parts):
    try:
        dump = extraction.parse(json.dumps({"schema": 1, **RECORD, **parts}), "f")
    except UsageError:
        return
    assert compare(dump, dump) == []
    assert len(compare(dump, DUMP)) == len(compare(DUMP, dump))


def test_only_differences_are_shown_likeliest_first(project):
    other = {
        **RECORD,
        "python": {"version": "3.13.0", "implementation": "cpython"},
        "os": {"system": "linux", "kernel": "6.8"},
        "cpu": {"flags": ["sse2"]},
        "packages": {"NumPy": "2.2.7", "six": "1.16", "torch": "3.0.0", "attrs": "25.1"},
        "variables": {"LANG": "C", "PATH": "/usr/bin"},
    }
    project.write({"a.md": BLOCK, "b.json": json.dumps({"schema": 1, **other})})
    found = project.run("diff", "a.md", "b.json", "--json", expect=1).json["differences"]
    assert [item["name"] for item in found] == "version torch attrs numpy LANG flags PATH kernel".split()
    assert found[3] == {"kind": "package", "name": "numpy", "a": "2.2.6", "b": "2.2.7"}
    assert project.run("diff", "a.md", "a.md").out == "No difference.\n"
    assert "there is no file `c.md`" in project.run("diff", "a.md", "c.md", expect=2).err


def test_cells_are_compared_by_their_results_or_as_they_would_run(project, index):
    index.add("liba")
    project.write({"a.in": "liba"}).script("", "jobs: {a: {requirements: a.in}, b: {env: {MODE: slow}}}")
    project.run("lock")
    project.test("a")
    found = project.run("diff", "a", f"b-{project.python}", "--json", expect=1).json["differences"]
    assert [(item["name"], item["a"], item["b"]) for item in found if item["kind"] != "job"] == [
        ("liba", "1.0", None),
        ("MODE", None, "slow"),
    ]
    project.write({"live.json": project.run("env", "a", "--json").out}).run("diff", "a", "live.json")
