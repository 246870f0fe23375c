"""The simulator against closed forms. Each function gives its error; `make validate` prints them."""

import math
import tempfile

import numpy as np
from pytest import approx

from fibril_sim_py import JointCommand, TwistCommand

from rigs import (
    JOINTS,
    WORLD,
    box,
    configured,
    drive,
    joint,
    link,
    path_length_m,
    rig,
    side_m,
    sphere,
    strapdown,
    truth,
    wheeled,
)
from support import G, advance, device, samples

STEPS_S = (0.001, 0.002, 0.004)
MASSES_KG = (0.01, 1, 30, 500)
RAMP_RAD = math.radians(25)


def off(measured, right):
    """In percent."""
    return 100 * abs(measured / right - 1)


def on_a_ramp(folder, step_s, urdf, height_m, friction):
    """At rest on a plane that falls towards +X."""
    ramp = f'<geom type="plane" size="0 0 1" euler="0 {math.degrees(RAMP_RAD)} 0"/>'
    xyz_m = [height_m * math.sin(RAMP_RAD), 0, height_m * math.cos(RAMP_RAD)]
    robot = {"pose": {"xyz_m": xyz_m, "rpy_rad": [0, RAMP_RAD, 0]}, "friction": {"body": friction}}
    return rig(folder, urdf, truth("body"), step_s=step_s, world=ramp, robot=robot)


def block(mass):
    side = side_m(mass)
    return link("body", mass, 0.5 * side, box(2 * side, side, side / 2)), side / 4


def acceleration(instance):
    """Down the ramp, from a parabola through a second of positions."""
    advance(instance, 0.2)
    along_m = [s.position_m[0] / math.cos(RAMP_RAD) for s in samples(advance(instance, 1), "truth")]
    return 2 * np.polyfit(np.arange(50) / 50, along_m, 2)[0]


def free_fall(folder, step_s, mass):
    instance = rig(folder, block(mass)[0], truth("body"), step_s=step_s, world="")
    return off(-samples(advance(instance, 1), "truth")[-1].position_m[2], G / 2)


def _swing(folder, step_s, mass):
    """Five periods from 60 degrees. Gives the states, and the inertia over the weight's moment."""
    length = 0.5
    urdf = WORLD + link("a", mass, 0.1, centre=(0, 0, -length)) + joint("a", "continuous", "world")
    robot = {"initial_joints": {"a": math.pi / 3}}
    instance = rig(folder, urdf, JOINTS, step_s=step_s, world="", robot=robot)
    return samples(advance(instance, 8), "joints"), (length**2 + 0.1**2) / (G * length)


def pendulum_period(folder, step_s, mass):
    states, ratio = _swing(folder, step_s, mass)
    angles = np.array([state.positions[0] for state in states])
    down = np.flatnonzero((angles[:-1] > 0) & (angles[1:] <= 0))
    crossings_s = (down + angles[down] / (angles[down] - angles[down + 1])) / 250
    a, b = 1, math.cos(math.pi / 6)  # The period has the arithmetic-geometric mean of these.
    for _ in range(6):
        a, b = (a + b) / 2, math.sqrt(a * b)
    return off(np.diff(crossings_s).mean(), math.tau * math.sqrt(ratio) / a)


def pendulum_energy(folder, step_s, mass):
    states, ratio = _swing(folder, step_s, mass)
    energies = (ratio * s.velocities[0] ** 2 / 2 + 1 - math.cos(s.positions[0]) for s in states)
    return max(off(energy, 1 - math.cos(math.pi / 3)) for energy in energies)


def sliding(folder, step_s, mass):
    measured = acceleration(on_a_ramp(folder, step_s, *block(mass), friction=0.3))
    return off(measured, G * (math.sin(RAMP_RAD) - 0.3 * math.cos(RAMP_RAD)))


def sticking(folder, step_s, mass):
    """In millimetres, with a tenth more friction than it needs."""
    instance = on_a_ramp(folder, step_s, *block(mass), friction=1.1 * math.tan(RAMP_RAD))
    path = samples(advance(instance, 10), "truth")
    return 1000 * math.dist(path[0].position_m, path[-1].position_m)


def rolling(folder, step_s, mass):
    radius = side_m(mass) / 2
    ball = link("body", mass, math.sqrt(0.4) * radius, sphere(radius))
    measured = acceleration(on_a_ramp(folder, step_s, ball, radius, friction=0.8))
    return off(measured, 5 / 7 * G * math.sin(RAMP_RAD))


def braking(folder, step_s, mass):
    """A base at 2 m/s whose four wheels lock, at a friction of 0.4."""
    urdf, _, base = wheeled(mass, 2 * side_m(mass) + 0.1, skids=True)
    base = configured(base, open_loop=True, gains={"kv": 100 * mass * side_m(mass) ** 2})
    robot = {"friction": dict.fromkeys(("l", "r", "l2", "r2"), 0.4)}
    instance = rig(folder, urdf, base, truth("base", 250), step_s=step_s, robot=robot)
    instance.enqueue("base", TwistCommand(2))
    before = samples(advance(instance, 2), "truth")[-1]
    instance.enqueue("base", TwistCommand(0))
    after = samples(advance(instance, 1.5), "truth")[-1]
    assert before.linear_velocity_mps[0] == approx(2, rel=0.02)
    right_m = before.linear_velocity_mps[0] ** 2 / (2 * 0.4 * G)
    return off(after.position_m[0] - before.position_m[0], right_m)


def held_load(folder, step_s, mass):
    """The effort that is reported for an arm that has lifted its load to 0.5 rad."""
    length = 3 * side_m(mass)
    urdf = WORLD + link("a", mass, 0.1 * length, centre=(length, 0, 0))
    urdf += joint("a", "continuous", "world", axis=(0, -1, 0), effort=2 * mass * G * length)
    instance = rig(folder, urdf, drive("position", "a"), JOINTS, step_s=step_s, world="")
    instance.enqueue("drive", JointCommand({"a": 0.5}))
    effort = samples(advance(instance, 4), "joints")[-1].efforts[0]
    return off(effort, mass * G * length * math.cos(0.5))


def dead_reckoning(folder, step_s, mass):
    """Ten seconds of starts, turns and stops, as a share of the distance driven."""
    length = 2 * side_m(mass)
    urdf, _, base = wheeled(mass, length, skids=False)
    imu = device("imu", "imu", frame="base", rate_hz=1 / step_s)
    base = configured(base, max_accel_mps2=1, max_turn_accel_radps2=3)
    instance = rig(folder, urdf, base, imu, truth("base"), step_s=step_s)
    start, outputs = samples(advance(instance, 1), "truth")[-1], ()
    for speed_mps, turn_radps in ((0.8, 0), (0.5, 0.8), (0, 0), (0, -1), (-0.5, 0.3)):
        instance.enqueue("base", TwistCommand(speed_mps, 0, turn_radps))
        outputs += advance(instance, 2)
    position, _ = strapdown(start, samples(outputs, "imu"), step_s)
    path = samples(outputs, "truth")
    return 100 * math.dist(position, path[-1].position_m) / path_length_m(path)


CASES = {
    "free fall, distance after 1 s": (free_fall, "%"),
    "a pendulum's period, from 60°": (pendulum_period, "%"),
    "its energy, at worst in five periods": (pendulum_energy, "%"),
    "sliding down a ramp, acceleration": (sliding, "%"),
    "sticking on a ramp, creep in 10 s": (sticking, "mm"),
    "rolling without slip, acceleration": (rolling, "%"),
    "braking with locked wheels, distance": (braking, "%"),
    "a held load, reported effort": (held_load, "%"),
    "dead reckoning from the IMU, of the distance driven": (dead_reckoning, "%"),
}


def worst(folder, case, step_s):
    return max(case(folder, step_s, mass) for mass in MASSES_KG)


def rounded_up(error):
    """To two digits, and to no less than a thousandth."""
    unit = 10 ** (math.floor(math.log10(max(error, 1e-2))) - 1)
    return f"{math.ceil(error / unit) * unit:.2g}" if error > 1e-3 else "0.001"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, (case, unit) in CASES.items():
            errors = (f"{rounded_up(worst(scratch, case, step_s))} {unit}" for step_s in STEPS_S)
            print(f"| {name} | {' | '.join(errors)} |", flush=True)
