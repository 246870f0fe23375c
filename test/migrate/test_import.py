"""`fibril-sim import`. The topics that are expected are those that each Gazebo gives such a file."""

import math
import shlex
import shutil

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image
from sdf import box, include, joint, link, model, tag, tags, write_sdf, write_world

from fibril_sim_py import load_plan
from fibril_sim_py.files.yaml_document import Document
from fibril_sim_py.migrate.draft import Entry, Holder, Part
from fibril_sim_py.migrate.texts import manifest_text

from support import CONFIG, cli, device, read_bag, read_yaml, run, samples, write_yaml

EXAMPLE = CONFIG / "gazebo"
WHEELS = {"left_joint": "left_wheel_joint", "right_joint": "right_wheel_joint"}
WALL = model("wall", link("l", box("0.2 20 4")), static=True, pose="3.1 0 2 0 0 0")
FAN = {"samples": 91, "min_angle": -0.9, "max_angle": 0.9}
RAYS = {"scan": {"horizontal": FAN}, "range": {"min": 0.1, "max": 10}}
RINGS = RAYS | {
    "scan": {"horizontal": FAN, "vertical": {"samples": 3, "min_angle": 0, "max_angle": 0.2}}
}
LENS = {"horizontal_fov": 1, "image": {"width": 32, "height": 24}}


def gz(system, **settings):
    name = "".join(word.title() for word in system.split("-"))
    return tag(
        "plugin",
        tags(**settings),
        filename=f"gz-sim-{system}-system",
        name=f"gz::sim::systems::{name}",
    )


def classic(kind, *inside, **settings):
    return tag("plugin", *inside, tags(**settings), filename=f"libgazebo_ros_{kind}.so", name=kind)


def sensor(kind, *inside, on="laser", name="s", **settings):
    own = tag("sensor", *inside, tags(**{"update_rate": 10} | settings), name=name, type=kind)
    return tag("gazebo", own, reference=on)


def route(ros, gazebo, kind):
    return {"ros_topic_name": ros, "gz_topic_name": gazebo, "ros_type_name": kind}


class Project:
    def __init__(self, folder):
        self.folder, self.out = folder, folder / "sim"

    def imported(self, *extensions, world=(WALL,), routes=None, options=(), robot=True):
        """The demo's rover with these tags. Gives the report."""
        options = [
            write_world(self.folder / "w.sdf", *world, tags(physics={"max_step_size": 0.002})),
            *options,
        ]
        if robot:
            inside = "".join(e if e.startswith("<gazebo") else tag("gazebo", e) for e in extensions)
            urdf = (CONFIG / "demo/rover.urdf").read_text().replace("</robot>", f"{inside}</robot>")
            (self.folder / "r.urdf").write_text(urdf)
            options += ["--robot", self.folder / "r.urdf"]
        if routes:
            options += ["--bridge", write_yaml(self.folder / "bridge.yaml", routes)]
        return cli("import", *options, "--out", self.out)

    def manifest(self, *devices, **commands):
        keys = read_yaml(self.out / "simulation.yaml")
        keys["devices"] = [*keys.get("devices", ()), *devices]
        inputs = [{"at_s": 0, "device": name, "value": value} for name, value in commands.items()]
        return write_yaml(
            self.out / "driven.yaml", keys | {"inputs": inputs or keys.get("inputs", [])}
        )

    def messages(self, seconds=0.5, **commands):
        files = self.manifest(**commands), "--ros-config", self.out / "ros.yaml"
        cli("run", *files, "--duration", seconds, "--bag", self.folder / "bag")
        bag = read_bag(self.folder / "bag")
        return {topic: [m for *_, m in each] for topic, each in bag.items() if topic != "/clock"}

    def command_topics(self):
        bridges = read_yaml(self.out / "ros.yaml")["bridges"]
        return [entry["config"]["topic"] for entry in bridges if entry["type"].endswith("_command")]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def xyz(cloud):
    return np.frombuffer(cloud.data.tobytes(), "f4").reshape(-1, cloud.point_step // 4)[:, :3]


def edges(messages):
    return {(t.header.frame_id, t.child_frame_id) for m in messages for t in m.transforms}


def test_new_gazebos_topics_go_through_the_bridge_file(project):
    drive = gz(
        "diff-drive",
        **WHEELS,
        frame_id="odom",
        child_frame_id="base_footprint",
        max_linear_velocity=0.4,
    )
    noise = {"x": {"noise": {"stddev": 0.02, "mean": 0.5}}}
    scoped = "/world/w/model/any/link/base_footprint/sensor/s/imu"
    routes = [
        route("base/cmd_vel", "/model/any/cmd_vel", "geometry_msgs/msg/Twist"),
        route("wheel/odom", "/model/any/odometry", "nav_msgs/msg/Odometry"),
        route("/tf", "/model/any/tf", "tf2_msgs/msg/TFMessage"),
        route("imu/data", scoped, "sensor_msgs/msg/Imu"),
        route("cloud", "lidar/points", "sensor_msgs/msg/PointCloud2"),
        route("battery", "battery", "sensor_msgs/msg/BatteryState"),
    ]
    report = project.imported(
        drive,
        gz("joint-state-publisher", topic="joints", update_rate=20),
        sensor("imu", on="imu_link", update_rate=2000, imu={"angular_velocity": noise}),
        sensor("gpu_lidar", name="lidar", topic="lidar", gz_frame_id="velodyne", lidar=RINGS),
        sensor("altimeter", name="high"),
        tag("plugin", name="mine", filename="libmine.so"),
        routes=routes,
    )
    carried, lost = report.split("lost:\n")
    assert "2000 Hz is above the physics rate, so it gets 500 Hz" in carried
    for name in ('"high" (altimeter)', "libmine.so", 'bridge entry "battery"'):
        assert name in lost
        assert name in (project.out / "simulation.yaml").read_text()
    assert project.command_topics() == ["base/cmd_vel"]
    topics = project.messages(1, base={"vx_mps": 1})
    counts = {"/wheel/odom": 50, "/tf": 50, "/imu/data": 500, "/cloud": 10, "/joints": 20}
    assert {topic: len(messages) for topic, messages in topics.items()} == counts
    assert edges(topics["/tf"]) == {("odom", "base_footprint")}
    assert topics["/wheel/odom"][-1].twist.twist.linear.x == pytest.approx(0.4, abs=0.01)
    rolling = [m.angular_velocity.x for m in topics["/imu/data"][200:]]
    assert (np.mean(rolling), np.std(rolling)) == pytest.approx((0.5, 0.02), abs=0.004)
    cloud = topics["/cloud"][0]
    x, y, _ = xyz(cloud).T
    assert (cloud.header.frame_id, cloud.width) == ("velodyne", 3 * 91)
    assert np.unique(np.arctan2(y, x).round(3)) == pytest.approx(
        np.linspace(-0.9, 0.9, 91), abs=1e-3
    )


def test_a_namespace_reaches_the_topics_and_tf(tmp_path):
    shutil.copytree(CONFIG / "demo", tmp_path / "demo")
    robot = shutil.copytree(EXAMPLE, tmp_path / "gazebo") / "rover.urdf.xacro"
    robot.write_text(
        robot.read_text()
        .replace("topic>", "topic>$(arg ns)/")
        .replace("topic>$(arg ns)/\n", "topic>\n")
        .replace("$(arg ns)/</sensor>", "</sensor>")
    )
    options = "--robot", robot, "--bridge", EXAMPLE / "bridge.yaml", "--xacro-arg", "ns=left"
    cli("import", *options, "--out", (project := Project(tmp_path)).out)
    assert project.messages().keys() == {"/left/odom", "/left/scan", "/left/tf"}


def test_a_gazebo_cloud_has_x_forwards_and_its_images_are_optical(project):
    camera = LENS | {"optical_frame_id": "eye_optical", "clip": {"near": 0.1, "far": 5}}
    project.imported(
        sensor("rgbd_camera", topic="eye", gz_frame_id="eye", camera=camera),
        sensor("camera", name="a", topic="front", camera=LENS | {"distortion": {"k1": -0.1}}),
        sensor("camera", name="b", topic="rear", camera=LENS),
    )
    topics = project.messages(0.2)
    images = {"/eye/image", "/front", "/rear"}
    infos = {"/eye/camera_info", "/camera_info", "/rear/camera_info"}
    assert topics.keys() == {
        *images,
        *(f"{i}/compressed" for i in images),
        *infos,
        "/eye/depth_image",
        "/eye/points",
    }
    depth, cloud = topics["/eye/depth_image"][0], topics["/eye/points"][0]
    assert (depth.header.frame_id, cloud.header.frame_id) == ("eye_optical", "eye")
    x, y, z = xyz(cloud)[0]  # The top left pixel.
    assert (x, y / x, z / y) == pytest.approx((2.9, math.tan(0.5) * 31 / 32, 23 / 31), abs=0.11)
    assert topics["/camera_info"][0].d[0] == -0.1


def test_classics_namespaces_and_remappings_apply(project):
    def ros(*rules):
        return tag("ros", tags(namespace="/bot"), *(tags(remapping=rule) for rule in rules))

    report = project.imported(
        classic("diff_drive", ros("cmd_vel:=go", "odom:=/truth"), **WHEELS, publish_odom="true", publish_odom_tf="true", update_rate=20, odd=1),
        classic("joint_state_publisher", ros(), joint_name="left_wheel_joint", update_rate=10),
        classic("p3d", ros("odom:=p3d"), body_name="base_link", update_rate=10),
        sensor("ray", classic("ray_sensor", ros("~/out:=scan"), output_type="sensor_msgs/LaserScan"), classic("ray_sensor", ros("~/out:=near"), output_type="sensor_msgs/Range"), ray=RAYS),
        sensor("imu", classic("imu_sensor", ros(), frame_name="gyro"), on="imu_link"),
        sensor("depth", classic("camera", ros("eye/points:=cloud"), camera_name="eye"), camera=LENS),
        sensor("gps", classic("gps_sensor", ros("~/out:=fix"))),
        tag("gazebo", tags(mu1=0.4, mu2=0.4, kp=1e6), reference="left_wheel"),
        '<gazebo reference="right_wheel"><mu1 value="0.3"/><mu2 value="0.3"/></gazebo>',
        options=("--pose", 1, 0, 0, 0),
    )  # fmt: skip
    assert "left out: <odd>" in report
    assert "<kp> in <gazebo>" in report
    assert read_yaml(project.out / "simulation.yaml")["robots"][0]["friction"] == {
        "left_wheel": 0.4,
        "right_wheel": 0.3,
    }
    assert project.command_topics() == ["bot/go"]
    topics = project.messages()
    eye = (
        "image_raw",
        "image_raw/compressed",
        "camera_info",
        "depth/image_raw",
        "depth/camera_info",
    )
    own = ("joint_states", "p3d", "scan", "near", "imu_sensor/out", "cloud", "fix")
    assert topics.keys() == {
        "/truth",
        "/tf",
        *(f"/bot/{t}" for t in own),
        *(f"/bot/eye/{t}" for t in eye),
    }
    assert topics["/truth"][-1].pose.pose.position.x == pytest.approx(1, abs=1e-3)  # In the world.
    assert topics["/bot/imu_sensor/out"][0].header.frame_id == "gyro"
    assert topics["/bot/near"][-1].range == pytest.approx(
        topics["/bot/scan"][-1].ranges[45], abs=1e-3
    )


def test_the_tags_of_ros_1_name_the_topics(project):
    drive = {
        "leftJoint": "left_wheel_joint",
        "rightJoint": "right_wheel_joint",
        "odometrySource": "encoder",
    }
    project.imported(
        classic(
            "diff_drive", **drive, commandTopic="go", odometryTopic="wheels", robotNamespace="old"
        ),
        sensor("ray", classic("laser", topicName="/base_scan", frameName="hokuyo"), ray=RAYS),
        options=("--pose", 1, 0, 0, 0),
    )
    topics = project.messages()
    assert (project.command_topics(), topics.keys()) == (
        ["old/go"],
        {"/old/wheels", "/tf", "/base_scan"},
    )
    assert topics["/old/wheels"][-1].pose.pose.position.x == pytest.approx(0, abs=1e-3)
    assert topics["/base_scan"][0].header.frame_id == "hokuyo"


def vehicle(name, plugin, steers=False, y_m=0, yaw_rad=0):
    parts = [link("body", box("0.8 0.3 0.1"), pose="0 0 0.2 0 0 0", mass_kg=10)]
    for corner, x_m, side_m in (
        ("fl", 0.3, 0.25),
        ("fr", 0.3, -0.25),
        ("bl", -0.3, 0.25),
        ("br", -0.3, -0.25),
    ):
        above, pose = "body", f"{x_m} {side_m} 0.1"
        if steers and x_m > 0:
            above = f"{corner}_hub"
            parts += [link(above, box("0.02 0.02 0.02"), pose=f"{pose} 0 0 0", mass_kg=0.5)]
            limit = tags(axis={"xyz": "0 0 1", "limit": {"lower": -0.7, "upper": 0.7}})
            parts += [joint(f"{corner}_steer", "revolute", "body", above, limit)]
        tyre = tags(cylinder={"radius": 0.1, "length": 0.05})
        parts += [link(f"{corner}_wheel", tyre, pose=f"{pose} {-math.pi / 2} 0 0", mass_kg=1)]
        parts += [joint(corner, "revolute", above, f"{corner}_wheel")]
    return model(name, *parts, plugin, pose=f"0 {y_m} 0 0 0 {yaw_rad}")


def test_each_vehicle_in_a_world_obeys_its_own_topic(project):
    corners = {
        "front_left_joint": "fl",
        "front_right_joint": "fr",
        "back_left_joint": "bl",
        "back_right_joint": "br",
    }
    steering = {"left_steering_joint": "fl_steer", "right_steering_joint": "fr_steer"}
    vehicles = (
        vehicle(
            "car", gz("ackermann-steering", left_joint="bl", right_joint="br", **steering), True
        ),
        vehicle("crab", gz("mecanum-drive", **corners), y_m=5),
        vehicle("puck", classic("planar_move"), y_m=10),
    )
    project.imported(world=vehicles, robot=False)
    assert project.command_topics() == ["cmd_vel", "model/car/cmd_vel", "model/crab/cmd_vel"]
    twists = {"car": (0.5, 0, 0.3), "crab": (0, 0.3, 0), "puck": (0.2, -0.2, 0)}
    keys = [
        dict(zip(("vx_mps", "vy_mps", "wz_radps"), twist, strict=True)) for twist in twists.values()
    ]
    truths = [
        device(name, "body_odometry", robot=name, frame="body", rate_hz=10) for name in twists
    ]
    commands = dict(zip(("base", "base_2", "base_3"), keys, strict=True))
    outputs = run(project.manifest(*truths, **commands), 2)
    for name, (vx, vy, wz) in twists.items():
        last = samples(outputs, name)[-1]
        made = *last.linear_velocity_mps[:2], last.angular_velocity_radps[2]
        assert made == pytest.approx((vx, vy + 0.3 * wz, wz), abs=0.02), name  # Ahead of the axle.
    frames = {("car/odom", "car/body"), ("crab/odom", "crab/body"), ("odom", "base_footprint")}
    assert edges(project.messages(0.2)["/tf"]) == frames


def test_a_pose_replaces_the_models_own(project):
    robot = write_sdf(project.folder / "m.sdf", vehicle("car", "", y_m=3, yaw_rad=1))
    project.imported(robot=False, options=("--robot", robot, "--pose", -1, 2, 0, -0.5))
    truth = device("truth", "body_odometry", frame="body", rate_hz=10)
    last = samples(run(project.manifest(truth), 0.2), "truth")[-1]
    assert last.position_m == pytest.approx((-1, 2, 0.2), abs=2e-3)
    assert last.orientation_wxyz == pytest.approx((math.cos(0.25), 0, 0, -math.sin(0.25)), abs=1e-3)


def test_a_joints_sensor_and_controller(project):
    scale = tag("sensor", tags(topic="load", update_rate=10), name="scale", type="force_torque")
    weight = link("l", pose="0 0 3 0 0 0", mass_kg=2)
    holding = gz("joint-position-controller", joint_name="j", topic="angle", initial_position=0.4)
    crane = model(
        "crane",
        weight,
        joint("j", "revolute", "world", "l", scale),
        holding,
        gz("joint-state-publisher"),
    )
    project.imported(world=[crane], robot=False)
    topics = project.messages(2)
    assert project.command_topics() == ["angle"]
    assert topics["/joint_states"][-1].position[0] == pytest.approx(0.4, abs=0.005)
    assert topics["/load"][-1].wrench.force.z == pytest.approx(-2 * 9.8, abs=0.01)  # On the parent.


def test_a_device_that_the_loader_refuses_is_lost_with_the_reason(project):
    drive = gz("diff-drive", **WHEELS | {"left_joint": "left_weel_joint"})
    report = project.imported(
        drive, sensor("imu", on="nowhere"), sensor("gpu_lidar", topic="scan", lidar=RAYS)
    )
    assert 'did you mean "left_wheel_joint"' in report.partition("lost:")[2]
    assert 'no link "nowhere"' in report.partition("lost:")[2]
    assert project.messages().keys() == {"/scan"}


def test_an_actor_keeps_its_timetable_and_a_whole_turn_is_adjusted(project):
    options = "--robot", EXAMPLE / "rover.urdf.xacro", "--out", project.out
    assert "it spans a whole turn" in cli("import", EXAMPLE / "yard.sdf", *options)
    outputs = run(project.manifest(device("w", "body_odometry", frame="walker", rate_hz=2)), 14)
    y_m = {
        (index + 1) / 2: sample.position_m[1] for index, sample in enumerate(samples(outputs, "w"))
    }
    assert [y_m[t] for t in (1, 6, 6.5, 10, 14)] == pytest.approx([-2, 3, 3, 0, -2], abs=1e-6)


def test_the_files_run_from_anywhere_with_no_variable_and_can_be_moved(tmp_path, monkeypatch):
    top = tmp_path / "my project #1"
    write_sdf(top / "a/b/c/d/e/shelf/crate/model.sdf", model("crate", link("l"), static=True))
    world = write_world(top / "worlds/w.sdf", include("model://crate"))
    with monkeypatch.context() as patch:
        patch.setenv("GZ_SIM_RESOURCE_PATH", str(top / "a/b/c/d/e/shelf"))
        cli("import", "w.sdf", "--out", "../sim", cwd=world.parent)
    moved = top.rename(tmp_path / "moved")
    assert "completed" in cli("run", moved / "sim/simulation.yaml", "--duration", 0.1, cwd="/")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "give a world, or --robot"),
        ((EXAMPLE / "rover.urdf.xacro",), "a robot goes after --robot"),
        (("--robot", EXAMPLE / "yard.sdf"), "is a world"),
        (("--robot", "a.urdf", "--robot", "b.urdf"), "give one --robot"),
        ((EXAMPLE / "yard.sdf", "--pose", 0, 0, 0, 0), "needs --robot"),
        ((EXAMPLE / "yard.sdf", "--bridge", CONFIG / "demo/ros.yaml"), "a list of topics"),
        ((EXAMPLE / "yard.sdf", "--without", "shad"), 'did you mean "shed"'),
    ],
)
def test_a_mistake_gets_a_clear_error_and_writes_nothing(tmp_path, arguments, message):
    assert message in cli("import", *arguments, "--out", tmp_path / "sim", status=2)
    assert not (tmp_path / "sim").exists()


def test_all_that_is_missing_is_named_at_once_and_can_be_left_out(project):
    def saved(name, source):
        return model(name, link("l", tags(mesh={"uri": f"model://{source}/a.dae"})), static=True)

    things = (
        saved("Cone", "cone"),
        saved("Cone_0", "cone"),
        saved("Bin", "bin"),
        include("model://cafe"),
    )
    world = write_world(project.folder / "w.sdf", WALL, *things)
    printed = cli("import", world, "--without", "cafe", "--out", project.out, status=2)
    assert 'no model "cone"' in printed
    assert "Missing too, 1 model: bin." in printed
    assert 'model "bin": its files' in cli(
        "import", world, "--without-missing", "--out", project.out
    )
    assert read_yaml(project.out / "simulation.yaml")["model"]["without"] == ["cafe", "cone", "bin"]
    assert load_plan(project.out / "simulation.yaml").model.body("wall::l").geomnum == 2


def test_a_named_topic_goes_before_a_default_and_the_truth_is_the_models(project):
    drive = gz("diff-drive", left_joint="bl", right_joint="br")
    robot = write_sdf(
        project.folder / "m.sdf",
        vehicle("car", drive + gz("odometry-publisher", odom_topic="odom")),
    )
    report = project.imported(
        robot=False, options=("--robot", robot, "--pose", 1, 0, 0, 0, "--xacro-arg", "a=b")
    )
    assert 'no xacro file has an argument "a"' in report
    place = project.messages()["/odom"][-1].pose.pose.position
    assert (place.x, place.z) == pytest.approx((1, 0), abs=2e-3)


def test_it_replaces_the_users_files_only_when_told_to(tmp_path):
    (tmp_path / "ros.yaml").write_text("mine")
    assert "--overwrite" in cli("import", EXAMPLE / "yard.sdf", "--out", tmp_path, status=2)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
    cli("import", EXAMPLE / "yard.sdf", "--out", tmp_path, "--overwrite")
    assert read_yaml(tmp_path / "ros.yaml")["version"] == 1


# No XML or YAML file that a project is read from can hold a NUL.
TEXTS = st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=150) | st.sampled_from(
    ["no", "1e3", ".5", "-", "...", "a: b", "~"]
)
NUMBERS = st.floats(-1e9, 1e9).map(lambda number: float(f"{number:.12g}"))


@given(
    TEXTS,
    st.dictionaries(
        st.text("ab:# ", min_size=1, max_size=9), TEXTS | NUMBERS | st.lists(TEXTS | NUMBERS)
    ),
)
@example(":0", {":a": ["?a"]})
def test_a_projects_text_stays_text_in_the_manifest(text, config):
    entry = Entry(text, notes=[f"a{text}"], lost=text)
    part = Part("a", "imu", config, Holder(None, ""), entry)
    written = Document.parse(manifest_text({"model": {"path": text}}, [part], [entry]), "it").data
    assert written == {
        "model": {"path": text},
        "devices": [device("a", "imu") | {"config": config}],
    }


def test_an_actor_is_not_in_the_way_where_it_never_stands(tmp_path):
    files = CONFIG / "gazebo/yard.sdf", "--robot", CONFIG / "gazebo/rover.urdf.xacro"
    assert "warning" not in cli("import", *files, "--out", tmp_path)


def test_inspect_raises_no_alarm_about_what_an_import_has_made(tmp_path):
    robot = CONFIG / "gazebo/rover.urdf.xacro"
    assert "until `fibril-sim import`" in cli("inspect", robot)
    cli("import", CONFIG / "gazebo/yard.sdf", "--robot", robot, "--out", tmp_path)
    assert "no findings" in cli("inspect", tmp_path / "simulation.yaml")


def test_the_plugin_that_names_tf_gets_the_transform(project):
    truth = gz(
        "odometry-publisher", tf_topic="/tf", odom_frame="world", robot_base_frame="base_link"
    )
    project.imported(gz("diff-drive", **WHEELS), truth)
    assert edges(project.messages(0.2)["/tf"]) == {("world", "base_link")}


def test_a_wrong_wheel_radius_is_followed_with_a_note(project):
    assert "wheel_radius_m" in project.imported(gz("diff-drive", **WHEELS, wheel_radius=0.03))
    truth = device("truth", "body_odometry", frame="base_link", rate_hz=10)
    made = samples(run(project.manifest(truth, base={"vx_mps": 0.2}), 1), "truth")[-1]
    assert made.linear_velocity_mps[0] == pytest.approx(0.4, abs=0.01)


def test_a_run_is_refused_once_a_sensors_rate_has_changed(project):
    project.imported(sensor("imu"))
    robot, run_it = (
        project.folder / "r.urdf",
        ("run", project.out / "simulation.yaml", "--duration", 0.1),
    )
    robot.write_text(
        robot.read_text().replace("<update_rate>", "<!-- In hertz. -->\n<update_rate>")
    )
    cli(*run_it)
    robot.write_text(robot.read_text().replace("<update_rate>10", "<update_rate>20"))
    again = cli(*run_it, status=2).partition("&& fibril-sim ")[2]
    cli(*shlex.split(again))
    assert "s: 2 outputs" in cli(*run_it)


def test_a_pose_publisher_gives_the_true_poses(project):
    plugin = gz("pose-publisher", publish_model_pose="true", publish_link_pose="false")
    routes = [route("/truth", "/model/rover/pose", "tf2_msgs/msg/TFMessage")]
    project.imported(plugin, routes=routes, options=("--pose", 1, 2, 0, 0))
    [made] = project.messages(0.2)["/truth"][-1].transforms
    assert (made.header.frame_id, made.child_frame_id) == ("w", "rover")
    place = made.transform.translation
    assert (place.x, place.y) == pytest.approx((1, 2), abs=0.002)


def test_a_detachable_joint_holds_until_it_is_told_to_let_go(project):
    hook = gz("detachable-joint", parent_link="l", child_model="load", child_link="l")
    crane = model("crane", link("l", box("0.1 0.1 0.1")), hook, static=True, pose="0 0 3 0 0 0")
    load = model("load", link("l", box("0.2 0.2 0.2"), mass_kg=5), pose="0 0 2 0 0 0")
    project.imported(world=(crane, load), robot=False)
    assert sorted(project.command_topics()) == [
        f"model/crane/detachable_joint/{verb}" for verb in ("attach", "detach")
    ]
    truth = device("truth", "body_odometry", frame="load::l", rate_hz=10)
    for attached, height_m in ((True, 2), (False, 0.1)):
        path = project.manifest(truth, load_coupling={"attached": attached})
        assert samples(run(path, 1.5), "truth")[-1].position_m[2] == pytest.approx(
            height_m, abs=0.005
        )


def test_wheels_that_grip_in_one_direction_get_rollers(project):
    text = vehicle("crab", gz("joint-state-publisher"))
    for corner, side in (("fl", -1), ("fr", 1), ("bl", 1), ("br", -1)):
        grip = tag("fdir1", f"1 {side} 0", **{"gz:expressed_in": "body"})
        surface = tags(surface={"friction": {"ode": tags(mu=1, mu2=0) + grip}})
        head, name, rest = text.partition(f'name="{corner}_wheel"')
        text = head + name + rest.replace("</collision>", f"{surface}</collision>", 1)
    project.imported(world=(text,), robot=False)
    spins = {"fl": -3, "fr": 3, "bl": 3, "br": -3}
    wheels = device("wheels", "joint_drive", joints=list(spins), mode="velocity")
    truth = device("truth", "body_odometry", frame="body", rate_hz=10)
    made = samples(run(project.manifest(wheels, truth, wheels={"targets": spins}), 1), "truth")[-1]
    assert made.linear_velocity_mps[:2] == pytest.approx((0, 0.3), abs=0.01)


def test_planar_move_sends_odometry_at_its_own_default_rate(project):
    project.imported(classic("planar_move"))
    assert len(project.messages(1)["/odom"]) == 20


def test_a_geotiff_keeps_its_heights(tmp_path):
    heights = np.full((5, 5), -0.98, "f4")
    heights[0, 0] = 2
    Image.fromarray(heights).save(tmp_path / "dem.tif")
    terrain = tags(heightmap={"uri": "dem.tif", "size": "20 20 2.98"})
    ball = model(
        "ball",
        link("l", tags(sphere={"radius": 0.1}), mass_kg=1),
        gz("odometry-publisher", dimensions=3),
    )
    world = write_world(
        tmp_path / "w.sdf", model("t", link("l", terrain), static=True), ball, ground=False
    )
    cli("import", world, "--out", tmp_path / "sim")
    rest = samples(run(tmp_path / "sim/simulation.yaml", 1.5), "odom")[-1]
    assert rest.position_m[2] == pytest.approx(-0.88, abs=0.005)


def test_a_lidars_scan_and_cloud_are_each_reported_with_their_own_device(project):
    routes = [
        route("scan", "lidar", "sensor_msgs/msg/LaserScan"),
        route("cloud", "lidar/points", "sensor_msgs/msg/PointCloud2"),
    ]
    report = project.imported(sensor("gpu_lidar", topic="lidar", lidar=RINGS), routes=routes)
    assert 'bridge entry "scan" -> s\n' in report
    assert 'bridge entry "cloud" -> s_2\n' in report


def test_a_controller_of_a_robot_in_the_world_can_be_left_out(project):
    states = {"ros__parameters": {"type": "joint_state_broadcaster/JointStateBroadcaster"}}
    write_yaml(project.folder / "c.yaml", {"first": states, "second": states})
    plugin = tag("plugin", tags(parameters="c.yaml"), filename="gz_ros2_control-system", name="c")
    project.imported(world=[vehicle("car", plugin)], options=["--without", "first"], robot=False)
    keys = read_yaml(project.out / "simulation.yaml")
    assert [entry["id"] for entry in keys["devices"]] == ["second"]
