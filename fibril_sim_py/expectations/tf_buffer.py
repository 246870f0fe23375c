"""Keeps the recent transforms of a tf tree, and looks one up at a stamp."""

import bisect
import math
from typing import Any

from ..core.data.time import NS_PER_S
from ..core.math import rotations
from ..core.math.rotations import Transform
from ..errors import BadInputError

MAX_FRAMES = 10_000
MAX_SAMPLES = 20_000  # Each frame keeps up to twice as many.


class PoseHistory:
    """Holds a frame's poses by their stamps. Beyond either end, the pose is that of the end."""

    def __init__(self, parent: str = "", is_static: bool = False) -> None:
        self.parent = parent
        self.is_static = is_static
        self.stamps_ns: list[int] = []
        self._poses: list[Transform] = []

    def add(self, stamp_ns: int, pose: Transform) -> None:
        index = bisect.bisect_right(self.stamps_ns, stamp_ns)
        self.stamps_ns.insert(index, stamp_ns)
        self._poses.insert(index, pose)
        if len(self._poses) > 2 * MAX_SAMPLES:
            del self.stamps_ns[:MAX_SAMPLES], self._poses[:MAX_SAMPLES]

    def at(self, stamp_ns: int) -> Transform:
        index = bisect.bisect_right(self.stamps_ns, stamp_ns)
        if index in (0, len(self._poses)) or self.stamps_ns[index - 1] == stamp_ns:
            return self._poses[max(index - 1, 0)]
        start_ns, end_ns = self.stamps_ns[index - 1 : index + 1]
        start, end = self._poses[index - 1 : index + 1]
        share = (stamp_ns - start_ns) / (end_ns - start_ns)
        x, y, z = (a + share * (b - a) for a, b in zip(start.xyz_m, end.xyz_m, strict=True))
        return Transform((x, y, z), rotations.slerp(start.quat_wxyz, end.quat_wxyz, share))


class TfChain:
    """Holds the edges from two frames up to the one that they share."""

    def __init__(self, of_target: list[PoseHistory], of_source: list[PoseHistory]) -> None:
        self._sides = of_target, of_source
        moving = [edge.stamps_ns for edge in (*of_target, *of_source) if not edge.is_static]
        # All the edges are known between these two stamps.
        self.first_ns = max((stamps[0] for stamps in moving), default=0)
        self.latest_ns = min((stamps[-1] for stamps in moving), default=math.inf)

    def at(self, stamp_ns: int) -> Transform:
        """Give the pose of the source in the target."""
        poses = []
        for side in self._sides:
            pose = Transform()
            for edge in side:
                pose = edge.at(stamp_ns) @ pose
            poses.append(pose)
        return rotations.between(*poses)


class TfBuffer:
    """Takes `TFMessage`s. As in tf2, a transform with NaN or with no rotation is ignored."""

    def __init__(self) -> None:
        self._edges: dict[str, PoseHistory] = {}  # The key is the child frame.

    @property
    def frames(self) -> set[str]:
        return {*self._edges, *(edge.parent for edge in self._edges.values())}

    def add(self, message: Any, is_static: bool) -> None:
        for stamped in message.transforms:
            place = stamped.transform.translation
            turn = stamped.transform.rotation
            xyz_m = place.x, place.y, place.z
            quat = turn.w, turn.x, turn.y, turn.z
            if not (math.isfinite(sum(xyz_m)) and 0.9 < math.hypot(*quat) < 1.1):
                continue
            parent = stamped.header.frame_id.lstrip("/")
            child = stamped.child_frame_id.lstrip("/")
            edge = self._edges.get(child)
            if is_static or not edge or edge.is_static or edge.parent != parent:
                edge = self._edges[child] = PoseHistory(parent, is_static)
            stamp = stamped.header.stamp
            edge.add(stamp.sec * NS_PER_S + stamp.nanosec, Transform(xyz_m, quat))
        if len(self._edges) > MAX_FRAMES:
            raise BadInputError(f"it has more than the limit of {MAX_FRAMES} frames")

    def chain(self, target: str, source: str) -> TfChain | None:
        """Give the way between two frames, or None if they are not connected."""
        of_target = self._ancestors(target)
        of_source = self._ancestors(source)
        for shared in of_source:
            if shared in of_target:
                below = (names[: names.index(shared)] for names in (of_target, of_source))
                return TfChain(*([self._edges[name] for name in names] for names in below))
        return None

    def _ancestors(self, frame: str) -> list[str]:
        """List a frame and all above it. The list ends where it would go round in a circle."""
        names = [frame]
        while (edge := self._edges.get(names[-1])) and edge.parent not in names:
            names.append(edge.parent)
        return names
