"""Converts the controllers that move joints, one by one or along a trajectory."""

import math

from ..draft import Keys, Lost
from ..item import Item
from .hardware import MODES, Manager
from .parameters import Controller

_TRAJECTORY_FLAGS = (
    "allow_partial_joints_goal",
    "allow_integration_in_goal_trajectories",
    "allow_nonzero_velocity_at_trajectory_end",
)
_NO_PID = "its PID gains are not needed: each joint gets a servo that suits it"


def _note_gains(item: Item, controller: Controller) -> None:
    if any(name.startswith("gains.") for name in controller.values):
        controller.skip(r"gains\..*")
        item.note(_NO_PID)


def _constraints(controller: Controller, joints: list[str]) -> Keys:
    """Give the tolerances of a trajectory controller, overall and for each joint."""

    def given(prefix: str, *keys: str) -> Keys:
        names = {key: f"constraints.{prefix}{key}" for key in keys}
        present = {key: name for key, name in names.items() if name in controller.values}
        return {key: max(controller.get(name, default=0.0), 0) for key, name in present.items()}

    by_joint = {}
    for joint in joints:
        if tolerances := given(f"{joint}.", "trajectory", "goal"):
            by_joint[joint] = tolerances
    return given("", "goal_time", "stopped_velocity_tolerance") | by_joint


def convert_trajectory(item: Item, controller: Controller, manager: Manager) -> None:
    joints = controller.names("joints")
    if controller.get("command_joints", default=joints) != joints:
        raise Lost("it commands another controller, and we do not chain them")
    interfaces = controller.get("command_interfaces", default=["position"])
    interface = next((mode for mode in MODES[::-1] if mode in interfaces), "position")
    from_desired = [
        controller.get(name, default=False)
        for name in ("interpolate_from_desired_state", "open_loop_control")
    ]
    config = {
        "joints": joints,
        "rate_hz": item.rate(min(manager.rate_hz, 50), 50),
        "constraints": _constraints(controller, joints) or None,
        "command_interface": None if interface == "position" else interface,
        "interpolation_method": controller.get("interpolation_method", default="") or None,
        "interpolate_from_desired_state": any(from_desired) or None,
        **{flag: controller.get(flag, default=False) or None for flag in _TRAJECTORY_FLAGS},
        "limits": manager.limits(item, joints, "position") or None,
    }
    _note_gains(item, controller)
    if "Scaled" in controller.kind:
        item.note("it always goes at full speed")
    topic = manager.topic(controller.name, "~/joint_trajectory")
    item.add(controller.name, "joint_trajectory", config, topic=topic)


def convert_gripper(item: Item, controller: Controller, manager: Manager) -> None:
    is_parallel = controller.kind.startswith("parallel")
    config = {
        "joint": controller.text("joint"),
        "default_effort" if is_parallel else "max_effort": controller.limit("max_effort"),
        "default_speed" if is_parallel else "max_speed": controller.limit("max_velocity"),
        "goal_tolerance": controller.limit("goal_tolerance"),
        "allow_stalling": controller.get("allow_stalling", default=False) or None,
        "stall": {
            "speed": controller.limit("stall_velocity_threshold") or 0.001,
            "after_s": controller.limit("stall_timeout") or 1.0,
        },
    }
    hardware = manager.joints.get(controller.text("joint")) if manager.enforces_limits else None
    if hardware and any(map(math.isfinite, hardware.commands.get("position", ()))):
        item.note("left out: the min and max of its <command_interface>")
    controller.skip("max_(effort|velocity)_interface|command_interfaces")
    _note_gains(item, controller)
    topic = manager.topic(controller.name, "~/command")
    action = "ParallelGripperCommand" if is_parallel else "GripperCommand"
    item.add(controller.name, "gripper", config, topic=topic, action=action)


def convert_forward(item: Item, controller: Controller, manager: Manager) -> None:
    """Convert a controller that forwards an array of commands to its joints."""
    package = controller.kind.partition("_")[0]
    mode = package if package in MODES else controller.text("interface_name")
    if mode not in MODES:
        raise Lost(f'it commands "{mode}", which is none of {", ".join(MODES)}')
    controller.skip("interface_name|command_interfaces")
    joints = controller.names("joints")
    config: Keys = {"joints": joints, "mode": mode}
    config |= {"out_of_range": "clamp", "limits": manager.limits(item, joints, mode) or None}
    bridge = {"topic": manager.topic(controller.name, "~/commands"), "message": "Float64MultiArray"}
    item.add(controller.name, "joint_drive", config, "joint_command", **bridge)
