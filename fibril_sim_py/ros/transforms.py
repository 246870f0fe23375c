"""Names each bridge's frames, and gives the tf messages of mountings and links."""

from collections import defaultdict
from typing import Any

from ..bag.storage import Channel
from ..core.builder import mount_name
from ..core.config import SensorConfig
from ..core.physics import Physics, WorldState
from ..core.plan import PlannedDevice, SimulationPlan
from ..model.contract import robot_bodies
from .bridges.odometry import OdometryConfig
from .cdr import tf_message
from .config import has_wheel_odometry, mounted_device
from .tf_tree import Edge, TfTree, place_of_site

TF_TYPE = "tf2_msgs/msg/TFMessage"


def tf_channel(namespace: str, static: bool = False) -> Channel:
    topic = f"{namespace}/tf" + "_static" * static
    return (
        Channel(topic, TF_TYPE, transient_local=True, depth=1)
        if static
        else Channel(topic, TF_TYPE)
    )


class Transforms:
    def __init__(self, plan: SimulationPlan, enabled: bool) -> None:
        self._plan, self._enabled = plan, enabled
        self._trees: dict[str, TfTree] = defaultdict(lambda: TfTree(plan.model, plan.namespaces))
        self._moving: list[tuple[Channel, TfTree, list[Edge]]] = []
        self.static: list[tuple[Channel, bytes]] = []

    @property
    def needs_state(self) -> bool:
        return bool(self._moving)

    @property
    def channels(self) -> list[Channel]:
        return [entry[0] for entry in self.static] + [entry[0] for entry in self._moving]

    def add_robots(self) -> None:
        for robot_id, namespace in self._plan.namespaces.items() if self._enabled else ():
            for body in sorted(robot_bodies(self._plan.model, robot_id)):
                self._trees[namespace].add_body(body)

    def frames_of(self, device: PlannedDevice, config: Any, namespace: str) -> dict[str, Any]:
        """The frame names of an output bridge, and whether it sends tf, with defaults filled in."""
        plan, tree = self._plan, self._trees[namespace]
        sends = self._enabled if config.publish_tf is None else config.publish_tf
        is_odometry = isinstance(config, OdometryConfig)
        if not (is_odometry or isinstance(device.config, SensorConfig)):
            return {}
        mounted = mounted_device(plan, device)
        place = place_of_site(plan.model, mount_name(mounted.id))
        name = config.child_frame_id if is_odometry else config.frame_id
        if name is None:
            name = mounted.config.frame or tree.body_name(place.body)
            # With a pose, the sensor is not where its frame is, so it cannot have that name.
            name = (
                device.id
                if tree.is_taken(name, place) and getattr(mounted.config, "pose", None)
                else name
            )
        if not is_odometry:
            if sends:
                tree.add_frame(name, place)
            return {"frame_id": name, "publish_tf": sends}
        if config.publish_tf is None and mounted is device and has_wheel_odometry(plan, device):
            sends = False
        parent = config.frame_id or "odom"
        if sends or (self._enabled and not tree.is_taken(name, place)):
            tree.add_frame(name, place)
            tree.add_odometry(name, parent if sends else None)
        return {"frame_id": parent, "child_frame_id": name, "publish_tf": sends}

    def finish(self) -> None:
        self._physics = Physics(self._plan.model, self._plan.initial_state)
        self._physics.update_poses()
        for namespace, tree in self._trees.items():
            static, moving = tree.edges()
            if static:
                message = tf_message(0, tree.transforms(self._physics.data, static))
                self.static.append((tf_channel(namespace, static=True), message))
            if moving:
                self._moving.append((tf_channel(namespace), tree, moving))

    def moving(self, state: WorldState, time_ns: int) -> list[tuple[Channel, bytes]]:
        """The links across joints, worked out on a copy of the state."""
        self._physics.load(state)
        self._physics.update_poses()
        return [
            (channel, tf_message(time_ns, tree.transforms(self._physics.data, edges)))
            for channel, tree, edges in self._moving
        ]
