"""A ROS 2 simulator bridge on MuJoCo, whose live runs can be re-run bit for bit."""

from typing import TYPE_CHECKING

from ._lazy import exports

if TYPE_CHECKING:
    from .core.builder import ModelBuilder
    from .core.commands import (
        ACTUATOR_COMMAND,
        CANCEL_GOAL,
        GOAL_STATUS,
        GRIPPER_COMMAND,
        JOINT_TRAJECTORY,
        SUCTION_COMMAND,
        TRAJECTORY_STATE,
        ActuatorCommand,
        CancelGoal,
        GoalStatus,
        GripperCommand,
        JointTolerance,
        JointTrajectory,
        SuctionCommand,
        TrajectoryPoint,
        TrajectoryState,
    )
    from .core.config import Config, PeriodicConfig, SensorConfig
    from .core.contracts import (
        DeviceOutput,
        DeviceOutputContract,
        ExternalInput,
        ExternalInputContract,
    )
    from .core.device import Device, DeviceContext
    from .core.errors import BadInputError, InputRefusedError, SimulationError
    from .core.expectation import Expectation, Margin
    from .core.frames import SimulationHostFrame
    from .core.instance import SimulationInstance
    from .core.plan import SimulationPlan
    from .core.provenance import RunProvenance
    from .core.samples import (
        AHRS,
        BODY_ODOMETRY,
        CAMERA,
        CONTACT,
        FORCE_TORQUE,
        GNSS,
        IMU,
        JOINT_COMMAND,
        JOINT_DRIVE_STATUS,
        JOINT_STATE,
        LIDAR_3D,
        MAGNETOMETER,
        PLANAR_LIDAR,
        RANGE,
        TWIST_COMMAND,
        TWIST_LIMITED,
        WHEEL_ODOMETRY,
        AhrsSample,
        CameraSample,
        ContactSample,
        GnssSample,
        ImuSample,
        JointCommand,
        JointDriveStatus,
        JointStateSample,
        Lidar3dSample,
        MagnetometerSample,
        OdometrySample,
        PlanarLidarSample,
        RangeSample,
        TwistCommand,
        TwistLimited,
        WrenchSample,
    )
    from .core.world import Controls, WorldView
    from .manifest.loader import load_plan
    from .runtime.runtime import SimulationHost, SimulationRuntime

__all__ = [
    "ACTUATOR_COMMAND",
    "AHRS",
    "BODY_ODOMETRY",
    "CAMERA",
    "CANCEL_GOAL",
    "CONTACT",
    "FORCE_TORQUE",
    "GNSS",
    "GOAL_STATUS",
    "GRIPPER_COMMAND",
    "IMU",
    "JOINT_COMMAND",
    "JOINT_DRIVE_STATUS",
    "JOINT_STATE",
    "JOINT_TRAJECTORY",
    "LIDAR_3D",
    "MAGNETOMETER",
    "PLANAR_LIDAR",
    "RANGE",
    "SUCTION_COMMAND",
    "TRAJECTORY_STATE",
    "TWIST_COMMAND",
    "TWIST_LIMITED",
    "WHEEL_ODOMETRY",
    "ActuatorCommand",
    "AhrsSample",
    "BadInputError",
    "CameraSample",
    "CancelGoal",
    "Config",
    "ContactSample",
    "Controls",
    "Device",
    "DeviceContext",
    "DeviceOutput",
    "DeviceOutputContract",
    "Expectation",
    "ExternalInput",
    "ExternalInputContract",
    "GnssSample",
    "GoalStatus",
    "GripperCommand",
    "ImuSample",
    "InputRefusedError",
    "JointCommand",
    "JointDriveStatus",
    "JointStateSample",
    "JointTolerance",
    "JointTrajectory",
    "Lidar3dSample",
    "MagnetometerSample",
    "Margin",
    "ModelBuilder",
    "OdometrySample",
    "PeriodicConfig",
    "PlanarLidarSample",
    "RangeSample",
    "RunProvenance",
    "SensorConfig",
    "SimulationError",
    "SimulationHost",
    "SimulationHostFrame",
    "SimulationInstance",
    "SimulationPlan",
    "SimulationRuntime",
    "SuctionCommand",
    "TrajectoryPoint",
    "TrajectoryState",
    "TwistCommand",
    "TwistLimited",
    "WorldView",
    "WrenchSample",
    "load_plan",
]

__getattr__ = exports(
    __name__,
    {
        ".core.builder": "ModelBuilder",
        ".core.commands": (
            "ACTUATOR_COMMAND CANCEL_GOAL GOAL_STATUS GRIPPER_COMMAND "
            "JOINT_TRAJECTORY SUCTION_COMMAND TRAJECTORY_STATE ActuatorCommand "
            "CancelGoal GoalStatus GripperCommand JointTolerance "
            "JointTrajectory SuctionCommand TrajectoryPoint TrajectoryState "
        ),
        ".core.config": "Config PeriodicConfig SensorConfig",
        ".core.contracts": (
            "DeviceOutput DeviceOutputContract ExternalInput ExternalInputContract "
        ),
        ".core.device": "Device DeviceContext",
        ".core.errors": "BadInputError InputRefusedError SimulationError",
        ".core.expectation": "Expectation Margin",
        ".core.frames": "SimulationHostFrame",
        ".core.instance": "SimulationInstance",
        ".core.plan": "SimulationPlan",
        ".core.provenance": "RunProvenance",
        ".core.samples": (
            "AHRS BODY_ODOMETRY IMU JOINT_COMMAND JOINT_DRIVE_STATUS "
            "JOINT_STATE PLANAR_LIDAR TWIST_COMMAND TWIST_LIMITED "
            "WHEEL_ODOMETRY AhrsSample ImuSample JointCommand "
            "JointDriveStatus JointStateSample OdometrySample "
            "PlanarLidarSample TwistCommand TwistLimited "
            "CAMERA CONTACT FORCE_TORQUE GNSS LIDAR_3D MAGNETOMETER RANGE CameraSample "
            "ContactSample GnssSample Lidar3dSample MagnetometerSample RangeSample WrenchSample"
        ),
        ".core.world": "Controls WorldView",
        ".manifest.loader": "load_plan",
        ".runtime.runtime": "SimulationHost SimulationRuntime",
    },
)
