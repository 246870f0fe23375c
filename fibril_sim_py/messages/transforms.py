"""Makes the tf messages for the robots' links and the devices' mountings."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from ..core.data.stack_records import TF_TYPE
from ..core.physics.snapshot import Snapshot, SnapshotScene
from ..core.plan import SimulationPlan
from ..model.inspection.joint_report import bodies_by_robot
from .cdr import StampedTransforms, tf_message
from .channel import Channel
from .mounting import Mounting
from .tf_tree import Edge, Poses, TfTree


def tf_channel(namespace: str, static: bool = False) -> Channel:
    if static:
        return Channel(f"{namespace}/tf_static", TF_TYPE, transient_local=True, depth=1)
    return Channel(f"{namespace}/tf", TF_TYPE)


def tf_channel_called(name: str) -> Channel:
    """Give the channel of transforms that has this full name."""
    namespace, _, last = name[1:].rpartition("/")
    if last in ("tf", "tf_static"):
        return tf_channel(namespace, static=last == "tf_static")
    return Channel(name, TF_TYPE)


class Transforms:
    """Keeps a tf tree for each namespace, and makes its static and moving messages.

    Add the robots and the mountings first, and then call `finish`.
    """

    def __init__(self, plan: SimulationPlan, enabled: bool) -> None:
        self._plan = plan
        self._enabled = enabled
        self._trees: dict[str, TfTree] = defaultdict(lambda: TfTree(plan.model, plan.namespaces))
        self._moving: list[tuple[Channel, TfTree, list[Edge]]] = []
        self._static: list[tuple[Channel, TfTree, list[Edge]]] = []
        self._sent: dict[Channel, list[Any]] = {}  # These are the static transforms, as last sent.
        self._model: object = None
        self._scene = SnapshotScene(plan.model, plan.initial_state)
        self.static: list[tuple[Channel, bytes]] = []

    @property
    def needs_snapshots(self) -> bool:
        return bool(self._moving or self._static)

    @property
    def channels(self) -> list[Channel]:
        return [channel for channel, _ in self.static] + [channel for channel, _, _ in self._moving]

    def add_robots(self, namespaces: Mapping[str, str]) -> None:
        if not self._enabled:
            return
        bodies = bodies_by_robot(self._plan.model)
        for robot_id, namespace in namespaces.items():
            for body in bodies[robot_id]:
                self._trees[namespace].add_body(body)

    def add(self, mounting: Mounting, config: Any, namespace: str) -> dict[str, Any]:
        """Add an output bridge's frames, and give their names and whether the bridge sends tf."""
        return mounting.add_to(self._trees[namespace], config, self._enabled)

    def finish(self) -> None:
        """Make the static messages, and note which edges move."""
        poses = self._poses()
        for namespace, tree in self._trees.items():
            static, moving = tree.edges()
            if static:
                channel = tf_channel(namespace, static=True)
                self.static.append((channel, tf_message((0, tree.transforms(poses, static)))))
                if any(tree.body_name(0) in edge for edge in static):
                    self._static.append((channel, tree, static))
                    self._sent[channel] = tree.transforms(poses, static)
            if moving:
                self._moving.append((tf_channel(namespace), tree, moving))

    def moving(
        self, snapshot: Snapshot, is_wanted: Callable[[Channel], bool]
    ) -> list[tuple[Channel, StampedTransforms]]:
        """Give the transforms of the edges that cross a joint, on the channels that are wanted.

        The static ones come again if an event has moved a robot that is fixed to the world.
        """
        wanted = [entry for entry in self._moving if is_wanted(entry[0])]
        if self._static and snapshot.model is not self._model:
            self._model = snapshot.model
            wanted += self._moved(snapshot)
        if not wanted:
            return []
        self._scene.show(snapshot)
        poses = self._poses()
        return [
            (channel, (snapshot.time_ns, tree.transforms(poses, edges)))
            for channel, tree, edges in wanted
        ]

    def _moved(self, snapshot: Snapshot) -> list[tuple[Channel, TfTree, list[Edge]]]:
        """Give the static edges of each tree in which one is no longer as it was sent."""
        self._scene.show(snapshot)
        poses = self._poses()
        moved = []
        for channel, tree, edges in self._static:
            now = tree.transforms(poses, edges)
            pairs = zip(now, self._sent[channel], strict=True)
            if not all(new[2].is_near(old[2]) for new, old in pairs):
                self._sent[channel] = now
                moved.append((channel, tree, edges))
        return moved

    def _poses(self) -> Poses:
        data = self._scene.physics.data
        return data.xpos.tolist(), data.xquat.tolist()
