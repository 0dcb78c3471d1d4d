"""The `lint` check, with the real ruff."""

import os

import pytest

RULES = '[tool.ruff]\nfix = true\nexclude = ["made"]\n[tool.ruff.lint]\nselect = ["F"]\n'


def test_changed_files_are_linted_by_the_projects_rules_and_left_alone(project, check, branch):
    project.write({"pyproject.toml": RULES, "old.py": "import os\n"})
    files = {"a b.py": "x = 1\nimport os\n", "-dash.py": "x = 1\n" * 5 + "y=2\n", "broken.py": "\ndef (\n"}
    branch().write({**files, "made/x.py": "import os\n", "skip.py": "import os\n"})
    found = check("lint", settings="{ignore: skip.py}", expect=1)
    assert set(found.places) >= {("a b.py", 2), ("-dash.py", 6), ("broken.py", 2)}
    assert {path for path, _ in found.places} == set(files)
    quoted = '"a b.py"' if os.name == "nt" else "'a b.py'"
    assert f"F401 `os` imported but unused run `ruff check --fix {quoted}`" in found.text
    assert {name: project.read(name) for name in files} == files


def test_new_rules_bear_on_every_file_and_other_settings_on_none(project, check, branch):
    project.write({"pyproject.toml": RULES, "old.py": "l=1\n"})
    branch().write({"pyproject.toml": RULES + "[tool.other]\n"})
    assert check("lint")["reason"] == "no Python file changed"
    project.write({"pyproject.toml": RULES.replace('"F"', '"E741"')})
    assert check("lint", settings="{format: false}", expect=1).places == [("old.py", 1)]


def test_settings_that_ruff_refuses_are_a_failure(project, check):
    project.write({"ruff.toml": "nonsense = 1\n", "a.py": ""})
    assert "nonsense" in check("lint", expect=1).text


@pytest.mark.posix("the stand-in's script has no .exe")
def test_the_ruff_that_a_lock_pins_gives_the_verdict(project, index, check):
    import zipfile

    index.listed_hashes = False
    with zipfile.ZipFile(index.add("ruff", "0.0.1"), "a") as wheel:
        script = zipfile.ZipInfo("ruff-0.0.1.data/scripts/ruff")
        wheel.writestr(
            script, "#!python\nimport sys\nprint('the pinned one', file=sys.stderr)\nsys.exit(2)\n"
        )
    project.write({"requirements.in": "ruff", "a.py": ""}).config("python: HERE").run("lock")
    assert "the pinned one" in check("lint", config="", expect=1).text
