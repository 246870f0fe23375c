"""The compiled rays against `mj_multiRay`, bit for bit."""

import os

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fibril_sim_py import load_plan
from fibril_sim_py.core.physics.lookup import FrameId
from fibril_sim_py.core.physics.physics import Physics, state_of
from fibril_sim_py.core.raycast import ray_fan

from rigs import words
from support import CONFIG, cli, run

pytest.importorskip("numba")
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
def test_each_hit_within_the_range_has_the_same_bits(seed, stride, range_m):
    physics, round_off = world(dice := np.random.default_rng(seed))
    directions = round_off(np.cumsum(dice.normal(0, 0.2, (700, 3)), axis=0))
    directions = directions[directions.any(axis=1)]
    directions /= np.sqrt(np.square(directions).sum(axis=1, keepdims=True))
    plain, quick = (ray_fan.RayFan(physics, FrameId(1, 0), directions, range_m) for _ in range(2))
    for fan in (plain, quick):
        fan.keep_surfaces()
    quick.speed_up()
    assert quick._kernel
    for start in range(0, len(directions), stride):
        for fan in (plain, quick):
            fan.cast(start, min(start + stride, len(directions)))
    hits = (plain.distances_m >= 0) & (plain.distances_m <= range_m)
    assert (quick.distances_m == np.where(hits, plain.distances_m, -1)).all()
    assert (quick._geoms[hits] == plain._geoms[hits]).all()
    assert (quick.brightness()[hits] == plain.brightness()[hits]).all()


def test_a_run_is_the_same_without_numba(monkeypatch):
    path, overrides = CONFIG / "sensors/simulation.yaml", {"devices.lidar.config.preset": "mid360"}
    quick = run(path, 0.4, overrides=overrides)
    monkeypatch.setattr(ray_fan, "_has_kernel", lambda: False)
    assert run(path, 0.4, overrides=overrides) == quick


def test_a_planar_lidar_among_many_shapes_is_the_same_without_numba(monkeypatch):
    hall = {"min_m": [-9, -6], "max_m": [9, 6]}
    posts = {"id": "post", "cylinder_m": [0.05, 1], "count": 200, "region": hall}
    arguments, options = (
        (CONFIG / "warehouse/simulation.yaml", 1),
        {"overrides": {"objects": [posts]}},
    )
    asked, has_kernel = [], ray_fan._has_kernel
    monkeypatch.setattr(ray_fan, "_has_kernel", lambda: asked.append(True) or has_kernel())
    load_plan(arguments[0], **options)
    assert not asked  # Loading Numba would be a third of the time that an import takes.
    quick = run(*arguments, **options)
    monkeypatch.setattr(ray_fan, "_has_kernel", lambda: False)
    assert asked
    assert run(*arguments, **options) == quick


def test_numba_may_be_turned_off():
    options = {"env": os.environ | {"NUMBA_DISABLE_JIT": "1"}}
    assert "completed" in cli(
        "run", CONFIG / "sensors/simulation.yaml", "--duration", 0.1, **options
    )
