"""`no_collision` between the links of one robot."""

import math

import mujoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from fibril_sim_py.expectations.self_collision import SelfCollisionCheck

from scenarios import FILES, NO_COLLISION
from support import CONFIG, advance, device, instance_of, read_yaml, sized


def standing(manifest, robot, targets, seconds=1.5, rule=NO_COLLISION, **keys):
    path = manifest(
        device("drive", "joint_drive", joints=list(targets), mode="position"),
        robots=[{"id": "bot", "path": str(robot), **keys}],
        inputs=[{"at_s": 0, "device": "drive", "value": {"targets": targets}}],
        expect=[rule],
        timestep_s=0.002,
    )
    advance(instance := instance_of(path), seconds)
    return instance.standings[0]


def test_an_arm_that_folds_into_its_column(manifest):
    missed = standing(manifest, FILES / "arm.urdf", {"j1": 0, "j2": 2.8})
    assert (missed.met, set(missed.bodies)) == (False, {"bot/fore", "bot/column"})
    assert missed.margin < 0
    # The forearm, 0.65 m long, is hinged 0.4 m from the column's face.
    assert standing(manifest, FILES / "arm.urdf", {"j1": 0, "j2": math.acos(-0.3 / 0.65)}).met
    ignoring = NO_COLLISION | {"config": {"ignore": ["fore"]}}
    assert standing(manifest, FILES / "arm.urdf", {"j1": 0, "j2": 2.8}, rule=ignoring).met


def test_an_arm_that_starts_inside_its_column(manifest):
    start = {"j1": 0, "j2": 2.6}
    missed = standing(manifest, FILES / "arm.urdf", start, 0.01, initial_joints=start)
    assert (missed.met, missed.episode_time_ns) == (False, 2_000_000)


def mjcf(folder, bodies, rest=""):
    (path := folder / "robot.xml").write_text(
        '<mujoco><compiler angle="radian"/><default><geom contype="0" conaffinity="1"/></default>'
        f'<worldbody><body name="palm" pos="0 0 1"><geom size=".03"/>{bodies}</body></worldbody>{rest}</mujoco>'
    )
    return path


def pair(names, joint):
    """Two bars, 0.1 m apart, that meet if each joint goes to 0.5, or slides by 0.05."""
    return "".join(
        f'<body name="{name}" pos="0 {side * 0.05} 0"><joint name="{name}" {joint.format(-side)}/>'
        '<geom type="capsule" fromto=".06 0 0 .15 0 0" size=".01"/></body>'
        for name, side in zip(names, (1, -1))
    )


HINGE, SLIDE = 'axis="0 0 {}"', 'type="slide" axis="0 {} 0" range="0 .05"'


@pytest.mark.parametrize(
    ("names", "joint", "rest", "is_met"),
    [
        ("ab", HINGE, "", False),
        ("ab", HINGE, '<contact><exclude body1="a" body2="b"/></contact>', False),
        (("left_finger", "right_finger"), HINGE, "", True),
        ("ab", SLIDE, "", True),
        ("ab", SLIDE.replace("0 .05", "0 1"), "", False),
        ("ab", HINGE, '<equality><joint joint1="b" joint2="a"/></equality>', True),
    ],
    ids=["legs", "excluded legs", "named fingers", "parallel jaws", "carriages", "coupled fingers"],
)
def test_limbs_that_pass_through_each_other(manifest, tmp_path, names, joint, rest, is_met):
    driven = names[:1] if "equality" in rest else names
    targets = dict.fromkeys(driven, 0.5 if joint == HINGE else 0.05)
    assert standing(manifest, mjcf(tmp_path, pair(names, joint), rest), targets).met == is_met


def test_three_short_digits_are_a_hand_whatever_their_names(manifest, tmp_path):
    third = '<body pos="-.1 0 0"><joint name="c"/><geom size=".01"/></body>'
    assert standing(manifest, mjcf(tmp_path, pair("ab", HINGE) + third), {"a": 0.5, "b": 0.5}).met


def test_a_name_does_not_make_an_arm_a_finger(manifest, tmp_path):
    text = (FILES / "arm.urdf").read_text().replace('"j', '"gripper_j')
    (tmp_path / "arm.urdf").write_text(text)
    assert not standing(manifest, tmp_path / "arm.urdf", {"gripper_j1": 0, "gripper_j2": 2.8}).met


def test_links_that_are_joined_or_are_drawn_overlapping_may_touch(manifest, tmp_path):
    bar = '<geom type="capsule" fromto=".06 0 0 .2 0 0" size=".01"/>'
    wrist = f'<body pos=".2 0 -.02"><joint name="a"/><inertial pos="0 0 0" mass=".1" diaginertia=".01 .01 .01"/><body><joint name="b" axis="1 0 0"/>{bar}</body></body>'
    hub = '<body pos="0 0 .04"><joint name="c"/><geom size=".02"/><body><joint name="d"/><geom size=".025"/></body></body>'
    robot = mjcf(tmp_path, wrist + hub)
    assert standing(manifest, robot, {"a": math.pi, "b": 0, "c": 1, "d": 1}).met


@pytest.mark.parametrize("example", ["arm", "quadruped", "bases", "demo"])
def test_no_example_hits_itself(example):
    path = CONFIG / example / "simulation.yaml"
    rules = [NO_COLLISION | {"robot": robot["id"]} for robot in read_yaml(path)["robots"]]
    advance(instance := instance_of(path, overrides={"expect": rules}), 1)
    owners = [{body.partition("/")[0] for body in s.bodies} for s in instance.standings]
    assert all(len(owner) != 1 for owner in owners)


@settings(max_examples=sized(10, 25))
@given(st.integers(0, 2**32))
def test_measuring_lazily_finds_what_measuring_every_pair_does(seed):
    dice, text = np.random.default_rng(seed), ""
    for _ in range(6):
        kind = dice.choice(["hinge", "hinge", "slide", "ball"])
        joint = f'type="{kind}" axis="{" ".join(map(str, dice.normal(size=3)))}" pos="0 .02 0"'
        joint += ' range="-.3 .3"' * (kind == "slide")
        text = f'<body pos=".25 0 0"><joint {joint}/><geom type="box" size=".1 .03 .02" pos=".1 0 0"/>{text}</body>'
    model = mujoco.MjModel.from_xml_string(f"<mujoco><worldbody>{text}</worldbody></mujoco>")
    mujoco.mj_kinematics(model, data := mujoco.MjData(model))
    check = SelfCollisionCheck(model, data, np.ones(model.ngeom, bool), [])
    speeds = dice.normal(size=model.nv) * np.where(model.jnt_type[model.dof_jntid] == 2, 0.02, 1)
    for _ in range(300):
        mujoco.mj_integratePos(model, data.qpos, speeds, 0.01)
        mujoco.mj_kinematics(model, data)
        every = {
            (a, b): mujoco.mj_geomDistance(model, data, a, b, 1, None)
            for a in range(6)
            for b in range(a - 1)
        }
        found = {(a, b): distance_m for distance_m, a, b in check.overlaps(model, data)}
        assert found == approx({pair: d for pair, d in every.items() if d < 0})
