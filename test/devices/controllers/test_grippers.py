"""Grippers and suction cups."""

import pytest
from pytest import approx

from fibril_sim_py import BadInputError, CancelGoal, GoalStatus, GripperCommand, SuctionCommand

from support import CONFIG, G, advance, device, instance_of, samples

FINGERS = "".join(
    f'<body pos="0 {0.005 * sign} 1"><joint name="{name}" type="slide" axis="0 {sign} 0" range="0 .05"/>'
    f'<geom type="box" size=".02 .005 .02" mass=".05" contype="2" conaffinity="1"/></body>'
    for name, sign in (("left", 1), ("right", -1))
)
BAR = '<geom type="box" size=".01 .02 .01" pos="0 0 1"/>'
MIMIC = '<equality><joint joint1="right" joint2="left"/></equality>'
OPEN = '<keyframe><key name="open" qpos=".04 .04"/></keyframe>'
TENDON = (
    '<tendon><fixed name="both"><joint joint="left" coef=".5"/><joint joint="right" coef=".5"/></fixed>'
    '</tendon><actuator><position name="pull" tendon="both" kp="500" kv="20" forcerange="-25 25"/></actuator>'
)
OWN = '<actuator><position joint="left" kp="5000" kv="50"/></actuator>'


@pytest.fixture
def hand(manifest):
    def make(actuators="", bar=BAR, **config):
        return instance_of(
            manifest(
                device("hand", "gripper", joint="left", goal_tolerance=0.001, **config),
                device("joints", "joint_state", rate_hz=100),
                world=FINGERS + bar,
                mjcf=MIMIC + actuators + OPEN,
                model={"keyframe": "open"},
                physics={"contacts": "rigid"},
            )
        )

    return make


def ends(outputs):
    return [
        s for s in samples(outputs, "hand") if isinstance(s, GoalStatus) and s.state != "accepted"
    ]


@pytest.mark.parametrize("actuators", ["", OWN], ids=["added", "own"])
@pytest.mark.parametrize(("asked", "effort"), [(0, 40), (5, 5), (500, 40)])
def test_it_stalls_on_a_bar_with_the_effort_that_it_may_use(hand, actuators, asked, effort):
    instance = hand(actuators, max_effort=40)
    instance.enqueue("hand", GripperCommand(0, asked, goal=7))
    (end,) = ends(outputs := advance(instance, 3))
    assert (end.goal, end.state, end.stalled, end.reached_goal) == (7, "aborted", True, False)
    assert (end.position, end.effort) == (approx(0.02, abs=3e-4), approx(-effort, rel=0.01))
    assert samples(outputs, "joints")[-1].efforts[0] == approx(-effort, rel=0.01)
    instance.enqueue("hand", GripperCommand(0.03))
    (end,) = ends(advance(instance, 1))
    assert (end.state, end.stalled, end.reached_goal) == ("succeeded", False, True)
    assert end.position == approx(0.03, abs=0.001)


def test_it_keeps_to_a_goal_s_speed_and_a_cancel_stops_it(hand):
    instance = hand(bar="", max_effort=40)
    instance.enqueue("hand", GripperCommand(0, max_speed=0.02))
    assert samples(advance(instance, 1), "joints")[-1].positions[0] == approx(0.02, abs=0.001)
    instance.enqueue("hand", CancelGoal())
    outputs = advance(instance, 1)
    assert [end.state for end in ends(outputs)] == ["canceled"]
    assert samples(outputs, "joints")[-1].positions[0] == approx(0.02, abs=0.001)


def test_it_takes_over_from_a_tendon_and_keeps_its_strength(hand):
    with pytest.raises(BadInputError, match=r"actuator_drive, or .*take_over"):
        hand(TENDON)
    instance = hand(TENDON, take_over=True, allow_stalling=True)
    instance.enqueue("hand", GripperCommand(0))
    (end,) = ends(advance(instance, 2))
    assert (end.state, end.stalled, end.effort) == ("succeeded", True, approx(-25, rel=0.01))


def test_it_takes_over_the_servo_of_each_finger(hand):
    instance = hand(OWN + OWN.replace("left", "right"), take_over=True, max_effort=5)
    instance.enqueue("hand", GripperCommand(0.03))
    assert samples(advance(instance, 1), "joints")[-1].positions == approx((0.03, 0.03), abs=1e-4)


@pytest.mark.parametrize("is_spawned", [False, True])
@pytest.mark.parametrize(("share", "holds"), [(0.9, True), (1.05, False)])
def test_a_cup_holds_up_to_its_force(share, holds, is_spawned):
    parcel = {"box_m": [0.2, 0.2, 0.1], "mass_kg": share * 30 / G, "pose": {"xyz_m": [0, 0, 0.05]}}
    overrides = {"objects": [] if is_spawned else [{"id": "parcel", **parcel}], "expect": []}
    instance = instance_of(CONFIG / "suction/simulation.yaml", overrides=overrides)
    if is_spawned:
        instance.spawn("parcel", **parcel)
    assert samples(advance(instance, 4), "cup")[-1].touching is holds
    instance.enqueue("cup", SuctionCommand(False))
    advance(instance, 0.2)
    instance.enqueue("cup", SuctionCommand(True))
    assert not samples(advance(instance, 0.5), "cup")[-1].touching


def test_a_servo_that_cannot_keep_to_an_effort_is_named(hand):
    lagging = OWN.replace("kv=", 'timeconst=".01" kv=')
    assert "set take_over: true" in "".join(hand(lagging, max_effort=2).plan.warnings)
    assert "take_over" not in "".join(hand(OWN, max_effort=2).plan.warnings)
