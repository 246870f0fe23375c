"""A large fleet is built in chunks, and is the same as one that is built whole."""

import mujoco
import numpy as np
import pytest
import trimesh

from fibril_sim_py import BadInputError, Device, load_plan
from fibril_sim_py.core.session import Session
from fibril_sim_py.model.compiler import Compiler
from fibril_sim_py.model.compose import arena, chunks

from scenarios import FILES, box
from support import ROOT, cli, device, installed, read_yaml, write_yaml

WORLD = """<mujoco><option cone="pyramidal"/><worldbody><geom type="plane" size="0 0 1"/>
  <frame pos="-5 0 1"><body name="door"><joint name="door"/><geom size=".1" pos=".2 0 0"/></body></frame>
  </worldbody><actuator><position name="door" joint="door" kp="20" kv="2"/></actuator>
  <keyframe><key name="home" qpos="0.3" ctrl="0.3"/></keyframe></mujoco>"""
# Its angles are in degrees, and it has an actuator with a state and a keyframe of its own.
ARM = """<mujoco><default><geom rgba="1 0 0 1"/></default><worldbody><body name="post" euler="0 0 30">
  <geom size=".05" pos="0 0 1"/><body name="a" pos="0 0 1"><joint name="a" range="-90 90"/>
  <geom size=".05" pos=".3 0 0"/><body name="b" pos=".3 0 0"><joint name="b"/>
  <geom size=".05" pos=".3 0 0"/></body></body></body></worldbody>
  <actuator><intvelocity joint="b" kp="9" actrange="-2 2"/><position joint="a" kp="30" kv="3"/></actuator>
  <keyframe><key name="home" qpos="0.2 0.4" act="0.4" ctrl="0 0.2"/></keyframe></mujoco>"""


def at(x_m, y_m=0, z_m=0.05):
    return {"xyz_m": [x_m, y_m, z_m]}


def zoo(folder):
    """Every kind of device that adds to a model, among objects and a world that moves."""
    (folder / "world.xml").write_text(WORLD)
    (folder / "arm.xml").write_text(ARM)
    robots, devices, inputs = [], [], []
    for x_m, name in enumerate(["suction", "bases", "quadruped", "drone"]):
        example = read_yaml(ROOT / "config" / name / "simulation.yaml")
        for robot in example["robots"]:
            _, y_m, z_m = robot.get("pose", at(0, 0, 0))["xyz_m"]
            path = str(ROOT / "config" / name / robot["path"])
            robots.append(robot | {"path": path, "pose": at(3 * x_m, y_m, z_m)})
            robots[-1]["namespace"] = robot["id"]
        devices += [{"robot": robot["id"]} | entry for entry in example["devices"]]
        inputs += example.get("inputs", [])
    for base in ("skid", "omni3", "omni4", "mecanum", "swerve", "car"):
        inputs.append({"at_s": 0, "device": base, "value": {"vx_mps": 0.4}})
    for y_m, name in enumerate(["own", "taken"]):
        robots.append({"id": name, "namespace": name, "path": "arm.xml", "pose": at(-3, 2 * y_m)})
        config = {"joints": ["a"], "mode": "position", "take_over": name == "taken"}
        devices.insert(0, device(name, "joint_drive", robot=name, **config))
        inputs.append({"at_s": 0, "device": name, "value": {"targets": {"a": 0.5 + y_m / 2}}})
    devices.append(device("door", "joint_drive", joints=["door"], mode="position"))
    inputs.append({"at_s": 0, "device": "door", "value": {"targets": {"door": 1}}})
    devices.append(device("person", "waypoint_actor", waypoints_m=[[-8, 0], [-8, 3]], speed_mps=1))
    objects = [{"id": "parcel", "box_m": [0.2, 0.2, 0.1], "mass_kg": 2, "pose": at(0, 0, 0)}]
    keys = {"robots": robots, "devices": devices, "inputs": inputs, "objects": objects}
    model = {"path": "world.xml", "keyframe": "home"}
    return write_yaml(folder / "zoo.yaml", {"version": 1, "model": model} | keys)


def rovers(folder, count=4, devices=(), **keys):
    robots = [
        {"id": f"r{i}", "namespace": f"r{i}", "path": str(FILES / "bot.urdf"), "pose": at(i)}
        for i in range(count)
    ]
    bases = [device(r["id"], "diff_drive", robot=r["id"], left=["l"], right=["r"]) for r in robots]
    manifest = {"version": 1, "robots": robots, "devices": [*bases, *devices]}
    return write_yaml(folder / "fleet.yaml", manifest | keys)


@pytest.fixture
def load(monkeypatch):
    """Loads in chunks of a size, and also gives each compiled model that had all the robots."""
    compile_spec = Compiler.compile

    def load(path, chunk_robots, **options):
        models = []
        monkeypatch.setattr(chunks, "CHUNK_ROBOTS", chunk_robots)
        monkeypatch.setattr(
            Compiler, "compile", lambda *given: models.append(compile_spec(*given)) or models[-1]
        )
        plan = load_plan(path, **options)
        prefixes = [f"\0{name}/".encode() for name in plan.source.robots]
        return plan, [model for model in models if all(p in model.names for p in prefixes)]

    return load


def places(plan, seconds):
    """Gives where each named body is after a time."""
    session = Session(plan)
    for _ in range(round(seconds * 1e9 / plan.timestep_ns)):
        session.step()
    data = session.physics.data
    mujoco.mj_kinematics(plan.model, data)
    bodies = map(data.body, range(plan.model.nbody))
    return {body.name: np.hstack([body.xpos, body.xquat]) for body in bodies}


@pytest.mark.parametrize("chunk_robots", [1, 4])
def test_a_mixed_fleet_in_chunks_is_compiled_once_and_moves_as_the_whole_does(
    tmp_path, load, chunk_robots
):
    whole, _ = load(zoo(tmp_path), 100)
    joined, models = load(zoo(tmp_path), chunk_robots)
    assert len(models) == 1
    assert sorted(joined.warnings) == sorted(whole.warnings)
    assert joined.model.opt == whole.model.opt
    for seconds in (0, 0.6):
        expected, actual = places(whole, seconds), places(joined, seconds)
        assert actual.keys() == expected.keys()
        for name, place in expected.items():
            np.testing.assert_allclose(
                actual[name], place, atol=1e-12 + seconds / 1e3, err_msg=name
            )


def test_a_fleet_of_one_kind_has_the_same_bits_either_way(tmp_path, load, monkeypatch):
    monkeypatch.setattr(arena, "_LARGE_BODIES", 20)
    whole, joined = (load(rovers(tmp_path, 12), size)[0] for size in (100, 5))
    assert joined.model.__getstate__() == whole.model.__getstate__()
    assert joined.initial_state == whole.initial_state


def test_a_fleet_in_chunks_takes_a_spawn_and_replays_as_identical(tmp_path):
    count = chunks.CHUNK_ROBOTS + 1
    path = rovers(
        tmp_path,
        count,
        inputs=[{"at_s": 0, "device": f"r{count - 1}", "value": {"vx_mps": 0.5}}],
        events=[{"at_s": 0.1, "spawn": box("wall", -2)}],
        expect=[
            {
                "type": "fibril_sim/reaches",
                "robot": f"r{count - 1}",
                "config": {"frame": "base", **at(count - 0.8), "within_m": 0.05, "by_s": 1},
            }
        ],
    )
    cli("run", path, "--duration", 1, "--trace", tmp_path / "run.mcap")
    assert "identical" in cli("replay", tmp_path / "run.mcap")


class CountsBodies(Device):
    @classmethod
    def declare(cls, config, builder):
        return builder.model.nbody


SCATTERED = {"id": "ball", "sphere_m": 0.1, "region": {"min_m": [0, -1], "max_m": [3, 1]}}


@pytest.mark.parametrize(
    ("keys", "overrides"),
    [
        ({"devices": [device("hitch", "coupling", robot="r0", body="base", other="r3/base")]}, {}),
        ({"devices": [device("odom", "body_odometry", frame="r3/base", rate_hz=10)]}, {}),
        ({"devices": [device("count", "test/counts", robot="r0")]}, {}),
        ({"objects": [SCATTERED]}, {}),
        ({}, {"robots.r3.pose": at(0.05)}),
    ],
    ids=["coupled", "a sensor of the world", "a plugin", "scattered", "overlapping"],
)
def test_a_fleet_whose_chunks_would_depend_on_each_other_is_built_whole(
    tmp_path, load, keys, overrides
):
    with installed(counts=CountsBodies):
        path = rovers(tmp_path, **keys)
        whole, other = (load(path, size, overrides=overrides)[0] for size in (100, 2))
    assert other.final == whole.final
    assert other.warnings == whole.warnings
    assert [d.declared for d in other.devices] == [d.declared for d in whole.devices]


def test_a_robot_with_compiler_settings_of_its_own_changes_no_other_robot(tmp_path, load):
    (tmp_path / "arm.xml").write_text(ARM)
    settings = '<mujoco><compiler inertiagrouprange="0 0" eulerseq="zyx"/>'
    (tmp_path / "odd.xml").write_text(ARM.replace("<mujoco>", settings))
    robots = [
        {"id": name, "namespace": name, "path": f"{name}.xml", "pose": at(2 * index)}
        for index, name in enumerate(["arm", "odd"])
    ]
    path = write_yaml(tmp_path / "fleet.yaml", {"version": 1, "robots": robots})
    whole, other = (load(path, size)[0].model for size in (100, 1))
    np.testing.assert_allclose(other.jnt_range, whole.jnt_range, rtol=1e-5)
    np.testing.assert_allclose(other.body_quat, whole.body_quat, atol=1e-5)


@pytest.mark.parametrize("chunk_robots", [2, 100])
def test_robots_of_one_kind_share_their_meshes(tmp_path, load, chunk_robots):
    trimesh.creation.icosphere(1, 0.05).export(tmp_path / "ball.stl")
    (tmp_path / "ball.xml").write_text(
        '<mujoco><asset><mesh name="ball" file="ball.stl"/></asset><worldbody><body name="base">'
        '<freejoint/><geom type="mesh" mesh="ball"/></body></worldbody></mujoco>'
    )
    balls = {f"robots.{index}.path": "ball.xml" for index in range(4)} | {"devices": []}
    plan, models = load(rovers(tmp_path), chunk_robots, overrides=balls)
    assert {model.nmesh for model in models} == {1}
    assert plan.model.geom_dataid.tolist() == [-1, 0, 0, 0, 0]


def test_two_robots_cannot_both_drive_a_joint_of_the_world(tmp_path, load):
    (tmp_path / "world.xml").write_text(WORLD)
    drives = [
        device(f"d{i}", "joint_drive", robot=f"r{i}", joints=["door"], mode="position")
        for i in (0, 3)
    ]
    with pytest.raises(
        BadInputError, match=r'fleet.yaml:\d+: devices\[5\].*already driven by "d0"'
    ):
        load(rovers(tmp_path, devices=drives, model={"path": "world.xml"}), 2)


def test_a_warning_that_many_robots_share_is_given_once(tmp_path):
    sunk = {f"robots.{i}.pose": at(i, z_m=0) for i in range(5)}
    plan = load_plan(rovers(tmp_path, 6), overrides=sunk | {"robots.5.pose": at(5, z_m=0.02)})
    assert [warning for warning in plan.warnings if "lifted" in warning] == [
        'robot "r0" is lifted 0.050 m, onto the floor (also "r1", "r2", "r3", "r4")',
        'robot "r5" is lifted 0.030 m, onto the floor',
    ]
