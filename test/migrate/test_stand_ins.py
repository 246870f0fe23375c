"""A command that starts Gazebo's programs gets the stand-ins. A shell starts them here."""

import shlex
import sys

import pytest

from fibril_sim_py.stack.stand_ins.requests import RequestFolder
from fibril_sim_py.stack.stand_ins.worlds import of_gz_sim

from scenarios import rows
from support import CONFIG, cli, read_bag, read_yaml, write_yaml

pytestmark = pytest.mark.slow
EXAMPLE = CONFIG / "gazebo"
WORLD = f"gz sim -r -v 4 {EXAMPLE}/yard.sdf &"
CREATE = '"$lib/ros_gz_sim/create"'
BRIDGE = '"$lib/ros_gz_bridge/parameter_bridge"'
ROVER = f"{CREATE} -file {EXAMPLE}/rover.urdf.xacro -name rover -x 1"
TWIST, SCAN = "geometry_msgs/msg/Twist]gz.msgs.Twist", "sensor_msgs/msg/LaserScan[gz.msgs.LaserScan"
DESCRIBE = """
import pathlib, sys, rclpy, rclpy.qos as qos, std_msgs.msg as msg
rclpy.init(); node = rclpy.create_node("describer")
latched = qos.QoSProfile(depth=1, durability=qos.DurabilityPolicy.TRANSIENT_LOCAL)
sender = node.create_publisher(msg.String, "description", latched)
sender.publish(msg.String(data=pathlib.Path(sys.argv[1]).read_text()))
rclpy.spin(node)
"""


@pytest.fixture
def script(tmp_path, monkeypatch):
    """Gives the option that runs these lines."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def write(*lines, arguments=""):
        head = 'lib="${AMENT_PREFIX_PATH%%:*}/lib"'
        (tmp_path / "start.sh").write_text("\n".join([head, *lines, "wait"]))
        return "--launch", f"sh {tmp_path}/start.sh {arguments}"

    return write


def test_a_world_two_robots_and_a_bridge_are_imported_as_they_were_asked_for(script, tmp_path):
    urdf = (CONFIG / "demo/rover.urdf").read_text()
    (tmp_path / "plain.urdf").write_text(urdf)
    launch = script(
        WORLD,
        f"{shlex.join([sys.executable, '-c', DESCRIBE])} {tmp_path}/plain.urdf &",
        f"{CREATE} --ros-args -p topic:=description -p name:=second -p y:=2.0 -p Y:=1.0 &",
        f"{BRIDGE} /cmd_vel@{TWIST} lidar@{SCAN} --ros-args -r lidar:=front -r __ns:=/a &",
        "sleep 5",
        ROVER,
    )
    cli("import", *launch, "--out", tmp_path / "sim")
    robots = {r["id"]: r for r in read_yaml(tmp_path / "sim/simulation.yaml")["robots"]}
    assert robots["rover"]["pose"]["xyz_m"] == [1, 0, 0]
    assert robots["second"]["pose"]["xyz_m"] == [0, 2, 0]
    assert urdf.partition("<robot")[2][:99] in (tmp_path / "sim/second.urdf").read_text()
    topics = {b["config"]["topic"] for b in read_yaml(tmp_path / "sim/ros.yaml")["bridges"]}
    assert topics == {"cmd_vel", "a/front"}


def test_a_bridge_s_qos_overrides_are_obeyed_or_named(script, tmp_path):
    overrides = (
        "/lidar.publisher.durability:=transient_local",
        "/lidar.publisher.liveliness:=manual_by_topic",
        "/cmd_vel.subscription.reliability:=reliable",
        "/clock.publisher.depth:=1",
    )
    options = " ".join(f"-p qos_overrides.{override}" for override in overrides)
    more = "{qos_overrides./lidar.publisher.depth: 3, expand_gz_topic_names: False, odd: 1}"
    options += f" -p use_sim_time:=true -p \"bridge_params:='{more}'\""
    topics = f"/cmd_vel@{TWIST} /lidar@{SCAN} /clock@rosgraph_msgs/msg/Clock"
    launch = script(WORLD, f"{BRIDGE} {topics} --ros-args {options} &", ROVER)
    printed = cli("import", *launch, "--out", tmp_path / "sim")
    configs = [bridge["config"] for bridge in read_yaml(tmp_path / "sim/ros.yaml")["bridges"]]
    assert {config["topic"]: config["qos"] for config in configs} == {
        "lidar": {"durability": "transient_local", "depth": 3},
        "cmd_vel": {"reliability": "reliable"},
    }
    assert "the bridge's odd: we have no counterpart" in printed
    assert "left out: the QoS override publisher.liveliness" in printed
    assert printed.count("the QoS override") == 2  # The other is that of /clock.


@pytest.mark.release
def test_a_scenario_adds_to_the_launch_files_world_and_a_seed_repeats(script, tmp_path):
    launch = script(
        WORLD, f"{BRIDGE} /cmd_vel@{TWIST} /lidar@{SCAN} --ros-args -r lidar:=front &", ROVER
    )
    ahead = {
        "publish": "/cmd_vel",
        "type": "geometry_msgs/msg/Twist",
        "message": {"linear": {"x": 0.5}},
    }
    goal = {"frame": "base_footprint", "xyz_m": [1.5, 0], "within_m": 0.1, "by_s": 9}
    keys = {
        "objects": [{"id": "post", "cylinder_m": [0.1, 1], "pose": {"xyz_m": [1, 1, 0.5]}}],
        "mission": [ahead],
        "expect": [{"type": "fibril_sim/reaches", "config": goal}],
    }
    given = write_yaml(tmp_path / "s.yaml", keys), "--duration", 9, "--until-met", *launch
    printed = cli("run", *given, "--bag", tmp_path / "bag", "--trace", tmp_path / "t.mcap")
    assert printed.count('lost: sensor "barometer"') == 1
    assert min(read_bag(tmp_path / "bag")["/front"][0][2].ranges) == pytest.approx(0.9, abs=0.05)
    cli("sweep", *given, "--seeds", 1, "--keep-traces", "--out", tmp_path / "out")
    swept = tmp_path / "out" / rows(tmp_path / "out")[0]["trace"]
    assert "identical" in cli("trace", "diff", tmp_path / "t.mcap", swept)


def test_with_a_manifest_of_its_own_the_stand_ins_only_answer(script, tmp_path):
    launch = script("gz sim absent.sdf &", f"{CREATE} -topic nowhere", f"{BRIDGE} &")
    keys = {"include": [str(CONFIG / "demo/simulation.yaml")], "stack": {"expect_commands": False}}
    assert "completed" in cli(
        "run", write_yaml(tmp_path / "s.yaml", keys), "--duration", 1, *launch
    )


@pytest.mark.release
def test_a_grid_that_changes_the_world_is_refused(script, tmp_path):
    launch = script(WORLD, f"{ROVER} -y $1", arguments="{y}")
    sweep = "sweep", "--duration", 1, "--seeds", 1, "--grid", "y=0,1", "--out", tmp_path / "out"
    assert "{y} changes what the launch file asks" in cli(*sweep, *launch, status=2)


@pytest.mark.release(but=3)
@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([WORLD, f"{CREATE} -topic silent"], "create got no model on /silent"),
        (["gz topic -l"], "`gz topic` needs Gazebo itself"),
        (["sleep 1000"], "starts no Gazebo"),
        (["gz sim shapes.sdf &"], 'there is no world "shapes.sdf"'),
        ([WORLD, WORLD], "two Gazebo servers"),
        ([WORLD, f"{BRIDGE} scan &"], "TOPIC@ROS_TYPE"),
        ([WORLD, f"{CREATE} -file absent.urdf"], "absent.urdf"),
        ([WORLD, f"{ROVER} -y left"], "-y must be a number"),
    ],
)
def test_what_we_lack_is_named_and_hangs_nothing(script, lines, message):
    assert message in cli("run", "--duration", 1, *script(*lines), status=2)


@pytest.mark.slow(but=2)
@pytest.mark.parametrize("option", ["--render-engine=ogre", "--render-engine-gui ogre"])
def test_an_option_with_a_value_does_not_hide_the_world(tmp_path, option):
    world = str(EXAMPLE / "yard.sdf")
    folder = RequestFolder(tmp_path)
    folder.start()
    assert of_gz_sim(["sim", *option.split(), world], folder).path == world
    assert of_gz_sim(["sim", world, *option.split()], folder).path == world
