"""The messages of cameras and the other sensors, as independent readers take them."""

import io
import json
import signal

import numpy as np
import pytest
from PIL import Image
from pytest import approx

from support import (
    CONFIG,
    camera,
    cli,
    lidar_3d,
    only,
    read_bag,
    read_yaml,
    run,
    samples,
    slider,
    stamp_ns,
    wall,
    write_yaml,
)

SENSORS = CONFIG / "sensors/simulation.yaml"


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    """Each topic's first message, and each device's first sample."""
    folder = tmp_path_factory.mktemp("sensors")
    cli("run", SENSORS, "--duration", 0.3, "--bag", folder / "bag")
    bag = read_bag(folder / "bag")
    found = {output.device: output.sample for output in reversed(run(SENSORS, 0.3))}
    return {topic: entries[0][2] for topic, entries in bag.items() if entries}, found, bag


def test_images(both):
    messages, sample = both[0], both[1]["camera"]
    for topic, encoding, pixels in (
        ("image_raw", "rgb8", sample.color),
        ("depth/image_raw", "32FC1", sample.depth_m),
        ("segmentation", "mono16", sample.segmentation),
    ):
        image = messages[f"/camera/{topic}"]
        assert (image.encoding, image.height, image.width) == (encoding, 240, 320)
        assert (image.step, image.data.tobytes()) == (pixels.strides[0], pixels.tobytes())
    jpeg = Image.open(io.BytesIO(messages["/camera/image_raw/compressed"].data))
    assert np.abs(np.asarray(jpeg, int) - sample.color).mean() < 2
    assert json.loads(messages["/camera/segmentation/labels"].data) == list(sample.labels)
    info = messages["/camera/camera_info"]
    assert (info.distortion_model, tuple(info.k), tuple(info.p)) == (
        "plumb_bob",
        sample.info.k,
        sample.info.p,
    )
    headers = [m.header for t, m in messages.items() if "camera" in t and "labels" not in t]
    assert {(h.frame_id, h.stamp.nanosec) for h in headers} == {("camera_optical", 200_000_000)}


def test_the_optical_frame_is_in_tf(both):
    from fibril_sim_py.core.math.rotations import rotate

    edges = {e.child_frame_id: e for _, _, m in both[2]["/tf_static"] for e in m.transforms}
    turn = edges["camera_optical"].transform.rotation
    axes = [rotate((turn.w, turn.x, turn.y, turn.z), axis) for axis in np.eye(3)]
    assert np.array(axes) == approx(np.array([(0, -1, 0), (0, 0, -1), (1, 0, 0)]))
    assert edges["camera_optical"].header.frame_id == "camera"
    assert edges["camera"].transform.translation.x == approx(0.12)


@pytest.mark.parametrize(("topic", "device"), [("/points", "lidar"), ("/camera/points", "camera")])
def test_a_cloud_s_fields_describe_its_data(both, topic, device):
    message, wanted = both[0][topic], both[1][device].points
    assert (message.height, message.width) == np.atleast_2d(wanted).shape
    assert message.row_step == message.width * message.point_step
    assert tuple(field.name for field in message.fields) == wanted.dtype.names
    for field in message.fields:
        kind = {field.UINT16: "<u2", field.FLOAT32: "<f4"}[field.datatype]
        values = np.ndarray(wanted.size, kind, message.data, field.offset, message.point_step)
        assert values.tobytes() == wanted[field.name].tobytes()


def test_the_small_sensors(both):
    messages, found, _ = both
    fix, sonar, force = messages["/gps/fix"], messages["/range"], messages["/wrench"].wrench.force
    assert (fix.latitude, fix.altitude) == (found["gps"].latitude_deg, found["gps"].altitude_m)
    assert (fix.status.status, fix.status.service, fix.position_covariance_type) == (0, 1, 2)
    assert fix.position_covariance[0] == approx(0.3**2 + 1.5**2)
    assert (sonar.range, sonar.max_range) == (found["sonar"].range_m, 4)
    assert sonar.field_of_view == approx(np.radians(10))
    assert (force.x, force.y, force.z) == found["mast"].force_n
    assert messages["/imu/mag"].magnetic_field.z == found["compass"].field_t[2]
    assert messages["/contact"].data is False


def test_rclpy_reads_every_message(both):
    pytest.importorskip("rclpy")
    from rclpy.serialization import deserialize_message

    from fibril_sim_py.messages.definitions import message_class

    for topic, entries in both[2].items():
        if entries and hasattr(theirs := entries[0][2], "header"):
            ours = deserialize_message(entries[0][1], message_class(theirs.__msgtype__))
            assert stamp_ns(ours) == stamp_ns(theirs), topic


def test_topics_can_be_renamed_or_left_out(manifest, tmp_path):
    topics = {"image_raw": "/rgb", "image_raw/compressed": None, "camera_info": "color/info"}
    config = {"device": "camera", "topic": "head", "topics": topics, "frame_id": "eye"}
    bridges = [{"id": "c", "type": "fibril_sim/camera", "config": config}]
    ros = write_yaml(tmp_path / "ros.yaml", {"version": 1, "bridges": bridges})
    path = manifest(camera(), **slider())
    cli("run", path, "--duration", 0.2, "--ros-config", ros, "--bag", tmp_path / "bag")
    bag = read_bag(tmp_path / "bag")
    assert bag.keys() - {"/clock", "/tf", "/tf_static"} == {"/rgb", "/head/color/info"}
    assert bag["/rgb"][0][2].header.frame_id == "eye"


def test_sensors_after_the_fact_see_what_they_would_have_seen(tmp_path):
    from support import ARENA, ARENA_ROS, arena

    added = [
        camera("base_link", images=["depth"], pose={"xyz_m": [0.2, 0, 0.1]}),
        lidar_3d("laser"),
    ]
    trace, bag = tmp_path / "t.mcap", tmp_path / "bag"
    cli("run", ARENA, "--duration", 0.5, "--ros-config", ARENA_ROS, "--trace", trace)
    changed = arena(tmp_path, devices=read_yaml(ARENA)["devices"] + added, inputs=[])
    cli("replay", trace, "--manifest", changed, "--bag", bag)
    live = run(changed, 0.5, overrides={"inputs": read_yaml(ARENA)["inputs"]})
    topics = read_bag(bag)
    for topic, wanted in (
        ("/camera/depth/image_raw", [sample.depth_data for sample in samples(live, "camera")]),
        ("/points", [output.sample.data for output in only(live, "cloud")]),
    ):
        assert [message.data.tobytes() for _, _, message in topics[topic]] == wanted != []


def test_large_messages_go_over_dds_and_ipc(manifest, graph, start_node, tmp_path):
    pytest.importorskip("iceoryx2")
    from sensor_msgs.msg import Image, PointCloud2

    from fibril_sim_py import CAMERA
    from fibril_sim_py.ipc import SimulationConnection

    name = f"eye-{tmp_path.stat().st_ino}"
    sensor = camera(images=["depth", "points"], width=640, height=480, rate_hz=5)
    path = manifest(sensor, world='<body name="cart"/>' + wall(1), runtime={"server_name": name})
    node = start_node(path, trace_path=tmp_path / "t.mcap")
    with SimulationConnection(name) as connection:
        sample = connection.output("camera", CAMERA).receive(60).sample
        receiver = connection.output("camera", CAMERA)
        while sample.depth_m is None:  # It was on its way before we came.
            sample = receiver.receive(60).sample
    assert sample.depth_m[240] == approx(1, abs=1e-4)
    images = graph.listen(Image, "camera/depth/image_raw")
    clouds = graph.listen(PointCloud2, "camera/points")
    graph.until(lambda: len(clouds) > 2 and len(images) > 2)
    assert (bytes(images[-1].data), bytes(clouds[-1].data)) == (
        sample.depth_data,
        sample.points_data,
    )
    node.finish(signal.SIGINT)
    assert "identical" in cli("replay", tmp_path / "t.mcap")


def test_the_demo_has_a_camera_behind_a_flag(graph, processes):
    from sensor_msgs.msg import CompressedImage

    from support import CLI

    demo = processes.start(*CLI, "demo", "--camera")
    pictures = graph.listen(CompressedImage, "camera/image_raw/compressed")
    picture = Image.open(io.BytesIO(graph.until(lambda: pictures)[0].data))
    assert picture.size == (640, 360)
    assert np.asarray(picture).std() > 20
    demo.finish(signal.SIGINT)
