"""What the comparisons with real TensorFlow share."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest

import tensorlet as tl

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.path.insert(0, str(Path(__file__).parent))  # For zoo.py.


@pytest.fixture
def session_answers():
    """Runs a SavedModel as TensorFlow Serving would: in a session, with no Python objects."""
    from tensorflow.compat import v1

    def answers(folder, inputs):
        with v1.Graph().as_default(), v1.Session() as session:
            signature = v1.saved_model.load(session, ["serve"], folder).signature_def["serving_default"]
            feeds = {signature.inputs[key].name: value for key, value in inputs.items()}
            return session.run({key: info.name for key, info in signature.outputs.items()}, feeds)

    return answers


def as_array(value):
    value = value.numpy() if hasattr(value, "numpy") else value
    return np.asarray(value, object if isinstance(value, bytes) else None)


@pytest.fixture
def assert_same():
    def check(actual, expected):
        assert actual.keys() == expected.keys()
        for key in expected:
            ours, theirs = as_array(actual[key]), as_array(expected[key])
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), key
            if ours.dtype.kind in "fc":
                np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5, err_msg=key)
            else:
                np.testing.assert_array_equal(ours, theirs, err_msg=key)

    return check


@pytest.fixture
def run_signature():
    """Runs a model on an engine, or "interpreted", as it runs under a tape."""

    def run(path, inputs, way):
        engine = "numpy" if way == "interpreted" else way
        signature = tl.saved_model.load(path, engine=engine).signatures["serving_default"]
        if way != "interpreted":
            return signature(**inputs)
        handles = [variable.handle for variable in signature.variables]
        results = signature._runner.interpret(signature._bind((), inputs), handles)
        return dict(zip(signature.structured_outputs, results, strict=True))

    return run


@pytest.fixture
def compare(tmp_path, run_signature):
    """Holds a function of tensors to TensorFlow's results, or to its failure, in every way of running it.

    It is frozen with known sizes and with unknown ones, inside a call so that outputs are used by name.
    """
    import tensorflow as tf

    def freeze(function, specs):
        inner = tf.function(function, autograph=False)
        traced = tf.function(lambda *xs: tf.nest.flatten(inner(*xs))).get_concrete_function(*specs)
        (tmp_path / "graph.pb").write_bytes(traced.graph.as_graph_def().SerializeToString())
        return [y.op.name for y in traced.outputs]

    def check(function, *inputs, tolerance=1e-5, lowers=False):
        arrays = {f"x{i}": tf.constant(x).numpy() for i, x in enumerate(inputs)}
        arrays = {key: as_array(x) for key, x in arrays.items()}
        try:
            expected = [as_array(y) for y in tf.nest.flatten(function(*map(tf.constant, inputs)))]
        except tf.errors.OpError:
            expected = None
        traced = 0
        for known in (True, False):
            specs = [
                tf.TensorSpec(x.shape if known else [None] * x.ndim, tf.constant(x).dtype, key)
                for key, x in arrays.items()
            ]
            try:
                names = freeze(function, specs)
            except (ValueError, TypeError):
                continue  # TensorFlow itself refuses these shapes, or needs to know them.
            traced += 1
            path = tmp_path / "graph.pb"
            signature = tl.saved_model.load(path, engine="onnxruntime").signatures["serving_default"]
            fed = {key: arrays[key] for key in signature.structured_input_signature[1]}
            assert not (lowers and known and signature.placement["numpy"])
            for way in ("numpy", "onnxruntime", "interpreted"):
                if expected is None:
                    with pytest.raises(tl.errors.OpError):
                        run_signature(path, fed, way)
                    continue
                results = run_signature(path, fed, way)
                for name, theirs in zip(names, expected, strict=True):
                    ours, spec = as_array(results[name]), signature.structured_outputs[name]
                    where = f"{name} on {way}, with {'known' if known else 'unknown'} sizes"
                    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), where
                    assert spec.dtype is tl.variant or spec.is_compatible_with(results[name]), where
                    if ours.dtype.kind in "fc" or tolerance >= 1:
                        np.testing.assert_allclose(
                            ours * 1.0, theirs * 1.0, min(tolerance * 10, 1e-2), tolerance, err_msg=where
                        )
                    else:
                        np.testing.assert_array_equal(ours, theirs, err_msg=where)
        assert traced or expected is None

    return check
