"""Decides which tf frame a bridge's messages are in, and adds that frame to the tf tree."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ..core.data.config import SensorConfig
from ..core.data.contracts import DeviceOutput
from ..core.math.rotations import Transform
from ..core.plan import PlannedDevice, SimulationPlan
from ..core.plugin.model_builder import mount_name
from .tf_tree import Place, TfTree, place_of_site


class TfSource(NamedTuple):
    """Derives transforms from each output of a device.

    `transforms` gives a parent, a child and the child's pose for each. They go on `topic`, or else
    on the robot's `tf`.
    """

    device: str
    schema: str
    transforms: Callable[[DeviceOutput], list[tuple[str, str, Transform]]]
    topic: str | None = None


class Mounting:
    """Puts a sensor's messages in the frame at which it is mounted.

    A bridge whose frames differ names a subclass as its `mounting_type`.
    """

    def __init__(self, plan: SimulationPlan, device: PlannedDevice) -> None:
        self.plan = plan
        self.device = device

    def defaults(self, given: Any, topics: Mapping[str, object]) -> dict[str, Any]:
        """Give values for the keys that the bridge's configuration, `given`, leaves out.

        `topics` maps each device that has a bridge to its configured topic, or to None.
        """
        return {}

    def add_to(self, tree: TfTree, config: Any, tf_is_on: bool) -> dict[str, Any]:
        """Add the bridge's frames to the tree, and give the keys of `config` that this decides."""
        if not isinstance(self.device.config, SensorConfig):
            return {}
        name, place = self.named_place(tree, self.device, config.frame_id)
        sends = tf_is_on if config.publish_tf is None else config.publish_tf
        if sends:
            tree.add_frame(name, place)
        return {"frame_id": name, "publish_tf": sends}

    def tf_sources(self, config: Any) -> list[TfSource]:
        """List the transforms that come from samples, and not from the model."""
        return []

    def named_place(
        self, tree: TfTree, mounted: PlannedDevice, given: str | None
    ) -> tuple[str, Place]:
        """Give the tf name and the place of a device's mount. A `given` name takes precedence."""
        place = place_of_site(self.plan.model, mount_name(mounted.id))
        name = mounted.config.frame or tree.body_name(place.body)
        # With a pose, the device is not where its frame is, so it cannot have that name.
        if tree.is_name_taken(name, place) and getattr(mounted.config, "pose", None):
            name = self.device.id
        return given or name, place
