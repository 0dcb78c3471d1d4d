"""Generates straight-line Python for a block, which calls one kernel for each node."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tensorlet import errors
from tensorlet.core.state import thread
from tensorlet.saved_model.compiler.folding import run_rule
from tensorlet.saved_model.compiler.ir import Block, Node, Value
from tensorlet.saved_model.compiler.kernels import find_kernel
from tensorlet.saved_model.plan import node_error


class Program:
    """A block compiled to a function of its parameters and then of `captures`.

    The source holds only numbered names, never text from the model. Line `n + 2` runs node `n`.
    """

    def __init__(self, block: Block, captures: Sequence[Value] = ()) -> None:
        self._labels = [(node.origin[0] if node.origin else node.op, node.name) for node in block.nodes]
        self._scope: dict[str, Any] = {}
        self._names: dict[Value, str] = {}
        uses = [node.uses() for node in block.nodes]
        last_use = {x: position for position, used in enumerate(uses) for x in used}
        last_use |= dict.fromkeys(block.results, -1)
        lines = [f"def run({self._listed([*block.parameters, *captures])}):"]
        for position, (node, used) in enumerate(zip(block.nodes, uses, strict=True)):
            done = [x for x in dict.fromkeys(used) if last_use[x] == position and x.constant is None]
            lines.append(
                f" {self._statement(position, node)}" + (f"; del {self._listed(done)}" if done else "")
            )
        lines.append(f" return [{self._listed(block.results)}]")
        exec(compile("\n".join(lines), "<signature>", "exec"), self._scope)
        self._run = self._scope.pop("run")
        self._names.clear()

    def _listed(self, values: Sequence[Value]) -> str:
        for x in values:
            if x not in self._names:
                self._names[x] = f"v{len(self._names)}"
                if x.constant is not None:
                    # NumPy's scalars are much quicker among themselves than its arrays of rank 0.
                    counter = x.dims == () and x.dtype.is_integer
                    self._scope[self._names[x]] = x.constant[()] if counter else x.constant
        return ", ".join(self._names[x] for x in values)

    def _statement(self, position: int, node: Node) -> str:
        inputs, kernel = node.inputs, None
        if node.blocks:
            captures = list(dict.fromkeys(node.uses()[len(inputs) :]))
            programs = [Program(block, captures) for block in node.blocks]
            run = (
                _loop(programs[0], programs[1], len(inputs))
                if node.op == "While"
                else _branch(node.op, programs)
            )
            inputs = [*inputs, *captures]
        else:
            kernel = None if node.run else find_kernel(node)
            assert kernel or not node.finish
            run = kernel or node.run or _by_rule(node.op, node.attrs, len(node.outputs))
        self._scope[f"k{position}"] = run
        targets = self._listed(node.outputs)
        targets = targets if kernel and len(node.outputs) == 1 else f"[{targets}]"
        return f"{targets} = k{position}({self._listed(inputs)})"

    def __call__(self, *arrays: Any) -> list[Any]:
        try:
            return self._run(*arrays)  # type: ignore[no-any-return]
        except errors.OpError:
            raise
        except Exception as error:
            trace = error.__traceback__ and error.__traceback__.tb_next
            assert trace is not None
            raise node_error(*self._labels[trace.tb_lineno - 2], error) from error


def _by_rule(op: str, attrs: dict[str, Any], count: int) -> Callable[..., list[Any]]:
    """A signature may name an op that has no output, and gets None for it."""
    return lambda *arrays: [*run_rule(op, attrs, arrays), None][:count]


def _is_true(condition: Any) -> bool:
    return bool(condition.size if condition.ndim else condition)


def _loop(test: Program, step: Program, count: int) -> Callable[..., list[Any]]:
    def run(*arrays: Any) -> list[Any]:
        state, captured, work = list(arrays[:count]), arrays[count:], thread.state.run
        while _is_true(test(*state, *captured)[0]):
            if work:
                work.check()
            state = step(*state, *captured)
        return state

    return run


def _branch(op: str, branches: list[Program]) -> Callable[..., list[Any]]:
    def run(selector: Any, *captured: Any) -> list[Any]:
        index = int(selector) if op == "Case" else int(not _is_true(selector))
        return branches[index if 0 <= index < len(branches) else -1](*captured)

    return run
