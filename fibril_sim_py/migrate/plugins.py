"""Chooses the converter for each kind of `<plugin>`, and converts those that concern joints."""

from collections.abc import Callable

from . import drives, mechanisms, odometry, poses
from .draft import Keys, Lost, as_limit
from .item import Item, topic_pattern
from .tags import Tags

_BUILT_IN = """physics sensors scenebroadcaster usercommands imu navsat contact forcetorque
    magnetometer rendering""".split()  # noqa: SIM905
_REASONS = {
    "gz/wheelslip": "a tyre grips until it slides here",
    "classic/wheelslip": "a tyre grips until it slides here",
    "classic/state": "the node has services of its own for entities",
}


def convert_plugin(item: Item, tags: Tags) -> None:
    """Add the devices for a plugin, or raise `Lost` if it has no counterpart."""
    if tags.kind.removeprefix("gz/") in _BUILT_IN:
        item.entry.became.append("built in")
        tags.ignore("render_engine", "background_color", "ambient_light")
        item.note_unread(tags.node)
        return
    if tags.kind not in CONVERTERS:
        usual = "we have no counterpart" if tags.kind else "a plugin in C++ cannot run here"
        raise Lost(_REASONS.get(tags.kind, usual))
    CONVERTERS[tags.kind](item, tags)
    item.note_unread(tags.node)


def _convert_joint_states(item: Item, tags: Tags) -> None:
    names = [name.strip() for text in tags.texts("joint_name") for name in text.split(",")]
    if tags.kind.startswith("classic/"):
        topic = item.classic_topic(tags, "joint_states")
        rate_hz = tags.number("update_rate", default=100)
    else:
        usual = f"world/[^/]+/model/{item.model_pattern}/joint_state"
        topic = item.gz_topic(tags.text("topic"), usual, "JointState").name or "joint_states"
        rate_hz = tags.number("update_rate")
    joints = [item.named(name) for name in names if item.named(name) in item.holder.joints]
    for name in names:
        if name and item.named(name) not in joints:
            item.note(f'left out: joint "{name}", which is fixed or not there')
    if names and not joints:
        raise Lost("none of its joints moves")
    config = {"joints": joints or None, "rate_hz": item.rate(rate_hz, 100)}
    item.add("joints", "joint_state", config, topic=topic)


def _convert_joint_controller(item: Item, tags: Tags) -> None:
    if "position" in tags.kind:
        mode = "position"
    elif "force" in tags.kind:
        mode = "effort"
    else:
        mode = "velocity"
    if not (names := tags.texts("joint_name")):
        raise Lost("it has no <joint_name>")
    last = {"position": "0/cmd_pos", "velocity": "cmd_vel", "effort": "cmd_force"}[mode]
    ending = tags.text("sub_topic") or f"joint/{names[0]}/{last}"
    pattern = f"model/{item.model_pattern}/{topic_pattern(ending)}"
    topic = item.gz_topic(tags.text("topic"), pattern, "Float64").name
    joints = [item.named(name) for name in names]
    start = tags.number(f"initial_{mode}")
    config: Keys = {"joints": joints, "mode": mode, "out_of_range": "clamp"}
    if mode != "effort":
        config |= _command_limit(item, tags, mode)
    topic = topic or item.usual_topic(ending, "")
    part = item.add(
        names[0], "joint_drive", config, "joint_command", topic=topic, message="Float64"
    )
    if start:
        part.first_input = {"targets": dict.fromkeys(joints, start)}


def _command_limit(item: Item, tags: Tags, mode: str) -> Keys:
    """Give the limit on what a joint controller commands, which is a speed or a force."""
    is_a_speed = tags.flag("use_velocity_commands")
    if not (is_a_speed or mode == "position" or tags.flag("use_force_commands")):
        return {}
    highest = tags.number("cmd_max", default=1000)
    lowest = tags.number("cmd_min", default=-highest)
    if not as_limit(highest):
        return {}
    if lowest != -highest:
        item.note("its <cmd_max> holds in both directions")
    if not tags.all("cmd_max"):
        return {}
    return {"max_speed": highest} if is_a_speed else {"gains": {"max_effort": highest}}


def _convert_force_torque(item: Item, tags: Tags) -> None:
    joint = tags.text("joint_name")
    body = tags.text("body_name")
    link = item.holder.children.get(item.named(joint)) or item.link_called(body)
    if not link:
        raise Lost(f'the robot has no joint or link "{joint or body}"')
    noise = tags.number("gaussian_noise") or None
    config = {"frame": link, "rate_hz": item.rate(tags.number("update_rate"), 100)}
    config |= {"force_noise_n": noise, "torque_noise_nm": noise, "reaction": True}
    topic = item.classic_topic(tags, "wrench", "topic_name")
    frame_id = tags.text("frame_name")
    item.add(tags.node.name, "force_torque", config, topic=topic, frame_id=frame_id or link)


CONVERTERS: dict[str, Callable[[Item, Tags], None]] = {
    "gz/diffdrive": drives.convert_gz_diff_drive,
    "gz/mecanumdrive": drives.convert_gz_mecanum_drive,
    "gz/ackermannsteering": drives.convert_gz_ackermann,
    "gz/velocitycontrol": drives.convert_free_mover,
    "gz/odometrypublisher": odometry.convert_odometry_publisher,
    "gz/posepublisher": poses.convert_pose_publisher,
    "gz/trackcontroller": mechanisms.convert_track,
    "gz/detachablejoint": mechanisms.convert_detachable_joint,
    "gz/jointstatepublisher": _convert_joint_states,
    "gz/jointcontroller": _convert_joint_controller,
    "gz/jointpositioncontroller": _convert_joint_controller,
    "gz/applyjointforce": _convert_joint_controller,
    "classic/diffdrive": drives.convert_classic_diff_drive,
    "classic/skidsteerdrive": drives.convert_classic_diff_drive,
    "classic/ackermanndrive": drives.convert_classic_ackermann,
    "classic/tricycledrive": drives.convert_classic_tricycle,
    "classic/planarmove": drives.convert_free_mover,
    "classic/p3d": odometry.convert_p3d,
    "classic/jointstatepublisher": _convert_joint_states,
    "classic/ftsensor": _convert_force_torque,
}
