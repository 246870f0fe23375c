"""Packaging for pip and for colcon. The metadata is here, since colcon trips over `[project]`."""

import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, find_packages, setup

PACKAGE = "fibril_sim_py"
SHARE = f"share/{PACKAGE}"

DEVICES = {
    "imu": "sensors.imu:Imu",
    "ahrs": "sensors.ahrs:Ahrs",
    "planar_lidar": "sensors.planar_lidar:PlanarLidar",
    "lidar_3d": "sensors.lidar_3d:Lidar3d",
    "camera": "sensors.camera.camera:Camera",
    "force_torque": "sensors.force_torque:ForceTorque",
    "contact": "sensors.contact:Contact",
    "range": "sensors.range_finder:Range",
    "gnss": "sensors.gnss:Gnss",
    "magnetometer": "sensors.magnetometer:Magnetometer",
    "body_odometry": "sensors.body_odometry:BodyOdometry",
    "wheel_odometry": "sensors.wheel_odometry:WheelOdometry",
    "joint_state": "sensors.joint_state:JointState",
    "joint_drive": "controllers.joint_drive:JointDrive",
    "joint_trajectory": "controllers.joint_trajectory:JointTrajectoryController",
    "gripper": "controllers.gripper:Gripper",
    "suction_cup": "controllers.suction_cup:SuctionCup",
    "actuator_drive": "controllers.actuator_drive:ActuatorDrive",
    "conveyor": "controllers.conveyor:Conveyor",
    "coupling": "controllers.coupling:Coupling",
    "poses": "sensors.poses:Poses",
    "body_drive": "bases.body_drive:BodyDrive",
    "rollers": "bases.rollers:Rollers",
    "waypoint_actor": "actors.waypoint_actor:WaypointActor",
    "diff_drive": "bases.diff_drive:DiffDrive",
    "omni_drive": "bases.omni_mecanum:OmniDrive",
    "mecanum_drive": "bases.omni_mecanum:MecanumDrive",
    "swerve_drive": "bases.swerve_drive:SwerveDrive",
    "ackermann_drive": "bases.ackermann_drive:AckermannDrive",
}
BRIDGES = {
    "imu": "imu:ImuBridge",
    "ahrs": "imu:AhrsBridge",
    "planar_lidar": "laser_scan:LaserScanBridge",
    "lidar_3d": "point_cloud:Lidar3dBridge",
    "camera": "camera:CameraBridge",
    "force_torque": "wrench:WrenchBridge",
    "contact": "contact:ContactBridge",
    "range": "range:RangeBridge",
    "gnss": "nav_sat_fix:GnssBridge",
    "magnetometer": "magnetic_field:MagnetometerBridge",
    "body_odometry": "odometry:OdometryBridge",
    "wheel_odometry": "odometry:WheelOdometryBridge",
    "joint_state": "joint_state:JointStateBridge",
    "twist_command": "twist_command:TwistCommandBridge",
    "joint_command": "joint_command:JointCommandBridge",
    "joint_trajectory": "joint_trajectory:JointTrajectoryBridge",
    "gripper": "gripper:GripperBridge",
    "suction_cup": "suction:HoldingBridge",
    "suction_command": "suction:SuctionCommandBridge",
    "actuator_drive": "actuator_command:ActuatorCommandBridge",
    "conveyor": "conveyor:BeltCommandBridge",
    "coupling": "coupling:CouplingStateBridge",
    "coupling_command": "coupling:CouplingCommandBridge",
    "poses": "poses:PosesBridge",
}
EXPECTATIONS = {
    "reaches": "reaches:Reaches",
    "no_contact": "no_contact:NoContact",
    "no_collision": "no_collision:NoCollision",
    "clearance": "clearance:Clearance",
    "upright": "upright:Upright",
    "stays_in": "stays_in:StaysIn",
    "joint_arrives": "joint_arrives:JointArrives",
    "topic": "topic:Topic",
    "topic_rate": "topic_rate:TopicRate",
    "localized": "localized:Localized",
    "no_log": "no_log:NoLog",
}


def plugins(folder: str, table: dict[str, str]) -> list[str]:
    return [f"fibril_sim/{name} = {PACKAGE}.{folder}.{target}" for name, target in table.items()]


def requirements(name: str) -> list[str]:
    lines = Path("requirements", name).read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def shared(folder: str) -> list[tuple[str, list[str]]]:
    files = [p for p in sorted(Path(folder).rglob("*")) if p.is_file() and p.suffix != ".pyc"]
    return [(f"{SHARE}/{file.parent}", [str(file)]) for file in files]


def extension(folder: str, name: str, *flags: str) -> Extension:
    return Extension(
        f"{PACKAGE}.{folder.replace('/', '.')}.{name}",
        sorted(map(str, Path(PACKAGE, folder).glob("*.c"))),
        depends=sorted(map(str, Path(PACKAGE, folder).glob("*.h"))),
        extra_compile_args=["-fvisibility=hidden", *flags],
    )


if not (
    shutil.which((os.environ.get("CC") or sysconfig.get_config_var("CC")).split()[0])
    and Path(sysconfig.get_path("include"), "Python.h").exists()
):
    sys.exit(
        "fibril_sim_py needs a C compiler and Python's headers; "
        "type: sudo apt install build-essential python3-dev"
    )

setup(
    name=PACKAGE,
    version=re.findall(r'"(.*)"', Path(PACKAGE, "_version.py").read_text())[0],
    description="A ROS 2 simulator bridge on MuJoCo, whose live runs can be re-run bit for bit",
    license="Apache-2.0",
    python_requires=">=3.11",
    packages=find_packages(include=[PACKAGE, f"{PACKAGE}.*"]),
    package_data={"": ["py.typed", "*.pyi", "templates/*", "prefix/**/*"]},
    ext_modules=[
        # Fused multiply-adds would make its bits depend on the CPU.
        extension("core/compiled", "_inner", "-O3", "-ffp-contract=off"),
        # It is no Python module, but a library for LD_PRELOAD that is built and found as one.
        extension("stack/preload", "_library", "-D_GNU_SOURCE", "-fexceptions"),
    ],
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"lib/{PACKAGE}", ["resource/fibril_simulation_node", "resource/fibril-sim"]),
        (SHARE, ["package.xml"]),
        *shared("launch"),
        *shared("config"),
    ],
    install_requires=requirements("base.txt"),
    extras_require={
        "ros": requirements("ros-jazzy.txt"),
        "usd": ["usd-core>=26.11"],
        "ipc": ["iceoryx2==0.10.0"],
        "can": ["python-can>=4.4"],
        "camera": ["PyOpenGL>=3.1"],
        "viewer": ["mujoco==4.2.0"],
        "web": ["viser~=1.1.1"],  # Its requests are guarded by a patch, which a test holds.
        "plot": ["matplotlib>=3.6"],
        "cluster": ["dask[distributed]>=2025.1"],
        "test": [
            "pytest",
            "pytest-timeout",
            "pytest-xdist",
            "hypothesis",
            "jsonschema",
            "pyserial",
            "pymap3d",
            "scipy",
        ],
        "peers": ["opencv-python-headless", "kiss-icp"],  # Real clients, for the tests.
        "lint": ["ruff", "mypy", "import-linter"],
    },
    entry_points={
        "console_scripts": [
            f"fibril-sim = {PACKAGE}.cli.main:main",
            f"fibril_simulation_node = {PACKAGE}.cli.node:main",
        ],
        "pytest11": [f"fibril_sim = {PACKAGE}.testing.plugin"],
        f"{PACKAGE}.devices": plugins("devices", DEVICES),
        f"{PACKAGE}.bridges": plugins("messages.bridges", BRIDGES),
        f"{PACKAGE}.expectations": plugins("expectations", EXPECTATIONS),
    },
)
