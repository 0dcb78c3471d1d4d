"""Gradients that the user supplies."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from tensorlet import nest
from tensorlet.autodiff.gradient_tape import GradientTape
from tensorlet.core.conversion import convert
from tensorlet.core.op import Op
from tensorlet.core.state import executing_eagerly, scoped
from tensorlet.core.tape import Record, record_on_tapes
from tensorlet.core.tensor import Operand, Tensor
from tensorlet.execution.calls import call
from tensorlet.execution.control_ops import place_at
from tensorlet.execution.tracing import Trace
from tensorlet.ops.joining import zeros_for_none
from tensorlet.ops.shaping import convert_to_tensor, identity
from tensorlet.ops.variables import Variable


def _traced_gradient(record: Record, grads: Sequence[Any], needs: Sequence[bool]) -> list[Any]:
    backward, count = record.attrs["backward"], len(grads)
    captured = record.inputs[len(record.inputs) - (backward.arity - count) :]
    results = call(backward, [*zeros_for_none(record, grads), *captured])
    return place_at([count + i for i in record.attrs["connected"]], results, len(needs))


# Passes on its first `count` inputs. Then come the sources, and last what `backward` captured.
CUSTOM_GRADIENT = Op(
    "CustomGradient",
    "?*",
    lambda xp, *values, count, **_: values[:count],
    None,
    _traced_gradient,
    specs=lambda inputs, attrs: [x._spec for x in inputs[: attrs["count"]]],
    attrs={"count": ..., "backward": ..., "connected": ...},
    single=False,
    stateful=True,
)


def _backward(
    grad_fn: Callable[..., Any], args: Sequence[Tensor], variables: Sequence[Variable]
) -> Callable[..., Any]:
    """Return the function from the outputs' gradients to those of `args` and `variables`, as a flat list."""
    parameters = inspect.signature(grad_fn).parameters
    if (
        variables
        and "variables" not in parameters
        and all(p.kind != p.VAR_KEYWORD for p in parameters.values())
    ):
        names = ", ".join(variable.name for variable in variables)
        raise TypeError(f"the function reads {names}, so its gradient must take the keyword `variables`")

    def backward(*grads: Tensor) -> list[Any]:
        for_args, for_variables = (
            grad_fn(*grads, variables=list(variables)) if variables else (grad_fn(*grads), [])
        )
        for found, sources in ((for_args, args), (for_variables, variables)):
            if len(nest.flatten(found)) != len(sources) and (sources or found is not None):
                raise ValueError(f"a custom gradient must return {len(sources)} gradients, not {found!r}")
        flat = zip([*args, *variables], nest.flatten([for_args if args else [], for_variables]), strict=True)
        return [None if grad is None else convert_to_tensor(grad, dtype_hint=x.dtype) for x, grad in flat]

    return backward


def _attach(
    backward: Callable[..., Any], sources: Sequence[Tensor], results: Sequence[Tensor]
) -> list[Tensor]:
    if executing_eagerly():
        with scoped(tapes=()):
            outputs = [identity(y) for y in results]
        record_on_tapes(
            lambda record, grads, _: backward(*zeros_for_none(record, grads)), sources, outputs, {}
        )
        return outputs
    trace = Trace(backward, [y._spec for y in results])
    return CUSTOM_GRADIENT.apply(
        *results,
        *sources,
        *trace.captured,
        count=len(results),
        backward=trace.graph._define("custom_gradient", trace.outputs, trace.captured),
        connected=tuple(i for i, spec in enumerate(trace.structure) if spec is not None),
    )


def custom_gradient(f: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a function that returns `(result, gradient_function)`.

    In a traced function the gradient function is traced at once, so it must not need tensors' values.

    >>> @tl.custom_gradient
    ... def clip_gradient(x):
    ...     return x, lambda upstream: tl.clip_by_value(upstream, -1.0, 1.0)
    >>> x = tl.Variable(2.0)
    >>> with tl.GradientTape() as tape:
    ...     y = 100.0 * clip_gradient(x)
    >>> float(tape.gradient(y, x))
    1.0
    """
    is_method = next(iter(inspect.signature(f).parameters), None) == "self"

    @functools.wraps(f)
    def decorated(*args: Any, **kwargs: Any) -> Any:
        receiver, args = (args[:1], args[1:]) if is_method else ((), args)
        args = tuple(nest.map_structure(convert, arg) if _is_structure(arg) else convert(arg) for arg in args)
        with GradientTape() as tape:
            result, grad_fn = f(*receiver, *args, **kwargs)
        inputs, variables = nest.flatten(args), tape.watched_variables()
        sources = [*inputs, *(variable.handle for variable in variables)]
        results = [convert(y) for y in nest.flatten(result)]
        return nest.rebuild(result, iter(_attach(_backward(grad_fn, inputs, variables), sources, results)))

    return decorated


def _is_structure(arg: Any) -> bool:
    """Return whether an argument is a structure of tensors, and not a list of numbers."""
    return isinstance(arg, dict) or any(isinstance(leaf, Operand) for leaf in nest.flatten(arg))
