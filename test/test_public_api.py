"""What is kept working for good. Add to these lists; never take from them."""

import importlib
import json
import re

import pytest

from fibril_sim_py._version import VERSION
from fibril_sim_py.core.data.events import VERBS, Spawn
from fibril_sim_py.manifest.parse.scenario_schema import EventEntry, ObjectEntry, SpawnEntry
from fibril_sim_py.manifest.parse.schema import Manifest
from fibril_sim_py.manifest.plugins import DEVICES, EXPECTATIONS
from fibril_sim_py.messages.config import BRIDGES, RosConfig
from fibril_sim_py.model.solver_options import PhysicsConfig
from fibril_sim_py.ros.parameters import NodeOptions

from support import ROOT, THIRD_RELEASE, arena

NAMES = {
    "": """ACTUATOR_COMMAND AHRS ActuatorCommand AhrsSample BELT_COMMAND BODY_ODOMETRY
        BadInputError BeltCommand CAMERA CANCEL_GOAL CONTACT COUPLING_COMMAND CameraSample
        CancelGoal Config ContactSample Controls CouplingCommand Device
        DeviceContext DeviceOutput DeviceOutputContract Expectation ExternalInput
        ExternalInputContract FORCE_TORQUE GNSS GOAL_STATUS GRIPPER_COMMAND GnssSample
        GoalStatus GripperCommand IMU ImuSample InputRefusedError JOINT_COMMAND
        JOINT_DRIVE_STATUS JOINT_STATE JOINT_TRAJECTORY JointCommand JointDriveStatus
        JointStateSample JointTolerance JointTrajectory LIDAR_3D Lidar3dSample MAGNETOMETER
        MagnetometerSample Margin ModelBuilder OdometrySample PLANAR_LIDAR POSES PeriodicConfig
        PlanarLidarSample PosesSample RANGE RangeSample RunProvenance SUCTION_COMMAND SensorConfig
        SimulationError SimulationHost SimulationHostFrame SimulationInstance SimulationPlan
        SimulationRuntime SuctionCommand TRAJECTORY_STATE TWIST_COMMAND TWIST_LIMITED
        TopicMessage TrajectoryPoint TrajectoryState TwistCommand TwistLimited WHEEL_ODOMETRY WorldView
        WrenchSample load_plan""",
    ".ros": """DeviceOutputPublisher InputBridge OutputBridge SessionClockPublisher
        create_external_input_subscription register_standard_ros_bridges""",
    ".bag": "Rosbag2Recorder enqueue_rosbag2_external_inputs read_rosbag2_run_provenance",
    ".trace": "ReplayResult TraceRecorder replay",
    ".ipc": "Codec SimulationConnection SimulationServer VirtualCanDevice VirtualSerialPort",
    ".testing": "Launcher LiveSimulation Simulation",
}
MANUAL = "".join(page.read_text() for page in ROOT.glob("docs/**/*.md"))


def is_documented(name):
    return re.search(rf"`[^`\n]*\b{name}\b", MANUAL)


@pytest.mark.parametrize("suffix", NAMES)
def test_the_public_names_are_these_and_each_is_in_the_manual(suffix):
    if suffix == ".ipc":
        pytest.importorskip("iceoryx2")
    module = importlib.import_module("fibril_sim_py" + suffix)
    assert sorted(module.__all__) == NAMES[suffix].split()
    assert [
        name for name in module.__all__ if not (getattr(module, name) and is_documented(name))
    ] == []


def test_every_type_key_and_parameter_is_in_the_manual():
    plugins = {
        name: r.load(name)
        for r in (DEVICES, BRIDGES, EXPECTATIONS)
        for name in r.names()
        if name.startswith("fibril_sim/")
    }
    configs = [
        RosConfig,
        NodeOptions,
        PhysicsConfig,
        *(Manifest, ObjectEntry, SpawnEntry, EventEntry, *VERBS.keys() - {Spawn}),
        *(plugin.config_type for plugin in plugins.values()),
    ]
    words = {key for config in configs for key in config.__struct_fields__}
    words |= {name.removeprefix("fibril_sim/") for name in plugins}
    assert sorted(word for word in words if not is_documented(word)) == []


def test_the_launch_file_and_package_xml_agree_with_the_code():
    launch = (ROOT / "launch/simulation.launch.py").read_text()
    assert (
        tuple(re.findall(r'^    "(\w+)": \(', launch, re.MULTILINE))
        == NodeOptions.__struct_fields__
    )
    assert f"<version>{VERSION}</version>" in (ROOT / "package.xml").read_text()


def test_all_that_a_released_program_can_use_is_still_as_it_was(graph, tmp_path):
    pytest.importorskip("iceoryx2")
    pytest.importorskip("can")
    import surface

    now = surface.describe(graph.node, arena(tmp_path, runtime={"timestep_s": 0.002}))
    released = json.loads((THIRD_RELEASE / "surface.json").read_text())
    assert sorted(surface.breaks(released, now)) == []  # Each needs a step in CHANGELOG.md.

    del now["instance.step"], now["fibril-sim run"]["--seed"]
    now["host.step"]["count"] = "2 at 0"
    now["fibril_sim_py.load_plan"]["folder"] = surface.REQUIRED
    assert len(surface.breaks(released, now)) == 4


def test_each_requirement_is_one_that_a_missing_library_s_message_knows():
    from fibril_sim_py._requirements import MODULES, complaint

    listed = re.findall(
        r"^([\w.-]+)[>=]=", (ROOT / "requirements/base.txt").read_text(), re.MULTILINE
    )
    assert (list(MODULES), complaint()) == (listed, "")
