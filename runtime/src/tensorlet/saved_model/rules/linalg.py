"""Decompositions, solvers and diagonals, for matrices in the last two axes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorlet import dtypes
from tensorlet.saved_model.rules.registry import kernel


def _adjoint(x: Any, wanted: bool = True) -> Any:
    return x.conj().mT if wanted else x


def _check_system(a: Any, b: Any) -> None:
    if min(a.ndim, b.ndim) < 2 or a.shape[-2] != b.shape[-2]:
        raise ValueError(f"a matrix of shape {list(a.shape)} does not fit a right side of {list(b.shape)}")


kernel("MatrixInverse")(lambda x, *, adjoint=False: np.linalg.inv(_adjoint(x, adjoint)))
kernel("MatrixDeterminant")(lambda x: np.linalg.det(x))
kernel("LogMatrixDeterminant", "sign log_abs_determinant")(
    lambda x: [part.astype(x.dtype) for part in np.linalg.slogdet(x)]
)
kernel("Qr", "q r")(
    lambda x, *, full_matrices=False: list(np.linalg.qr(x, "complete" if full_matrices else "reduced"))
)
kernel("Cross")(lambda a, b: np.linalg.cross(a, b))
kernel("ConjugateTranspose")(lambda x, perm: (x.conj() if x.dtype.kind == "c" else x).transpose(perm))


@kernel("Cholesky")
def _cholesky(x: Any) -> Any:
    """A matrix that is not positive definite gives nan, as in TensorFlow, and not an error."""
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise ValueError(f"the matrices must be square, not {list(x.shape)}")
    try:
        return np.linalg.cholesky(x)
    except np.linalg.LinAlgError:
        return np.stack(list(map(_cholesky, x))) if x.ndim > 2 else np.tril(np.full_like(x, np.nan))


@kernel("MatrixSolve")
def _solve(a: Any, b: Any, *, adjoint: bool = False) -> Any:
    _check_system(a, b)
    return np.linalg.solve(_adjoint(a, adjoint), b)


@kernel("MatrixTriangularSolve")
def _solve_triangular(a: Any, b: Any, *, lower: bool = True, adjoint: bool = False) -> Any:
    _check_system(a, b)
    a = _adjoint(np.tril(a) if lower else np.triu(a), adjoint)
    if lower == adjoint:
        return np.linalg.solve(a, b)
    # Reversed, the matrix is upper triangular, and LAPACK's pivoting leaves plain back substitution.
    return np.linalg.solve(a[..., ::-1, ::-1], b[..., ::-1, :])[..., ::-1, :]


@kernel("MatrixSolveLs")
def _least_squares(a: Any, b: Any, regularizer: Any, *, fast: bool = True) -> Any:
    _check_system(a, b)
    if not fast:
        return np.linalg.pinv(a, rtol=min(a.shape[-2:]) * np.finfo(a.dtype).eps) @ b
    ridge = np.eye(min(a.shape[-2:]), dtype=a.dtype) * float(regularizer)
    if a.shape[-2] >= a.shape[-1]:
        return np.linalg.solve(_adjoint(a) @ a + ridge, _adjoint(a) @ b)
    return _adjoint(a) @ np.linalg.solve(a @ _adjoint(a) + ridge, b)


@kernel("Svd", "s u v")
def _svd(x: Any, *, compute_uv: bool = True, full_matrices: bool = False) -> list[Any]:
    # LAPACK fails, or never returns, on a matrix that is not finite. TensorFlow gives nan.
    finite = np.isfinite(x).all((-2, -1), keepdims=True)
    x, gaps = np.where(finite, x, 0), np.where(finite, 0, np.nan).astype(x.dtype)
    if not compute_uv:
        return [np.linalg.svd(x, compute_uv=False) + gaps[..., 0], *np.zeros((2, 0), x.dtype)]
    u, s, v = np.linalg.svd(x, full_matrices)
    return [s + gaps[..., 0], u + gaps, _adjoint(v) + gaps]


@kernel("SelfAdjointEigV2", "e v")
def _hermitian_eigenvalues(x: Any, *, compute_v: bool = True) -> list[Any]:
    parts = np.linalg.eigh(x) if compute_v else (np.linalg.eigvalsh(x), np.zeros(0))
    return [part.astype(x.dtype) for part in parts]


@kernel("Eig", "e v")
def _eigenvalues(x: Any, *, Tout: Any, compute_v: bool = True) -> list[Any]:
    """TensorFlow sorts a complex matrix's by magnitude, and gives a real one's in no set order."""
    values, vectors = (part.astype(Tout.as_numpy_dtype) for part in np.linalg.eig(x))
    order = np.argsort(abs(values) * (x.dtype.kind == "c"), kind="stable")
    vectors = np.take_along_axis(vectors, order[..., None, :], -1) if compute_v else vectors.ravel()[:0]
    return [np.take_along_axis(values, order, -1), vectors]


@kernel("Lu", "lu p")
def _lu(x: Any, *, output_idx_type: Any = dtypes.int32) -> list[Any]:
    """Gaussian elimination with partial pivoting, which NumPy does not expose."""
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise ValueError(f"the matrices must be square, not {list(x.shape)}")
    size, count = x.shape[-1], int(np.prod(x.shape[:-2]))
    lu, matrices = x.reshape(count, size, size).copy(), np.arange(count)
    order = np.tile(np.arange(size, dtype=output_idx_type.as_numpy_dtype), (count, 1))
    for k in range(size):
        pivots = k + abs(lu[:, k:, k]).argmax(1)
        for rows in (lu, order):
            rows[matrices, pivots], rows[:, k] = rows[:, k].copy(), rows[matrices, pivots]
        if not lu[:, k, k].all():
            raise ValueError("the matrix is not invertible")
        lu[:, k + 1 :, k] /= lu[:, k, k, None]
        lu[:, k + 1 :, k + 1 :] -= lu[:, k + 1 :, k, None] * lu[:, k, None, k + 1 :]
    return [lu.reshape(x.shape), order.reshape(x.shape[:-1])]


@kernel("MatrixBandPart")
def _band(x: Any, lower: Any, upper: Any) -> Any:
    below = np.subtract.outer(np.arange(x.shape[-2]), np.arange(x.shape[-1]))
    inside = ((lower < 0) | (below <= lower)) & ((upper < 0) | (-below <= upper))
    return np.where(inside, x, np.zeros((), x.dtype))


class _Band:
    """Maps the diagonals `k[0]` to `k[-1]` of a matrix to rows of one length, the highest diagonal first."""

    def __init__(self, height: int, width: int, k: Any, align: str) -> None:
        low, high = int(np.ravel(k)[0]), int(np.ravel(k)[-1])
        if low > high or any(d and not -height < d < width for d in (low, high)):
            raise ValueError(f"the diagonals {low} to {high} are not in a matrix of {[height, width]}")
        longest = min(height + min(high, 0), width - max(low, 0))
        self.shape = (high - low + 1, longest) if high > low else (longest,)
        offsets = np.arange(high, low - 1, -1)[:, None]
        lengths = np.minimum(height + np.minimum(offsets, 0), width - np.maximum(offsets, 0))
        above, below = (side == "RIGHT" for side in align.split("_"))
        steps = np.arange(longest) - np.where(offsets >= 0, above, below) * (longest - lengths)
        used = (steps >= 0) & (steps < lengths)
        self.in_rows = (..., used.reshape(self.shape))
        self.in_matrix = (..., (steps - np.minimum(offsets, 0))[used], (steps + np.maximum(offsets, 0))[used])


def _set_diagonals(x: Any, diagonals: Any, k: Any, align: str) -> Any:
    band, result = _Band(x.shape[-2], x.shape[-1], k, align), x.copy()
    if diagonals.shape != x.shape[:-2] + band.shape:
        raise ValueError(f"diagonals of shape {list(diagonals.shape)} do not fit {list(x.shape)}")
    result[band.in_matrix] = diagonals[band.in_rows]
    return result


def _get_diagonals(x: Any, k: Any, padding: Any, align: str) -> Any:
    band = _Band(x.shape[-2], x.shape[-1], k, align)
    result = np.full(x.shape[:-2] + band.shape, padding, x.dtype)
    result[band.in_rows] = x[band.in_matrix]
    return result


def _from_diagonals(diagonals: Any, k: Any, height: Any, width: Any, padding: Any, align: str) -> Any:
    low, high = int(np.ravel(k)[0]), int(np.ravel(k)[-1])
    least = diagonals.shape[-1] - min(high, 0), diagonals.shape[-1] + max(low, 0)
    if height == width == -1:
        height = width = max(least)
    sizes = [
        default if size == -1 else int(size) for size, default in zip((height, width), least, strict=True)
    ]
    blank = np.full((*diagonals.shape[: -2 if high > low else -1], *sizes), padding, diagonals.dtype)
    return _set_diagonals(blank, diagonals, k, align)


def _declare_aligned(name: str, function: Callable[..., Any]) -> None:
    kernel(f"{name}V2")(lambda *xs: function(*xs, "LEFT_LEFT"))
    kernel(f"{name}V3")(lambda *xs, align="RIGHT_LEFT": function(*xs, align))


_declare_aligned("MatrixDiag", _from_diagonals)
_declare_aligned("MatrixDiagPart", _get_diagonals)
_declare_aligned("MatrixSetDiag", _set_diagonals)
kernel("MatrixDiag")(lambda x: _from_diagonals(x, 0, -1, -1, 0, "LEFT_LEFT"))
kernel("MatrixDiagPart")(lambda x: x.diagonal(0, -2, -1))
kernel("MatrixSetDiag")(lambda x, diagonal: _set_diagonals(x, diagonal, 0, "LEFT_LEFT"))
kernel("Diag")(lambda x: np.diag(x.ravel()).reshape(x.shape * 2))


@kernel("DiagPart")
def _tensor_diagonal(x: Any) -> Any:
    half = x.shape[: x.ndim // 2]
    if not half or x.shape != half * 2:
        raise ValueError(f"the two halves of the shape {list(x.shape)} must be equal")
    return x.reshape([int(np.prod(half))] * 2).diagonal().reshape(half)
