"""Converts the plugins that drive a mobile base."""

import math

from ..devices.bases.mobile_base import FASTEST_COMMAND
from .draft import Keys, Lost, Part, as_limit
from .item import Item
from .odometry import add_classic_odometry, add_gz_wheel_odometry
from .tags import Tags

MAX_STEERING_RAD = 1.5  # A base needs less than a right angle.
_NOT_AN_ANGLE = "angular.z is a rate of turn here, where this plugin took it for a steering angle"
_TURNS_DEG = (180, 90, -90)
_CORNERS = ("front_left", "front_right", "back_left", "back_right")


def _joints(item: Item, tags: Tags, *names: str) -> list[str]:
    """Give the joints that these tags name, each once. Raise `Lost` if there are none."""
    joints = [item.named(joint) for name in names for joint in tags.texts(name)]
    if not joints:
        raise Lost(f"it has no <{names[0]}>")
    if len(set(joints)) < len(joints):
        item.note("it names a joint twice; is one of them a typo?")
    return list(dict.fromkeys(joints))


def reverse_limit(max_speed_mps: float | None, min_speed_mps: float) -> float | None:
    """Give `max_reverse_mps` for a least speed, or None if it is the same as forwards."""
    reverse_mps = min(max(-min_speed_mps, 0.0), FASTEST_COMMAND)
    return None if reverse_mps == (max_speed_mps or FASTEST_COMMAND) else reverse_mps


def add_base(item: Item, kind: str, config: Keys, topic: str, name: str = "base") -> Part:
    """Add a base drive that takes twists on `topic`.

    Gazebo keeps a command until the next, so the drive has no timeout. Gazebo also takes forwards
    to be where the wheels roll, so the drive has retries in other directions.
    """
    part = item.add(name, kind, config, "twist_command", topic=topic)
    part.config["command_timeout_s"] = None
    if kind == "body_drive":
        return part
    if any(
        key.startswith(("max_speed", "max_reverse", "max_turn", "max_accel")) for key in part.config
    ):
        part.config["separate_limits"] = True
    if len(config.get("left", ())) > 1:
        item.note("it skids, so it turns less than it is told; `inspect` gives the effective track")
    part.retries = [
        ({"pose": {"rpy_deg": [0, 0, yaw]}}, f"it drives at {yaw} deg to its own X axis")
        for yaw in _TURNS_DEG
    ]
    if kind == "diff_drive" and config["left"][0] in item.holder.forwards:
        swapped = {"left": config["right"], "right": config["left"]}
        part.retries[0] = swapped, "its left wheels are on its right, so the sides are swapped here"
    return part


def _gz_command_topic(item: Item, tags: Tags) -> str:
    topic = item.gz_topic(
        tags.text("topic"), f"model/{item.model_pattern}/cmd_vel", "Twist|TwistStamped"
    )
    return topic.name or item.usual_topic("cmd_vel", "cmd_vel")


def _add_gz_base(item: Item, tags: Tags, kind: str, config: Keys) -> None:
    """Add the drive and the odometry of a new Gazebo plugin, with its speed limits."""
    config["wheel_radius_m"] = tags.number("wheel_radius") or None
    for key, axis, order in (
        ("max_speed_mps", "linear", "velocity"),
        ("max_turn_radps", "angular", "velocity"),
        ("max_accel_mps2", "linear", "acceleration"),
        ("max_turn_accel_radps2", "angular", "acceleration"),
    ):
        maximum = tags.number(f"max_{axis}_{order}", f"max_{order}")
        minimum = tags.number(f"min_{axis}_{order}", f"min_{order}")
        has_minimum = bool(tags.all(f"min_{axis}_{order}", f"min_{order}"))
        config[key] = as_limit(maximum)
        if key == "max_speed_mps":
            config["max_reverse_mps"] = reverse_limit(
                config[key], minimum if has_minimum else -math.inf
            )
        elif (config[key] or has_minimum) and not math.isclose(minimum, -maximum):
            item.note(f"{key} holds in both directions, whatever its <min_{axis}_{order}>")
    base = add_base(item, kind, config, _gz_command_topic(item, tags))
    add_gz_wheel_odometry(item, tags, base)


def sides(left: list[str], right: list[str], separation_m: float) -> Keys:
    """Give the keys of a differential drive."""
    return {"left": left, "right": right, "wheel_separation_m": separation_m or None}


def convert_gz_diff_drive(item: Item, tags: Tags) -> None:
    left, right = (_joints(item, tags, f"{side}_joint") for side in ("left", "right"))
    _add_gz_base(item, tags, "diff_drive", sides(left, right, tags.number("wheel_separation")))


def convert_gz_mecanum_drive(item: Item, tags: Tags) -> None:
    tags.ignore("wheelbase", "wheel_separation")  # The model gives these.
    wheels = _joints(item, tags, *(f"{corner}_joint" for corner in _CORNERS))
    _add_gz_base(item, tags, "mecanum_drive", {"wheels": wheels})


def convert_gz_ackermann(item: Item, tags: Tags) -> None:
    if tags.flag("steering_only"):
        raise Lost("it only steers; give its joints a fibril_sim/joint_drive")
    tags.ignore("wheel_base", "wheel_separation", "kingpin_width")  # The model gives these.
    config = {
        "steering": _joints(item, tags, "left_steering_joint", "right_steering_joint"),
        "wheels": _joints(item, tags, "left_joint", "right_joint"),
        "max_steering_rad": min(tags.number("steering_limit", default=0.5), MAX_STEERING_RAD),
        "steers_at_rest": True,
    }
    _add_gz_base(item, tags, "ackermann_drive", config)


def _add_classic_base(item: Item, tags: Tags, kind: str, config: Keys, by_encoders: bool) -> None:
    """Add the drive and the odometry of a Gazebo Classic plugin."""
    base = add_base(item, kind, config, item.classic_topic(tags, "cmd_vel", "command_topic"))
    add_classic_odometry(item, tags, base if by_encoders else None)


def _uses_encoders(tags: Tags) -> bool:
    return tags.text("odometry_source").lower() in ("0", "encoder")


def convert_classic_diff_drive(item: Item, tags: Tags) -> None:
    left, right = (
        _joints(item, tags, f"{side}_joint", f"{side}_front_joint", f"{side}_rear_joint")
        for side in ("left", "right")
    )
    tags.ignore("num_wheel_pairs")
    separation_m = tags.number("wheel_separation")
    rim_mps2 = tags.limit("max_wheel_acceleration", "wheel_acceleration")
    torque_nm = tags.limit("max_wheel_torque", "wheel_torque", "torque", default=5)
    config = sides(left, right, separation_m) | {
        "wheel_radius_m": tags.number("wheel_diameter") / 2 or None,
        "max_accel_mps2": rim_mps2,
        "max_turn_accel_radps2": 2 * rim_mps2 / separation_m if rim_mps2 and separation_m else None,
        "gains": {"max_effort": torque_nm} if torque_nm else None,
    }
    _add_classic_base(item, tags, "diff_drive", config, _uses_encoders(tags))
    if tags.flag("publish_wheel_joint_state"):
        config = {"joints": left + right, "rate_hz": item.rate(tags.number("update_rate"), 100)}
        item.add("joints", "joint_state", config, topic=item.classic_topic(tags, "joint_states"))


def convert_classic_ackermann(item: Item, tags: Tags) -> None:
    def named(*names: str) -> list[str]:
        return [item.named(tags.text(name) or name) for name in names]

    tags.ignore("front_left_joint", "front_right_joint")  # They roll freely.
    config = {
        "steering": named("left_steering_joint", "right_steering_joint"),
        "wheels": named("rear_left_joint", "rear_right_joint"),
        "max_steering_rad": min(tags.number("max_steer", default=0.6), MAX_STEERING_RAD),
        "max_speed_mps": tags.limit("max_speed"),
    }
    item.note(_NOT_AN_ANGLE)
    _add_classic_base(item, tags, "ackermann_drive", config, by_encoders=False)


def convert_classic_tricycle(item: Item, tags: Tags) -> None:
    config = {
        "steering": [item.named(tags.text("steering_joint") or "front_steering_joint")],
        "wheels": [item.named(tags.text("actuated_wheel_joint") or "front_wheel_joint")],
        "wheel_radius_m": tags.number("actuated_wheel_diameter") / 2 or None,
        "max_steering_rad": MAX_STEERING_RAD,
    }
    item.note(_NOT_AN_ANGLE)
    _add_classic_base(item, tags, "ackermann_drive", config, _uses_encoders(tags))


def convert_free_mover(item: Item, tags: Tags) -> None:
    """Convert a plugin that sets a body's speed directly."""
    if tags.kind.startswith("classic/"):
        _add_classic_base(item, tags, "body_drive", {}, by_encoders=False)
        return
    item.note("it follows linear.x, linear.y and angular.z, and gravity keeps it on the floor")
    part = add_base(item, "body_drive", {}, _gz_command_topic(item, tags))
    linear = tags.vector("initial_linear")
    angular = tags.vector("initial_angular")
    if any((*linear, *angular)):
        part.first_input = {"vx_mps": linear[0], "vy_mps": linear[1], "wz_radps": angular[2]}
