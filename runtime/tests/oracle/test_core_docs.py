"""The examples in the core's manual and README."""

import doctest
import re
from pathlib import Path

import numpy as np
import pytest

import tensorlet as tl

ROOT = Path(__file__).parents[3]
PAGES = [
    *(f"tensorlet/{topic}" for topic in ("index", "graphs", "gradients", "devices", "data")),
    "contributing/tensorlet",
]


@pytest.mark.parametrize("name", PAGES)
def test_the_manuals_examples_hold(name):
    page = ROOT / "docs" / f"{name}.md"
    result = doctest.testfile(str(page), module_relative=False, globs={"tl": tl, "np": np}, encoding="utf-8")
    assert result.attempted
    assert not result.failed


def test_the_readmes_first_example_prints_what_it_says(capsys):
    code = re.search(r"```python\n(.*?)```", (ROOT / "runtime" / "README.md").read_text(), re.S)[1]
    exec(code, {})
    assert f"# {capsys.readouterr().out}" in code
