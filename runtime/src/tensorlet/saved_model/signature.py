"""A loaded signature: a function from named tensors to named tensors."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tensorlet import dtypes, errors
from tensorlet.core import shapes
from tensorlet.core.conversion import convert
from tensorlet.core.device_base import Attrs
from tensorlet.core.devices import LocalDevice
from tensorlet.core.op import Op, execute
from tensorlet.core.shapes import TensorSpec
from tensorlet.core.state import executing_eagerly, scoped
from tensorlet.core.tensor import Tensor
from tensorlet.execution.control_ops import Control
from tensorlet.ops.variables import Variable, record_access
from tensorlet.saved_model.runner import Runner


class _Interpreted(Control):
    """In a traced function a signature is one op, which calls its runner when the function runs."""

    def fits(self, device: LocalDevice, inputs: Sequence[Tensor], attrs: Attrs) -> bool:
        return False

    def expand(self, inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]:
        count = len(inputs) - len(attrs["runner"].variables)
        return attrs["runner"].run(inputs[:count], inputs[count:])  # type: ignore[no-any-return]

    def kernel(self, device: LocalDevice, *values: Any, **attrs: Any) -> list[Any]:
        with scoped(graph=None, tapes=()):
            return [device.upload(device.take(y)) for y in self.expand(list(map(device.wrap, values)), attrs)]


_INTERPRETED = _Interpreted()
SIGNATURE_CALL = Op(
    "LoadedSignature",
    "?*",
    _INTERPRETED.kernel,
    specs=lambda _, attrs: attrs["specs"],
    attrs={"runner": ..., "specs": ...},
    single=False,
    effects=True,
    control=_INTERPRETED,
)


def _would_change(value: Any, dtype: dtypes.DType) -> bool:
    """Return whether casting an array would lose more than floating-point precision."""
    if (
        not isinstance(value, np.ndarray | np.generic)
        or value.dtype.kind not in "iufc"
        or dtype is dtypes.string
    ):
        return False
    if dtype._differentiable:
        return value.dtype.kind == "c" and not dtype.is_complex
    return value.dtype.kind in "fc" or not np.array_equal(value, value.astype(dtype.as_numpy_dtype))


def _batch_hint(name: str, spec: TensorSpec, x: Tensor) -> str:
    lacking = spec._dims and spec._dims[0] in (None, 1) and shapes.compatible(spec._dims[1:], x._dims)
    return f" (it lacks the batch axis: for one example, pass {name}[None])" if lacking else ""


class Signature:
    """Takes its inputs by name, or by position in the order of their names, and returns a dictionary.

    An input whose shape differs from the declared one is tried, with a warning. A signature can be called
    inside `tl.function` and under a `GradientTape`.
    """

    def __init__(
        self,
        name: str,
        inputs: Mapping[str, TensorSpec],
        outputs: Mapping[str, TensorSpec],
        defaults: Mapping[str, Tensor],
        runner: Runner,
    ) -> None:
        self.name = name
        self.structured_input_signature: tuple[tuple[()], dict[str, TensorSpec]] = ((), dict(inputs))
        self.structured_outputs = dict(outputs)
        self._defaults, self._runner = dict(defaults), runner

    @property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(self._runner.variables)

    @property
    def placement(self) -> dict[str, dict[str, int]]:
        """For each engine, how many ops of each type it runs. Those that were folded away are not counted."""
        return {engine: dict(counts) for engine, counts in self._runner.compiled().placement.items()}

    def _bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Tensor]:
        specs = self.structured_input_signature[1]
        given = dict(zip(specs, args, strict=False)) | dict(kwargs)
        if len(given) != len(args) + len(kwargs) or (self._defaults | given).keys() != specs.keys():
            got = ", ".join([*["a positional one"] * len(args), *kwargs]) or "none"
            raise TypeError(f"{self.name} takes the inputs {', '.join(specs) or 'none'}, but got {got}")
        return [
            self._fit(spec, given[name]) if name in given else self._defaults[name]
            for name, spec in specs.items()
        ]

    def _fit(self, spec: TensorSpec, value: Any) -> Tensor:
        wanted = f"input {spec.name} of {self.name} must be {shapes.describe(spec)}"
        try:
            tensor = convert(value, None if _would_change(value, spec.dtype) else spec.dtype)
        except (TypeError, ValueError) as fault:
            raise TypeError(f"{wanted}: {fault}") from None
        if tensor.dtype is not spec.dtype or not (executing_eagerly() or spec.is_compatible_with(tensor)):
            raise TypeError(f"{wanted}, not {shapes.describe(tensor)}")
        return tensor

    def _run_eagerly(self, feeds: Sequence[Tensor]) -> list[Any]:
        """Run, and only warn of a shape mismatch: TensorFlow accepts one, and published models rely on it."""
        mismatches = "; ".join(
            f"input {name} of {self.name} is declared {shapes.describe(spec)}, not {shapes.describe(x)}"
            + _batch_hint(name, spec, x)
            for (name, spec), x in zip(self.structured_input_signature[1].items(), feeds, strict=True)
            if not spec.is_compatible_with(x)
        )
        try:
            results = self._runner.run(feeds, [one.handle for one in self._runner.variables])
        except errors.InvalidArgumentError as error:
            if mismatches:
                raise errors.InvalidArgumentError(f"{mismatches}: {error}") from None
            raise
        if mismatches:
            warnings.warn(mismatches, stacklevel=3)
        return results

    def __call__(self, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
        feeds, runner = self._bind(args, kwargs), self._runner
        for variable in runner.variables:
            record_access(variable)
        if executing_eagerly():
            results = self._run_eagerly(feeds)
        else:
            attrs = {"runner": runner, "specs": list(self.structured_outputs.values())}
            results = execute(SIGNATURE_CALL, [*feeds, *(one.handle for one in runner.variables)], attrs)
        if not all(y is None or isinstance(y, Tensor) for y in results):
            raise errors.UnimplementedError(f"{self.name} returns something other than tensors")
        return dict(zip(self.structured_outputs, results, strict=True))

    def __repr__(self) -> str:
        sides = (self.structured_input_signature[1], self.structured_outputs)
        inputs, outputs = (", ".join(f"{k}: {shapes.describe(v)}" for k, v in side.items()) for side in sides)
        return f"<Signature {self.name}({inputs}) -> ({outputs})>"
