"""Small matrices, with the same bits on every CPU.

NumPy's `@`, `dot` and `linalg` go through BLAS and LAPACK, which choose their kernels by CPU. These
use MuJoCo's routines, which do not, and plain floats.
"""

import math
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

_MAX_SWEEPS = 50
_MIN_PIVOT = 1e-15


def product(*factors: ArrayLike) -> Any:
    """As `a @ b @ ...`, for matrices and vectors."""
    result, *rest = (np.asarray(factor, dtype=float) for factor in factors)
    for factor in rest:
        left = np.ascontiguousarray(result.reshape(-1, result.shape[-1]))
        right = np.ascontiguousarray(factor.reshape(len(factor), -1))
        both = np.empty((len(left), right.shape[1]))
        mujoco.mju_mulMatMat(both, left, right)
        result = both.reshape(result.shape[:-1] + factor.shape[1:])
    return result if result.ndim else float(result)


def least_squares(rows: ArrayLike, wanted: ArrayLike) -> list[float]:
    """The x for which `rows` times x is nearest to `wanted`. A column of zeros gets 0."""
    transposed = np.transpose(rows)
    normal, solution = product(transposed, rows), np.empty(len(transposed))
    mujoco.mju_cholFactor(normal, _MIN_PIVOT)
    mujoco.mju_cholSolve(solution, normal, product(transposed, wanted))
    values: list[float] = solution.tolist()
    return values


def principal_axes(symmetric: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The eigenvalues of a symmetric 3 by 3 matrix, least first, and a rotation with their vectors
    as its columns. This is Jacobi's method; MuJoCo's own stops at a millionth of a radian."""
    matrix, axes = np.array(symmetric, dtype=float), np.eye(3)
    for _ in range(_MAX_SWEEPS):
        for i, j in ((0, 1), (0, 2), (1, 2)):
            if matrix[i, j]:
                turn = _clearing_turn(matrix, i, j)
                matrix, axes = product(turn.T, matrix, turn), product(axes, turn)
                matrix[i, j] = matrix[j, i] = 0.0
        if not np.triu(matrix, 1).any():
            break
    order = sorted(range(3), key=lambda index: matrix[index, index])
    axes = axes[:, order]
    axes[:, 2] = np.cross(axes[:, 0], axes[:, 1])
    return matrix.diagonal()[order], axes


def _clearing_turn(matrix: NDArray[np.float64], i: int, j: int) -> NDArray[np.float64]:
    """The smallest turn in the plane of two axes that makes their entry zero."""
    half_gap, entry = float(matrix[j, j] - matrix[i, i]) / 2, float(matrix[i, j])
    tangent = entry / (half_gap + math.copysign(math.hypot(half_gap, entry), half_gap))
    cos, turn = 1 / math.hypot(1, tangent), np.eye(3)
    turn[i, i] = turn[j, j] = cos
    turn[i, j], turn[j, i] = tangent * cos, -tangent * cos
    return turn


def nearest_rotation(linear: ArrayLike) -> NDArray[np.float64]:
    """Of a matrix that may also scale, shear or flatten. One that mirrors has X turned round."""
    matrix = np.array(linear, dtype=float)
    if product(matrix[:, 0], np.cross(matrix[:, 1], matrix[:, 2])) < 0:
        matrix[:, 0] *= -1
    _, axes = principal_axes(product(matrix.T, matrix))
    middle, longest = product(matrix, axes).T[1:]
    shortest = np.cross(middle, longest)
    if not shortest.any():  # It flattens everything onto a line.
        return np.eye(3)
    images = [shortest, np.cross(longest, shortest), longest]
    directions = [image / math.hypot(*image) for image in images]
    return np.asarray(product(np.transpose(directions), axes.T))
