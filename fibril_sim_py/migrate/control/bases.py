"""Converts the controllers that drive a mobile base."""

import math

from ..draft import Keys, Lost, wheels_of
from ..drives import MAX_STEERING_RAD, add_base, reverse_limit, sides
from ..item import Item
from ..odometry import add_odometry
from .hardware import Manager
from .parameters import Controller

_CORNERS = ("front_left", "front_right", "rear_left", "rear_right")
_DIFF_TOPICS = ("~/cmd_vel", "~/odom", "/tf")
_OTHER_TOPICS = ("~/reference", "~/odometry", "~/tf_odometry")


def _speed_limits(item: Item, controller: Controller) -> Keys:
    """Give the keys of those limits on the twist that the controller sets."""
    config = {}
    for key, axis, order in (
        ("max_speed_mps", "linear.x", "velocity"),
        ("max_turn_radps", "angular.z", "velocity"),
        ("max_accel_mps2", "linear.x", "acceleration"),
        ("max_turn_accel_radps2", "angular.z", "acceleration"),
    ):
        maximum = controller.limit(f"{axis}.max_{order}")
        minimum = controller.get(f"{axis}.min_{order}", default=-(maximum or 0.0))
        if not controller.get(f"{axis}.has_{order}_limits", default=True):
            continue
        config[key] = maximum
        if key == "max_speed_mps":
            is_given = maximum or minimum
            config["max_reverse_mps"] = reverse_limit(maximum, minimum) if is_given else None
        elif minimum != -(maximum or 0):
            item.note(f"{key} holds in both directions, whatever its {axis}.min_{order}")
    return {key: value for key, value in config.items() if value is not None}


def _variance(controller: Controller, part: str) -> list[float]:
    name = f"{part}_covariance_diagonal"
    values: list[float] = controller.get(name, default=[0.0] * 6)
    if len(values) != 6 or not all(type(v) in (int, float) and 0 <= v < math.inf for v in values):
        raise Lost(f"its {name} must be six numbers, none of them negative")
    return values


def _add(
    item: Item,
    controller: Controller,
    manager: Manager,
    kind: str,
    config: Keys,
    timeout_s: float,
    topics: tuple[str, str, str],
) -> None:
    """Add the drive and the odometry of a base controller.

    `topics` are those of its commands, its odometry and its transform.
    """
    name = controller.name
    get = controller.get
    limits = manager.limits(item, wheels_of(config), "velocity")
    limits |= manager.limits(item, config.get("steering", ()), "position")
    command_topic, odometry_topic, tf_topic = topics
    if not get("use_stamped_vel", default=True):
        if manager.is_classic:
            command_topic += "_unstamped"
        else:
            item.note("from Jazzy on, use_stamped_vel changes no topic")
    config |= _speed_limits(item, controller) | {"limits": limits or None}
    base = add_base(item, kind, config, manager.topic(name, command_topic), name)
    base.config["command_timeout_s"] = timeout_s if timeout_s > 0 else None
    if get("open_loop", default=False):
        item.note("its odometry comes from the wheels, and not from the commands")
    prefix = get("tf_frame_prefix", default=manager.namespace).strip("/")
    has_prefix = kind != "ackermann_drive" and get("tf_frame_prefix_enable", default=True)
    prefix = f"{prefix}/" if prefix and has_prefix else ""
    bridge = {
        "topic": manager.topic(name, odometry_topic),
        "frame_id": prefix + get("odom_frame_id", default="odom"),
        "child_frame_id": prefix + get("base_frame_id", default="base_link"),
        "variance": _variance(controller, "pose"),
        "twist_variance": _variance(controller, "twist"),
    }
    tf = ""
    if get("enable_odom_tf", default=not controller.kind.startswith("tricycle_controller")):
        tf = manager.topic(name, tf_topic)
    add_odometry(item, base, min(get("publish_rate", default=50.0), manager.rate_hz), bridge, tf)


def convert_differential(item: Item, controller: Controller, manager: Manager) -> None:
    def scaled(name: str, multiplier: str) -> float:
        return float(controller.get(name, default=0.0) * controller.get(multiplier, default=1.0))

    left, right = (controller.names(f"{side}_wheel_names") for side in ("left", "right"))
    radii_m = {scaled("wheel_radius", f"{s}_wheel_radius_multiplier") for s in ("left", "right")}
    if len(radii_m) > 1:
        item.note("both sides get the mean of their radii")
    controller.skip("wheels_per_side")
    config = sides(left, right, scaled("wheel_separation", "wheel_separation_multiplier"))
    config["wheel_radius_m"] = sum(radii_m) / len(radii_m) or None
    timeout_s = controller.get("cmd_vel_timeout", default=0.5)
    _add(item, controller, manager, "diff_drive", config, timeout_s, _DIFF_TOPICS)


def convert_mecanum(item: Item, controller: Controller, manager: Manager) -> None:
    wheels = [controller.text(f"{corner}_wheel_command_joint_name") for corner in _CORNERS]
    controller.skip(r".*_state_joint_name|kinematics\.sum_of.*")  # The model gives it.
    config = {"wheels": wheels, "wheel_radius_m": controller.limit("kinematics.wheels_radius")}
    # With no timeout it obeys a command for one cycle, and so needs a stream of them.
    timeout_s = controller.limit("reference_timeout") or 0.5
    _add(item, controller, manager, "mecanum_drive", config, timeout_s, _OTHER_TOPICS)


def convert_steering(item: Item, controller: Controller, manager: Manager) -> None:
    is_front_steered = controller.get("front_steering", default=True)
    steered = "front" if is_front_steered else "rear"
    driven = "rear" if is_front_steered else "front"
    radii = (f"{end}_wheel{s}_radius" for end in ("traction", driven) for s in ("s", ""))
    config = {
        "steering": controller.names("steering_joints_names", f"{steered}_wheels_names"),
        "wheels": controller.names("traction_joints_names", f"{driven}_wheels_names"),
        "wheel_radius_m": controller.limit(*radii),
        "max_steering_rad": MAX_STEERING_RAD,
    }
    controller.skip(r"wheelbase|.*track.*|.*_state_names|.*_radius")  # The model gives these.
    timeout_s = controller.get("reference_timeout", default=1.0) or 0.5
    _add(item, controller, manager, "ackermann_drive", config, timeout_s, _OTHER_TOPICS)


def convert_tricycle(item: Item, controller: Controller, manager: Manager) -> None:
    radius_m = controller.limit("wheel_radius")
    max_radps = controller.limit("traction.max_velocity")
    max_radps2 = controller.limit("traction.max_acceleration")
    max_steering_rad = controller.limit("steering.max_position") or math.inf
    config = {
        "steering": [controller.text("steering_joint_name")],
        "wheels": [controller.text("traction_joint_name")],
        "wheel_radius_m": radius_m,
        "max_steering_rad": min(max_steering_rad, MAX_STEERING_RAD),
        "max_speed_mps": radius_m and max_radps and radius_m * max_radps,
        "max_accel_mps2": radius_m and max_radps2 and radius_m * max_radps2,
    }
    controller.skip(r"wheelbase|steering\.min_position")
    item.note("it cannot turn on the spot here")
    timeout_s = controller.get("cmd_vel_timeout", default=500.0) / 1000
    _add(item, controller, manager, "ackermann_drive", config, timeout_s, _DIFF_TOPICS)
