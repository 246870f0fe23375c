"""Small projects in `cases/`, each with a value from physics, a specification or Gazebo's source.

Where real Gazebo has run a case, its answer must agree too.
"""

import json
import math
from pathlib import Path

import numpy as np
import pytest

import fibril_sim_py as fs

from support import ROOT, advance, cli, instance_of, read_bag, read_yaml, run, samples

CASES = Path(__file__).with_name("cases")
ANSWERS = json.loads((ROOT / "test/fixtures/gazebo/cases.json").read_text())
MEASURES = {}
OPTIONS = {"robot.urdf": "--robot", "controllers.yaml": "--controllers", "bridge.yaml": "--bridge"}


class Case:
    """Imports a folder, unless it has a manifest of its own."""

    def __init__(self, name, out):
        self.folder, self.out = CASES / name, out
        self.manifest = self.folder / "simulation.yaml"
        if not self.manifest.exists():
            words = list(self.folder.glob("world.sdf"))
            for file, option in OPTIONS.items():
                words += [option, self.folder / file] if (self.folder / file).exists() else []
            self.report = cli("import", *words, "--out", out)
            self.manifest = out / "simulation.yaml"

    def heard(self, seconds, kind, device="", **commands):
        """Gives the samples of a type, or of each of some types."""
        instance = instance_of(self.manifest)
        advance(instance, 0.2)
        for name, command in commands.items():
            instance.enqueue(name, command)
        outputs = [o for o in advance(instance, seconds) if o.device.startswith(device)]
        kinds = kind if isinstance(kind, tuple) else (kind,)
        found = [[o.sample for o in outputs if isinstance(o.sample, each)] for each in kinds]
        return found if kinds is kind else found[0]

    def joints(self, seconds, *names, **commands):
        state = self.heard(seconds, fs.JointStateSample, **commands)[-1]
        return [state.positions[state.names.index(name)] for name in names]

    def speed(self, seconds, **commands):
        return self.heard(seconds, fs.OdometrySample, **commands)[-1].linear_velocity_mps[0]

    def sent(self, *options):
        """Gives the messages on each topic."""
        if self.manifest.is_relative_to(self.out):
            options = "--ros-config", self.out / "ros.yaml"
        cli("run", self.manifest, *options, "--duration", 0.3, "--bag", self.out / "bag")
        return {topic: [m for *_, m in each] for topic, each in read_bag(self.out / "bag").items()}

    def config(self, name, key="devices"):
        file = self.manifest if key == "devices" else self.out / "ros.yaml"
        return next(entry["config"] for entry in read_yaml(file)[key] if entry["id"] == name)


def gives(value, within=None):
    def register(measure):
        MEASURES[measure.__name__] = measure, value, within
        return measure

    return register


def yaw_deg(sample):
    w, _, _, z = sample.orientation_wxyz
    return math.degrees(2 * math.atan2(z, w))


@gives(90, 0.1)
def imu_heading(case):
    """The world's X points north, as its GNSS and its compass say."""
    assert "Gazebo's own IMU" in case.report
    return yaw_deg(case.heard(0.1, fs.AhrsSample)[-1])


@gives(0, 0.1)
def imu_start(case):
    return yaw_deg(case.heard(0.1, fs.AhrsSample)[-1])


@gives(0.001, 0.0001)
def imu_drift(case):
    return np.diff([s.angular_velocity_radps for s in case.heard(10, fs.AhrsSample)], axis=0).std()


@gives([0.509, 0.396], 0.01)
def steering_at_rest(case):
    return case.joints(2, "sjl", "sjr", base=fs.TwistCommand(wz_radps=0.5))


@gives(0.3, 0.005)
def belt(case):
    return case.speed(2, belt=fs.BeltCommand(0.3))


@gives([1, 0])
def two_bumpers(case):
    return [case.heard(0.3, fs.ContactSample, name)[-1].touching for name in ("lower", "upper")]


@gives(100, 0.01)
def camera_projection(case):
    return case.sent()["/cam/camera_info"][-1].p[0]


@gives([320, 240])
def default_camera(case):
    picture = case.sent()["/eye/image"][-1]
    return [picture.width, picture.height]


@gives(2.99, 0.002)
def visibility_mask(case):
    return case.heard(0.2, fs.PlanarLidarSample)[-1].ranges_m[1]


@gives(-0.1, 0.002)
def reverse_limit(case):
    return case.speed(1.5, base=fs.TwistCommand(vx_mps=-0.5))


@gives(0.4, 0.005)
def slick_floor(case):
    return case.speed(1, base=fs.TwistCommand(vx_mps=0.4))


@gives([0.5, 2.81], 0.03)
def lift(case):
    kinds = fs.JointStateSample, fs.OdometrySample
    states, poses = case.heard(5, kinds, hoist=fs.JointCommand({"hoist": 3.0}))
    return [max(s.velocities[0] for s in states), max(p.position_m[2] for p in poses)]


@gives(-2 * 9.81 / 1000, 0.0002)
def spring(case):
    return case.joints(2, "strut")[0]


@gives(0.15 * 9.81 / 200, 0.008)
def included_spring(case):
    return case.joints(1.5, "flap_joint")[0]


@gives(8, 1e-6)
def density(case):
    return fs.load_plan(case.manifest).model.body_mass.sum()


@gives(0.7, 1e-6)
def initial_position(case):
    assert "<velocity_decay>" in cli("inspect", case.folder / "model.sdf")
    return case.joints(0.1, "turn")[0]


@gives(-2 * 9.81, 0.05)
def classic_force(case):
    return case.heard(0.1, fs.WrenchSample)[-1].force_n[2]


@gives([100, 50], 0.5)
def classic_gps(case):
    fix = case.heard(0.2, fs.GnssSample)[-1]
    return [(fix.longitude_deg - 20) * 109_640, (fix.latitude_deg - 10) * 110_608]


@gives(2, 0.002)
def classic_ray(case):
    return case.heard(0.1, fs.PlanarLidarSample)[-1].ranges_m[1]


@gives(["odom", "base_link"])
def classic_tricycle(case):
    [transform] = case.sent()["/tf"][-1].transforms
    return [transform.header.frame_id, transform.child_frame_id]


@gives("post/head")
def scoped_frame(case):
    return case.sent()["/scan"][-1].header.frame_id


@gives(["/tf_truth"])
def own_tf_topic(case):
    return [topic for topic in case.sent() if "tf" in topic]


@gives(["/base_manager", "wheels"])
def manager_name(case):
    [manager] = read_yaml(case.out / "ros.yaml")["controller_managers"]
    return [manager["name"], manager["controllers"][0]["name"]]


@gives([2, 0.3, False])
def wildcard_parameters(case):
    base = case.config("wheels")
    return [base["command_timeout_s"], base["max_speed_mps"], "/tf" in case.sent()]


@gives(True)
def yes_and_no(case):
    return case.config("arm_controller")["allow_partial_joints_goal"]


@gives("wheels/cmd_vel")
def unstamped(case):
    return case.config("wheels", "bridges")["topic"]


@gives([0.5, 0, 0.02])
def covariances(case):
    odometry = case.sent()["/wheels/odom"][-1]
    return [*odometry.pose.covariance[[0, 14]], odometry.twist.covariance[0]]


@gives(0.03, 0.001)
def mimic_parameter(case):
    return case.joints(1, "right_joint", hand=fs.GripperCommand(position=0.03, goal=1))[0]


@gives(0, 0.01)
def held_joint(case):
    return case.joints(1.5, "wrist_joint")[0]


@gives(0.046, 0.005)
def drawer(case):
    return case.heard(1, fs.OdometrySample)[-1].position_m[2]


@gives(0.024, 0.005)
def thin_bin(case):
    return case.heard(1, fs.OdometrySample)[-1].position_m[2]


@gives(0.24, 0.03)
def fork(case):
    """The block passes between the tines, so `no_collision` holds."""
    return samples(run(case.manifest, 1.2), "odom")[-1].position_m[0]


@gives(9.81, 0.3)
def two_casters(case):
    """This gives the reading that is furthest from gravity, at a steady speed."""
    readings = case.heard(2.5, fs.AhrsSample, base=fs.TwistCommand(vx_mps=0.3))[500:]
    return max((s.linear_acceleration_mps2[2] for s in readings), key=lambda z: abs(z - 9.81))


@gives([1, 2], 1e-9)
def moved_arm(case):
    transforms = [t for m in case.sent()["/tf_static"] for t in m.transforms]
    return [t.transform.translation.x for t in transforms if t.header.frame_id == "world"]


@gives([True, True])
def skid(case):
    """A skid base turns less than it is told to, unless it is asked to make up for its slip."""
    changes = {}, {"devices.base.config.open_loop": False}
    plain, helped = (samples(run(case.manifest, 1.5, overrides=c), "odom")[-1] for c in changes)
    return [plain.angular_velocity_radps[2] < 0.8, helped.angular_velocity_radps[2] > 0.9]


@gives(True)
def efforts(case):
    def held_at(efforts):
        point = fs.TrajectoryPoint(0.3, positions=(0.1, 0.1), efforts=efforts)
        return case.joints(0.2, "j1", arm=fs.JointTrajectory((point,), goal=1))[0]

    return held_at((20.0, 20.0)) > held_at(()) + 0.001


@gives(True)
def foreign_odometry(case):
    return '"a_base"' in cli("run", case.manifest, "--duration", 1, status=2)


@pytest.mark.parametrize("name", sorted(folder.name for folder in CASES.iterdir()))
def test_the_case_gives_its_value(name, tmp_path, monkeypatch):
    monkeypatch.setenv("FIBRIL_SIM_RENDERER", "rays")
    measure, value, within = MEASURES[name]
    ours = measure(Case(name, tmp_path))
    for wanted in [value, *([ANSWERS[name]] if name in ANSWERS else [])]:
        assert ours == (pytest.approx(wanted, abs=within) if within else wanted)
