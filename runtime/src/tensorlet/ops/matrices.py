"""Matrix multiplication and transposition."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorlet import dtypes, errors
from tensorlet.core import shapes
from tensorlet.core.conversion import convert, convert_with_hint
from tensorlet.core.op import Op, each
from tensorlet.core.shapes import Dims
from tensorlet.core.tape import Gradient
from tensorlet.core.tensor import Operand, Tensor
from tensorlet.dtypes import INDEX, INEXACT
from tensorlet.ops import ranges
from tensorlet.ops.broadcasting import half_in_float32, unbroadcast
from tensorlet.ops.shaping import rank, same_shape
from tensorlet.ops.unary import conj


def _product_shape(a: shapes.Dims, b: shapes.Dims, flip_a: bool, flip_b: bool) -> shapes.Dims:
    if any(x is not None and len(x) < 2 for x in (a, b)):
        raise ValueError("both inputs must have rank 2 or more")
    if a is None or b is None:
        return None
    rows, inner = (a[-1], a[-2]) if flip_a else a[-2:]
    other, columns = (b[-1], b[-2]) if flip_b else b[-2:]
    if inner != other and inner is not None and other is not None:
        raise ValueError(f"the inner sizes {inner} and {other} differ")
    return (*(shapes.broadcast(a[:-2], b[:-2]) or ()), rows, columns)


def _matrix_shape(a: shapes.Dims, b: shapes.Dims, transpose_a: bool, transpose_b: bool) -> shapes.Dims:
    if any(x is not None and len(x) != 2 for x in (a, b)):
        raise ValueError("both inputs must be matrices")
    return _product_shape(a or (None, None), b or (None, None), transpose_a, transpose_b)


def _gradient(times: Callable[..., Tensor], flags: tuple[str, str], prepare: Any, finish: Any) -> Gradient:
    """Return the gradient of a product `times(a, b, flip_a, flip_b)`, in terms of itself."""

    def of_a(g: Tensor, y: Tensor, a: Tensor, b: Tensor, **attrs: bool) -> Any:
        flip_a, flip_b, b = attrs[flags[0]], attrs[flags[1]], prepare(b)
        return finish(times(b, g, flip_b, True) if flip_a else times(g, b, False, not flip_b), a)

    def of_b(g: Tensor, y: Tensor, a: Tensor, b: Tensor, **attrs: bool) -> Any:
        flip_a, flip_b, a = attrs[flags[0]], attrs[flags[1]], prepare(a)
        return finish(times(g, a, True, flip_a) if flip_b else times(a, g, not flip_a, False), b)

    return each(of_a, of_b)


def _plain(a: Tensor, b: Tensor, flip_a: bool, flip_b: bool, name: str | None = None) -> Tensor:
    return MATMUL(a, b, transpose_a=flip_a, transpose_b=flip_b, name=name)


def _batched(a: Tensor, b: Tensor, flip_a: bool, flip_b: bool, name: str | None = None) -> Tensor:
    return BATCH_MATMUL(a, b, adj_x=flip_a, adj_y=flip_b, name=name)


def _multiply(xp: Any, a: Any, b: Any, transpose_a: bool, transpose_b: bool) -> Any:
    if a.ndim != 2 or b.ndim != 2:
        raise ValueError("both inputs must be matrices")
    a, b = a.T if transpose_a else a, b.T if transpose_b else b
    # `dot` starts faster than `@`, but takes a 1 by 1 matrix for a scalar, and then 0 times nan is 0.
    return a.dot(b) if len(b) > 1 else a @ b


def _adjoint(x: Any) -> Any:
    return (x.conj() if x.dtype.kind == "c" else x).swapaxes(-1, -2)


MATMUL = Op(
    "MatMul",
    "TT",
    half_in_float32(_multiply),
    _matrix_shape,
    _gradient(_plain, ("transpose_a", "transpose_b"), conj, lambda g, x: g),
    types=INEXACT | INDEX,
    attrs={"transpose_a": False, "transpose_b": False},
    self_checking=True,
)
BATCH_MATMUL = Op(
    "BatchMatMulV2",
    "TT",
    half_in_float32(
        lambda xp, a, b, adj_x, adj_y: (_adjoint(a) if adj_x else a) @ (_adjoint(b) if adj_y else b)
    ),
    lambda a, b, adj_x, adj_y: _product_shape(a, b, adj_x, adj_y),
    _gradient(_batched, ("adj_x", "adj_y"), lambda x: x, unbroadcast),
    types=INEXACT | INDEX | {"int16"},
    attrs={"adj_x": False, "adj_y": False},
)


def matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    name: str | None = None,
) -> Tensor:
    """Multiply matrices, or batches of them that broadcast.

    >>> tl.matmul([[1, 2]], [[3, 4]], transpose_b=True).numpy().tolist()
    [[11]]
    """
    if (transpose_a and adjoint_a) or (transpose_b and adjoint_b):
        raise ValueError("matmul takes the transpose or the adjoint of an input, not both")
    a = convert_with_hint(a, b.dtype) if isinstance(b, Operand) else convert(a)
    b = convert_with_hint(b, a.dtype)
    if a.dtype.is_unsigned and b.dtype is a.dtype:
        raise errors.NotFoundError(f"MatMul: there is no kernel for {a.dtype.name}; use tl.cast")
    batched = a._dims is None or b._dims is None or len(a._dims) > 2 or len(b._dims) > 2
    # One op transposes and the other takes adjoints; a conjugate turns either into the other.
    a = conj(a) if a.dtype.is_complex and (transpose_a if batched else adjoint_a) else a
    b = conj(b) if b.dtype.is_complex and (transpose_b if batched else adjoint_b) else b
    times = _batched if batched else _plain
    return times(a, b, bool(transpose_a or adjoint_a), bool(transpose_b or adjoint_b), name)


def _transposed(x: Dims, perm: Any) -> Dims:
    if perm is None:
        return None if x is None else (None,) * len(x)
    if not isinstance(perm, list):
        raise ValueError(f"the permutation must be a vector, not {perm}")
    x = (None,) * len(perm) if x is None else x
    if sorted(shapes.axis_in(axis, len(x)) for axis in perm) != list(range(len(x))):
        raise ValueError(f"{perm} is not a permutation of {len(x)} axes")
    return tuple(x[axis] for axis in perm)


INVERT_PERMUTATION = Op(
    "InvertPermutation",
    "T",
    lambda xp, perm: xp.argsort(perm % max(perm.size, 1)).astype(perm.dtype),
    same_shape,
    None,
    types=dtypes.INDEX,
)
TRANSPOSE = Op(
    "Transpose",
    "Th",
    lambda xp, x, perm: x.transpose(perm),
    _transposed,
    each(lambda g, y, x, perm: transpose(g, INVERT_PERMUTATION(perm))),
)


def transpose(a: Any, perm: Any = None, conjugate: bool = False, name: str | None = None) -> Tensor:
    """Permute the axes, by default into reverse order.

    >>> tl.transpose([[1, 2]]).numpy().tolist()
    [[1], [2]]
    """
    a = convert(a)
    if perm is None:
        perm = ranges.range(rank(a))[::-1] if a._dims is None else list(range(len(a._dims)))[::-1]
    return TRANSPOSE(conj(a) if conjugate and a.dtype.is_complex else a, perm, name=name)
