"""Small URDF robots of any mass and size, and the measurements that the physics tests share."""

import itertools
import math
from pathlib import Path

import numpy as np
from hypothesis import Phase, settings
from hypothesis import strategies as st

from fibril_sim_py import SimulationInstance, load_plan
from fibril_sim_py.core.math import rotations

from support import G, device, sized, write_yaml


def words(values):
    return " ".join(repr(float(value)) for value in values)


def box(*sides, at=(0, 0, 0)):
    return f'<origin xyz="{words(at)}"/><geometry><box size="{words(sides)}"/></geometry>'


def sphere(radius, at=(0, 0, 0)):
    return f'<origin xyz="{words(at)}"/><geometry><sphere radius="{radius}"/></geometry>'


def tyre(radius):
    shape = f'<cylinder radius="{radius}" length="{0.6 * radius}"/>'
    return f'<origin rpy="{math.pi / 2} 0 0"/><geometry>{shape}</geometry>'


def link(name, mass, gyration, *shapes, centre=(0, 0, 0)):
    """`gyration` is the radius of gyration, about every axis."""
    i = mass * gyration**2
    inertial = (
        f'<inertial><origin xyz="{words(centre)}"/><mass value="{mass}"/>'
        f'<inertia ixx="{i}" iyy="{i}" izz="{i}" ixy="0" ixz="0" iyz="0"/></inertial>'
    )
    solids = "".join(f"<collision>{shape}</collision>" for shape in shapes)
    return f'<link name="{name}">{inertial}{solids}</link>'


def joint(name, kind, parent, at=(0, 0, 0), axis=(0, 1, 0), inside="", rpy=(0, 0, 0), **limits):
    """Its child is the link of the same name."""
    limit = "".join(f' {key}="{value}"' for key, value in limits.items() if value is not None)
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{name}"/>'
        f'<origin xyz="{words(at)}" rpy="{words(rpy)}"/><axis xyz="{words(axis)}"/>'
        f"{f'<limit{limit}/>' if limit else ''}{inside}</joint>"
    )


WORLD = '<link name="world"/>'
JOINTS = device("joints", "joint_state", rate_hz=250)


def truth(frame, rate_hz=50):
    return device("truth", "body_odometry", frame=frame, rate_hz=rate_hz)


def drive(mode, *joints, **config):
    return device("drive", "joint_drive", joints=list(joints), mode=mode, **config)


_numbers = itertools.count()


def rig(folder, urdf, *devices, step_s=0.002, world=None, robot=None, **keys):
    """An instance of one URDF robot; `world` is the inside of a worldbody, in place of our floor."""
    name = Path(folder, f"rig{next(_numbers)}")
    name.with_suffix(".urdf").write_text(f'<robot name="r">{urdf}</robot>')
    robots = [{"id": "r", "path": name.with_suffix(".urdf").name, **(robot or {})}]
    if world is not None:
        name.with_suffix(".xml").write_text(f"<mujoco><worldbody>{world}</worldbody></mujoco>")
        keys["model"] = {"path": name.with_suffix(".xml").name}
    keys |= {"version": 1, "robots": robots, "runtime": {"timestep_s": step_s}}
    path = write_yaml(name.with_suffix(".yaml"), keys | {"devices": list(devices)})
    return SimulationInstance(load_plan(path))


def side_m(mass):
    """Of a cube of this mass that is as dense as wood."""
    return (mass / 600) ** (1 / 3)


def gripper(finger_kg, effort, speed=0.1, lift_effort=None):
    """Two fingers that close from 0.09 m apart along Y, 0.04 m above the floor, under a lift."""
    lift = {"lower": 0, "upper": 0.5, "effort": lift_effort, "velocity": 0.2}
    urdf = WORLD + link("lift", 0.8, 0.05)
    urdf += joint("lift", "prismatic", "world", (0, 0, 0.1), (0, 0, 1), **lift)
    for name, side, rule in (("left", 1, ""), ("right", -1, '<mimic joint="left"/>')):
        urdf += link(name, finger_kg, 0.015, box(0.03, 0.01, 0.06))
        travel = {"lower": 0, "upper": 0.04, "effort": effort, "velocity": speed}
        urdf += joint(
            name, "prismatic", "lift", (0, side * 0.05, -0.06), (0, -side, 0), rule, **travel
        )
    return urdf


def wheeled(mass, length, skids, **limits):
    """A base, its wheels' radius and its drive. Without `skids` it has two wheels and a caster."""
    radius, track = 0.2 * length, 0.95 * length
    places = {"l": (0.35 * length, track / 2), "r": (0.35 * length, -track / 2)}
    shapes = [box(length, 0.6 * length, radius)]
    if skids:
        places |= {"l2": (-0.35 * length, track / 2), "r2": (-0.35 * length, -track / 2)}
    else:
        shapes.append(sphere(radius / 2, (-0.4 * length, 0, -radius / 2)))
    urdf = link(
        "base", 0.88 * mass, 0.3 * length, *shapes, centre=(0 if skids else 0.1 * length, 0, 0)
    )
    for name, (x, y) in places.items():
        urdf += link(name, 0.12 * mass / len(places), 0.6 * radius, tyre(radius))
        urdf += joint(name, "continuous", "base", (x, y, 0), **limits)
    sides = {side: [name for name in places if name[0] == side[0]] for side in ("left", "right")}
    return urdf, radius, device("base", "diff_drive", command_timeout_s=None, **sides)


def configured(entry, **config):
    return entry | {"config": entry["config"] | config}


def strapdown(start, readings, step_s):
    """Dead reckoning from rest at the pose of an odometry sample. Gives position and velocity."""
    position, velocity, turn = np.array(start.position_m), np.zeros(3), start.orientation_wxyz
    for reading in readings:
        turn = rotations.turn(turn, reading.angular_velocity_radps, step_s)
        velocity += (
            np.array(rotations.rotate(turn, reading.linear_acceleration_mps2)) - (0, 0, G)
        ) * step_s
        position += velocity * step_s
    return position, velocity


def path_length_m(odometry):
    return np.linalg.norm(np.diff([s.position_m for s in odometry], axis=0), axis=1).sum()


def spread(lowest, highest):
    """A strategy that draws evenly over the orders of magnitude between two values."""
    return st.integers(0, 1000).map(lambda n: lowest * (highest / lowest) ** (n / 1000))


steps = st.sampled_from((0.002, 0.001, 0.004))
a_few = settings(
    max_examples=sized(3, 10), phases=(Phase.explicit, Phase.generate)
)  # To shrink takes long.
