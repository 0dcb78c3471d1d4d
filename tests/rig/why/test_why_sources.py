import subprocess

import pytest

CHECK = "import a, b\nassert a.OK and b.OK\n"


@pytest.fixture
def code(project):
    return project.script(CHECK).write({"a.py": "OK = 1\n", "b.py": "OK = 1\n"})


def head(project):
    return project.git("rev-parse", "HEAD").strip()


def test_the_first_bad_commit_is_named_and_its_last_line_undoes_it(code):
    code.commit().test()
    for number in range(9):
        code.write({"a.py": f"OK = {number + 2}\n", **({"b.py": "OK = 0\n"} if number == 5 else {})})
        before = head(code)
        code.commit()
        if number == 5:
            good, bad = before, head(code)
    done = code.write({"notes.txt": "uncommitted"}).run("why", code.cell, "--json")
    (culprit,) = done.json["culprits"]
    assert (culprit["kind"], culprit["name"], culprit["good"], culprit["bad"]) == ("commit", bad, good, bad)
    assert done.err.splitlines()[-1] == f"git revert {bad[:12]}"


def test_a_commit_on_a_merged_branch_is_named_with_no_pass_on_record(code, why, blamed):
    code.run("lock")
    code.commit().git("tag", "good")
    code.git("switch", "--quiet", "--create", "side")
    bad = head(code.write({"c.txt": ""}).commit().write({"b.py": "OK = 0\n"}).commit())
    code.write({"d.txt": ""}).commit().git("switch", "--quiet", "main")
    code.write({"a.py": "OK = 2\n"}).commit().git("merge", "--quiet", "--no-edit", "side")
    assert why(expect=1)["verdict"] == "no-pass"
    assert blamed(why("--good", "good")) == [("commit", bad)]
    assert "git knows no commit `nope`" in code.run("why", code.cell, "--good", "nope", expect=2).err


@pytest.mark.parametrize("in_git", [True, False])
def test_an_edit_to_a_file_that_was_never_committed_is_named(code, in_git):
    if in_git:
        code.commit()
    code.write({"b.py": "from c import OK\n", "c.py": "OK = 1\n"}).test()
    code.write({"c.py": "OK = 2\n"}).test()
    done = code.write({"a.py": "OK = 3\n", "c.py": "OK = 0\n", "d.py": ""}).run("why", code.cell)
    assert "Culprit: file c.py, edited" in done.out
    shown = subprocess.run(
        done.out.splitlines()[-1], shell=True, cwd=code.root, capture_output=True, text=True
    )
    assert "-OK = 2\n+OK = 0\n" in shown.stdout


def test_a_deleted_file_comes_back_from_git_as_it_was_checked_out(project, why):
    project.script("assert open('data dir/é.txt', 'rb').read() == b'a\\r\\n'")
    project.write({".gitattributes": "*.txt text eol=crlf\n", "data dir/é.txt": b"a\r\n"}).commit().test()
    (project.root / "data dir/é.txt").unlink()
    (culprit,) = why()["culprits"]
    assert (culprit["kind"], culprit["name"], culprit["bad"]) == ("source", "data dir/é.txt", None)


def test_a_project_below_the_top_with_a_submodule(new_project, blamed):
    vendor, top = new_project("vendor").write({"b.py": "OK = 1\n"}).commit(), new_project("top").commit()
    inner = new_project("top/inner").script("from vendor import b\nassert b.OK")
    top.git("submodule", "add", "--quiet", str(vendor.root), "inner/vendor")
    top.commit()
    inner.test()
    top.write({"inner/x.txt": ""}).commit()
    new_project("top/inner/vendor").write({"b.py": "OK = 0\n"}).commit()
    assert blamed(inner.run("why", inner.cell, "--json").json) == [("source", "vendor/b.py")]
    bad = head(top.commit())
    top.write({"inner/y.txt": ""}).commit()
    assert blamed(inner.run("why", inner.cell, "--json").json) == [("commit", bad)]


def test_a_changed_job_is_found_though_inputs_leave_its_file_out(code, why, blamed):
    code.write({"ci/rig.yaml": code.read("ci/rig.yaml") + "inputs: ['*.py']\n"}).test()
    code.write({"ci/rig.yaml": code.read("ci/rig.yaml").replace("check.py", "absent.py"), "a.py": "OK = 2\n"})
    assert blamed(why()) == [("source", "ci/rig.yaml")]


def test_the_wheel_is_built_from_the_files_that_are_tried(project, why, blamed):
    project.package().write({"check.py": "import pkg.b\nassert pkg.b.OK", "pkg/b.py": "OK = 1\n"})
    project.config("python: HERE\nrequirements: []\ncommand: python check.py").test()
    project.write({"pkg/b.py": "OK = 0\n", "pkg/a.py": ""})
    assert blamed(why()) == [("source", "pkg/b.py")]


def test_a_pass_keeps_only_what_git_lacks_and_a_warm_run_asks_git_nothing_more(code, tool, tmp_path):
    code.write({f"data/{number}.txt": f"file {number}" for number in range(50)}).run("lock")
    code.commit().test()
    kept = code.root / ".noxrig" / "kept"
    assert not [path for path in kept.iterdir() if len(path.name) > 64]
    real = subprocess.run(["which", "git"], capture_output=True, text=True).stdout.strip()
    tool("git", f'echo "$2" >> {tmp_path / "asked"}; exec {real} "$@"')
    code.write({"a.py": "OK = 2\n"}).test()
    assert code.test().cell["cached"]
    assert [path.read_text() for path in kept.iterdir() if len(path.name) > 64] == ["OK = 2\n"]
    assert set((tmp_path / "asked").read_text().split()) <= {"ls-files"}


def test_a_file_whose_old_bytes_are_gone_is_unproven(code, why):
    code.test()
    for path in (code.root / ".noxrig" / "kept").iterdir():
        if path.read_text() == "OK = 1\n":
            path.write_text("damaged")
    code.write({"a.py": "OK = 0\n"})
    answer = why(expect=1)
    assert (answer["culprits"], [item["name"] for item in answer["unproven"]]) == ([], ["a.py"])


def test_a_pass_is_rebuilt_after_its_commit_is_taken_back(code, why, blamed):
    code.write({"b.py": "OK = 0\n"}).commit().write({"b.py": "OK = 5\n"}).run("lock")
    code.commit().test()
    code.git("reset", "--quiet", "HEAD~1")
    assert code.test().cell["cached"]
    code.write({"b.py": "OK = None\n"})
    assert blamed(why()) == [("source", "b.py")]
