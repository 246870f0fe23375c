"""The entities of a running world: where they are, and moving, adding and removing them."""

import math
from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np

from ...errors import BadInputError, InputRefusedError, unknown
from ..data.config import Pose
from ..data.events import SetPose, Spawn
from ..math import rotations
from ..math.rotations import Transform
from ..physics.entities import (
    MAX_SPAWNED,
    EntityPart,
    ModelRecompiler,
    SceneChanges,
    entities_of,
    free_joint,
    state_slices,
)
from ..physics.geometry import lift_onto_floor
from ..physics.physics import Physics
from ..plan import SimulationPlan
from ..raycast.ray_fan import mark_ray_targets

FURTHEST_M = 1e6


class UnknownEntityError(InputRefusedError):
    """No entity of that name is there."""


class NameTakenError(InputRefusedError):
    """An entity of that name is there already."""


class EntityManager:
    """A method that refuses has changed nothing."""

    def __init__(self, plan: SimulationPlan, physics: Physics) -> None:
        self.recompiler: ModelRecompiler = plan.scenario.recompiler()
        self.planned = entities_of(plan.model, plan.namespaces, plan.members)
        self._plan, self._physics = plan, physics
        absent = frozenset(part for name in plan.absent for part in self.planned[name])
        self._first_layout = SceneChanges(absent=absent)
        self._first_model = self._model_for(self._first_layout, {}) if absent else None
        self._layout, self._entities = SceneChanges(), self.planned
        self.held: list[tuple[slice, Any, slice]] = []  # Where what is absent stays.

    def begin(self) -> None:
        """The physics has just been reset."""
        self._layout, self._entities, self.held = SceneChanges(), self.planned, []
        if self._first_model:
            self._adopt(self._first_layout, self._first_model)

    def names(self) -> list[str]:
        """Of those that are there."""
        return [name for name in self._entities if self.is_there(name)]

    def spawned(self) -> list[str]:
        return [name for name, _, _ in self._layout.spawned]

    def is_there(self, name: str) -> bool:
        if not (parts := self._entities.get(name)):
            return False
        return not self._layout.absent & {parts[0], EntityPart(parts[0].body)}

    def parts(self, name: str) -> list[EntityPart]:
        if self.is_there(name):
            return self._entities[name]
        if name in self._entities:
            raise UnknownEntityError(f'"{name}" is absent; spawn it first')
        raise UnknownEntityError(unknown("entity", name, self.names()))

    def pose(self, part: EntityPart) -> Transform:
        self._physics.update_poses()
        data = self._physics.data
        if part.geom < 0:
            xyz_m, turn = data.xpos[part.body], rotations.quat(data.xquat[part.body])
        else:
            xyz_m = data.geom_xpos[part.geom]
            turn = rotations.from_matrix(data.geom_xmat[part.geom])
        return Transform(rotations.vec3(xyz_m), turn)

    def set_pose(self, event: SetPose) -> None:
        self._place(event.entity, self.parts(event.entity), event, self._layout)

    def spawn(self, event: Spawn) -> None:
        name, layout = event.id, self._layout
        if self.is_there(name):
            raise NameTakenError(
                f'"{name}" is there already; remove it first, or choose another id'
            )
        if event.thing is None:
            if name not in self._entities:
                absent = self._entities.keys() - self.names()
                cause = unknown("absent entity", name, absent).rstrip("?")
                raise UnknownEntityError(f"{cause}; a new one needs a shape or a path")
            parts = self._entities[name]
            if (group := EntityPart(parts[0].body)) in layout.absent and group not in parts:
                raise InputRefusedError(f'the whole group of "{name}" is absent; spawn that')
            self._place(name, parts, event, layout._replace(absent=layout.absent - set(parts)))
            return
        if name in self._plan.namespaces or name in self._plan.members:
            raise NameTakenError(f'"{name}" can only come back as it was, with no shape or path')
        if len(layout.spawned) >= MAX_SPAWNED:
            raise InputRefusedError(f"{MAX_SPAWNED} spawned objects are the limit; remove some")
        _check_motion(name, event, event.thing.floats)
        entry = name, event.thing, _checked(event.pose or Pose())
        layout = layout._replace(spawned=(*layout.spawned, entry))
        self._adopt(layout, self._model_for(layout, event.files))
        self._set_going(self._entities[name], event)

    def remove(self, name: str) -> None:
        parts, layout = self.parts(name), self._layout
        if name in self.spawned():
            layout = layout._replace(spawned=tuple(e for e in layout.spawned if e[0] != name))
        else:
            layout = layout._replace(absent=layout.absent | set(parts))
        self._adopt(layout, self._model_for(layout, {}))

    def hold_the_absent(self) -> None:
        data = self._physics.data
        for places, positions, dofs in self.held:
            data.qpos[places], data.qvel[dofs] = positions, 0

    def _place(
        self, name: str, parts: list[EntityPart], event: SetPose | Spawn, layout: SceneChanges
    ) -> None:
        """All its parts move as one. One that is tied to the world needs another model for that."""
        physics, model = self._physics, self._physics.model
        _check_motion(name, event, free_joint(model, parts[0]) is not None)
        first = self.pose(parts[0])
        wanted = _checked(event.pose) if event.pose else first
        shift, loose = wanted @ first.inverse(), {}
        for part in parts if event.pose else ():
            pose = wanted if part == parts[0] else shift @ self.pose(part)
            if free_joint(model, part) is not None or model.body_mocapid[part.body] >= 0:
                loose[part] = pose
            else:
                layout = self._with_moved(layout, name, part, pose, shift)
        if layout != self._layout:
            self._adopt(layout, self._model_for(layout, {}))
        model, data = physics.model, physics.data
        for part, (xyz_m, turn) in loose.items():
            if (joint := free_joint(model, part)) is not None:
                data.joint(joint).qpos = (*xyz_m, *turn)
            else:
                mocap = model.body_mocapid[part.body]
                data.mocap_pos[mocap], data.mocap_quat[mocap] = xyz_m, turn
        self._set_going(parts, event)

    def _with_moved(
        self, layout: SceneChanges, name: str, part: EntityPart, pose: Transform, shift: Transform
    ) -> SceneChanges:
        if name in self.spawned():
            spawned = tuple((*e[:2], pose) if e[0] == name else e for e in layout.spawned)
            return layout._replace(spawned=spawned)
        body = self._physics.model.body(part.body)
        rest = Transform(rotations.vec3(body.pos), rotations.quat(body.quat))
        if part.geom >= 0:
            pose = rest.inverse() @ pose
        elif body.jntnum[0]:  # Its joints stay as they are.
            pose = shift @ rest
        return layout._replace(moved=tuple((dict(layout.moved) | {part: pose}).items()))

    def _set_going(self, parts: list[EntityPart], event: SetPose | Spawn) -> None:
        model, data = self._physics.model, self._physics.data
        for part in parts:
            dofs = state_slices(model, part.body)[1]
            data.qvel[dofs] = data.qacc_warmstart[dofs] = 0
            if (joint := free_joint(model, part)) is not None:
                to_body = rotations.invert(rotations.quat(data.joint(joint).qpos[3:]))
                spin = rotations.rotate(to_body, event.angular_velocity_radps)
                data.joint(joint).qvel = (*event.velocity_mps, *spin)
        lift_onto_floor(model, data, [[part.body for part in parts]])
        self._physics.invalidate()

    def _model_for(self, layout: SceneChanges, files: Mapping[str, bytes]) -> Any:
        try:
            return self.recompiler.model_for(layout, files)
        except BadInputError as error:
            raise InputRefusedError(str(error)) from None

    def _adopt(self, layout: SceneChanges, model: Any) -> None:
        physics, before = self._physics, self._entities
        entities = entities_of(model, self._plan.namespaces, self._plan.members)
        stay = set(self.spawned()) & {name for name, _, _ in layout.spawned}
        carried = [
            (
                state_slices(physics.model, before[n][0].body),
                state_slices(model, entities[n][0].body),
            )
            for n in stay
        ]
        physics.adopt(model, carried)
        mark_ray_targets(physics.model)
        self._layout, self._entities = layout, entities
        physics.absent_roots = {part.body for part in layout.absent if part.geom < 0}
        physics.absent_geoms = {part.geom for part in layout.absent if part.geom >= 0}
        slices = [state_slices(model, part.body) for part in sorted(layout.absent)]
        self.held = [(p, physics.data.qpos[p].copy(), dofs) for p, dofs in slices if dofs.stop]
        self.hold_the_absent()
        physics.invalidate()


def _checked(pose: Pose) -> Transform:
    transform = pose.transform()
    if not (np.abs(transform.xyz_m) <= FURTHEST_M).all() or math.isnan(sum(transform.quat_wxyz)):
        raise InputRefusedError(f"a pose must be within {FURTHEST_M:g} m of the origin")
    return transform


def _check_motion(name: str, event: SetPose | Spawn, floats: bool) -> None:
    speed = math.hypot(*event.velocity_mps, *event.angular_velocity_radps)
    if speed and not floats:
        raise InputRefusedError(f'"{name}" does not float, so it can be given no velocity')
    if speed > mujoco.mjMAXVAL**0.5:
        raise InputRefusedError(f"a speed of {speed:g} would blow the physics up")
