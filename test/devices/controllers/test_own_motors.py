"""Impedance, other modes on a model's own motors, and actuators of any kind."""

import math

import numpy as np
import pytest
from pytest import approx

from fibril_sim_py import ActuatorCommand, BadInputError, InputRefusedError, JointCommand

from support import CONFIG, G, advance, device, instance_of, samples

JOINTS = device("joints", "joint_state", rate_hz=500)


@pytest.fixture
def weight(manifest):
    """A mass on an upright slide, whose motor has a gear and gives 200 N at most."""

    def make(
        *devices,
        mass_kg=2.0,
        motor='<motor name="m" joint="z" gear="50" ctrlrange="-4 4"/>',
        **keys,
    ):
        world = f'<body><joint name="z" type="slide"/><geom size=".1" mass="{mass_kg}"/></body>'
        mjcf = f"<actuator>{motor}</actuator>"
        keys = {"timestep_s": 0.002, "physics": {"contacts": "rigid"}} | keys
        return instance_of(manifest(*devices, JOINTS, world=world, mjcf=mjcf, **keys))

    return make


def drive(mode, **config):
    return device("drive", "joint_drive", joints=["z"], mode=mode, **config)


def moved(instance, seconds):
    states = samples(advance(instance, seconds), "joints")
    return np.array([(s.positions[0], s.velocities[0], s.efforts[0]) for s in states]).T


def test_impedance_is_a_damped_spring(weight):
    instance = weight(drive("impedance"), timestep_s=0.0005)
    instance.enqueue(
        "drive", JointCommand({"z": 0.1}, efforts={"z": 2 * G}, kp={"z": 200}, kd={"z": 4})
    )
    positions, times_s, turn = moved(instance, 2)[0], np.arange(1, 1001) * 0.002, math.sqrt(99)
    exact = 0.1 - 0.1 * np.exp(-times_s) * (np.cos(turn * times_s) + np.sin(turn * times_s) / turn)
    assert positions == approx(exact, abs=5e-4)


@pytest.mark.parametrize("integrator", ["discrete", "implicitfast"])
@pytest.mark.parametrize("mass_kg", [0.002, 0.05, 2])
def test_any_gains_are_steady_on_any_joint_and_give_their_static_law(weight, mass_kg, integrator):
    physics = {"integrator": integrator}
    instance = weight(drive("impedance", kp=5000, kd=100), mass_kg=mass_kg, physics=physics)
    instance.enqueue("drive", JointCommand({"z": 0.3}))
    positions, speeds, efforts = moved(instance, 2)
    assert positions[-1] == approx(0.3 - mass_kg * G / 5000, abs=1e-7)
    assert np.abs(speeds[-100:]).max() < 1e-6
    assert efforts[-1] == approx(mass_kg * G)
    instance.enqueue("drive", JointCommand({"z": 0}, {"z": 0.5}, kp={"z": 0}))
    assert moved(instance, 1)[1][-1] == approx(0.5 - mass_kg * G / 100)


def test_impedance_keeps_to_the_motor_s_limit_and_only_damps_once_commands_stop(weight):
    instance = weight(drive("impedance", kp=1000, kd=50, command_timeout_s=0.1), mass_kg=30)
    instance.enqueue("drive", JointCommand({"z": 5}))
    assert moved(instance, 0.1)[2] == approx(200, rel=0.005)
    instance = weight(drive("impedance", kp=1000, kd=50, command_timeout_s=0.1))
    instance.enqueue("drive", JointCommand({"z": 0}, efforts={"z": 9}))
    assert moved(instance, 1)[1][-1] == approx(-2 * G / 50, rel=1e-3)


def test_bad_impedance_commands_are_refused(weight):
    instance = weight(drive("impedance"))
    for keys, message in (
        ({"kp": {"z": -1}}, "outside 0"),
        ({"efforts": {"z": math.nan}}, "nan"),
        ({"kd": {"y": 1}}, "no target"),
    ):
        with pytest.raises(InputRefusedError, match=message):
            instance.enqueue("drive", JointCommand({"z": 0}, **keys))
    with pytest.raises(InputRefusedError, match="impedance"):
        weight(drive("effort")).enqueue("drive", JointCommand({"z": 0}, kp={"z": 1}))


def test_a_limp_impedance_drive_falls_freely(weight):
    instance = weight(drive("impedance", kp=1000, kd=50))
    instance.fault("drive", "limp")
    assert moved(instance, 0.5)[1][-1] == approx(-0.5 * G)


@pytest.mark.parametrize(("mode", "row"), [("position", 0), ("velocity", 1)])
def test_a_motor_takes_other_modes_once_it_is_taken_over(weight, mode, row):
    with pytest.raises(BadInputError, match="take_over: true"):
        weight(drive(mode))
    instance = weight(drive(mode, take_over=True), mass_kg=15)
    instance.enqueue("drive", JointCommand({"z": 0.5}))
    instance.spawn("ball", sphere_m=0.1, mass_kg=1, pose={"xyz_m": [3, 0, 0]})
    found = moved(instance, 3)
    assert found[row][-1] == approx(0.5, abs=1e-4)
    assert found[2].max() == approx(200, rel=0.01)


def test_a_servo_that_is_taken_over_no_longer_pulls(weight):
    instance = weight(
        drive("impedance", take_over=True), motor='<position joint="z" kp="900" kv="9"/>'
    )
    instance.fault("drive", "limp", for_s=0.1)
    assert moved(instance, 0.5)[1][-1] == approx(-0.5 * G)


def test_limits_narrow_what_a_joint_may_be_told(weight):
    instance = weight(drive("effort", limits={"z": [-5, 30]}, out_of_range="clamp"))
    instance.enqueue("drive", JointCommand({"z": 100}))
    assert moved(instance, 0.1)[2][-1] == approx(30)
    with pytest.raises(BadInputError, match="nothing within"):
        weight(drive("effort", limits={"z": [300, 400]}))


def test_an_actuator_has_one_commander(weight):
    with pytest.raises(BadInputError, match='"m" is already commanded by "drive"'):
        weight(drive("effort"), device("raw", "actuator_drive", actuators=["m"]))
    with pytest.raises(BadInputError, match='unknown actuator "n"'):
        weight(device("raw", "actuator_drive", actuators=["n"]))


def test_thrusters_give_their_force_and_torque_and_stop_without_commands():
    overrides = {"inputs": [], "expect": [], "robots.drone.pose": {"xyz_m": [0, 0, 5]}}
    instance = instance_of(CONFIG / "drone/simulation.yaml", overrides=overrides)
    instance.enqueue("rotors", ActuatorCommand({"front_left": 100, "rear_right": 8}))
    powered = samples(advance(instance, 0.2), "odom")[-1]
    assert powered.linear_velocity_mps[2] == approx((16 - G) * 0.2)
    assert powered.angular_velocity_radps == approx((0, 0, 0.32 / (0.24**2 / 6) * 0.2), abs=1e-6)
    assert samples(advance(instance, 0.2), "odom")[-1].linear_velocity_mps[2] == approx(
        (16 - 2 * G) * 0.2
    )
    with pytest.raises(InputRefusedError, match="nan"):
        instance.enqueue("rotors", ActuatorCommand({"rear_left": math.nan}))


def test_a_tendon_pulls_its_joints(manifest):
    world = '<body><joint name="z" type="slide" damping="50"/><geom size=".1" mass="1"/></body>'
    mjcf = (
        '<tendon><fixed name="t"><joint joint="z" coef="2"/></fixed></tendon>'
        '<actuator><position name="winch" tendon="t" kp="100"/></actuator>'
    )
    instance = instance_of(
        manifest(
            device("raw", "actuator_drive", actuators=["winch"]), JOINTS, world=world, mjcf=mjcf
        )
    )
    instance.enqueue("raw", ActuatorCommand({"winch": 0.6}))
    assert moved(instance, 2)[0][-1] == approx(0.3 - G / 400, abs=1e-5)
