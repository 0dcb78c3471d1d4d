"""A snapshot holds exactly the files that a cell may see."""

import os
import time

import pytest

from noxrig.system import file_status, snapshot
from noxrig.system.checkout import Checkout
from noxrig.system.manifests import Scope

LIST = "import os\nprint('sees', sorted(os.path.join(d, f)[2:] for d, _, fs in os.walk('.') for f in fs))"


def sees(done):
    listed = eval(done.err.partition("sees ")[2].partition("\n")[0])
    return {path.replace(os.sep, "/") for path in listed if "_lock_" not in path}


def test_an_edit_that_keeps_size_and_time_is_seen_through_bytecode_too(project):
    project.script("import data; assert data.X").write({"data.py": "X = 1"})
    time.sleep(0.05)  # so that its hash is remembered
    project.test()
    before = (project.root / "data.py").stat()
    project.write({"data.py": "X = 0"})
    os.utime(project.root / "data.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    project.test(expect=1)


def test_a_snapshot_holds_gits_files_and_submodules_and_nothing_ignored(project, new_project):
    inner = new_project("inner").write({"inner.txt": "1", ".gitignore": "junk"}).commit()
    project.script(LIST).write({".gitignore": "*.log", "gone.txt": "", "forced.log": ""}).commit()
    project.git("add", "--force", "forced.log")
    project.git("submodule", "add", str(inner.root), "sub")
    project.commit().write({"new.txt": "", "a.log": "", "sub/junk": ""})
    (project.root / "gone.txt").unlink()
    usual = {"check.py", "ci/rig.yaml", ".gitignore", ".gitmodules", "sub/.gitignore"}
    assert sees(project.test()) == usual | {"forced.log", "new.txt", "sub/inner.txt"}
    assert project.write({"a.log": "more"}).test().cell["cached"]
    assert project.write({"sub/inner.txt": "2"}).test().cell["miss"] == "sub/inner.txt changed"
    assert ".noxrig" not in project.git("status", "--short")


def test_outside_git_ignore_files_and_caches_are_left_out_except_in_a_source_archive(project):
    ignored = {"a.log": "", "sub/b.tmp": "", "env/pyvenv.cfg": "", ".tox/x": "", "sub/__pycache__/x.pyc": ""}
    kept = {".gitignore": b"\xef\xbb\xbf*.log\r\n", "sub/.gitignore": "*.tmp\n!c.log", "sub/c.log": ""}
    project.script(LIST).write(ignored | kept)
    assert sees(project.test()) == {"check.py", "ci/rig.yaml", *kept}
    assert "a.log" in sees(project.write({"PKG-INFO": ""}).test())


def test_inputs_narrow_the_snapshot_and_add_an_ignored_path(project):
    project.package(folder="app").write(
        {"app/more/x": "", "data/big.bin": "1", "docs/a": "", "t/check.py": LIST}
    )
    project.write({".gitignore": "data/\n*.log", "t/a.log": ""})
    project.config(
        "python: HERE\nproject: app\nrequirements: []\ninputs: [app/pkg, t, data]\ncommand: python t/check.py"
    )
    assert sees(project.commit().test()) == {
        "app/pyproject.toml",
        "app/pkg/__init__.py",
        "data/big.bin",
        "t/check.py",
    }
    assert project.write({"docs/a": "more"}).test().cell["cached"]
    assert not project.write({"data/big.bin": "2"}).test().cell["cached"]


@pytest.mark.usefixtures("symlinks")
def test_what_a_link_reaches_outside_the_project_is_part_of_the_key(project, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/value").write_text("good")
    project.script("assert open('folder/value').read() == open('inner').read() == 'good'")
    for name, target in {
        "folder": "../outside",
        "file": "../outside/value",
        "inner": "file",
        "loop": "..",
    }.items():
        (project.root / name).symlink_to(target)
    project.test()
    (tmp_path / "outside/value").write_text("evil")
    project.test(expect=1)


def test_an_edit_copies_one_file_and_what_a_test_changed_is_put_back(tmp_path):
    source, tree, record = tmp_path / "source", tmp_path / "tree", tmp_path / "record"
    (source / "d").mkdir(parents=True)
    for name in "abcd":
        (source / "d" / name).write_text(name)

    def sync():
        snapshot.sync(source, Checkout(source).manifest(Scope()), tree, record)
        return {
            path.name: (path.read_text(), file_status.lstat(path).st_ctime_ns)
            for path in tree.rglob("*")
            if path.is_file()
        }

    before = sync()
    time.sleep(0.02)
    (source / "d/a").write_text("A")
    (tree / "d/b").write_text("x")
    (tree / "d/left").write_text("x")
    after = sync()
    assert {name: text for name, (text, _) in after.items()} == {"a": "A", "b": "b", "c": "c", "d": "d"}
    assert [name for name in "abcd" if after[name] == before[name]] == ["c", "d"]


def test_a_submodule_that_was_never_checked_out_is_empty(project, new_project):
    project.script(LIST).commit().git("submodule", "add", str(new_project("inner").commit().root), "sub")
    clone = new_project("clone")
    project.commit().git("clone", ".", str(clone.root))
    assert sees(clone.test()) == {"check.py", "ci/rig.yaml", ".gitmodules"}


def test_a_mistyped_input_is_refused_but_a_deleted_or_ignored_one_is_not(project):
    project.write(
        {"itests/a": "", "old/a": "", ".gitignore": "made/\n*.bin", "data/README": "", "data/a.bin": ""}
    )
    project.script(LIST, "inputs: [check.py, itest/]").commit().git("rm", "-r", "old")
    assert "did you mean `itests`" in project.run("test", expect=2).err
    project.script(LIST, "inputs: [check.py, old, made, data/*]")
    assert sees(project.test()) == {"check.py", "data/README", "data/a.bin"}


@pytest.mark.parametrize(
    "name",
    ["conf.prod.py", "conf.cfg", pytest.param("link.py", marks=pytest.mark.posix("links are copied there"))],
)
def test_no_old_bytecode_runs_for_a_file_that_is_loaded_by_path(project, name):
    load = f"from importlib.machinery import SourceFileLoader as L\nexec(L('x', {name!r}).get_code('x'))"
    edited = "real.txt" if name == "link.py" else name
    project.script(load).write({"conf.py": "", edited: "assert 1"})
    if name == "link.py":
        (project.root / name).symlink_to(edited)
    project.test()
    before = (project.root / edited).stat()
    project.write({edited: "assert 0"})
    os.utime(project.root / edited, ns=(before.st_atime_ns, before.st_mtime_ns))
    project.test(expect=1)
