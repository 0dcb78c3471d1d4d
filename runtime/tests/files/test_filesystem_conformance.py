"""What every file system plug-in must do."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorlet as tl
from tensorlet import errors
from tensorlet.io import gfile


# `memory://` and `local://` are fsspec's.
@pytest.fixture(params=["{folder}", "file://{folder}", "ram://{name}", "memory://{name}", "local://{folder}"])
def root(request, tmp_path):
    path = request.param.format(folder=tmp_path / "root", name=uuid.uuid4().hex)
    gfile.makedirs(path)
    yield path
    gfile.rmtree(path)


def write(path, data=b"0123456789"):
    with gfile.GFile(path, "wb") as file:
        file.write(data)
    return path


def read(path):
    with gfile.GFile(path, "rb") as file:
        return file.read()


def test_random_access_is_short_only_at_the_end_and_safe_in_threads(root):
    with tl.io.get_filesystem(root).new_random_access_file(write(f"{root}/f")) as file:
        assert [file.read(2, 3), file.read(8, 2**40), file.read(99, 1), file.read(1, 0)] == [
            b"234",
            b"89",
            b"",
            b"",
        ]
        with ThreadPoolExecutor(4) as pool:
            assert b"".join(pool.map(file.read, range(10), [1] * 10)) == b"0123456789"
    with pytest.raises(errors.FailedPreconditionError, match="closed"):
        file.read(0, 1)


def test_writing_empties_and_appending_extends_or_creates(root):
    path = write(f"{root}/f")
    assert read(path) == b"0123456789"
    write(path, b"ab")
    for target in (path, f"{root}/new"):
        with gfile.GFile(target, "a") as file:
            file.write("é")
    assert (read(path), read(f"{root}/new"), gfile.stat(path).length) == ("abé".encode(), "é".encode(), 4)


@pytest.mark.parametrize("data", [b"", b"abc"])
def test_a_memory_region_is_the_file_and_read_only(root, data):
    region = tl.io.get_filesystem(root).new_read_only_memory_region(write(f"{root}/f", data))
    assert (bytes(region), region.readonly) == (data, True)


def test_text_is_read_by_line_and_positions_count_bytes(root):
    with gfile.GFile(write(f"{root}/f", "é\r\nb\nc".encode())) as file:
        assert (file.readline(), file.tell(), list(file), file.size()) == ("é\r\n", 4, ["b\n", "c"], 7)
        file.seek(-3, 2)
        assert file.read(1) == "b"
        with pytest.raises(errors.PermissionDeniedError):
            file.write("x")


def test_numpy_writes_and_reads_through_gfile(root):
    with gfile.GFile(f"{root}/a.npz", "wb") as file:
        np.savez(file, x=[1, 2])
    with gfile.GFile(f"{root}/a.npz", "rb") as file:
        assert np.load(file)["x"].tolist() == [1, 2]


@pytest.mark.parametrize(
    "act", [read, gfile.stat, gfile.listdir, gfile.remove, gfile.rmtree, lambda p: gfile.rename(p, f"{p}2")]
)
def test_a_missing_path_is_not_found_by_name(root, act):
    with pytest.raises(errors.NotFoundError, match="absent"):
        act(f"{root}/absent")


def test_a_file_and_a_directory_do_not_stand_in_for_each_other(root):
    folder, file = f"{root}/d", write(f"{root}/f")
    gfile.mkdir(folder)
    gfile.mkdir(folder)
    system = tl.io.get_filesystem(root)
    for act, *paths in [
        (read, folder),
        (write, folder),
        (gfile.remove, folder),
        (gfile.listdir, file),
        (gfile.makedirs, file),
        (system.delete_dir, root),
        (gfile.rename, folder, f"{root}/e"),
        (gfile.rename, file, folder),
        (system.rename_file, file, folder),
    ]:
        with pytest.raises(errors.FailedPreconditionError):
            act(*paths)
    assert (gfile.listdir(root), gfile.isdir(folder), gfile.isdir(file)) == (["d", "f"], True, False)


@pytest.mark.parametrize("act", [gfile.rename, gfile.copy])
def test_a_file_is_replaced_only_when_asked_and_never_lost_to_itself(root, act):
    source, target = write(f"{root}/a[1]", b"new"), write(f"{root}/b", b"old")
    with pytest.raises(errors.AlreadyExistsError):
        act(source, target)
    assert read(target) == b"old"
    act(source, source, overwrite=True)
    act(source, target, overwrite=True)
    assert (read(target), gfile.exists(source)) == (b"new", act is gfile.copy)


def test_trees_are_walked_matched_and_removed(root):
    gfile.makedirs(f"{root}/a/b")
    for name in ("a/x.txt", "a/b/y.txt", "z.bin"):
        write(f"{root}/{name}")
    assert list(gfile.walk(root)) == [
        (root, ["a"], ["z.bin"]),
        (gfile.join(root, "a"), ["b"], ["x.txt"]),
        (gfile.join(root, "a", "b"), [], ["y.txt"]),
    ]
    assert gfile.glob(f"{root}/[^z]") == gfile.glob(f"{root}/[!z]") == [gfile.join(root, "a")]
    assert not list(gfile.walk(f"{root}/a/b/y.txt"))
    assert gfile.glob([f"{root}/*/*.txt", f"{root}/?/b/y.txt", f"{root}/none/*"]) == [
        gfile.join(root, "a", "x.txt"),
        gfile.join(root, "a", "b", "y.txt"),
    ]
    gfile.rmtree(f"{root}/a")
    assert gfile.listdir(root) == ["z.bin"]


def test_a_checkpoint_is_written_twice_and_read(root):
    for value in (1, 2):
        tl.train.Checkpoint(v=tl.Variable(value)).write(f"{root}/run/c")
        assert tl.train.load_variable(f"{root}/run", "v/.ATTRIBUTES/VARIABLE_VALUE") == value
    assert gfile.listdir(f"{root}/run") == ["c.data-00000-of-00001", "c.index"]
