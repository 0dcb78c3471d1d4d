import shutil
from pathlib import Path

import pytest

WRITE = "import os, sys\nos.makedirs('r/deep')\nfor n in ('r/deep/a.txt', 'b.txt'): open(n, 'w').write('x')\n"


@pytest.mark.usefixtures("symlinks")
def test_only_outputs_leave_on_failure_too_and_are_restored_on_a_hit(project, tmp_path):
    (tmp_path / "private").write_text("x")
    link = f"os.symlink({str(tmp_path / 'private')!r}, 'r/link.txt')\n"
    project.script(WRITE + link + "sys.exit(len(sys.argv) - 1)", "outputs: [r/**/*.txt, absent]")
    out = project.root / ".noxrig/out" / project.cell
    for words, expect, cached in ((["--", "fail"], 1, False), ([], 0, False), ([], 0, True)):
        assert project.test(*words, expect=expect).cell["cached"] == cached
        assert [path.relative_to(out).as_posix() for path in out.rglob("*.txt")] == ["r/deep/a.txt"]
        shutil.rmtree(out)
    assert not (project.root / "b.txt").exists()


def test_a_job_gets_the_outputs_that_it_needs_and_reruns_when_they_change(project):
    jobs = """
        jobs:
          make: {command: python make/make.py, outputs: value, inputs: make}
          use: {needs: make, inputs: check.py}
    """
    project.script("print('got', open('needs/make-HERE/value').read())", jobs)
    for source, cached in (
        ("open('value', 'w').write('1')", False),
        ("open('value', 'w').write('1') ", True),
    ):
        make, use = project.write({"make/make.py": source}).test("use").json["cells"]
        assert (make["cached"], use["cached"]) == (False, cached)
    _, use = project.write({"make/make.py": "open('value', 'w').write('2')"}).test().json["cells"]
    assert "got 2" in project.read(use["log"])
    _, use = project.write({"make/make.py": "1 / 0"}).test(expect=1).json["cells"]
    assert (use["status"], use["reason"]) == ("skipped", f"needs make-{project.python}, which did not pass")


@pytest.mark.parametrize(
    ("folder", "command"), [(".", "pytest --cov=pkg"), ("src", "coverage run --source=src -m pytest")]
)
def test_each_pythons_coverage_combines_to_all_under_the_checkouts_paths(
    project, two_pythons, folder, command
):
    code = f"import sys\nif sys.version_info >= (3, {two_pythons[1][2:]}):\n    A = 1\nelse:\n    A = 2\n"
    project.package()
    shutil.rmtree(project.root / "pkg")
    project.write({f"{folder}/pkg/__init__.py": code, "tests/test_a.py": "def test_it():\n    import pkg"})
    project.write({"requirements.in": "pytest-cov"}).config(f"""
        jobs:
          unit: {{python: {two_pythons}, command: {command}, outputs: .coverage}}
          total:
            python: "{two_pythons[0]}"
            needs: unit
            command: ['coverage combine {{glob:needs/*/.coverage}}', coverage report --fail-under=100]
    """)
    project.test("-j", "2")
    data = [f".noxrig/out/unit-{python}/.coverage" for python in two_pythons]
    project.run("report", "--fail-under=100", f"--data-file={data[0]}", program="coverage", expect=2)
    project.run("combine", *data, program="coverage")
    report = project.run("report", "--fail-under=100", program="coverage").out
    assert f"\n{Path(folder, 'pkg', '__init__.py')}" in report


def test_a_double_star_may_touch_other_characters(project):
    project.script(WRITE, "outputs: ['**.txt', 'r**']\ninputs: ['**.py']").test()
    out = project.root / ".noxrig/out" / project.cell
    assert {path.name for path in out.rglob("*.txt")} == {"a.txt", "b.txt"}
