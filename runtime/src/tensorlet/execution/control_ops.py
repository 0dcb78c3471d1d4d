"""The base of ops that run functions (calls, branches and loops), and their gradients inside a graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tensorlet import dtypes, ops
from tensorlet.core.device_base import Attrs
from tensorlet.core.devices import CPU, LocalDevice
from tensorlet.core.function_def import FunctionDef, functions_in
from tensorlet.core.op import Op, execute, lookup
from tensorlet.core.shapes import TensorSpec
from tensorlet.core.state import scoped, thread
from tensorlet.core.tape import Record, Tape, backpropagate, record_on_tapes
from tensorlet.core.tensor import Tensor
from tensorlet.ops.variables import READ


def present_positions(flags: Sequence[Any]) -> tuple[int, ...]:
    return tuple(i for i, flag in enumerate(flags) if flag is not None and flag is not False)


def place_at(positions: Sequence[int], values: Sequence[Any], length: int) -> list[Any]:
    placed = dict(zip(positions, values, strict=True))
    return [placed.get(i) for i in range(length)]


def resolve(function: FunctionDef | str) -> FunctionDef:
    context = thread.state.eager_context
    found: FunctionDef = (
        context.get_function(function).function_def if isinstance(function, str) else function
    )
    return found


def reachable(attrs: Attrs) -> list[FunctionDef]:
    """Return a control op's functions and their registered callees. Raise if one was removed."""
    found = [resolve(function) for function in functions_in(attrs)]
    for function in found:
        found += [callee for callee in map(resolve, function.dependencies.callees) if callee not in found]
    return found


class Control:
    """Execution and gradient recording for an op that runs functions: a call, branch or loop."""

    def fits(self, device: LocalDevice, inputs: Sequence[Tensor], attrs: Attrs) -> bool:
        """Return whether the op can run as compiled code on one device."""
        for function in reachable(attrs):
            if function.dependencies.devices - {device.name} or (
                function.dependencies.strings and device is not CPU
            ):
                return False
        return all(x._place is device or x.dtype is not dtypes.resource for x in inputs)

    def expand(self, inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]:
        """Run the op eagerly, one inner op at a time."""
        raise NotImplementedError

    def record(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]:
        """Run the op and record it on the active tapes."""
        if thread.state.graph:
            return RECORD.apply(*inputs, op=op.type, attrs=dict(attrs))[:-1]
        reachable(attrs)
        return self.expand(inputs, attrs)


def run_unrecorded(op: Op, inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]:
    with scoped(tapes=()):
        return execute(op, inputs, attrs)


# Which branch runs, and how often a loop does, is unknown until the graph runs. So `Record` runs such an op
# on a tape of its own and passes that on in a variant tensor, and `Pullback` walks the tape. The walk goes
# on the same tape, which makes `Pullback` its own gradient, to any order.


class _SavedTape:
    """A tape carried in a variant tensor, with the inputs and outputs of the recorded op."""

    dtype = dtypes.variant
    shape = ()

    def __init__(self, tape: Tape, sources: list[Tensor], targets: list[Tensor]) -> None:
        self.tape, self.sources, self.targets = tape, sources, targets


def _watched_copies(tape: Tape, tensors: Sequence[Tensor]) -> list[Tensor]:
    # Copies, so that a tensor that is passed twice has a gradient for each place.
    with scoped(tapes=(), device=None):
        copies = [ops.identity(x) for x in tensors]
    tape.watch(copies)
    return copies


def _record(inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]:
    tape = Tape(persistent=True)
    sources = _watched_copies(tape, inputs)
    with scoped(tapes=(tape,)):
        targets = execute(lookup(attrs["op"]), sources, attrs["attrs"])
    return [*targets, CPU.wrap(_SavedTape(tape, sources, targets))]


def _pull_back(inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]:
    saved: _SavedTape = inputs[0]._place.fetch(inputs[0])
    seeds = _watched_copies(saved.tape, inputs[1 + len(saved.sources) :])
    sources = [saved.sources[i] for i in attrs["needed"]]
    with scoped(tapes=(saved.tape,)):
        grads = backpropagate(
            saved.tape._records[:], [saved.targets[i] for i in attrs["given"]], seeds, sources
        )
        grads = [_zeros_for(x) if grad is None else grad for x, grad in zip(sources, grads, strict=True)]
    return [*grads, CPU.wrap(_SavedTape(saved.tape, saved.sources + seeds, grads))]


def _zeros_for(source: Tensor) -> Tensor:
    held = source._spec._value_spec
    return ops.zeros_like(READ(source, dtype=held.dtype) if held else source)


def _saved_tape_gradient(record: Record, grads: Sequence[Any], needs: Sequence[bool]) -> list[Any]:
    skipped = int("given" in record.attrs)
    given, needed = present_positions(grads), present_positions(needs[skipped:])
    *results, _ = PULLBACK.apply(
        record.outputs[-1], *record.inputs[skipped:], *(grads[i] for i in given), given=given, needed=needed
    )
    return place_at([i + skipped for i in needed], results, len(needs))


class _TapeControl(Control):
    def __init__(self, run: Callable[[Sequence[Tensor], Attrs], list[Tensor]]) -> None:
        self._run = run

    def fits(self, device: LocalDevice, inputs: Sequence[Tensor], attrs: Attrs) -> bool:
        return False

    def expand(self, inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]:
        return self._run(inputs, attrs)

    def record(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]:
        outputs = run_unrecorded(op, inputs, attrs)
        record_on_tapes(_saved_tape_gradient, inputs, outputs, attrs)
        return outputs

    def kernel(self, device: LocalDevice, *values: Any, **attrs: Any) -> list[Any]:
        with scoped(graph=None, device=device):
            outputs = self._run([device.wrap(value) for value in values], attrs)
        return [device.upload(device.take(y)) for y in outputs]


def _declare(op_type: str, control: _TapeControl, specs: Any, *attrs: str) -> Op:
    return Op(
        op_type,
        "?*",
        control.kernel,
        specs=lambda inputs, given: [*specs(inputs, given), TensorSpec((), dtypes.variant)],
        attrs=dict.fromkeys(attrs, ...),
        single=False,
        stateful=True,
        control=control,
    )


def _gradient_specs(inputs: Sequence[Tensor], attrs: Attrs) -> list[TensorSpec]:
    return [inputs[1 + i]._spec._value_spec or inputs[1 + i]._spec for i in attrs["needed"]]


RECORD = _declare(
    "Record",
    _TapeControl(_record),
    lambda inputs, attrs: lookup(attrs["op"]).infer(inputs, attrs["attrs"]),
    "op",
    "attrs",
)
PULLBACK = _declare("Pullback", _TapeControl(_pull_back), _gradient_specs, "given", "needed")
