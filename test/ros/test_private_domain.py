"""No command of a test reaches a robot, however the shell has set DDS up. All is on loopback."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from fibril_sim_py.ros.env import private_domain

from support import ARENA, run_pytest

pytest.importorskip("rclpy")

ROBOT = """
import rclpy
from geometry_msgs.msg import Twist
rclpy.init()
node = rclpy.create_node("robot")
node.create_subscription(Twist, "cmd_vel", lambda twist: print("moved", twist.linear.x), 10)
rclpy.spin(node)
"""
SENDER = """
import sys, rclpy
from geometry_msgs.msg import Twist, Vector3
rclpy.init()
node = rclpy.create_node("sender")
publisher = node.create_publisher(Twist, "cmd_vel", 10)
node.create_timer(0.02, lambda: publisher.publish(Twist(linear=Vector3(x=float(sys.argv[1])))))
rclpy.spin(node)
"""
TEST = f"""
import sys, rclpy
def test(fibril_sim):
    sim = fibril_sim.start_live({str(ARENA)!r}, overrides={{"inputs": []}})
    sim.launch([sys.executable, "-c", {SENDER!r}, "-0.5"])
    sim.wait_for_peers("cmd_vel")
    sim.run_until(lambda: sim.pose("base_link").xyz_m[0] < -0.5, timeout_s=60)
"""
PROFILE = """<dds><profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
<transport_descriptors><transport_descriptor><transport_id>loop</transport_id><type>UDPv4</type>
  <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>
</transport_descriptor></transport_descriptors>
<participant profile_name="client" is_default_profile="true"><rtps>
<useBuiltinTransports>false</useBuiltinTransports>
<userTransports><transport_id>loop</transport_id></userTransports><builtin><discovery_config>
  <discoveryProtocol>CLIENT</discoveryProtocol><discoveryServersList>
  <RemoteServer prefix="44.53.00.5f.45.50.52.4f.53.49.4d.41"><metatrafficUnicastLocatorList>
    <locator><udpv4><address>127.0.0.1</address><port>{port}</port></udpv4></locator>
  </metatrafficUnicastLocatorList></RemoteServer></discoveryServersList>
</discovery_config></builtin></rtps></participant></profiles></dds>"""


@pytest.fixture
def server_port(processes):
    folders = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    if not (program := shutil.which("fast-discovery-server", path=folders)):
        pytest.skip("Fast DDS's discovery server is not installed")
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    libraries = [str(Path(program).parents[1] / "lib"), os.environ.get("LD_LIBRARY_PATH")]
    environment = os.environ | {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, libraries))}
    server = processes.start(program, "-i", 0, "-l", "127.0.0.1", "-p", port, env=environment)
    server.wait_for_output("running")
    return port


@pytest.mark.release
@pytest.mark.parametrize("way", ["server", "profile", "profile in the folder"])
def test_a_robot_under_a_discovery_server_hears_nothing(
    domain, server_port, processes, tmp_path, monkeypatch, way
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SKIP_DEFAULT_XML_FILE")
    if way == "server":
        monkeypatch.setenv("ROS_DISCOVERY_SERVER", f"127.0.0.1:{server_port}")
    elif way == "profile":
        Path("client.xml").write_text(PROFILE.format(port=server_port))
        monkeypatch.setenv("FASTRTPS_DEFAULT_PROFILES_FILE", "client.xml")
    else:
        Path("DEFAULT_FASTRTPS_PROFILES.xml").write_text(PROFILE.format(port=server_port))
    robot = processes.python(ROBOT)
    with private_domain._lease() as other_domain:  # Without our guard, a domain keeps nothing in.
        processes.python(SENDER, 1, env=os.environ | {"ROS_DOMAIN_ID": str(other_domain)})
        robot.wait_for_output("moved 1.0")
        Path("test_mine.py").write_text(TEST)
        assert "1 passed" in run_pytest(tmp_path)
    assert "moved -0.5" not in robot.output


@pytest.mark.release
def test_profiles_that_the_process_has_already_taken_are_refused(
    domain, server_port, tmp_path, monkeypatch
):
    (tmp_path / "client.xml").write_text(PROFILE.format(port=server_port))
    monkeypatch.setenv("FASTRTPS_DEFAULT_PROFILES_FILE", str(tmp_path / "client.xml"))
    earlier = "\nrclpy.init(); rclpy.create_node('early').destroy_node(); rclpy.shutdown()"
    (tmp_path / "test_mine.py").write_text(TEST + earlier)
    report = run_pytest(tmp_path)
    assert "1 failed" in report
    assert "no domain here would be private" in report


def test_static_peers_are_hidden_from_what_a_test_starts_and_then_restored(monkeypatch):
    monkeypatch.setenv("ROS_STATIC_PEERS", "127.0.0.1")
    monkeypatch.setenv("CYCLONEDDS_URI", "<CycloneDDS/>")
    before = dict(os.environ)
    with private_domain.private_domain():
        inherited = subprocess.check_output(["env"], text=True)
    assert "ROS_STATIC_PEERS" not in inherited
    assert "CYCLONEDDS_URI" not in inherited
    assert dict(os.environ) == before


def test_a_domain_in_which_a_node_runs_is_passed_over(processes):
    with private_domain._lease() as busy:
        robot = processes.python(
            ROBOT.replace("rclpy.spin", "print('up'); rclpy.spin"),
            env=os.environ | {"ROS_DOMAIN_ID": str(busy)},
        )
        robot.wait_for_output("up")
    for _ in private_domain._DOMAINS:
        with private_domain.private_domain() as taken:
            assert taken != busy


@pytest.mark.parametrize("addresses", ["", "multicastLocatorList", "unicastLocatorList"])
def test_a_reader_s_profile_is_kept_only_if_it_names_no_address(tmp_path, monkeypatch, addresses):
    inside = f"<{addresses}/>" if addresses else "<qos/>"
    (file := tmp_path / "p.xml").write_text(
        f"<profiles><data_reader>{inside}</data_reader></profiles>"
    )
    monkeypatch.setenv("FASTRTPS_DEFAULT_PROFILES_FILE", str(file))
    monkeypatch.setattr(private_domain, "_dds_has_started", lambda: False)
    with private_domain.private_domain():
        assert ("FASTRTPS_DEFAULT_PROFILES_FILE" in os.environ) == (not addresses)
