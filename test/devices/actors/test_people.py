"""A walker who gives way."""

import math

import numpy as np
import pytest
from pytest import approx

from fibril_sim_py import load_plan

from rigs import truth
from support import CONFIG, FLOOR, advance, device, instance_of, samples

ROVER = {"id": "rover", "path": str(CONFIG / "demo/rover.urdf")}


@pytest.fixture
def meet(manifest):
    def walk(seconds, gives_way=True, **keys):
        route = {"waypoints_m": [[-3, 0], [4, 0]], "speed_mps": 1.2, "gives_way": gives_way}
        path = manifest(
            device("walker", "waypoint_actor", **route),
            device("base", "diff_drive", left=["left_wheel_joint"], right=["right_wheel_joint"]),
            truth("base_footprint"),
            truth("walker") | {"id": "feet"},
            robots=[ROVER],
            expect=[{"type": "fibril_sim/no_contact", "config": {"between": ["rover", "walker"]}}],
            timestep_s=0.002,
            **keys,
        )
        instance = instance_of(path)
        outputs = advance(instance, seconds)
        feet = np.array([sample.position_m for sample in samples(outputs, "feet")])
        assert np.linalg.norm(np.diff(feet, axis=0), axis=1).max() * 50 < 1.2 * 1.25
        return feet, samples(outputs, "truth")[-1], instance.standings[0]

    return walk


def test_she_walks_round_a_waiting_robot_and_back_onto_her_route(meet):
    feet, rover, standing = meet(8)
    assert (standing.met, standing.margin) == (True, approx(0.35, abs=0.08))
    assert math.hypot(*rover.position_m) < 1e-3
    assert feet[-1] == approx((4, 0, 0))
    assert not meet(3, gives_way=False)[2].met


def test_in_a_narrow_aisle_she_waits_until_it_is_clear(meet):
    walls = [
        {"id": f"w{y}", "box_m": [9, 0.1, 2], "pose": {"xyz_m": [0, y, 1]}} for y in (-0.6, 0.6)
    ]
    feet, _, standing = meet(9, objects=walls, events=[{"at_s": 4, "remove": {"entity": "rover"}}])
    assert standing.margin > 0.25
    assert feet[150] == approx(feet[195])
    assert np.abs(feet[:, 1]).max() < 0.36
    assert feet[-1] == approx((4, 0, 0))


def test_she_steps_out_of_the_way_of_one_that_comes_at_her(meet):
    _, rover, standing = meet(5, inputs=[{"at_s": 0, "device": "base", "value": {"vx_mps": -0.5}}])
    assert standing.margin > 0.15
    assert rover.position_m[:2] == approx((-2.5, 0), abs=0.05)


@pytest.mark.parametrize(("x_m", "is_in_the_way"), [(0, False), (3, True)])
def test_a_robot_is_warned_of_where_a_walker_starts(manifest, x_m, is_in_the_way):
    world = f'{FLOOR}<body name="ann" mocap="true"><geom type="cylinder" size=".3 .9"/></body>'
    route = [[3, 0], [5, 0]]
    walker = device("walker", "waypoint_actor", body="ann", waypoints_m=route, speed_mps=1)
    robot = {"id": "r", "path": str(CONFIG / "demo/rover.urdf"), "pose": {"xyz_m": [x_m, 0, 0]}}
    warnings = load_plan(manifest(walker, world=world, robots=[robot])).warnings
    assert ("inside ann, and will be pushed out" in "".join(warnings)) == is_in_the_way
