"""Records ops on tapes, and backpropagates through the records."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tensorlet import nest
from tensorlet.core.device_base import Attrs
from tensorlet.core.state import thread
from tensorlet.core.tensor import Tensor


class Record(NamedTuple):
    """One forward op."""

    gradient: Gradient
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    attrs: Attrs


# Takes the recorded op, its outputs' gradients (None if unused) and which inputs need one.
Gradient = Callable[[Record, Sequence[Any], Sequence[bool]], Sequence[Any]]


class Tape:
    """The watched tensors, and the ops that have run on them."""

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        self._persistent = persistent
        self._watches_variables = watch_accessed_variables
        self._recording = False
        self.reset()

    def reset(self) -> None:
        """Forget all that was watched and recorded."""
        self._records: list[Record] = []
        # Holding the tensors keeps their ids from being reused.
        self._watched: dict[int, Tensor] = {}
        self._variables: dict[int, Any] = {}
        self._spent = False

    def _watch(self, tensor: Tensor, source: Any) -> None:
        if source.dtype._differentiable:
            self._watched[id(tensor)] = tensor
            if source is not tensor:
                self._variables[id(source)] = source

    def _watches(self, tensors: Sequence[Tensor]) -> bool:
        return not self._watched.keys().isdisjoint(map(id, tensors))

    def _record(
        self, gradient: Gradient, inputs: Sequence[Tensor], outputs: Sequence[Tensor], attrs: Attrs
    ) -> None:
        carries = False
        for y in outputs:
            if y.dtype._differentiable:
                self._watched[id(y)], carries = y, True
        if carries:
            self._records.append(Record(gradient, inputs, outputs, attrs))

    def watch(self, tensor: Any) -> None:
        for leaf in nest.flatten(tensor):
            self._watch(leaf, leaf)


def backpropagate(
    records: Sequence[Record], targets: Sequence[Tensor], seeds: Sequence[Any], sources: Sequence[Tensor]
) -> list[Any]:
    """Return each source's gradient, or None. `seeds` holds the gradients of the targets."""
    wanted = {id(source) for source in sources if source.dtype._differentiable}
    # Only ops that lie between a source and a target are differentiated, and only for inputs on such a path.
    reached = set(wanted)
    path = []
    for record in records:
        needs = [id(x) in reached for x in record.inputs]
        if True in needs:
            path.append((record, needs))
            for y in record.outputs:
                if y.dtype._differentiable:
                    reached.add(id(y))
    sums: dict[int, Tensor] = {}
    for target, seed in zip(targets, seeds, strict=True):
        if id(target) in reached:
            _accumulate(sums, target, seed)
    while path:
        record, needs = path.pop()
        grads = [sums.get(id(y)) if id(y) in wanted else sums.pop(id(y), None) for y in record.outputs]
        if grads[0] is not None or any(grad is not None for grad in grads):
            results = record.gradient(record, grads, needs)
            for x, needed, grad in zip(record.inputs, needs, results, strict=False):
                if needed and grad is not None:
                    _accumulate(sums, x, grad)
    return [sums.get(id(source)) for source in sources]


def _accumulate(sums: dict[int, Tensor], tensor: Tensor, grad: Tensor) -> None:
    before = sums.get(id(tensor))
    sums[id(tensor)] = grad if before is None else before + grad


def record_on_tapes(
    gradient: Gradient, inputs: Sequence[Tensor], outputs: Sequence[Tensor], attrs: Attrs
) -> None:
    """Record an operation and its gradient function on each tape that watches its inputs."""
    for tape in thread.state.tapes:
        if tape._watches(inputs):
            tape._record(gradient, inputs, outputs, attrs)
