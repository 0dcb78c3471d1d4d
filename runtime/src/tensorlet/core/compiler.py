"""Compiles a graph function to Python source that calls its kernels directly."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorlet import dtypes
from tensorlet.core import shapes
from tensorlet.core.devices import LocalDevice
from tensorlet.core.function_def import FunctionDef, Node, Ref
from tensorlet.core.op import KERNEL_ERRORS, Op, lookup
from tensorlet.core.optimizer import simplify
from tensorlet.core.peak_memory import peak_bytes

_PASS_THROUGH_OPS = {"Identity", "StopGradient", "CustomGradient"}


class Program:
    """A function compiled for a device. It takes and returns bare arrays.

    The source holds numbered names and declared attributes, never text from the graph.
    Line `n + 2` runs step `n`.
    """

    def __init__(self, function: FunctionDef, device: LocalDevice) -> None:
        self._function = function = _without_markers(function)
        self._device = device
        self._peak_bytes = peak_bytes(function)
        self._scope: dict[str, Any] = {"device": device, "xp": device.xp, "strings": _as_strings}
        self._steps: list[tuple[Node, list[str]]] = []
        last_use = {ref: index for index, node in enumerate(function.nodes) for ref in node.inputs}
        last_use |= dict.fromkeys(function.outputs, -1)
        lines = [f"def run({', '.join(f'v{index}_0' for index in range(function.arity))}):"]
        for index, node in enumerate(function.nodes):
            if index >= function.arity and node.type != "Const":
                done = {self._name(ref) for ref in node.inputs if last_use[ref] == index}
                frees = "".join(f"; del {name}" for name in sorted(done) if name not in self._scope)
                lines.append(f" {self._statement(index, node)}{frees}")
        lines.append(f" return [{', '.join(map(self._name, function.outputs))}]")
        exec(compile("\n".join(lines), "<traced function>", "exec"), self._scope)
        self._run = self._scope.pop("run")

    def _name(self, ref: Ref, form: str = "array") -> str:
        """Return a value's name in the source. A constant is kept in each form that is asked for."""
        source = self._function.nodes[ref[0]]
        if source.type != "Const":
            return f"v{ref[0]}_{ref[1]}"
        name, value = f"{form}{ref[0]}", source.attrs["value"]
        if name not in self._scope:
            value = value[()] if form == "scalar" and value.dtype != object else value
            self._scope[name] = value.tolist() if form == "python" else self._device.upload(value)
        return name

    def _statement(self, index: int, node: Node) -> str:
        op, function = lookup(node.type), self._function
        host = op.layout(len(node.inputs)).host
        # The shape rule passed while tracing. It runs again only if it could not see everything then.
        proven = all(
            function.nodes[ref[0]].type == "Const"
            if position in host
            else op.self_checking or shapes.is_known(function.spec_of(ref)._dims)
            for position, ref in enumerate(node.inputs)
        )
        # NumPy's scalars are the faster among themselves, and arrays of rank 0 beside other arrays.
        form = "scalar" if all(spec._dims == () for spec in node.outputs) else "array"
        names = [
            self._name(ref, "python" if proven and i in host else form) for i, ref in enumerate(node.inputs)
        ]
        self._steps.append((node, names))
        if proven:
            self._scope[f"k{index}"] = self._kernel(op, node)
            self._scope |= {f"a{index}_{key}": node.attrs[key] for key in op.attrs}
            keywords = [f"{key}=a{index}_{key}" for key in op.attrs]
            call = f"k{index}({', '.join(['device' if op.wants_device else 'xp', *names, *keywords])})"
        else:
            self._scope[f"k{index}"], self._scope[f"a{index}"] = op.run, node.attrs
            call = f"k{index}(device, [{', '.join(names)}], a{index})"
        if not op.single:
            return f"[{', '.join(f'v{index}_{k}' for k in range(len(node.outputs)))}] = {call}"
        return f"v{index}_0 = " + (f"strings({call})" if node.outputs[0].dtype is dtypes.string else call)

    def _kernel(self, op: Op, node: Node) -> Any:
        halves = any(self._function.spec_of(ref).dtype.name in ("bfloat16", "float16") for ref in node.inputs)
        return op.kernel if halves else getattr(op.kernel, "without_widening", op.kernel)

    def __call__(self, *values: Any) -> Any:
        try:
            results = self._run(*values)
        except KERNEL_ERRORS as error:
            raise self._explain(error) from None
        self._device.memory_tracker.add_temporaries(self._peak_bytes)
        return results

    def _explain(self, error: Exception) -> Exception:
        """Find the step that failed, and its inputs, from the traceback."""
        trace = error.__traceback__ and error.__traceback__.tb_next
        assert trace is not None
        node, names = self._steps[trace.tb_lineno - 2]
        visible = self._scope | dict(trace.tb_frame.f_locals)
        return lookup(node.type).explain(error, [visible[name] for name in names], node.attrs)


def _as_strings(value: Any) -> Any:
    """Convert a string kernel's result to an array: NumPy returns a scalar as plain bytes."""
    return np.asarray(value, object)


def _without_markers(function: FunctionDef) -> FunctionDef:
    """Drop the nodes that matter only to gradients and placement."""
    return simplify(
        function.name, function.nodes, range(function.arity), function.outputs, dropping=_PASS_THROUGH_OPS
    )
