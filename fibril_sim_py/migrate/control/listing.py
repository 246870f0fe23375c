"""Gives the ROS configuration's `controller_managers`, which the node answers for."""

from collections.abc import Iterator

from ..draft import Draft, Keys, Part, wheels_of


def manager_keys(draft: Draft) -> Iterator[Keys]:
    for name, listed in draft.managers.items():
        controllers = []
        for controller in listed:
            if parts := [part for part in draft.devices if part.entry is controller.entry]:
                keys: Keys = {"name": controller.name, "type": controller.type}
                keys["devices"] = [part.id for part in parts]
                if interfaces := [each for part in parts for each in _interfaces(part)]:
                    keys["interfaces"] = interfaces
                controllers.append(keys)
        yield {"name": f"/{name}", "controllers": controllers}


def _interfaces(part: Part) -> list[str]:
    """Give the command interfaces that a device claims, as `JOINT/MODE`."""
    config = part.config
    wheels = wheels_of(config)
    mode = config.get("mode") or config.get("command_interface") or "position"
    return [f"{joint}/{'velocity' if joint in wheels else mode}" for joint in part.driven_joints]
