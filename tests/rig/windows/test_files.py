"""Files that are open or read-only, links, long paths and letter case, on Windows."""

import errno
import os
import stat
import threading

import pytest

from noxrig.errors import MachineError, UsageError, from_os_error
from noxrig.locks import requirements_file
from noxrig.system import file_status, snapshot, storage
from noxrig.system.checkout import Checkout
from noxrig.system.manifests import Manifest, Scope

pytestmark = pytest.mark.windows


def sync(root, tree):
    return snapshot.sync(root, Checkout(root).manifest(Scope()), tree, tree.with_suffix(".stamps"))


@pytest.mark.parametrize(
    ("change", "left"),
    [
        (lambda path: storage.write_atomically(path, b"new"), [b"new"]),
        (storage.remove, []),
        (lambda path: storage.empty_folder(path.parent), []),
    ],
    ids=["replace", "remove", "remove its folder"],
)
def test_an_open_file_is_waited_for_and_then_named(tmp_path, monkeypatch, change, left):
    storage.write_atomically(path := tmp_path / "folder/log.txt", b"old")
    with path.open() as file:
        with monkeypatch.context() as patch:
            patch.setattr(storage, "PATIENCE", 0.05)
            with pytest.raises(PermissionError) as caught:
                change(path)
        error = from_os_error(caught.value)
        assert error.message.startswith(f"{path}: ")
        assert error.hint.startswith("close any program")
        threading.Timer(0.2, file.close).start()
        change(path)
    assert [each.read_bytes() for each in path.parent.iterdir()] == left


def test_read_only_files_that_a_test_left_are_removed(project, tmp_path):
    sync(project.write({"a.py": ""}).root, tree := tmp_path / "tree")
    for path in (tree / "left", tree / ".git/objects/pack"):
        storage.write_atomically(path, b"")
        path.chmod(stat.S_IREAD)
    sync(project.root, tree)
    assert os.listdir(tree) == ["a.py"]


def test_a_junction_that_a_test_left_is_removed_and_not_followed(project, tmp_path):
    import _winapi

    sync(project.write({"a.py": ""}).root, tree := tmp_path / "tree")
    try:
        _winapi.CreateJunction(str(project.root), str(tree / "junction"))
    except OSError:
        pytest.skip("the machine refuses to make a junction")
    sync(project.root, tree)
    assert os.listdir(tree) == ["a.py"]
    assert (project.root / "a.py").exists()


def test_hashes_and_copies_are_reused_yet_an_edit_that_keeps_size_and_time_shows(
    project, tmp_path, monkeypatch, wait_until
):
    import time

    path, tree = project.write({"make.bat": "one"}).root / "make.bat", tmp_path / "tree"
    wait_until(lambda: time.time_ns() > file_status.lstat(path).st_ctime_ns + 2_100_000_000)
    before, copy = sync(project.root, tree), file_status.lstat(tree / "make.bat")
    with monkeypatch.context() as patch:
        patch.setattr(storage, "file_digest", lambda path: pytest.fail(f"{path} was read again"))
        assert sync(project.root, tree) == before
    assert file_status.lstat(tree / "make.bat") == copy

    times = path.stat()
    path.write_text("two")
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert sync(project.root, tree) != before
    assert (tree / "make.bat").read_text() == "two"


def test_names_that_differ_only_in_case_are_refused(project, tmp_path):
    entry = Checkout(project.write({"test_a.py": ""}).root).manifest(Scope()).entries["test_a.py"]
    as_git_lists = Manifest({"Test_A.py": entry, "test_a.py": entry})
    for _ in range(2):
        with pytest.raises(MachineError, match=r"Test_A\.py and test_a\.py differ only in letter case"):
            snapshot.sync(project.root, as_git_lists, tmp_path / "tree", tmp_path / "stamps")


def test_a_rename_that_changes_only_case_reaches_the_snapshot(project, tmp_path):
    sync(project.write({"Pkg/Code.py": ""}).root, tree := tmp_path / "tree")
    for old, new in (("Pkg", "pkg"), ("pkg/Code.py", "pkg/code.py")):  # Wine ignores it in one step
        (project.root / old).rename(project.root / "between").rename(project.root / new)
    sync(project.root, tree)
    assert list(storage.listing(tree)) == ["pkg/code.py"]


def test_a_long_path_is_copied_or_else_explained(project, tmp_path):
    name = "/".join(["d" * 40] * 2) + "/a.py"
    tree = tmp_path / ("t" * (200 - len(str(tmp_path))))
    try:
        outcome = list(sync(project.write({name: "1"}).root, tree).entries), (tree / name).read_text()
    except OSError as error:  # long paths are off
        outcome = "LongPathsEnabled" in from_os_error(error).hint
    assert outcome in (True, ([name], "1"))


def test_a_working_folder_that_is_too_long_is_explained(tmp_path):
    from noxrig.system import processes

    with pytest.raises(OSError, match="so long a path") as caught:
        processes.capture(["hostname"], tmp_path.joinpath(*["d" * 50] * 5), os.environ)
    assert caught.value.errno == errno.ENAMETOOLONG
    assert from_os_error(caught.value).hint.startswith("move the project to a shorter path")


def test_a_file_on_another_drive_is_named_in_full(tmp_path):
    other = "Y:" if os.getcwd().upper().startswith("X:") else "X:"
    assert storage.shown(rf"{other}\cache\a.json") == rf"{other}\cache\a.json"
    with pytest.raises(UsageError, match="on another drive than the project"):
        requirements_file.parse(f"{other}/lib", tmp_path, [tmp_path], "", "requirements.in:1")
