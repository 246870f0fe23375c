"""Where a bridge's messages stand in tf."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ..core.data.config import SensorConfig
from ..core.data.contracts import DeviceOutput
from ..core.math.rotations import Transform
from ..core.plan import PlannedDevice, SimulationPlan
from ..core.plugin.model_builder import mount_name
from .tf_tree import Place, TfTree, place_of_site


class TfSource(NamedTuple):
    """Makes of each output of a device a parent, a child and the child's pose; or else None."""

    device: str
    schema: str
    transform: Callable[[DeviceOutput], tuple[str, str, Transform] | None]


class Mounting:
    """A sensor's: its messages are in the frame at which it is mounted."""

    def __init__(self, plan: SimulationPlan, device: PlannedDevice) -> None:
        self.plan, self.device = plan, device

    def defaults(self, given: Any, topics: Mapping[str, object]) -> dict[str, Any]:
        """For keys that `given` leaves out. `topics` has each bridged device's, if it is given."""
        return {}

    def add_to(self, tree: TfTree, config: Any, tf_is_on: bool) -> dict[str, Any]:
        """Put the frames into tf. Gives the keys of `config` that this decides."""
        if not isinstance(self.device.config, SensorConfig):
            return {}
        name, place = self.named_place(tree, self.device, config.frame_id)
        sends = tf_is_on if config.publish_tf is None else config.publish_tf
        if sends:
            tree.add_frame(name, place)
        return {"frame_id": name, "publish_tf": sends}

    def tf_sources(self, config: Any) -> list[TfSource]:
        """The transforms that come from samples, and not from the model."""
        return []

    def named_place(
        self, tree: TfTree, mounted: PlannedDevice, given: str | None
    ) -> tuple[str, Place]:
        """The place of a device's mount, and its name in tf unless one is given."""
        place = place_of_site(self.plan.model, mount_name(mounted.id))
        name = mounted.config.frame or tree.body_name(place.body)
        # With a pose, the device is not where its frame is, so it cannot have that name.
        if tree.has_consumer(name, place) and getattr(mounted.config, "pose", None):
            name = self.device.id
        return given or name, place
