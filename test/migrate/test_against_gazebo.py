"""Real projects, imported from their unchanged files, against what Gazebo made of them."""

import json

import mujoco
import numpy as np
import pytest

from fibril_sim_py import load_plan

from support import (
    CORPUS,
    ROOT,
    advance,
    cli,
    device,
    instance_of,
    needs_corpus,
    only,
    read_bag,
    read_yaml,
    samples,
    write_yaml,
)

ANSWERS = ROOT / "test/fixtures/gazebo"
TB3 = CORPUS / "gazebo/nav2_turtlebots/nav2_minimal_tb3_sim"
TB4 = TB3.with_name("nav2_minimal_tb4_sim")
WORLDS = {
    "sandbox": TB3 / "worlds/tb3_sandbox.sdf.xacro",
    "warehouse": CORPUS / "gazebo/small_warehouse/worlds/small_warehouse.world",
}


@pytest.mark.parametrize(
    "name", ["frames", *(pytest.param(name, marks=needs_corpus) for name in WORLDS)]
)
def test_links_and_axes_are_where_libsdformat_has_them(manifest, name):
    theirs = json.loads((ANSWERS / "links.json").read_text())[name]
    world = WORLDS.get(name, ANSWERS / "frames.sdf")
    model = load_plan(manifest(model={"path": str(world)})).model
    mujoco.mj_kinematics(model, data := mujoco.MjData(model))
    assert len(theirs["links"]) > 1
    for link, pose in theirs["links"].items():
        assert data.body(link).xpos == pytest.approx(pose[:3], abs=1e-6), link
        assert abs(data.body(link).xquat @ pose[3:]) == pytest.approx(1, abs=1e-7), link
    for joint, axis in theirs["axes"].items():
        assert data.joint(joint).xaxis == pytest.approx(axis, abs=1e-6), joint


@pytest.mark.release
@needs_corpus
@pytest.mark.parametrize("name", WORLDS)
def test_the_turtlebot_sees_and_drives_as_in_gazebo(tmp_path, name):
    theirs = np.load(ANSWERS / f"{name}.npz")
    cli("import", WORLDS[name], "--robot", TB3 / "urdf/gz_waffle.sdf.xacro", "--out", tmp_path)
    keys = read_yaml(tmp_path / "simulation.yaml")
    keys["devices"].append(device("truth", "body_odometry", frame="base_footprint", rate_hz=10))
    keys["inputs"] = [
        {"at_s": at_s, "device": "base", "value": {"vx_mps": speed, "wz_radps": turn}}
        for at_s, speed, turn in theirs["commands"].tolist()
    ]
    camera = "intel_realsense_r200_depth"

    def start(place, **overrides):
        *xyz_m, yaw_rad = theirs["spawns"][place].tolist()
        keys["robots"][0]["pose"] = {"xyz_m": xyz_m, "rpy_rad": [0, 0, yaw_rad]}
        overrides["devices.hls_lfcd_lds.config.range_noise_m"] = 0
        return instance_of(write_yaml(tmp_path / "placed.yaml", keys), overrides=overrides)

    for place in range(4):
        outputs = advance(start(place), 0.7)
        ranges_m = np.frombuffer(samples(outputs, "hls_lfcd_lds")[-1].ranges_f32, "f4")
        assert np.mean(abs(ranges_m - theirs["fine_scans"][place]) < 0.03) >= 0.97
        assert np.median(abs(ranges_m - theirs["scans"][place])) < 0.015
        ours, wanted = samples(outputs, camera)[-1].depth_m[::4, ::4], theirs["depths"][place]
        assert np.isclose(ours, wanted, rtol=0.02, atol=0).mean() >= 0.95

    keys["devices"] = [entry for entry in keys["devices"] if entry["id"] != camera]
    poses, path = only(advance(start(0), 25.5), "truth"), theirs["path"]
    times_s = [pose.acquisition_time_ns / 1e9 for pose in poses]
    wanted = np.transpose([np.interp(times_s, path[:, 0], path[:, axis]) for axis in (1, 2)])
    gaps_m = np.linalg.norm([pose.sample.position_m[:2] for pose in poses] - wanted, axis=1)
    assert gaps_m.max() < 0.03 * np.linalg.norm(np.diff(wanted, axis=0), axis=1).sum()


@pytest.mark.release
@needs_corpus
@pytest.mark.parametrize(
    ("world", "robot", "bridge", "more_topics"),
    [
        (WORLDS["sandbox"], TB3 / "urdf/gz_waffle.sdf.xacro", "turtlebot3_waffle", ("/imu",)),
        (
            TB3 / "worlds/tb3_empty_world.sdf.xacro",
            TB3 / "urdf/gz_waffle_gps.sdf.xacro",
            "turtlebot3_waffle_gps",
            ("/gps/fix", "/imu/data"),
        ),
        (
            WORLDS["warehouse"].with_name("no_roof_small_warehouse.world"),
            TB3.with_name("nav2_minimal_tb4_description") / "urdf/standard/turtlebot4.urdf.xacro",
            "tb4",
            ("/rgbd_camera/image", "/rgbd_camera/depth_image", "/rgbd_camera/camera_info"),
        ),
    ],
    ids=["tb3", "gps", "tb4"],
)
def test_each_project_runs_with_its_own_topics(tmp_path, world, robot, bridge, more_topics):
    bridge = next(TB3.parent.glob(f"*/configs/{bridge}_bridge.yaml"))
    place = ("--pose", -2, -0.5, 0.05, 0) if "sandbox" in world.name else ("--pose", 0, 0, 0.1, 0)
    printed = cli("import", world, "--robot", robot, "--bridge", bridge, *place, "--out", tmp_path)
    assert not [
        line for line in printed.partition("lost:")[2].splitlines() if "bridge entry" in line
    ]
    files = tmp_path / "simulation.yaml", "--ros-config", tmp_path / "ros.yaml"
    cli("run", *files, "--duration", 1.1, "--bag", tmp_path / "bag", "--trace", tmp_path / "t.mcap")
    bag = read_bag(tmp_path / "bag")
    for topic in ("/clock", "/odom", "/tf", "/scan", "/joint_states", *more_topics):
        assert bag[topic], topic
    assert not {"/tf_static", "/robot_description"} & bag.keys()
    assert (bag["/scan"][-1][2].ranges > 0.3).all()  # It does not see itself.
    assert "identical" in cli("replay", tmp_path / "t.mcap")


@needs_corpus
def test_a_world_of_fuel_models_says_how_to_get_them_or_do_without(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    world = TB4 / "worlds/depot.sdf"
    printed = cli("import", world, "--out", tmp_path / "sim", status=2)
    assert "gz fuel download -u" in printed
    assert not (tmp_path / "sim").exists()
    assert "0 lost" in cli("import", world, "--without", "Depot", "--out", tmp_path / "sim")
