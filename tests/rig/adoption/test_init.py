"""`noxrig init`: the configuration, the noxfile, and where pipelines get noxrig from."""

import json

import pytest

from noxrig.adoption import noxrig_source, unused_checks
from noxrig.adoption.draft import Draft
from noxrig.adoption.noxfile import draft_noxfile

CALL = b"""# Where noxrig is installed, each cell of ci/rig.yaml is a session too.
try:
    import noxrig
except ModuleNotFoundError:
    pass
else:
    noxrig.register()
"""
NOXFILE = b"\xef\xbb\xbfimport os\r\n\r\nimport nox\r\n\r\n\r\n"
NOXFILE += b'@nox.session\r\ndef docs(session):\r\n    """\xc3\xa9"""'


def test_a_project_is_adopted_once_and_then_passes(project):
    project.package(more='requires-python = "==HERE.*"\n').write({"noxfile.py": NOXFILE[3:]})
    project.write({"tests/test_a.py": "import pkg\ndef test(): assert pkg.VALUE"}).commit()
    assert project.run("init", "--json").json["written"] == ["ci/rig.yaml", "noxfile.py"]
    assert len(project.read("ci/rig.yaml").splitlines()) < 25
    assert project.commit().test("--locked").cell["status"] == "passed"
    sessions = project.run("--list", "--json", program="nox").json
    assert [session["name"] for session in sessions] == ["docs", project.cell]
    assert project.run("init", "--json").json["written"] == []
    assert project.git("diff") == ""


def test_an_edited_pipeline_is_kept(project):
    project.script("").write({".github/workflows/noxrig.yaml": "mine", ".gitignore": "*.txt"}).commit()
    done = project.run("init", "--ci", "github", "--json")
    assert done.json["kept"] == [".github/workflows/noxrig.yaml"]
    assert project.read(".github/workflows/noxrig.yaml") == "mine"
    assert "git ignores ci/noxrig.txt" in done.err


def test_a_pipeline_below_the_top_of_a_repository_is_refused_with_nothing_written(project):
    project.package(folder="lib").commit()
    assert "`project: lib`" in project.run("init", "--ci", "github", cwd="lib", expect=2).err
    assert project.git("status", "--porcelain") == ""


def test_a_job_that_cannot_be_locked_does_not_hold_up_the_others(project):
    project.write(
        {"tox.ini": "[tox]\nenvlist = HERE, bad\n[testenv]\ndeps = bad: absent\ncommands = python -V\n"}
    )
    assert "absent" in project.run("init", expect=1).err
    assert project.test("test", "--locked").cell["status"] == "passed"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (NOXFILE, NOXFILE + b"\r\n\r\n\r\n" + CALL.replace(b"\n", b"\r\n")),
        (b"", CALL),
        (b"from noxrig import register\nregister()\n", None),
        (b"def (", None),
    ],
)
def test_a_noxfile_keeps_every_byte(tmp_path, before, after):
    (tmp_path / "noxfile.py").write_bytes(before)
    draft_noxfile(draft := Draft(tmp_path))
    assert draft.files.get("noxfile.py") == after


@pytest.mark.parametrize(
    ("name", "text", "written"),
    [
        (".pytest.ini", "[pytest]\naddopts = --doctest-modules", False),
        ("pytest.toml", '[pytest]\naddopts = ["--doctest-modules"]\ntestpaths = ["."]', False),
        ("setup.cfg", "[tool:pytest]\naddopts = --doctest-modules\ntestpaths = src", True),
        ("tox.ini", "[pytest]\n# addopts = --doctest-modules", True),
    ],
)
def test_no_noxfile_is_written_where_pytest_would_import_it(tmp_path, name, text, written):
    (tmp_path / name).write_text(text)
    draft_noxfile(draft := Draft(tmp_path))
    assert ("noxfile.py" in draft.files) == written


@pytest.mark.parametrize(
    ("record", "line"),
    [
        (
            {"url": "https://h.test/r", "vcs_info": {"vcs": "git", "commit_id": "c0"}},
            "noxrig @ git+https://h.test/r@c0",
        ),
        (
            {"url": "https://h.test/n.whl", "archive_info": {"hashes": {"sha256": "d1"}}},
            "noxrig @ https://h.test/n.whl#sha256=d1",
        ),
        ({"url": "https://me:secret@h.test/r", "vcs_info": {"vcs": "git", "commit_id": "c0"}}, None),
        ({"url": "ssh://git@h.test/r", "vcs_info": {"vcs": "git", "commit_id": "c0"}}, None),
        ({"url": "file:///elsewhere/n.whl", "archive_info": {}}, None),
        ({}, None),
    ],
)
def test_an_origin_is_named_only_where_a_runner_can_reach_it(tmp_path, record, line):
    assert noxrig_source.requirement(json.dumps(record), tmp_path) == line


def test_a_checkout_is_named_by_its_commit_once_that_is_pushed(project, tmp_path):
    record = json.dumps({"url": project.root.as_uri(), "dir_info": {"editable": True}})
    assert noxrig_source.requirement(record, project.root) == "."
    project.commit().git("remote", "add", "origin", "https://h.test/r")
    assert noxrig_source.requirement(record, tmp_path / "other") is None
    project.git("update-ref", "refs/remotes/origin/main", "HEAD")
    commit = project.git("rev-parse", "HEAD").strip()
    assert noxrig_source.requirement(record, tmp_path / "other") == f"noxrig @ git+https://h.test/r@{commit}"
    project.write({"edit": ""})
    assert noxrig_source.requirement(record, tmp_path / "other") is None


def test_a_noxfile_works_without_noxrig_and_a_clash_of_names_is_reported(project):
    mine = (
        'import nox\n@nox.session(python=["HERE"], venv_backend="none")\ndef test(session): print("mine")\n'
    )
    project.script("").write({"noxfile.py": mine, "hide/noxrig.py": "raise ModuleNotFoundError"})
    assert f"a session `test`, and nox cannot tell it from the cell {project.cell}" in project.run("init").out
    assert "a session `test`" in project.run("--list", program="nox").err
    assert "mine" in project.run(program="nox", env={"PYTHONPATH": "hide"}).out
    (project.root / "noxfile.py").unlink()
    project.run("init")
    assert "install noxrig" in project.run(program="nox", env={"PYTHONPATH": "hide"}, expect=1).err


@pytest.mark.parametrize(
    ("files", "off"),
    [
        ({"setup.cfg": "[flake8]\n# not ruff, and no doctest"}, ["lint", "doctests"]),
        ({".pre-commit-config.yaml": "- id: ruff"}, ["doctests"]),
        ({"ruff.toml": "", "pytest.ini": "addopts = --doctest-modules"}, []),
    ],
)
def test_only_the_checks_of_unused_tools_are_turned_off(project, files, off):
    assert unused_checks.find(project.write(files).root) == off
