"""Branches and loops that work both eagerly and in a graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tensorlet import dtypes, nest
from tensorlet.core import shapes
from tensorlet.core.compiler import Program
from tensorlet.core.conversion import convert
from tensorlet.core.device_base import Attrs
from tensorlet.core.devices import LocalDevice
from tensorlet.core.function_def import FunctionDef
from tensorlet.core.op import Op
from tensorlet.core.shapes import TensorSpec
from tensorlet.core.state import executing_eagerly, thread
from tensorlet.core.tensor import Tensor
from tensorlet.execution.calls import call
from tensorlet.execution.control_ops import Control
from tensorlet.execution.tracing import Trace, define_with_shared_captures, output_packer
from tensorlet.ops.logic import logical_and
from tensorlet.ops.shaping import cast, convert_to_tensor, stop_gradient


def _check_predicate(dims: shapes.Dims) -> None:
    if shapes.count(dims) not in (1, None):
        raise ValueError(f"a condition must hold one element, not shape {shapes.show(dims)}")


def _if(
    device: LocalDevice, pred: Any, *values: Any, then_branch: FunctionDef, else_branch: FunctionDef
) -> Any:
    _check_predicate(pred.shape)
    return (then_branch if pred else else_branch).cached(Program, device)(*values)


def _if_specs(inputs: Sequence[Tensor], attrs: Attrs) -> list[TensorSpec]:
    _check_predicate(inputs[0]._dims)
    specs = []
    for a, b in zip(attrs["then_branch"].output_specs, attrs["else_branch"].output_specs, strict=True):
        if a.dtype is not b.dtype:
            raise TypeError(f"one branch returns {a.dtype.name} where the other returns {b.dtype.name}")
        specs.append(a if a == b else TensorSpec(shapes.relax(a._dims, b._dims), a.dtype))
    return specs


class _If(Control):
    def expand(self, inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]:
        return call(attrs["then_branch" if inputs[0] else "else_branch"], inputs[1:])


IF = Op(
    "If",
    "??*",
    _if,
    specs=_if_specs,
    attrs={"then_branch": ..., "else_branch": ...},
    single=False,
    stateful=True,
    control=_If(),
)


def cond(pred: Any, true_fn: Callable[[], Any], false_fn: Callable[[], Any], name: str | None = None) -> Any:
    """Return `true_fn()` if `pred` is true and `false_fn()` if not. Only that branch runs.

    >>> magnitude = tl.function(lambda x: tl.cond(x < 0, lambda: -x, lambda: x))
    >>> int(magnitude(tl.constant(-3)))
    3
    """
    if not callable(true_fn) or not callable(false_fn):
        raise TypeError("both branches of cond must be callable")
    if executing_eagerly():
        return true_fn() if pred else false_fn()
    pred = convert(pred)
    first, second = Trace(true_fn), Trace(false_fn)
    nest.assert_same_structure(first.structure, second.structure, check_types=False)
    if [y is None for y in nest.flatten(first.structure)] != [
        y is None for y in nest.flatten(second.structure)
    ]:
        raise ValueError(f"one branch returns {first.structure} and the other {second.structure}")
    branches, captured = define_with_shared_captures({"then_branch": first, "else_branch": second})
    return output_packer(first.structure)(IF.apply(pred, *captured, name=name, **branches))


def _iterate(
    test: Callable[..., Any], step: Callable[..., Any], count: int, values: Sequence[Any]
) -> list[Any]:
    """Loop over the first `count` values, and pass the others unchanged."""
    state, rest = list(values[:count]), values[count:]
    run = thread.state.run
    while test(*state, *rest)[0]:
        if run:
            run.check()
        state = step(*state, *rest)
    return state


def _while(device: LocalDevice, *values: Any, cond: FunctionDef, body: FunctionDef) -> list[Any]:
    return _iterate(cond.cached(Program, device), body.cached(Program, device), len(body.outputs), values)


def _while_specs(inputs: Sequence[Tensor], attrs: Attrs) -> Sequence[TensorSpec]:
    _check_predicate(attrs["cond"].output_specs[0]._dims)
    body: FunctionDef = attrs["body"]
    return body.input_specs[: len(body.outputs)]


class _While(Control):
    def expand(self, inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]:
        test, step = attrs["cond"], attrs["body"]
        return _iterate(lambda *xs: call(test, xs), lambda *xs: call(step, xs), len(step.outputs), inputs)


WHILE = Op(
    "While",
    "?*",
    _while,
    specs=_while_specs,
    attrs={"cond": ..., "body": ...},
    single=False,
    stateful=True,
    control=_While(),
)


def _next_state(state: Any, result: Any) -> list[Tensor]:
    """Return the flat result of a loop's body, which may give a lone variable bare."""
    if len(state) == 1 and not (isinstance(result, list | tuple) and len(result) == 1):
        result = [result]
    nest.assert_same_structure(
        list(state), list(result) if isinstance(result, tuple) else result, check_types=False
    )
    return [
        convert_to_tensor(new, dtype_hint=old.dtype)
        for old, new in zip(nest.flatten(state), nest.flatten(result), strict=True)
    ]


def _check_invariant(position: int, spec: TensorSpec, value: Tensor) -> None:
    if value.dtype is not spec.dtype:
        raise TypeError(f"loop variable {position} changes from {spec.dtype.name} to {value.dtype.name}")
    if shapes.relax(spec._dims, value._dims) != spec._dims:
        raise ValueError(
            f"loop variable {position} must keep the shape {spec.shape}, but has {value.shape}; "
            "allow it to vary with shape_invariants"
        )


def _invariants(state: Any, given: Any) -> list[Any]:
    if not nest.is_nested(state):
        return [given.shape if isinstance(given, TensorSpec) else given]
    pairs = (
        [(state[key], given[key]) for key in sorted(state)]
        if isinstance(state, dict)
        else zip(state, given, strict=True)
    )
    return [shape for pair in pairs for shape in _invariants(*pair)]


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    maximum_iterations: Any = None,
    name: str | None = None,
) -> Any:
    """Replace `loop_vars` with `body(*loop_vars)` while `cond(*loop_vars)` holds, one pass at a time.

    >>> @tl.function
    ... def factorial(n):
    ...     return tl.while_loop(lambda i, f: i <= n, lambda i, f: (i + 1, f * i), (1, 1))[1]
    >>> int(factorial(tl.constant(5)))
    120
    """
    if not callable(cond) or not callable(body):
        raise TypeError("the condition and the body of while_loop must be callable")
    if not isinstance(loop_vars, list | tuple) or not loop_vars:
        raise ValueError(f"loop_vars must be a list or tuple with something in it, not {loop_vars!r}")
    start = [convert(x) for x in nest.flatten(loop_vars)]
    count, limit = (
        len(start),
        None if maximum_iterations is None else cast(maximum_iterations, dtypes.int64),
    )

    def test(*flat: Tensor) -> list[Any]:
        more = cond(*nest.rebuild(loop_vars, iter(flat)))
        return [more if limit is None else logical_and(flat[count] < limit, more)]

    def step(*flat: Tensor) -> list[Tensor]:
        state = nest.rebuild(loop_vars, iter(flat))
        return _next_state(state, body(*state)) + [passes + 1 for passes in flat[count:]]

    def finish(flat: Sequence[Tensor]) -> Any:
        return nest.rebuild(loop_vars, iter(flat if back_prop else map(stop_gradient, flat)))

    start += [] if limit is None else [convert(0, dtypes.int64)]
    if executing_eagerly():
        return finish(_iterate(test, step, len(start), start))
    specs = [TensorSpec(x._dims, x.dtype) for x in start]
    if shape_invariants is not None:
        specs[:count] = map(TensorSpec, _invariants(loop_vars, shape_invariants), [x.dtype for x in start])
    traces = {"cond": Trace(test, specs), "body": Trace(step, specs)}
    for values in (start, traces["body"].outputs):
        for position, (spec, value) in enumerate(zip(specs, values, strict=True)):
            _check_invariant(position, spec, value)
    parts, captured = define_with_shared_captures(traces)
    return finish(WHILE.apply(*start, *captured, name=name, **parts))
