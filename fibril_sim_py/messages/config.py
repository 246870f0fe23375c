"""Reads a ROS configuration, and chooses the bridges that a plan gets when it lists none."""

import os
from typing import Annotated, Any, Literal

from msgspec import Meta

from ..core.data.config import Config, Id, Name, Names, RosName
from ..core.plan import PlannedDevice, SimulationPlan
from ..files.reading import user_path
from ..files.yaml_document import Document
from ..manifest.parse.schema import ROS_CONFIG, check_kind, check_unique_ids
from ..manifest.parse.validate import convert
from ..manifest.plugins import Registry, is_ours
from .bridge import Bridge, InputBridge

BRIDGES = Registry("bridge", Bridge)


class BridgeEntry(Config, frozen=True, kw_only=True):
    """Lists one bridge. Its `type` decides which keys its `config` takes."""

    id: Id
    type: Name
    config: dict[str, Any] = {}


class ControllerEntry(Config, frozen=True, kw_only=True):
    """Names a controller, the devices that stand for it, and the command interfaces that it has."""

    name: Name
    type: Name
    devices: Names
    interfaces: tuple[Name, ...] = ()


class ManagerEntry(Config, frozen=True, kw_only=True):
    """Lists the controllers for which the node answers the services of a controller manager."""

    name: RosName = "controller_manager"
    controllers: tuple[ControllerEntry, ...]


class RosConfig(Config, frozen=True, kw_only=True):
    """Configures the topics of a simulation.

    `dispatch_period_s` sends frames in batches, or each as it is complete if it is 0.
    `clock_rate_hz` is the least rate of `/clock`, in simulated time. `publish_tf` and
    `publish_description` can leave tf and `robot_description` to other nodes. Without `bridges`,
    every device gets its default bridges. With it, `default_bridges: true` gives them to the
    devices that it leaves out.
    """

    version: Literal[1]
    dispatch_period_s: Annotated[float, Meta(ge=0, le=10)] = 0.0
    clock_rate_hz: Annotated[float, Meta(ge=0.001)] = 100.0
    publish_tf: bool = True
    publish_description: bool = True
    bridges: tuple[BridgeEntry, ...] | None = None
    default_bridges: bool | None = None
    controller_managers: tuple[ManagerEntry, ...] = ()


def read_ros_config(path: str | os.PathLike[str] | None) -> Document:
    """Read a ROS configuration file, or give the default configuration if there is no path."""
    if not path:
        return Document("the default ROS configuration", {"version": 1})
    return Document.read(user_path(path))


def parse_ros_config(document: Document) -> RosConfig:
    check_kind(document, ROS_CONFIG)
    config = convert(document, (), document.data, RosConfig)
    check_unique_ids(document, "bridges", config.bridges or ())
    return config


def default_bridges(plan: SimulationPlan) -> list[BridgeEntry]:
    return [
        BridgeEntry(id=device.id, type=name, config={"device": device.id})
        for device in plan.devices
        for name in _default_types(device)
    ]


def _default_types(device: PlannedDevice) -> list[str]:
    """Give a device's default bridge types.

    They are the bridge that has the device's type name, and one for each input that is left.
    """
    standard_first = sorted(BRIDGES.names(), key=lambda name: not is_ours(name))
    types = [device.type_name] if device.type_name in standard_first else []
    for contract in device.kind.inputs:
        candidates = (*types, *standard_first)
        match = next((name for name in candidates if _accepts_input(name, contract)), None)
        if match and match not in types:
            types.append(match)
    return types


def _accepts_input(name: str, contract: object) -> bool:
    kind = BRIDGES.load(name)
    return issubclass(kind, InputBridge) and kind.contract == contract
