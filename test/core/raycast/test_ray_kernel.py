"""The compiled rays against `mj_multiRay`, bit for bit."""

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fibril_sim_py.core.physics.lookup import FrameId
from fibril_sim_py.core.physics.physics import Physics, state_of
from fibril_sim_py.core.raycast import ray_fan

from rigs import words

SOLIDS = ("box", "sphere", "cylinder", "capsule", "ellipsoid")


def world(dice):
    """With `dice` of whole numbers, surfaces coincide and rays graze edges."""
    round_off = np.round if dice.random() < 0.4 else np.asarray

    def placed():
        turn = (
            90 * np.round(dice.uniform(-2, 2, 3))
            if round_off is np.round
            else dice.uniform(-180, 180, 3)
        )
        return f'pos="{words(round_off(dice.uniform(-4, 4, 3)))}" euler="{words(turn)}"'

    shapes = [
        f'type="{dice.choice(SOLIDS)}" size="{words(round_off(dice.uniform(0.6, 1.6, 3)))}"'
        for _ in range(12)
    ]
    shapes += ['type="mesh" mesh="m"', 'type="hfield" hfield="h"']
    shapes += ['type="sdf" mesh="m"'] * (dice.random() < 0.1)
    shapes += ['type="plane" size="0 0 1"', 'type="plane" size="2 3 1"']
    geoms = "".join(f"<geom {shape} {placed()}/>" for shape in dice.permutation(shapes))
    model = mujoco.MjModel.from_xml_string(f"""<mujoco><asset>
      <mesh name="m" vertex="{words(dice.uniform(-2, 2, 36))}"/>
      <hfield name="h" nrow="4" ncol="4" size="3 3 1 .1" elevation="{words(dice.random(16))}"/></asset>
      <worldbody>{geoms}<body {placed()}><freejoint/><site/><geom size=".1"/></body>
      <body {placed()}><freejoint/><geom type="box" size="1 1 1"/></body></worldbody></mujoco>""")
    physics = Physics(model, state_of(model, mujoco.MjData(model)))
    ray_fan.mark_ray_targets(physics.model)
    return physics, round_off


@given(st.integers(0, 10**9), st.integers(1, 700), st.floats(0.5, 12))
def test_each_hit_has_the_same_bits(seed, stride, range_m):
    physics, round_off = world(dice := np.random.default_rng(seed))
    directions = round_off(np.cumsum(dice.normal(0, 0.2, (700, 3)), axis=0))
    directions = directions[directions.any(axis=1)]
    directions /= np.sqrt(np.square(directions).sum(axis=1, keepdims=True))
    count = len(directions)
    plain, cut = (ray_fan.RayFan(physics, FrameId(1, 0), directions, range_m) for _ in range(2))
    cut.keep_surfaces()
    cut.stop_at_range()
    for start in range(0, count, stride):
        for fan in (plain, cut):
            fan.cast(start, min(start + stride, count))

    model, data = physics.model, physics.data
    rays, normals = np.empty((2, count, 3))
    geoms, distances_m = np.empty(count, np.int32), np.empty(count)
    mujoco.mju_mulMatMatT(rays, directions, data.site_xmat[0].reshape(3, 3))
    mujoco.mj_multiRay(
        model, data, data.site_xpos[0], rays.ravel(), None, True, 1,
        geoms, distances_m, normals.ravel(), count, range_m,
    )  # fmt: skip
    hits = (distances_m >= 0) & (distances_m <= range_m)
    assert (plain.distances_m == distances_m).all()
    assert (cut.distances_m == np.where(hits, distances_m, -1)).all()
    assert (cut._geoms[hits] == geoms[hits]).all()
    x, y, z = (rays * normals).T
    assert (cut.brightness()[hits] == 0.5 * np.abs(x + y + z, dtype=np.float32)[hits]).all()


def test_a_slice_beyond_the_fan_is_an_error():
    physics, _ = world(np.random.default_rng(0))
    with pytest.raises(IndexError, match="the fan has 3 rays"):
        ray_fan.RayFan(physics, FrameId(1, 0), np.eye(3), 1).cast(0, 4)
