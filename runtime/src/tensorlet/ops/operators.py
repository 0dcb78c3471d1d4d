"""Installs the methods of tensors and variables that run ops: Python's operators, `cpu` and `gpu`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partialmethod
from typing import Any

from tensorlet.core.conversion import convert
from tensorlet.core.state import device
from tensorlet.core.tensor import Operand, Tensor
from tensorlet.ops import arithmetic, logic, unary
from tensorlet.ops.joining import stack
from tensorlet.ops.matrices import matmul
from tensorlet.ops.shaping import identity
from tensorlet.ops.slicing import get_item


def _times(x: Operand, y: Any) -> Tensor:
    return logic.logical_and(x, y) if x.dtype.is_bool else arithmetic.multiply(x, y)


def _reflected(function: Callable[[Any, Any], Tensor]) -> Callable[[Operand, Any], Tensor]:
    return lambda self, other: function(convert(other, self.dtype), self)


def _copy_to(tensor: Tensor, name: str) -> Tensor:
    with device(name):
        return identity(tensor)


_ARITHMETIC: dict[str, Callable[[Any, Any], Tensor]] = {
    "add": arithmetic.add,
    "sub": arithmetic.subtract,
    "mul": _times,
    "truediv": arithmetic.divide,
    "floordiv": arithmetic.floordiv,
    "mod": arithmetic.floormod,
    "pow": arithmetic.pow,
    "matmul": matmul,
    "and": logic.and_,
    "or": logic.or_,
    "xor": logic.xor,
}
for _name, _function in _ARITHMETIC.items():
    setattr(Operand, f"__{_name}__", _function)
    setattr(Operand, f"__r{_name}__", _reflected(_function))

Operand.__neg__, Operand.__abs__, Operand.__invert__ = unary.negative, unary.abs, logic.invert
Operand.__lt__, Operand.__le__ = logic.less, logic.less_equal
Operand.__gt__, Operand.__ge__ = logic.greater, logic.greater_equal
for _name in ("__eq__", "__ne__"):
    setattr(Operand, _name, partialmethod(logic.compare_operator, equal=_name == "__eq__"))
Operand.__getitem__ = lambda self, key: get_item(self._tensor(), key)
Operand._stack = stack
Tensor.cpu = lambda self: _copy_to(self, "CPU:0")
Tensor.gpu = lambda self, gpu_index=0: _copy_to(self, f"GPU:{gpu_index}")
