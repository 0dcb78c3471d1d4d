"""A graph's steps in the order that they run, and the interpreter of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tensorlet import errors
from tensorlet.saved_model.rules.variables import Reference

# A node's name, and one of its outputs.
Port = tuple[str, int]
# Each node's outputs. None is a node, or an output, on a path that TF1's control flow did not take.
Values = dict[str, Any]


@dataclass(frozen=True)
class Step:
    name: str
    op: str
    run: Callable[..., Any]
    inputs: tuple[Port, ...]
    controls: tuple[str, ...]
    takes_reference: bool = False
    # The loop that an Enter leads into.
    frame: str = ""
    attrs: Mapping[str, Any] = field(default_factory=dict)

    def execute(self, values: Values) -> None:
        arguments = [None if values[name] is None else values[name][index] for name, index in self.inputs]
        dead = [x is None for x in arguments]
        if (
            all(dead)
            if self.op == "Merge"
            else any(dead) or any(values[name] is None for name in self.controls)
        ):
            values[self.name] = None
            return
        for position in range(self.takes_reference, len(arguments)):
            arguments[position] = value_of(arguments[position])
        result = self.run(*arguments)
        values[self.name] = result if isinstance(result, list) else [result]


def value_of(x: Any) -> Any:
    return x.read() if isinstance(x, Reference) else x


def node_error(op: str, name: str, error: Exception) -> errors.OpError:
    """A file may give an op any inputs at all, so any exception from a rule is the model's error."""
    kinds = {NotImplementedError: errors.UnimplementedError, MemoryError: errors.ResourceExhaustedError}
    kind = next(
        (ours for theirs, ours in kinds.items() if isinstance(error, theirs)), errors.InvalidArgumentError
    )
    return kind(f"{op} node {name!r}: {error}")


def _execute(step: Step | Loop, values: Values) -> None:
    try:
        step.execute(values)
    except errors.OpError:
        raise
    except Exception as error:
        raise node_error(step.op, step.name, error) from error


@dataclass(frozen=True)
class Loop:
    """A TF1 loop. Its steps begin with the Merges, which join each Enter with a NextIteration."""

    name: str
    steps: Sequence[Step | Loop]
    op: str = "While"

    def execute(self, values: Values) -> None:
        back_edges = [step.name for step in self.steps if step.op == "NextIteration"]
        values.update(dict.fromkeys(back_edges))
        while True:
            for step in self.steps:
                _execute(step, values)
            if all(values[name] is None for name in back_edges):
                return


class Plan:
    """Takes values for `parameters`, and gives those of `results`."""

    def __init__(
        self, steps: Sequence[Step | Loop], parameters: Sequence[Port], results: Sequence[Port]
    ) -> None:
        self.steps, self.parameters, self.results = steps, parameters, results
        self._done_after: list[list[str]] = [[] for _ in steps]
        if not any(isinstance(step, Loop) for step in steps):
            for name, position in _last_uses(steps).items():
                if name not in dict(results):
                    self._done_after[position].append(name)

    def op_types(self) -> list[str]:
        """Return the op of each step, with those of each function that it calls counted once."""
        found, seen, pending = [], set(), list(self.steps)
        for step in pending:
            if isinstance(step, Loop):
                pending += step.steps
                continue
            found.append(step.op)
            for value in step.attrs.values():
                for plan in value if isinstance(value, list) else [value]:
                    if isinstance(plan, Plan) and plan not in seen:
                        seen.add(plan)
                        pending += plan.steps
        return found

    def __call__(self, arguments: Sequence[Any]) -> list[Any]:
        values: Values = {}
        for (name, index), argument in zip(self.parameters, arguments, strict=True):
            values.setdefault(name, {})[index] = argument
        for step, done in zip(self.steps, self._done_after, strict=True):
            _execute(step, values)
            for name in done:
                del values[name]
        return [_result(values[name], index) for name, index in self.results]


def _result(outputs: Any, index: int) -> Any:
    """Return an output's value, or None for an op that has no such output."""
    return (
        value_of(outputs[index]) if outputs and (isinstance(outputs, dict) or index < len(outputs)) else None
    )


def _last_uses(steps: Sequence[Any]) -> Mapping[str, int]:
    return {name: i for i, step in enumerate(steps) for name in (*dict(step.inputs), *step.controls)}
