"""Converts an `<actor>`'s script into a device that follows timed waypoints."""

import math

from ..core.math.rotations import Transform
from ..model.sdf.frames import Frame
from ..model.sdf.reader import standing
from .draft import Lost
from .item import Item


def convert_actor(item: Item, actor: Frame, origin: Transform) -> None:
    """Add a waypoint actor. The script's waypoints are relative to `origin`."""
    script = actor.node.part("script")
    start_s = 0.0
    times_s: list[float] = []
    poses: list[Transform] = []
    trajectories = sorted(
        script.children("trajectory"), key=lambda node: node.attribute("id").zfill(9)
    )
    for trajectory in trajectories:
        waypoints = sorted(trajectory.children("waypoint"), key=lambda node: node.number("time"))
        for waypoint in waypoints:
            times_s.append(start_s + waypoint.number("time"))
            poses.append(standing(actor.node, origin @ waypoint.pose()[0]))
        start_s = max(times_s, default=0.0)
    if not poses:
        raise Lost("it has no <trajectory>, so it stands still")
    if not actor.node.child("link"):
        item.note("it is a cylinder of a person's size, and robots collide with it")
    delay_s = script.number("delay_start")
    config = {
        "body": actor.name,
        "waypoints_m": [list(pose.xyz_m) for pose in poses],
        "times_s": [delay_s + time_s for time_s in times_s],
        "headings_deg": [round(math.degrees(pose.yaw_rad), 4) for pose in poses],
        "loop": script.flag("loop", True),
    }
    if not script.flag("auto_start", True):
        item.note("left out: its <auto_start>, so it walks at once")
    item.note_unread(script)
    item.add(f"{actor.name}_route", "waypoint_actor", config)
