"""Against LAPACK, which they stand in for."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from fibril_sim_py.core.math.linalg import least_squares, nearest_rotation, principal_axes, product

randoms = st.integers(0, 2**32).map(np.random.default_rng)


def rotation(random):
    axes = np.linalg.qr(random.normal(size=(3, 3)))[0]
    return axes * np.linalg.det(axes)


@given(randoms)
def test_products_and_least_squares(random):
    a, b, v = random.normal(size=(7, 3)), random.normal(size=(3, 3)), random.normal(size=3)
    assert product(a, b.T, v) == approx(a @ b.T @ v)
    assert (product(v, b), product(v, v)) == (approx(v @ b), approx(v @ v))
    a[:, 1] *= random.integers(2)
    wanted = random.normal(size=7)
    assert least_squares(a, wanted) == approx(np.linalg.lstsq(a, wanted, rcond=None)[0], abs=1e-9)


@given(randoms, st.integers(-14, 6), st.sampled_from([(1, 2, 3), (1, 1, 2), (1, 1, 1), (-1, 0, 9)]))
def test_principal_axes(random, exponent, moments):
    turn, scale = rotation(random), 10.0**exponent
    tensor = turn @ np.diag(moments) @ turn.T * scale
    values, axes = principal_axes(tensor)
    assert values / scale == approx(moments, abs=1e-13)
    assert axes @ np.diag(values) @ axes.T / scale == approx(tensor / scale, abs=1e-13)
    assert np.linalg.det(axes) == approx(1)


@given(randoms, st.sampled_from([(1, 1, 1), (0.01, 2, 30), (-1, 2, 3), (1, 2, 0)]))
def test_the_nearest_rotation(random, scales):
    turn = rotation(random)
    assert nearest_rotation(turn @ np.diag(scales)) == approx(turn, abs=1e-9)
    sheared = turn + 0.1 * random.normal(size=(3, 3))
    left, _, right = np.linalg.svd(sheared)
    assert nearest_rotation(sheared) == approx(left @ right, abs=1e-9)
