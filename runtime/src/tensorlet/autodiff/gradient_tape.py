"""`GradientTape`: the public interface for computing gradients."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import Enum
from typing import Any

from tensorlet import dtypes, errors, nest, ops
from tensorlet.autodiff.call_gradients import call_with_backward
from tensorlet.core.conversion import is_tensor
from tensorlet.core.function_def import FunctionDef
from tensorlet.core.shapes import compatible, describe
from tensorlet.core.state import thread
from tensorlet.core.tape import Tape, backpropagate
from tensorlet.core.tensor import Tensor
from tensorlet.ops.variables import Variable


class UnconnectedGradients(Enum):
    """What `GradientTape.gradient` gives for a source that the target does not depend on.

    >>> tl.UnconnectedGradients("zero")
    <UnconnectedGradients.ZERO: 'zero'>
    """

    NONE = "none"
    ZERO = "zero"


def _identity_of(value: Any, role: str) -> Tensor:
    """Return the tensor itself, or a variable's handle."""
    if isinstance(value, Variable):
        return value.handle
    if not isinstance(value, Tensor):
        kind = ValueError if role == "watch" else TypeError
        raise kind(f"GradientTape cannot {role} {value!r}: it is not a tensor or a variable")
    return value


class GradientTape(Tape):
    """Records this thread's ops on trainable variables and watched tensors, to differentiate them.

    Leaving the `with` block only stops the recording. A tape around a call of a `tl.function` runs one
    compiled function each way, unless it is persistent or nested, in which case it runs op by op. It also
    runs op by op through a `cond`, a `while_loop` or a call by name. If the tape is inside a traced function,
    a source that enters one of those three and is not used gets zeros, not None.

    >>> x = tl.Variable(3.0)
    >>> with tl.GradientTape() as outer:
    ...     with tl.GradientTape() as inner:
    ...         y = x**3
    ...     slope = inner.gradient(y, x)
    >>> float(slope), float(outer.gradient(slope, x))
    (27.0, 18.0)
    """

    def close(self) -> None:
        """Stop recording and release the recorded tensors."""
        self._stop()
        self.reset()
        self._spent = True

    def __enter__(self) -> GradientTape:
        if self._recording:
            raise ValueError("the tape is already recording")
        if self._spent:
            self.reset()
        self._recording = True
        thread.state.tapes += (self,)
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def _stop(self) -> None:
        self._recording = False
        thread.state.tapes = tuple(tape for tape in thread.state.tapes if tape is not self)

    @contextmanager
    def stop_recording(self) -> Iterator[None]:
        """Pause recording inside a `with` block."""
        if not self._recording:
            raise RuntimeError("the tape is not recording")
        self._stop()
        try:
            yield
        finally:
            self.__enter__()

    def watch(self, tensor: Any) -> None:
        """Record the ops on a tensor or variable, or on a structure of them."""
        for leaf in nest.flatten(tensor):
            self._watch(_identity_of(leaf, "watch"), leaf)

    def watched_variables(self) -> tuple[Variable, ...]:
        return tuple(self._variables.values())

    def _record_call(self, function: FunctionDef, inputs: Sequence[Tensor]) -> list[Tensor]:
        return call_with_backward(function, inputs, self)

    def gradient(
        self, target: Any, sources: Any, output_gradients: Any = None, unconnected_gradients: Any = "none"
    ) -> Any:
        """Return the gradient of the sum of `target` for each of `sources`, in their structure."""
        zeros = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
        if self._spent:
            raise RuntimeError("the tape is used up: only a persistent one gives more than one gradient")
        if target is None:
            raise TypeError("the target of a gradient must be a tensor or a structure of them, not None")
        leaves = nest.flatten(sources)
        origins = [_identity_of(leaf, "differentiate with respect to") for leaf in leaves]
        targets, seeds = self._seeded(nest.flatten(target), output_gradients)
        records, watched = self._records[:], self._watched
        if not self._persistent:
            variables = self._variables
            self.close()
            self._variables = variables
        known = [x for x in origins if id(x) in watched or any(x is target for target in targets)]
        found = dict(zip(map(id, known), backpropagate(records, targets, seeds, known), strict=True))
        grads = [found.get(id(origin)) for origin in origins]
        if zeros:
            grads = [
                ops.zeros_like(x) if grad is None else grad for x, grad in zip(leaves, grads, strict=True)
            ]
        return nest.pack_sequence_as(sources, grads)

    def _seeded(self, targets: list[Any], output_gradients: Any) -> tuple[list[Tensor], list[Any]]:
        given = [None] * len(targets) if output_gradients is None else nest.flatten(output_gradients)
        if len(targets) == 1 < len(given) and not any(map(is_tensor, given)):
            given = [output_gradients]  # A list of numbers, which stands for one tensor.
        if len(given) != len(targets):
            raise ValueError(f"{len(targets)} targets cannot take {len(given)} output gradients")
        tensors, seeds = [], []
        for target, seed in zip(targets, given, strict=True):
            if target is None:
                continue
            tensors.append(_identity_of(target, "differentiate"))
            if seed is not None:
                seed = ops.convert_to_tensor(seed, dtype_hint=target.dtype)
                if seed._dims == () and target._dims != ():
                    seed = ops.broadcast_to(seed, ops.shape(target))
                if seed.dtype is not target.dtype or not compatible(seed._dims, target._dims):
                    raise errors.InvalidArgumentError(
                        f"the output gradient is {describe(seed)}, but its target is {describe(target)}"
                    )
            elif isinstance(target, Variable) or target.dtype.name in dtypes.INEXACT:
                seed = ops.ones_like(target)
            seeds.append(seed)
        return tensors, seeds
