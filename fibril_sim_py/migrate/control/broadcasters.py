"""Converts the controllers that only publish what the hardware measures."""

from ..draft import Keys, Lost
from ..item import Item
from .hardware import Manager
from .parameters import Controller

MAX_HZ = 100  # Broadcasters send at the manager's rate, which may be 1000 Hz.
_SENSORS = {
    "imu": ("ahrs", "~/imu"),
    "force": ("force_torque", "~/wrench"),
    "range": ("range", "~/range"),
    "gps": ("gnss", "~/gps/fix"),
}


def _rate_hz(item: Item, controller: Controller, manager: Manager) -> float:
    given_hz = controller.limit("update_rate") or manager.rate_hz
    if given_hz > MAX_HZ:
        item.note(f"it sends at {MAX_HZ} Hz, and not at {given_hz:g}")
    return item.rate(min(given_hz, MAX_HZ), MAX_HZ)


def convert_joint_states(item: Item, controller: Controller, manager: Manager) -> None:
    named = list(map(str, controller.get("joints", default=[])))
    interfaces = controller.get("interfaces", default=[])
    if not (named and interfaces):
        named = list(manager.joints)
    if named:
        named += map(str, controller.get("extra_joints", default=[]))
    joints = [name for name in dict.fromkeys(named) if name in item.holder.joints]
    is_local = controller.get("use_local_topics", default=False)
    item.add(
        controller.name,
        "joint_state",
        {"joints": joints or None, "rate_hz": _rate_hz(item, controller, manager)},
        topic=manager.topic(controller.name, "~/joint_states" if is_local else "joint_states"),
        frame_id=controller.get("frame_id", default="") or None,
    )


def convert_sensor(item: Item, controller: Controller, manager: Manager) -> None:
    """Add a copy of the `<sensor>` that `sensor_name` names, or an ideal sensor at `frame_id`."""
    kind, topic = _SENSORS[controller.kind.partition("_")[0]]
    sensor, frame_id = (controller.get(key, default="") for key in ("sensor_name", "frame_id"))
    controller.skip(r"interface_names\..*")
    same_name = (p for p in item.draft.parts if p.entry.what.startswith(f'sensor "{sensor}" '))
    config: Keys = next((dict(part.config) for part in same_name if part.holder is item.holder), {})
    if not config:
        link = item.link_called(frame_id) if kind in ("ahrs", "force_torque") else None
        if not link:
            raise Lost(f'the robot has no <sensor> "{sensor}"')
        item.note(f'the robot has no <sensor> "{sensor}", so it is an ideal one on "{link}"')
        config = {"frame": link, "rate_hz": _rate_hz(item, controller, manager)}
    bridge: Keys = {"topic": manager.topic(controller.name, topic), "frame_id": frame_id or None}
    item.add(controller.name, kind, config, **bridge)
