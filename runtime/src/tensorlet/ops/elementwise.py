"""Declares unary and binary elementwise ops, with gradients that undo broadcasting."""

from __future__ import annotations

from typing import Any

from tensorlet.core import shapes
from tensorlet.core.op import Op, each
from tensorlet.ops.broadcasting import Rule, unbroadcast
from tensorlet.ops.shaping import same_shape


def unary(
    op_type: str, types: frozenset[str], kernel: Rule, rule: Rule | None = None, dtype: Any = None
) -> Op:
    """Declare `y = op(x)`, with the gradient `rule(g, y, x)`."""
    gradient = each(rule) if rule else None
    return Op(op_type, "T", kernel, same_shape, gradient, types=types, dtype=dtype, self_checking=True)


def binary(op_type: str, types: frozenset[str], kernel: Rule, *rules: Rule, dtype: Any = None) -> Op:
    """Declare `z = op(x, y)`, with a gradient `rule(g, z, x, y)` for each input, in the output's shape."""
    gradient = each(*(with_unbroadcast(rule, index) for index, rule in enumerate(rules))) if rules else None
    return Op(op_type, "TT", kernel, shapes.broadcast, gradient, types=types, dtype=dtype, self_checking=True)


def with_unbroadcast(rule: Rule, index: int) -> Rule:
    return lambda g, z, *inputs, **attrs: unbroadcast(rule(g, z, *inputs, **attrs), inputs[index])
