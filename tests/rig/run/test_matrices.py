"""Running axes, tasks and jobs that may fail."""

import json

SAY = "import os, sys\nprint('said', os.environ.get('V'), *sys.argv[1:])"


def said(project, cell):
    return [line for line in project.read(cell["log"]).splitlines() if line.startswith("said")]


def test_each_combination_has_its_pins_and_an_upgrade_moves_those_that_can_take_it(project, index):
    for version in ("1.0", "2.0"):
        index.add("liba", version)
    jobs = "jobs: {t: {matrix: {a: [1, 2]}, with: ['liba~={a}.0'], env: {V: '{a}.0'}}, other: {}}"
    project.package().script("import os, liba\nassert liba.VERSION == os.environ['V']", jobs)
    project.config(project.read("ci/rig.yaml").replace("project: null\n", ""))
    assert [cell["matrix"] for cell in project.test("t-*").json["cells"]] == [{"a": "1"}, {"a": "2"}]
    assert len(list(project.root.glob("requirements/*_build_lock_*"))) == 1
    project.run("report")
    assert '<th scope="row">t-a2' in project.read(".noxrig/report.html")
    project.run("lock", "t", "--check")
    project.run("lock", "--check", expect=1)
    index.add("liba", "2.1")
    done = project.run("lock", "--upgrade-package", "liba==2.1")
    assert "t-a1 could not take liba==2.1" in done.err
    assert done.out.splitlines()[-1].replace(" ", "") == f"|liba|2.0|2.1|{project.python}|t-a2|"
    project.run("lock", "--upgrade-package", "liba==9", expect=1)
    assert "liba" in project.run("why", f"t-a2-{project.python}", expect=None).out


def test_the_locks_of_a_matrix_keep_out_of_the_root_unless_they_are_already_there(project, index):
    index.add("liba", "1.0")
    jobs = "jobs: {t: {matrix: {a: [1, 2]}, with: ['liba<={a}']}}"
    project.write({"tests.txt": "liba"}).config(
        f"python: HERE\nproject: null\nrequirements: tests.txt\n{jobs}"
    )

    def locks():
        found = project.root.rglob("t-a*_lock_*.txt")
        return sorted(path.relative_to(project.root).as_posix().partition("_lock")[0] for path in found)

    project.run("lock")
    assert locks() == ["requirements/t-a1", "requirements/t-a2"]
    (first,) = project.root.glob("requirements/t-a1_*")
    first.rename(project.root / first.name)
    project.run("lock", "--check")
    project.run("lock", "--prune")
    assert locks() == ["requirements/t-a2", "t-a1"]


def test_arguments_and_globs_pass_over_tasks_unless_they_are_named(project):
    project.script(SAY, "jobs: {unit: {}, lint: {args: false}, task: {tier: manual, description: Tidy up é}}")
    for names in ([], ["*"]):
        cells = project.test(*names, "--", "x").json["cells"]
        assert [said(project, cell) for cell in cells] == [["said None x"], ["said None"]]
    assert said(project, project.test("lint", "--", "x").cell) == ["said None x"]
    assert len(project.test("--tier", "nightly").cells) == 2
    assert project.test("ta*").cell["job"] == "task"
    assert "Tidy up \\xe9" in project.run("list", env={"PYTHONIOENCODING": "ascii"}).out
    project.write({"noxfile.py": "import noxrig\nnoxrig.register()"})
    assert "Tidy up" in project.run("--list", program="nox").out
    assert project.run("--", "y", program="nox").out.count("said None y") == 1
    assert "said None z" in project.run("-s", f"lint-{project.python}", "--", "z", program="nox").out


def test_an_allowed_failure_is_shown_and_holds_up_nothing(project):
    jobs = "jobs: {bad: {allow_failure: true, command: python -c 1/0}, after: {needs: bad}}"
    done = project.script("", jobs).test("--fail-fast")
    assert [cell["status"] for cell in done.json["cells"]] == ["failed", "passed"]
    assert "1 failed (1 allowed to fail)" in done.err
    assert "allowed" in project.run("report").out
    project.write({"check.py": "1/0"}).test(expect=1)
    project.run("report", expect=1)


def test_fail_fast_stops_the_cells_that_run_and_those_that_wait(project):
    jobs = "jobs: {bad: {command: python -c 1/0}, slow: {}, third: {}, fourth: {}}"
    done = project.script("import time; time.sleep(600)", jobs).test("--fail-fast", "-j", "2", expect=1)
    assert [cell["status"] for cell in done.json["cells"]] == ["failed", "skipped", "skipped", "skipped"]


def test_a_task_edits_the_checkout_and_the_cells_after_it_see_that(project):
    task = "import os, pkg\nassert os.path.exists('../.git')\nopen('../made.txt', 'a').write('x')"
    jobs = """
        python: HERE
        requirements: []
        jobs:
          test: {command: python check.py}
          task: {in_place: true, cwd: tools, command: python task.py, tier: manual}
    """
    files = {"tools/task.py": task, "check.py": "assert not open('made.txt').read()", "made.txt": ""}
    project.package().write(files).config(jobs).commit().test()
    statuses = [cell["status"] for cell in project.test("test", "task", expect=1).json["cells"]]
    assert statuses == ["failed", "passed"]
    assert not project.test("task").cell["cached"]
    assert project.read("made.txt") == "xx"


def test_paths_among_the_arguments_follow_cwd(project):
    tests = {"tests/test_a.py": "def test_a(): pass", "tests/test_b.py": "def test_b(): assert open('x')"}
    project.package().write(tests).config("python: HERE\ncwd: tests")
    assert project.test("--", "tests/test_a.py").cell["tests"]["passed"] == 1
    assert "tests/test_b.py::test_b" in project.test(expect=1).err
    project.write({"tests/x": ""}).test()


def test_a_job_with_no_lock_gets_the_newest_each_time(project, index):
    index.add("liba", "1.0")
    wheel = index.add("libb", "1.0")
    jobs = f"jobs: {{test: {{lock: none, with: [liba, '{index.url.rstrip('/')}/libb/{wheel.name}']}}}}"
    project.script("import liba, libb\nprint('said', liba.VERSION)", jobs).commit()
    assert said(project, project.test("--locked").cell) == ["said 1.0"]
    assert not project.test().cell["cached"]
    index.add("liba", "2.0")
    assert said(project, project.test().cell) == ["said 2.0"]
    dump = json.loads(project.read(f".noxrig/results/{project.cell}/env.json"))
    assert dump["packages"]["liba"] == "2.0"
    project.run("lock", "--check")
    project.run("lock")
    assert project.git("status", "--porcelain") == ""
    index.add("liba", "3.0", code="1/0")
    assert "add this to the job's `with` in ci/rig.yaml:\nliba==2.0" in project.run("why", "test").out


def test_a_missing_import_that_an_extra_has_comes_with_the_line_to_add(project, index):
    index.add("liba")
    project.package(more='optional-dependencies.fast = ["liba"]').config("python: HERE")
    hint = project.write({"test_a.py": "import liba\ndef test_a(): pass"}).test(expect=1).cell["hint"]
    assert hint.startswith("liba is in extra:fast.")
    project.config("\n".join(["python: HERE", *hint.split("`")[1::2]])).test()
