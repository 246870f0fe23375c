"""`fibril_sim/joint_arrives` expects a joint to settle at a target in time."""

import math

from ..core.data.config import Name, Positive
from ..core.data.time import NS_PER_S, to_ns
from ..core.physics.lookup import FrameId, NameResolver
from ..core.physics.world_view import WorldView
from ..core.plugin.arrival import Arrival, ArrivalConfig
from ..core.plugin.expectation import Expectation, Margin


class JointArrivesConfig(ArrivalConfig, frozen=True, kw_only=True):
    """Sets the joint, the position at which it must settle, and the deadline."""

    joint: Name
    target: float
    by_s: Positive


class JointArrives(Expectation):
    """Is met when the joint has settled at its target, and missed at the deadline otherwise."""

    config_type = JointArrivesConfig

    def __init__(self, config: JointArrivesConfig, names: NameResolver) -> None:
        self._joint = names.joint(config.joint, "joint")
        self._arrival = Arrival(config, config.target)
        self._deadline_ns = to_ns(config.by_s)
        self._link = FrameId(int(names.model.jnt_bodyid[self._joint.id]))
        self._spare_s: float | None = None

    def observe(self, world: WorldView) -> tuple[bool, str] | None:
        position = world.qpos.item(self._joint.qpos)
        speed = world.qvel.item(self._joint.dof)
        time_ns = world.episode_time_ns
        if not world.is_there(self._link):
            self._arrival.observe(math.inf, speed, time_ns)
            if time_ns < self._deadline_ns:
                return None
            return False, f"{self._joint.name} is absent"
        arrived = self._arrival.observe(position, speed, time_ns) and time_ns <= self._deadline_ns
        if not arrived and time_ns < self._deadline_ns:
            return None
        self._spare_s = (self._deadline_ns - time_ns) / NS_PER_S if arrived else None
        return arrived, (
            f"{self._joint.name} is at {position:.4f} with speed {speed:.4f}, "
            f"for a target of {self._arrival.target:g}"
        )

    def holds_at_start(self, world: WorldView) -> bool:
        position = world.qpos.item(self._joint.qpos)
        speed = world.qvel.item(self._joint.dof)
        return world.is_there(self._link) and self._arrival.is_within_bounds(position, speed)

    def margin_so_far(self) -> Margin | None:
        return None if self._spare_s is None else Margin(self._spare_s, "s")
