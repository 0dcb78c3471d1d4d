"""Saving, finding and restoring checkpoints."""

import itertools
import uuid
from types import SimpleNamespace

import numpy as np
import pytest

import tensorlet as tl
from tensorlet import errors
from tensorlet.formats.bundle import write_bundle

SUFFIX = "/.ATTRIBUTES/VARIABLE_VALUE"


@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_every_dtype_comes_back(tmp_path, shape):
    numbers = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    arrays = {
        name: numbers.astype(tl.as_dtype(name).as_numpy_dtype).T for name in tl.dtypes.NUMBER | {"bool"}
    }
    arrays["string"] = np.array([b"a\0" * 50 * n for n in numbers.flat], object).reshape(shape)
    write_bundle(f"{tmp_path}/c", arrays)
    reader = tl.train.load_checkpoint(tmp_path)
    assert reader.get_variable_to_dtype_map() == {name: tl.as_dtype(name) for name in arrays}
    for name, array in arrays.items():
        np.testing.assert_array_equal(np.asarray(reader.get_tensor(name), array.dtype), array)
        assert reader.get_variable_to_shape_map()[name] == list(array.shape)


def test_an_index_of_many_blocks_is_read(tmp_path):
    write_bundle(f"{tmp_path}/c", {f"{i:03}{'x' * 2000}": np.array(i) for i in range(300)})
    reader = tl.train.load_checkpoint(tmp_path / "c")
    assert [reader.get_tensor(name) for name in reader.get_variable_to_shape_map()] == list(range(300))


@pytest.mark.parametrize("name", ["", "c-1", "c-1.index", "c-1.data-00000-of-00001", "checkpoint"])
def test_any_name_for_a_checkpoint_finds_it(tmp_path, name):
    tl.train.Checkpoint(v=tl.Variable([1, 2])).save(tmp_path / "c")
    assert (f"v{SUFFIX}", [2]) in tl.train.list_variables(tmp_path / name)


def test_what_is_missing_or_ambiguous_is_named(tmp_path):
    with pytest.raises(errors.NotFoundError, match="no checkpoint is there"):
        tl.train.load_checkpoint(tmp_path)
    assert tl.train.latest_checkpoint(tmp_path) is None
    for name in "ab":
        write_bundle(f"{tmp_path}/{name}", {"kernel": np.array(1)})
    with pytest.raises(errors.InvalidArgumentError, match="among a, b"):
        tl.train.load_checkpoint(tmp_path)
    (tmp_path / "a.data-00000-of-00001").unlink()
    reader = tl.train.load_checkpoint(tmp_path / "a")
    assert (reader.has_tensor("kernel"), reader.has_tensor("")) == (True, False)
    with pytest.raises(errors.NotFoundError, match="the nearest is 'kernel'"):
        reader.get_tensor("kernl")
    with pytest.raises(errors.NotFoundError, match=r"a\.data-00000"):
        reader.get_tensor("kernel")


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff# edited\r\nmodel_checkpoint_path: "é"\r\n\r\nlast_preserved_timestamp: 1.5\r\n',
        r'model_checkpoint_path: "\303\251"',
        'model_checkpoint_path: "/where/it/was/trained/é"',
        r'model_checkpoint_path: "C:\\runs\\é"',
        'model_checkpoint_path: "nosuch://elsewhere/é"',
    ],
)
def test_the_state_file_is_read_as_typed_and_after_a_move(tmp_path, text):
    write_bundle(f"{tmp_path}/é", {})
    (tmp_path / "checkpoint").write_bytes(text.encode())
    assert tl.train.latest_checkpoint(tmp_path) == str(tmp_path / "é")


def model(start):
    shared = tl.Variable(start)
    net = SimpleNamespace(layers=[{"a/b.c": tl.Variable([start] * 2)}, "relu"], again=shared, rate=0.1)
    net.itself = net
    return tl.train.Checkpoint(net=net, step=shared)


def test_objects_are_restored_by_structure_and_go_on_counting(tmp_path):
    prefix, fresh = model(5).save(tmp_path / "c"), model(0)
    assert f"net/layers/0/a.Sb..c{SUFFIX}" in dict(tl.train.list_variables(prefix))
    fresh.restore(prefix).assert_consumed()
    assert (int(fresh.step), fresh.net.layers[0]["a/b.c"].numpy().tolist()) == (5, [5, 5])
    assert fresh.save(tmp_path / "c") == tl.train.latest_checkpoint(tmp_path) == str(tmp_path / "c-2")
    other_path = tl.train.Checkpoint(net=SimpleNamespace(again=tl.Variable(0)))
    other_path.restore(prefix).assert_existing_objects_matched()
    assert int(other_path.net.again) == 5


def test_a_root_lends_its_members(tmp_path):
    prefix = tl.train.Checkpoint(SimpleNamespace(w=tl.Variable(3))).write(tmp_path / "c")
    assert tl.train.load_variable(prefix, f"w{SUFFIX}") == 3


def test_the_status_names_what_did_not_match(tmp_path):
    status = tl.train.Checkpoint(other=tl.Variable(0)).restore(model(1).write(tmp_path / "c"))
    for check, word in [
        ("consumed", "step"),
        ("existing_objects_matched", "other"),
        ("nontrivial_match", "no variable"),
    ]:
        with pytest.raises(AssertionError, match=word):
            getattr(status, f"assert_{check}")()


def test_a_value_that_does_not_fit_changes_no_variable(tmp_path):
    prefix = tl.train.Checkpoint(a=tl.Variable(1), b=tl.Variable([1, 2])).write(tmp_path / "c")
    target = tl.train.Checkpoint(a=tl.Variable(0), b=tl.Variable([0.0]))
    with pytest.raises(ValueError, match=r"int32\[2\], but its variable is float32\[1\]"):
        target.restore(prefix)
    assert int(target.a) == 0


def test_a_checkpoint_with_no_objects_is_restored_by_name(tmp_path):
    write_bundle(f"{tmp_path}/c", {"dense/w": np.float32([4])})
    w = tl.Variable([0.0], name="dense/w")
    tl.train.Checkpoint(anything=w).restore(tmp_path / "c").assert_consumed()
    assert w.numpy().tolist() == [4]


@pytest.mark.parametrize("value", [3, np.ones(2), tl.constant(1)])
def test_what_cannot_be_restored_is_refused(value):
    with pytest.raises(ValueError, match=r"use a tl\.Variable"):
        tl.train.Checkpoint(step=value)


class Crashing(tl.io.MemoryFileSystem):
    """Makes no more changes once `allowed` are made."""

    allowed = 99

    def _place(self, *args, **kwargs):
        self._spend()
        super()._place(*args, **kwargs)

    def delete_file(self, path):
        self._spend()
        super().delete_file(path)

    def _spend(self):
        self.allowed -= 1
        if self.allowed < 0:
            raise errors.UnavailableError("crash")


def test_a_crash_at_any_step_of_an_overwrite_leaves_all_of_the_old_or_the_new():
    system, scheme, seen = Crashing(), f"c{uuid.uuid4().hex}", []
    tl.io.register_filesystem(scheme, system)
    for allowed in itertools.count():
        prefix, system.allowed = f"{scheme}://{allowed}/c", 99
        model(1).write(prefix)
        system.allowed = allowed
        try:
            model(2).write(prefix)
            break
        except errors.UnavailableError:
            restored = model(0)
            restored.read(prefix).assert_consumed()
            seen.append((int(restored.step), int(restored.net.layers[0]["a/b.c"][0])))
    assert set(seen) == {(1, 1), (2, 2)}
