"""The messages themselves, from bags of batch runs, read back by `rosbags` and by rclpy."""

import math

import numpy as np
import pytest
from pytest import approx

from fibril_sim_py import BadInputError, InputRefusedError, load_plan
from fibril_sim_py.files.yaml_document import Document
from fibril_sim_py.messages.wiring import Wiring
from fibril_sim_py.recording.recorder import RecordingPaths
from fibril_sim_py.runner.headless import HeadlessRun

from support import (
    ARENA,
    ARENA_ROS,
    CONFIG,
    MS,
    cli,
    device,
    lidar,
    read_bag,
    slider,
    stamp_ns,
    wall,
)

ROVER = str(CONFIG / "demo/rover.urdf")


def ros_config(*bridges, **keys):
    entries = [
        {"id": f"b{i}", "type": f"fibril_sim/{kind}", "config": c}
        for i, (kind, c) in enumerate(bridges)
    ]
    return Document("ros.yaml", {"version": 1, **keys} | ({"bridges": entries} if bridges else {}))


@pytest.fixture
def record(tmp_path):
    def bag_of(path, seconds=0.3, config=None, **options):
        paths = RecordingPaths(bag=tmp_path / "bag", overwrite=True)
        HeadlessRun(load_plan(path, **options), paths, config, round(seconds * 1e9)).run_to_end()
        return read_bag(paths.bag)

    return bag_of


def tree(bag, namespace=""):
    """Each frame's parents."""
    parents = {}
    for topic in (f"{namespace}/tf", f"{namespace}/tf_static"):
        for edge in (edge for _, _, message in bag.get(topic, ()) for edge in message.transforms):
            parents.setdefault(edge.child_frame_id, set()).add(edge.header.frame_id)
    assert all(len(names) == 1 for names in parents.values()), parents
    return {child: names.pop() for child, names in parents.items()}


def test_imu_messages_follow_rep_145(manifest, record):
    sensors = [
        device("imu", "imu", frame="b", rate_hz=100, gyro_noise_radps=0.01),
        device("ahrs", "ahrs", frame="b", rate_hz=100),
    ]
    bag = record(manifest(*sensors, world='<body name="b" euler="0 0 90"/>'))
    raw, fused = bag["/imu/data_raw"][0][2], bag["/imu/data"][0][2]
    assert raw.orientation_covariance[0] == -1
    assert raw.angular_velocity_covariance == approx(1e-4 * np.eye(3).ravel())
    for floor in (raw.linear_acceleration_covariance, fused.orientation_covariance):
        assert 0 < floor[0] == floor[4] == floor[8] <= 1e-6
    q = fused.orientation
    assert (q.x, q.y, q.z, q.w) == approx((0, 0, 0.7071, 0.7071), abs=1e-4)
    assert (raw.header.frame_id, raw.linear_acceleration.z) == ("b", approx(9.81))


@pytest.mark.parametrize(
    ("beams", "first", "last"), [(360, 0, 359), (897, -112, 112), (1081, -135, 135)]
)
def test_the_count_of_beams_follows_from_the_angles_in_float32(
    manifest, record, beams, first, last
):
    sensor = lidar(beams=beams, angle_min_deg=first, angle_max_deg=last)
    scan = record(manifest(sensor, **slider(wall(3))))["/scan"][0][2]
    low, high, step = np.float32([scan.angle_min, scan.angle_max, scan.angle_increment])
    assert round((high - low) / step) + 1 == len(scan.ranges) == beams
    assert scan.time_increment == approx(scan.angle_increment / (math.tau * 10))


def test_quantization_changes_the_header_and_nothing_else(manifest, record):
    path = manifest(lidar(rate_hz=200), **slider(wall(3)))
    plain = record(path)["/scan"]
    coarse = record(
        path,
        config=ros_config(
            ("planar_lidar", {"device": "lidar", "header_stamp_quantization_s": 0.01})
        ),
    )["/scan"]
    assert [(stamp_ns(plain[i][2]) // MS, stamp_ns(coarse[i][2]) // MS) for i in (4, 5)] == [
        (25, 20),
        (30, 30),
    ]
    assert [(time_ns, data[12:]) for time_ns, data, _ in coarse] == [
        (t, data[12:]) for t, data, _ in plain
    ]


def test_a_grid_coarser_than_the_period_gets_a_warning(manifest):
    plan = load_plan(manifest(lidar(rate_hz=40), **slider()))
    for grid_s, count in ((0.025, 0), (0.03, 1)):
        config = ros_config(
            ("planar_lidar", {"device": "lidar", "header_stamp_quantization_s": grid_s})
        )
        assert len(Wiring(plan, config).warnings) == count


def test_a_bridge_can_stamp_with_the_time_of_acquisition(manifest, record):
    path = manifest(device("odom", "body_odometry", frame="cart", rate_hz=30), **slider())
    for stamp, time_ns in (("nominal", 33_333_333), ("acquisition", 34 * MS)):
        bag = record(path, config=ros_config(("body_odometry", {"device": "odom", "stamp": stamp})))
        assert stamp_ns(bag["/odom"][0][2]) == stamp_ns(bag["/tf"][0][2].transforms[0]) == time_ns


@pytest.mark.release(but=4)
@pytest.mark.slow(but=5)
@pytest.mark.parametrize(
    "path", [ARENA, *sorted(CONFIG.glob("*/simulation.yaml"))], ids=lambda p: p.parent.name
)
def test_in_each_example_clock_and_tf_come_before_what_needs_them(path):
    from rosbags.typesys import Stores, get_typestore

    plan, store = load_plan(path), get_typestore(Stores.ROS2_JAZZY)
    config = Document.read(ARENA_ROS) if path == ARENA else ros_config()
    wiring, run = Wiring(plan, config), HeadlessRun(plan, RecordingPaths(), config)
    sent, clocks, odom_ns = [], [], {}
    run.loop.listeners.append(lambda frame: sent.extend(wiring.frame_messages(frame)))
    run.loop.run(500 * MS)
    for channel, data in sent:
        message, namespace = (
            store.deserialize_cdr(data, channel.type),
            channel.topic.rpartition("/")[0],
        )
        if channel.topic == "/clock":
            clocks.append(stamp_ns(message))
        elif channel.topic.endswith("/tf"):
            if message.transforms[0].header.frame_id == "odom":
                odom_ns[namespace] = stamp_ns(message.transforms[0])
        else:
            assert not hasattr(message, "header") or stamp_ns(message) <= clocks[-1]
            if channel.topic.endswith("scan") and odom_ns:
                assert odom_ns[namespace] >= stamp_ns(message)
    assert 0 < np.diff([0, *clocks]).min() <= np.diff([0, *clocks]).max() <= 10 * MS


def test_rclpy_reads_our_bytes_as_rosbags_does(record):
    serialization = pytest.importorskip("rclpy.serialization")
    pytest.importorskip("tf2_msgs")
    from fibril_sim_py.messages.definitions import message_class

    def same(ours, theirs):
        if not hasattr(ours, "get_fields_and_field_types"):
            if isinstance(theirs, list):
                return len(ours) == len(theirs) and all(map(same, ours, theirs))
            return np.array_equal(ord(ours) if isinstance(ours, bytes) else ours, theirs)
        return all(
            same(getattr(ours, f), getattr(theirs, f)) for f in ours.get_fields_and_field_types()
        )

    bags = record(CONFIG / "demo/simulation.yaml") | record(CONFIG / "joints/simulation.yaml", 0.6)
    assert len(bags) == 9
    for topic, messages in bags.items():
        _, data, theirs = messages[-1]
        assert same(
            serialization.deserialize_message(data, message_class(theirs.__msgtype__)), theirs
        ), topic


def test_tf_of_a_robot_in_the_world_is_odometry_and_its_mountings(record):
    bag = record(ARENA)
    assert tree(bag) == {"base_link": "odom", "imu": "base_link", "laser": "base_link"}
    laser = next(e for e in bag["/tf_static"][0][2].transforms if e.child_frame_id == "laser")
    assert laser.transform.translation.z == approx(0.15)


def test_tf_covers_every_link_and_follows_the_joints(record):
    bag = record(CONFIG / "joints/simulation.yaml", 2)
    assert tree(bag) == {"chassis": "world", "wheel": "chassis", "drawer": "chassis"}
    drawer = next(e for e in bag["/tf"][-1][2].transforms if e.child_frame_id == "drawer")
    assert drawer.transform.translation.x == approx(0.25, abs=1e-3)
    assert '<link name="drawer">' in bag["/robot_description"][0][2].data


def test_odometry_below_the_root_gives_no_frame_two_parents(manifest, record):
    sensors = (
        device("odom", "body_odometry", frame="base_link", rate_hz=50),
        lidar("base_link", pose={"xyz_m": [0, 0, 0.3]}),
    )
    bag = record(manifest(*sensors, robots=[{"id": "r", "path": ROVER}]))
    expected = {
        "base_link": "odom",
        "base_footprint": "base_link",
        "lidar": "base_link",
        "caster": "caster_fork",
    }
    assert tree(bag).items() >= expected.items()
    assert bag["/scan"][0][2].header.frame_id == "lidar"


def test_publish_tf_false_leaves_the_transform_to_another(record):
    odometry = ("body_odometry", {"device": "odom", "publish_tf": False})
    assert tree(record(ARENA, config=ros_config(odometry, ("imu", {"device": "imu"})))) == {
        "imu": "base_link"
    }
    assert tree(record(CONFIG / "demo/simulation.yaml", config=ros_config(publish_tf=False))) == {}


def test_in_a_fleet_each_robot_has_its_own_tree_and_only_wheel_odometry_sends_odom(record):
    bag = record(CONFIG / "warehouse/simulation.yaml")
    assert tree(bag, "/amr1") == tree(bag, "/amr2")
    assert (tree(bag, "/amr1")["base_footprint"], tree(bag)) == ("odom", {})
    assert bag["/amr1/odom"][0][2].pose.pose.position.x == approx(0, abs=1e-3)
    assert bag["/amr1/ground_truth/odom"][0][2].pose.pose.position.x == approx(-8, abs=1e-3)


@pytest.mark.parametrize(
    ("bridges", "message"),
    [
        ([("imu", {"device": "imu"})] * 2, r"both use /imu/data_raw; .*topic: imu/imu/data_raw"),
        ([("imu", {"device": "lidar"})], "cannot serve"),
        ([("imu", {"device": "imo"})], r'bridges\[0\].config.device: .*did you mean "imu"'),
        ([("imu", {"device": "imu", "topic": "imu-2"})], "not a topic name"),
        (
            [
                ("imu", {"device": "imu", "frame_id": "x"}),
                ("planar_lidar", {"device": "lidar", "frame_id": "x"}),
            ],
            "two different frames",
        ),
        (
            [("body_odometry", {"device": "odom", "topic": topic}) for topic in "ab"],
            "publish_tf: false",
        ),
    ],
)
def test_a_bad_ros_configuration_shows_the_fix(bridges, message):
    with pytest.raises(BadInputError, match=message):
        Wiring(load_plan(ARENA), ros_config(*bridges))


def wired(path, **keys):
    return Wiring(load_plan(path), Document("ros.yaml", {"version": 1, **keys}))


def test_a_list_of_bridges_warns_of_those_that_it_leaves_out_or_keeps_them():
    config = {"device": "lidar", "topic": "front"}
    bridges = [{"id": "lidar", "type": "fibril_sim/planar_lidar", "config": config}]
    (warning,) = wired(ARENA, bridges=bridges).warnings
    assert all(word in warning for word in ('"imu"', '"odom"', '"base"', "default_bridges: true"))
    for keeps, topics in ((True, {"front", "odom", "imu/data_raw"}), (False, {"front"})):
        wiring = wired(ARENA, bridges=bridges, default_bridges=keeps)
        assert ({channel.topic for channel in wiring.sources}, wiring.warnings) == (topics, [])
        assert len(wiring.ingress) == keeps


@pytest.mark.parametrize("form", ["urdf", "xml"])
def test_copies_of_one_obstacle_get_the_same_verdict_in_every_kind_of_run(
    manifest, tmp_path, start_node, form
):
    robots = [
        {"id": name, "path": str(CONFIG / f"joints/cart.{form}"), "pose": {"xyz_m": [x_m, 0, 0]}}
        for x_m, name in enumerate(["a", "b", "3-c"])
    ]
    path = manifest(robots=robots)
    cli("run", path, "--duration", 0.1)
    assert '"b" gets b, "3-c" gets n3_c' in cli(
        "run", path, "--duration", 0.1, "--bag", tmp_path / "b"
    )
    assert {"/tf", "/b/tf", "/n3_c/tf"} <= read_bag(tmp_path / "b").keys()
    start_node(path, duration_s=0.1).finish()


def test_default_bridges_that_would_clash_give_way(manifest):
    twice = [
        device(f"{kind}{n}", kind, frame="cart", rate_hz=10)
        for kind in ("imu", "body_odometry")
        for n in "12"
    ]
    wiring = wired(manifest(*twice, **slider()))
    assert {name: channel.topic for channel, name in wiring.sources.items()} == {
        "imu1": "imu/data_raw",
        "imu2": "imu2/imu/data_raw",
        "body_odometry1": "odom",
        "body_odometry2": "body_odometry2/odom",
    }
    assert 'device "body_odometry2" is left out of tf' in wiring.warnings[-1]


def test_ros2_control_s_joint_commands_name_joints_that_they_give_no_value(manifest):
    """As `JointStateTopicSystem` packs them: each array has only the joints with that interface."""
    robots = [{"id": "r", "path": str(CONFIG / "joints/cart.urdf")}]
    drive = device("d", "joint_drive", joints=["drawer_joint"], mode="position")
    convert = wired(manifest(drive, robots=robots)).ingress[0].bridge.convert
    kind = pytest.importorskip("sensor_msgs.msg").JointState
    names = ["a_mimic", "wheel_joint", "drawer_joint"]
    assert convert(kind(name=names, position=[0.1], velocity=[2.0])).targets == {
        "drawer_joint": 0.1
    }
    for message in (kind(name=names, position=[0.1, 0.2]), kind(name=names[:2]), kind(name=names)):
        with pytest.raises(InputRefusedError, match="one position for each name"):
            convert(message)
