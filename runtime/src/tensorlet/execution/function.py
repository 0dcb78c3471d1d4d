"""`tl.function`: one trace for each signature of a Python function."""

from __future__ import annotations

import functools
import inspect
import itertools
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorlet import nest
from tensorlet.core.conversion import convert
from tensorlet.core.shapes import TensorSpec
from tensorlet.core.state import executing_eagerly
from tensorlet.core.tensor import EagerTensor, Tensor
from tensorlet.execution.arguments import (
    Arguments,
    WeakArgument,
    bind,
    fit,
    flatten_up_to,
    is_weakly_held,
    key_of,
)
from tensorlet.execution.calls import GraphFunction, call
from tensorlet.execution.tracing import Trace, output_packer
from tensorlet.ops.variables import Variable

_serial = itertools.count()
# Under an input signature one trace serves endless shapes, and not all of them are worth remembering.
_MAX_PLAIN_CALLS = 256
_ARRAYS = (np.ndarray, np.generic)


class ConcreteFunction(GraphFunction):
    """A function traced for one signature."""

    def __init__(self, name: str, trace: Trace, signature: inspect.Signature, arguments: Arguments) -> None:
        captured = trace.captured
        definition = trace.graph._define(f"__inference_{name}_{next(_serial)}", trace.outputs, captured)
        passed = set(map(id, nest.flatten(arguments)))
        used = trace.graph._variables.values()
        super().__init__(definition, captured, (v for v in used if id(v) not in passed))
        self._passed_variables = [WeakArgument(v) for v in used if id(v) in passed]
        trace.graph.close()
        self._arguments = nest.map_structure(lambda x: WeakArgument(x) if is_weakly_held(x) else x, arguments)
        self.structured_outputs = trace.structure
        self._signature = signature
        self._pack = output_packer(trace.structure)

    @property
    def structured_input_signature(self) -> Any:
        return nest.map_structure(lambda x: x() if isinstance(x, WeakArgument) else x, self._arguments)

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (*self._variables, *(v for ref in self._passed_variables if (v := ref()) is not None))

    def _call_flat(self, tensors: Sequence[Tensor]) -> Any:
        return self._pack(call(self.function_def, self._with_captures(tensors)))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        traced = self.structured_input_signature
        bound = self._signature.bind(*traced[0], **traced[1])
        # As in TensorFlow, the name of a parameter's spec can stand for the parameter.
        named = {x.name: name for name, x in bound.arguments.items() if isinstance(x, TensorSpec)}
        kwargs = {key if key in bound.arguments else named.get(key, key): x for key, x in kwargs.items()}
        bound.arguments.update(self._signature.bind_partial(*args, **kwargs).arguments)
        tensors = []
        for expected, given in zip(
            nest.flatten(traced), flatten_up_to(traced, (bound.args, bound.kwargs)), strict=True
        ):
            if isinstance(given, TensorSpec):
                raise TypeError(f"{self.name} is missing an argument for {expected}")
            if isinstance(expected, TensorSpec):
                tensors.append(fit(expected, given))
            elif key_of(given) != key_of(expected):
                raise TypeError(f"{self.name} was traced with {expected!r}, not {given!r}")
        return self._call_flat(tensors)

    def __repr__(self) -> str:
        return f"<ConcreteFunction of {self.function_def!r}>"


class _Traces(dict[Any, tuple[ConcreteFunction, list[WeakArgument]]]):
    """The trace cache. An entry is removed when any of its weakly held arguments is collected."""

    def keep(self, key: Any, concrete: ConcreteFunction, leaves: Sequence[Any]) -> None:
        owner = weakref.ref(self)

        def forget(_: WeakArgument) -> None:
            (owner() or {}).pop(key, None)

        self[key] = concrete, [WeakArgument(leaf, forget) for leaf in leaves if is_weakly_held(leaf)]


class Function:
    """A Python function that runs as a graph."""

    # Set by `tl.config.run_functions_eagerly`.
    run_eagerly = False

    def __init__(self, python_function: Callable[..., Any], input_signature: Sequence[Any] | None) -> None:
        if input_signature is not None and not (
            isinstance(input_signature, list | tuple)
            and all(isinstance(spec, TensorSpec) for spec in nest.flatten(input_signature))
        ):
            raise TypeError(f"an input signature must be a list of TensorSpec, not {input_signature!r}")
        functools.update_wrapper(self, python_function, updated=())
        self.python_function = python_function
        self.input_signature = None if input_signature is None else tuple(input_signature)
        self._signature = inspect.signature(python_function)
        kinds = [parameter.kind for parameter in self._signature.parameters.values()]
        self._plain_arity = (
            len(kinds) if max(kinds, default=0) <= inspect.Parameter.POSITIONAL_OR_KEYWORD else -1
        )
        self._traces = _Traces()
        self._plain_calls: dict[Any, ConcreteFunction] = {}
        self._methods: dict[int, Function] = {}
        self._tracing_count, self._has_traced = 0, False
        self._lock = threading.RLock()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.run_eagerly and executing_eagerly():
            return self.python_function(*args, **kwargs)
        # The commonest call, with only eager tensors by position, skips the walk over the arguments.
        key = tuple([(x.dtype, x._value.shape) for x in args if type(x) is EagerTensor])
        plain = len(key) == len(args) == self._plain_arity and not kwargs
        if plain and key in self._plain_calls:
            return self._plain_calls[key]._call_flat(args)
        concrete, inputs = self._specialize(args, kwargs)
        if any(isinstance(x, TensorSpec) for x in inputs):
            raise TypeError("a TensorSpec has no value to call with; pass it to get_concrete_function")
        if plain and len(self._plain_calls) < _MAX_PLAIN_CALLS:
            self._plain_calls[key] = concrete
        return concrete._call_flat(inputs)

    def get_concrete_function(self, *args: Any, **kwargs: Any) -> ConcreteFunction:
        """Return the trace for some arguments, in which a `TensorSpec` may stand for a tensor."""
        return self._specialize(args if args or kwargs else self.input_signature or (), kwargs)[0]

    def experimental_get_tracing_count(self) -> int:
        return self._tracing_count

    def _specialize(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[ConcreteFunction, list[Any]]:
        if kwargs or len(args) != self._plain_arity:
            args, kwargs = bind(self._signature, args, kwargs)
        inputs: list[Any] = []
        if self.input_signature is not None:
            count = len(self.input_signature)
            given = flatten_up_to(self.input_signature, args[:count])
            inputs = list(map(fit, nest.flatten(self.input_signature), given))
            args = (*self.input_signature, *args[count:])
        leaves: list[Any] = []
        outline = nest.outline((args, kwargs) if kwargs else args, leaves)
        leaves = [convert(leaf) if isinstance(leaf, _ARRAYS) else leaf for leaf in leaves]
        key = (bool(kwargs), outline, *map(key_of, leaves))
        found = self._traces.get(key)
        concrete = found[0] if found else self._trace_once(key, (args, kwargs), leaves)
        inputs += [leaf for leaf in leaves[len(inputs) :] if isinstance(leaf, Tensor | TensorSpec)]
        return concrete, inputs

    def _trace_once(self, key: Any, arguments: Arguments, leaves: list[Any]) -> ConcreteFunction:
        with self._lock:
            if key not in self._traces:
                leaves = [leaf._spec if isinstance(leaf, Tensor) else leaf for leaf in leaves]
                self._traces.keep(key, self._trace(nest.rebuild(arguments, iter(leaves))), leaves)
                self._has_traced = True
            return self._traces[key][0]

    def _trace(self, arguments: Arguments) -> ConcreteFunction:
        name, leaves = getattr(self, "__name__", "function").strip("<>"), nest.flatten(arguments)
        created: list[str] = []

        def body(*parameters: Tensor) -> Any:
            tensors = iter(parameters)
            args, kwargs = nest.rebuild(
                arguments, (next(tensors) if isinstance(x, TensorSpec) else x for x in leaves)
            )
            return self.python_function(*args, **kwargs)

        def refuse(variable: str) -> None:
            raise ValueError(f"{name} may make variables only on its first call, but made {variable!r} later")

        specs = [leaf for leaf in leaves if isinstance(leaf, TensorSpec)]
        trace = Trace(body, specs, refuse if self._has_traced else created.append)
        self._tracing_count += 1
        if created:
            # Code that makes its variables once takes another path from then on, and that is the one to keep.
            trace.graph.close()
            trace = Trace(body, specs, refuse)
            self._tracing_count += 1
        return ConcreteFunction(name, trace, self._signature, arguments)

    def __get__(self, instance: Any, owner: Any = None) -> Function:
        """Bind the method. Each instance has its own trace cache, which is freed with it."""
        if instance is None:
            return self
        if id(instance) not in self._methods:
            self._methods.setdefault(
                id(instance), Function(_weak_method(self, instance), self.input_signature)
            )
            weakref.finalize(instance, self._methods.pop, id(instance), None)
        # A copy that shares the traces, and keeps the object alive for as long as the caller holds it.
        return _BoundFunction(self._methods[id(instance)], instance)

    def __reduce__(self) -> tuple[Any, ...]:
        return Function, (self.python_function, self.input_signature)


class _BoundFunction(Function):
    __slots__ = ("__self__",)

    def __init__(self, shared: Function, instance: Any) -> None:
        self.__dict__, self.__self__ = shared.__dict__, instance

    def __get__(self, instance: Any, owner: Any = None) -> Function:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.__self__, self.__dict__["__name__"])


def _weak_method(unbound: Function, instance: Any) -> Callable[..., Any]:
    target, func = weakref.ref(instance), unbound.python_function

    @functools.wraps(func)
    def method(*args: Any, **kwargs: Any) -> Any:
        return func(target(), *args, **kwargs)

    method.__signature__ = inspect.signature(functools.partial(func, None))  # type: ignore[attr-defined]
    return method


def function(
    func: Callable[..., Any] | None = None,
    input_signature: Sequence[Any] | None = None,
    *,
    autograph: bool = False,
    jit_compile: bool | None = None,
    reduce_retracing: bool = False,
) -> Any:
    """Trace a function once for each signature, and run the graph from then on.

    The keywords are TensorFlow's hints. They are accepted, and change nothing.

    Nested arguments share a trace if their structures and leaves do. A variable, or an object that is not
    hashed by value, is matched by identity, and its traces are dropped with it. A method has separate traces
    for each object. An argument that does not fit `input_signature` is a `TypeError`.

    Nested functions are inlined, unused ops are dropped, repeated ops are merged, and constants of up to
    2**20 elements are folded. A function that spans several devices runs op by op.

    >>> @tl.function
    ... def norm(x):
    ...     print("tracing", x.shape)
    ...     return tl.sqrt(tl.reduce_sum(x * x))
    >>> float(norm(tl.constant([3.0, 4.0])))
    tracing (2,)
    5.0
    >>> float(norm(tl.constant([6.0, 8.0])))
    10.0
    """
    if func is None:
        return functools.partial(function, input_signature=input_signature)
    return Function(func, input_signature)
