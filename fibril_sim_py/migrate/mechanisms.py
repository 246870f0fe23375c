"""Converts the plugins of conveyors and of joints that come apart."""

from ..core.math import rotations
from ..core.math.rotations import Transform
from .draft import Lost, as_limit, pose_keys
from .item import Item, topic_pattern
from .tags import Tags


def convert_track(item: Item, tags: Tags) -> None:
    name = tags.text("link")
    if item.named(name) not in item.holder.links:
        raise Lost(f'the model has no link "{name}"')
    turn = tags.vector("track_orientation")
    config = {
        "body": item.named(name),
        "pose": pose_keys(Transform(quat_wxyz=rotations.from_rpy(turn))),
        "command_timeout_s": tags.number("max_command_age") or None,
    }
    for key, order in (("max_speed_mps", "velocity"), ("max_accel_mps2", "acceleration")):
        highest = tags.number(f"max_{order}")
        config[key] = as_limit(highest)
        if tags.number(f"min_{order}") != -highest:
            item.note(f"its <max_{order}> holds in both directions, and its <min_{order}> does not")
    ending = f"link/{name}/track_cmd_vel"
    pattern = f"model/{item.model_pattern}/{topic_pattern(ending)}"
    topic = item.gz_topic(tags.text("velocity_topic"), pattern, "Float64").name
    item.note(
        "all its faces move as its upper one does, so it is a conveyor and no vehicle's track"
    )
    item.add(name, "conveyor", config, topic=topic or item.usual_topic(ending, ""))


def convert_detachable_joint(item: Item, tags: Tags) -> None:
    model = tags.text("child_model")
    link = tags.text("child_link")
    holders = (holder for holder in item.draft.holders if holder.name == model)
    other = item.holder if model == "__model__" else next(holders, None)
    if not other:
        raise Lost(f'there is no model "{model}" at the start')
    tags.ignore("suppress_child_warning")
    config = {"body": item.named(tags.text("parent_link")), "other": other.full_name(link)}

    def topic(last: str, *names: str, kind: str = "Empty") -> str:
        ending = f"detachable_joint/{last}"
        found = item.gz_topic(tags.text(*names), f"model/{item.model_pattern}/{ending}", kind)
        return found.name or item.usual_topic(ending, "")

    state = topic("state", "output_topic", kind="String")
    part = item.add(f"{model}_coupling", "coupling", config, topic=state)
    item.add_bridge(part, "coupling_command", topic("attach", "attach_topic"), attached=True)
    detach = topic("detach", "detach_topic", "topic")
    item.add_bridge(part, "coupling_command", detach, attached=False)
