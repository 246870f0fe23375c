"""Does linear algebra on small matrices, with the same bits on every CPU.

NumPy's `@`, `dot` and `linalg` go through BLAS and LAPACK, which choose their kernels by CPU. These
functions use plain floats and MuJoCo's routines, which do not.
"""

import math
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

_MAX_SWEEPS = 50
_MIN_PIVOT = 1e-15


def product(*factors: ArrayLike) -> Any:
    """Multiply matrices and vectors, as `a @ b @ ...` does."""
    result, *rest = (np.asarray(factor, dtype=float) for factor in factors)
    for factor in rest:
        left = np.ascontiguousarray(result.reshape(-1, result.shape[-1]))
        right = np.ascontiguousarray(factor.reshape(len(factor), -1))
        partial = np.empty((len(left), right.shape[1]))
        mujoco.mju_mulMatMat(partial, left, right)
        result = partial.reshape(result.shape[:-1] + factor.shape[1:])
    return result if result.ndim else float(result)


def least_squares(rows: ArrayLike, wanted: ArrayLike) -> list[float]:
    """Give the x for which `rows` times x is nearest to `wanted`. A column of zeros gets 0."""
    transposed = np.transpose(rows)
    normal = product(transposed, rows)
    solution = np.empty(len(transposed))
    mujoco.mju_cholFactor(normal, _MIN_PIVOT)
    mujoco.mju_cholSolve(solution, normal, product(transposed, wanted))
    values: list[float] = solution.tolist()
    return values


def principal_axes(symmetric: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Give the eigenvalues and eigenvectors of a symmetric 3 by 3 matrix.

    The eigenvalues are in ascending order, and the vectors are the columns of a rotation matrix.
    This uses Jacobi's method, since MuJoCo's own routine stops at a millionth of a radian.
    """
    matrix = np.array(symmetric, dtype=float)
    axes = np.eye(3)
    for _ in range(_MAX_SWEEPS):
        for i, j in ((0, 1), (0, 2), (1, 2)):
            if matrix[i, j]:
                turn = _jacobi_rotation(matrix, i, j)
                matrix = product(turn.T, matrix, turn)
                axes = product(axes, turn)
                matrix[i, j] = matrix[j, i] = 0.0
        if not np.triu(matrix, 1).any():
            break
    order = sorted(range(3), key=lambda index: matrix[index, index])
    axes = axes[:, order]
    axes[:, 2] = np.cross(axes[:, 0], axes[:, 1])
    return matrix.diagonal()[order], axes


def _jacobi_rotation(matrix: NDArray[np.float64], i: int, j: int) -> NDArray[np.float64]:
    """Give the smallest rotation in the plane of axes i and j that makes entry (i, j) zero."""
    half_gap = float(matrix[j, j] - matrix[i, i]) / 2
    entry = float(matrix[i, j])
    tangent = entry / (half_gap + math.copysign(math.hypot(half_gap, entry), half_gap))
    cos = 1 / math.hypot(1, tangent)
    turn = np.eye(3)
    turn[i, i] = turn[j, j] = cos
    turn[i, j] = tangent * cos
    turn[j, i] = -tangent * cos
    return turn


def nearest_rotation(linear: ArrayLike) -> NDArray[np.float64]:
    """Give the rotation nearest to a matrix that may also scale, shear or flatten.

    If the matrix mirrors, its X axis is reversed first.
    """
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
