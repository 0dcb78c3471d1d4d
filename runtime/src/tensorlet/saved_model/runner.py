"""Runs a plan: compiled for inference, and op by op where tapes or other devices have to see each op."""

from __future__ import annotations

import sys
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorlet import dtypes, errors
from tensorlet.core import shapes
from tensorlet.core.devices import CPU, NO_FP_WARNINGS
from tensorlet.core.shapes import TensorSpec
from tensorlet.core.state import scoped, thread
from tensorlet.core.tape import record_on_tapes
from tensorlet.core.tensor import Tensor
from tensorlet.ops.variables import Variable
from tensorlet.saved_model import buffers
from tensorlet.saved_model.compiler.batching import in_slices, slice_size
from tensorlet.saved_model.compiler.builder import build
from tensorlet.saved_model.compiler.chains import fuse_chains
from tensorlet.saved_model.compiler.fusion import fuse
from tensorlet.saved_model.compiler.ir import Block, Value
from tensorlet.saved_model.compiler.program import Program
from tensorlet.saved_model.plan import Plan
from tensorlet.saved_model.rules.tables import Table
from tensorlet.saved_model.rules.variables import Reference

ENGINES = ("numpy", "onnxruntime")
# The model keeps its variables, so whatever is folded from them is a second copy. On NumPy that is bounded:
# in all, in bytes, and for each filter that a batch norm is folded into, in elements.
_MAX_FOLDED_BYTES, _MAX_SCALED_FILTER = 4 << 20, 1 << 15


class _Compiled(NamedTuple):
    program: Callable[..., list[Any]]
    # The storage of each variable that it holds as a constant, with the version that it read.
    versions: list[tuple[Any, int]]
    placement: dict[str, dict[str, int]]


def _no_gradient(*_: Any) -> Any:
    raise errors.UnimplementedError(
        'there is no gradient through engine="onnxruntime"; load the model with engine="numpy"'
    )


class Runner:
    """A plan, with what it takes after its feeds: asset paths, then each variable or table that it uses."""

    def __init__(
        self,
        plan: Plan,
        specs: Sequence[TensorSpec],
        assets: Sequence[Tensor],
        state: Sequence[tuple[str, Variable | Table]],
        engine: str = "numpy",
    ) -> None:
        self._plan, self._specs, self._assets, self._state, self._engine = plan, specs, assets, state, engine
        self.variables = [one for _, one in state if isinstance(one, Variable)]
        self._arguments = self._with_handles([one.handle for one in self.variables])
        self._on_cpu = all(one.handle._place is CPU for one in self.variables)
        # By the shapes of the inputs: the declared ones, or only the ranks for inputs that break those.
        self._compiled: dict[Any, _Compiled] = {}
        # The variables that have been assigned since they were first read, and so are read on each call.
        self._changing: set[Any] = set()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy compiles again, from its own copies of the variables."""
        return Runner, (self._plan, self._specs, self._assets, self._state, self._engine)

    def _with_handles(self, handles: Sequence[Tensor]) -> list[Any]:
        remaining = iter(handles)
        return [
            one
            if isinstance(one, Table)
            else next(remaining)
            if op == "VarHandleOp"
            else Reference(next(remaining))
            for op, one in self._state
        ]

    def interpret(self, feeds: Sequence[Tensor], handles: Sequence[Tensor]) -> list[Any]:
        try:
            return self._plan([*feeds, *self._assets, *self._with_handles(handles)])
        finally:
            buffers.trim()

    def graph(self, dims: Any = None, bounded: bool = False) -> tuple[Block, list[tuple[Any, int]]]:
        """Return the folded and fused graph, and the versions of the variables that are constants in it."""
        dims = dims or [spec._dims for spec in self._specs]
        parameters = [Value(spec.dtype, one) for spec, one in zip(self._specs, dims, strict=True)]
        parameters += [Value(dtypes.string, ()) for _ in self._assets]
        frozen, versions = {}, {}
        for op, one in self._state:
            is_reference = op != "VarHandleOp" and isinstance(one, Variable)
            parameters.append(
                x := Value(None if is_reference else dtypes.resource, getattr(one, "_dims", None))
            )
            if (
                isinstance(one, Variable)
                and self._on_cpu
                and (storage := CPU.fetch(one.handle)) not in self._changing
            ):
                with storage.lock:
                    if storage.value is not None:
                        frozen[x], versions[x] = Value.of(storage.value), (storage, storage.version)
        with scoped(graph=None, tapes=(), device=None):
            budget = _MAX_FOLDED_BYTES if bounded else 1 << 31
            block, held = NO_FP_WARNINGS.copy().run(build, self._plan, parameters, frozen, budget)
            NO_FP_WARNINGS.copy().run(fuse, block, _MAX_SCALED_FILTER if bounded else sys.maxsize)
        return block, [versions[x] for x in held]

    def _compile(self, dims: Any) -> _Compiled:
        block, versions = self.graph(dims, bounded=self._engine == "numpy")
        size = slice_size(block, len(self._specs))
        if self._engine == "onnxruntime":
            from tensorlet.saved_model.onnx.engine import partition

            partition(block)
        counts = {engine: Counter[str]() for engine in ENGINES}
        for node in block.walk():
            counts["onnxruntime" if node.op == "OnnxSession" else "numpy"].update(node.origin)
        fuse_chains(block)
        program = in_slices(Program(block), size, len(self._specs)) if size else Program(block)
        return _Compiled(program, versions, {key: dict(sorted(ops.items())) for key, ops in counts.items()})

    def compiled(self, dims: Any = None) -> _Compiled:
        found = self._compiled.get(dims)
        if found is None or any(storage.version != version for storage, version in found.versions):
            with self._lock:
                if self._compiled.get(dims) is found:
                    versions = found.versions if found else []
                    self._changing.update(
                        storage for storage, version in versions if storage.version != version
                    )
                    self._compiled[dims] = self._compile(dims)
                found = self._compiled[dims]
        return found

    def run(self, feeds: Sequence[Tensor], handles: Sequence[Tensor]) -> list[Any]:
        state, inputs = thread.state, [*feeds, *handles]
        watched = any(tape._watches(inputs) for tape in state.tapes)
        elsewhere = state.device not in (None, CPU) or any(x._place is not CPU for x in inputs)
        if self._engine == "numpy" and (watched or elsewhere):
            return self.interpret(feeds, handles)
        arrays = [np.asarray(x._place.fetch(x)) for x in (*feeds, *self._assets)]
        fits = all(
            shapes.compatible(spec._dims, x.shape) for spec, x in zip(self._specs, arrays, strict=False)
        )
        program = self.compiled(
            None if fits else tuple((None,) * len(x.shape) for x in arrays[: len(feeds)])
        ).program
        try:
            with scoped(tapes=(), device=None):
                results = NO_FP_WARNINGS.copy().run(program, *arrays, *self._arguments)
            results = [
                CPU.wrap(buffers.detached(y)) if isinstance(y, np.ndarray | np.generic) else y
                for y in results
            ]
        finally:
            buffers.trim()
        if watched:
            record_on_tapes(_no_gradient, inputs, [y for y in results if isinstance(y, Tensor)], {})
        return results
