"""Where a bridge's messages stand in tf."""

from typing import Any

from ..core.builder import mount_name
from ..core.config import SensorConfig
from ..core.plan import PlannedDevice, SimulationPlan
from ..core.rotations import Transform
from .tf_tree import Place, TfTree, place_of_site


class Mounting:
    """A sensor's: its messages are in the frame at which it is mounted."""

    def __init__(self, plan: SimulationPlan, device: PlannedDevice) -> None:
        self.plan, self.device = plan, device

    def defaults(self) -> dict[str, Any]:
        """Keys for the bridge's config, where the ROS configuration lists no bridges."""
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

    def sends_with_each_sample(self, config: Any) -> bool:
        """Whether each sample also gives a `transform`."""
        return False

    def transform(self, config: Any, sample: Any) -> tuple[str, str, Transform]:
        """A parent, a child, and the child's pose in the parent."""
        raise NotImplementedError

    def named_place(
        self, tree: TfTree, mounted: PlannedDevice, given: str | None
    ) -> tuple[str, Place]:
        """The place of a device's mount, and its name in tf unless one is given."""
        place = place_of_site(self.plan.model, mount_name(mounted.id))
        name = mounted.config.frame or tree.body_name(place.body)
        # With a pose, the device is not where its frame is, so it cannot have that name.
        if tree.is_taken(name, place) and getattr(mounted.config, "pose", None):
            name = self.device.id
        return given or name, place
