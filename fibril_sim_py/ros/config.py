"""The keys of a ROS configuration, and the bridges that a plan gets when it lists none."""

import os
from typing import Annotated, Any, Literal

from msgspec import Meta

from ..core.builder import mount_name
from ..core.config import Config, Name
from ..core.plan import PlannedDevice, SimulationPlan
from ..core.samples import BODY_ODOMETRY, WHEEL_ODOMETRY
from ..manifest.convert import convert
from ..manifest.document import Document
from ..manifest.registry import Registry
from ..manifest.schema import ROS_CONFIG, Id, check_kind, check_unique_ids
from ..model.files import user_path
from .bridge import Bridge, InputBridge

BRIDGES = Registry("bridge", Bridge)


class BridgeEntry(Config, frozen=True, kw_only=True):
    id: Id
    type: Name
    config: dict[str, Any] = {}


class RosConfig(Config, frozen=True, kw_only=True):
    version: Literal[1]
    dispatch_period_s: Annotated[float, Meta(ge=0, le=10)] = 0.0
    clock_rate_hz: Annotated[float, Meta(ge=0.001)] = 100.0
    publish_tf: bool = True
    bridges: tuple[BridgeEntry, ...] | None = None


def read_ros_config(path: str | os.PathLike[str] | None) -> Document:
    if not path:
        return Document("the default ROS configuration", {"version": 1})
    return Document.read(user_path(path))


def parse_ros_config(document: Document) -> RosConfig:
    check_kind(document, ROS_CONFIG)
    config = convert(document, (), document.data, RosConfig)
    check_unique_ids(document, "bridges", config.bridges or ())
    return config


def default_bridges(plan: SimulationPlan) -> list[BridgeEntry]:
    entries, names = [], BRIDGES.names()
    for device in plan.devices:
        config: dict[str, Any] = {"device": device.id}
        if BODY_ODOMETRY in device.kind.outputs and has_wheel_odometry(plan, device):
            config |= {"topic": "ground_truth/odom", "frame_id": "world"}
        types = [device.type_name] if device.type_name in names else []
        for contract in device.kind.inputs:
            if not any(_takes(name, contract) for name in types):
                standard_first = sorted(names, key=lambda name: not name.startswith("fibril_sim/"))
                types += next(([name] for name in standard_first if _takes(name, contract)), [])
        entries += [BridgeEntry(id=device.id, type=name, config=config) for name in types]
    return entries


def _takes(name: str, contract: object) -> bool:
    kind = BRIDGES.load(name)
    return issubclass(kind, InputBridge) and kind.contract == contract


def has_wheel_odometry(plan: SimulationPlan, device: PlannedDevice) -> bool:
    """Whether the robot that carries a device also has wheel odometry."""
    root = plan.model.body_rootid
    return any(
        root[mount_body(plan, other)] == root[mount_body(plan, device)]
        for other in plan.devices
        if WHEEL_ODOMETRY in other.kind.outputs
    )


def mounted_device(plan: SimulationPlan, device: PlannedDevice) -> PlannedDevice:
    """Wheel odometry has no mount of its own: it speaks of its base's frame."""
    return plan.device(device.config.base) if WHEEL_ODOMETRY in device.kind.outputs else device


def mount_body(plan: SimulationPlan, device: PlannedDevice) -> int:
    return int(plan.model.site(mount_name(mounted_device(plan, device).id)).bodyid[0])
