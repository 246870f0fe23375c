"""Locates, moves, adds and removes the entities of a running world."""

import math
from collections.abc import Mapping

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
    """Raised when no entity of that name is there."""


class NameTakenError(InputRefusedError):
    """Raised when an entity of that name is there already."""


class EntityManager:
    """Tracks which entities are there, and moves, spawns and removes them.

    A method that raises `InputRefusedError` has changed nothing.
    """

    def __init__(self, plan: SimulationPlan, physics: Physics) -> None:
        self.recompiler: ModelRecompiler = plan.scenario.recompiler()
        self.planned = entities_of(plan.model, plan.namespaces, plan.members)
        self._plan = plan
        self._physics = physics
        absent = frozenset(part for name in plan.absent for part in self.planned[name])
        self._first_layout = SceneChanges(absent=absent)
        self._first_model = self._model_for(self._first_layout, {}) if absent else None
        self._layout = SceneChanges()
        self._entities = self.planned
        # Absent entities are held still. Each entry is (qpos slice, positions, qvel slice).
        self.held: list[tuple[slice, np.ndarray, slice]] = []

    def begin(self) -> None:
        """Restore the entities that an episode starts with. Call it right after a reset."""
        self._layout = SceneChanges()
        self._entities = self.planned
        self.held = []
        if self._first_model:
            self._adopt(self._first_layout, self._first_model)

    def names(self) -> list[str]:
        """Give the names of the entities that are there."""
        return [name for name in self._entities if self.is_there(name)]

    def spawned(self) -> list[str]:
        """Give the names of the spawned objects, which the plan does not have."""
        return [name for name, _, _ in self._layout.spawned]

    def is_there(self, name: str) -> bool:
        if not (parts := self._entities.get(name)):
            return False
        return not self._layout.absent & {parts[0], EntityPart(parts[0].body)}

    def parts(self, name: str) -> list[EntityPart]:
        """Give an entity's parts. Raise `UnknownEntityError` if it is not there."""
        if self.is_there(name):
            return self._entities[name]
        if name in self._entities:
            raise UnknownEntityError(f'"{name}" is absent; spawn it first')
        raise UnknownEntityError(unknown("entity", name, self.names()))

    def pose(self, part: EntityPart) -> Transform:
        self._physics.update_poses()
        data = self._physics.data
        if part.geom < 0:
            xyz_m = data.xpos[part.body]
            rotation = rotations.quat(data.xquat[part.body])
        else:
            xyz_m = data.geom_xpos[part.geom]
            rotation = rotations.from_matrix(data.geom_xmat[part.geom])
        return Transform(rotations.vec3(xyz_m), rotation)

    def set_pose(self, event: SetPose) -> None:
        self._place(event.entity, self.parts(event.entity), event, self._layout)

    def spawn(self, event: Spawn) -> None:
        name = event.id
        layout = self._layout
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
            group = EntityPart(parts[0].body)
            if group in layout.absent and group not in parts:
                raise InputRefusedError(f'the whole group of "{name}" is absent; spawn that')
            self._place(name, parts, event, layout._replace(absent=layout.absent - set(parts)))
            return
        if name in self._plan.namespaces or name in self._plan.members:
            raise NameTakenError(f'"{name}" can only come back as it was, with no shape or path')
        if len(layout.spawned) >= MAX_SPAWNED:
            raise InputRefusedError(f"{MAX_SPAWNED} spawned objects are the limit; remove some")
        _check_motion(name, event, event.thing.floats)
        entry = name, event.thing, _checked_transform(event.pose or Pose())
        layout = layout._replace(spawned=(*layout.spawned, entry))
        self._adopt(layout, self._model_for(layout, event.files))
        self._start_motion(self._entities[name], event)

    def remove(self, name: str) -> None:
        parts = self.parts(name)
        layout = self._layout
        if name in self.spawned():
            layout = layout._replace(spawned=tuple(e for e in layout.spawned if e[0] != name))
        else:
            layout = layout._replace(absent=layout.absent | set(parts))
        self._adopt(layout, self._model_for(layout, {}))

    def hold_absent_entities(self) -> None:
        """Put absent entities back at their last positions, at rest."""
        data = self._physics.data
        for qpos, positions, dofs in self.held:
            data.qpos[qpos] = positions
            data.qvel[dofs] = 0

    def _place(
        self, name: str, parts: list[EntityPart], event: SetPose | Spawn, layout: SceneChanges
    ) -> None:
        """Move all parts of an entity as one rigid body, and give them the event's velocity.

        A part that is attached to the world can only be moved by compiling another model.
        """
        physics = self._physics
        model = self._physics.model
        _check_motion(name, event, free_joint(model, parts[0]) is not None)
        first = self.pose(parts[0])
        wanted = _checked_transform(event.pose) if event.pose else first
        shift = wanted @ first.inverse()
        movable = {}
        parts_to_move = parts if event.pose else []
        for part in parts_to_move:
            pose = wanted if part == parts[0] else shift @ self.pose(part)
            if free_joint(model, part) is not None or model.body_mocapid[part.body] >= 0:
                movable[part] = pose
            else:
                layout = self._with_moved(layout, name, part, pose, shift)
        if layout != self._layout:
            self._adopt(layout, self._model_for(layout, {}))
        model = physics.model
        data = physics.data
        for part, (xyz_m, rotation) in movable.items():
            if (joint := free_joint(model, part)) is not None:
                data.joint(joint).qpos = (*xyz_m, *rotation)
            else:
                mocap = model.body_mocapid[part.body]
                data.mocap_pos[mocap] = xyz_m
                data.mocap_quat[mocap] = rotation
        self._start_motion(parts, event)

    def _with_moved(
        self, layout: SceneChanges, name: str, part: EntityPart, pose: Transform, shift: Transform
    ) -> SceneChanges:
        """Give the scene changes with a new pose for a part that is attached to the world."""
        if name in self.spawned():
            spawned = tuple((*e[:2], pose) if e[0] == name else e for e in layout.spawned)
            return layout._replace(spawned=spawned)
        body = self._physics.model.body(part.body)
        rest = Transform(rotations.vec3(body.pos), rotations.quat(body.quat))
        if part.geom >= 0:
            pose = rest.inverse() @ pose
        elif body.jntnum[0]:  # Its joints stay as they are.
            pose = shift @ rest
        moved = dict(layout.moved) | {part: pose}
        return layout._replace(moved=tuple(moved.items()))

    def _start_motion(self, parts: list[EntityPart], event: SetPose | Spawn) -> None:
        """Give the parts the event's velocities, and lift them out of the floor."""
        model = self._physics.model
        data = self._physics.data
        for part in parts:
            dofs = state_slices(model, part.body)[1]
            data.qvel[dofs] = data.qacc_warmstart[dofs] = 0
            if (joint := free_joint(model, part)) is not None:
                to_body = rotations.invert(rotations.quat(data.joint(joint).qpos[3:]))
                spin = rotations.rotate(to_body, event.angular_velocity_radps)
                data.joint(joint).qvel = (*event.velocity_mps, *spin)
        lift_onto_floor(model, data, [[part.body for part in parts]])
        self._physics.invalidate()

    def _model_for(self, layout: SceneChanges, files: Mapping[str, bytes]) -> mujoco.MjModel:
        try:
            return self.recompiler.model_for(layout, files)
        except BadInputError as error:
            raise InputRefusedError(str(error)) from None

    def _adopt(self, layout: SceneChanges, model: mujoco.MjModel) -> None:
        """Switch the physics to a new model, and keep the state of the spawned objects."""
        physics = self._physics
        before = self._entities
        entities = entities_of(model, self._plan.namespaces, self._plan.members)
        kept = set(self.spawned()) & {name for name, _, _ in layout.spawned}
        carried = [
            (
                state_slices(physics.model, before[name][0].body),
                state_slices(model, entities[name][0].body),
            )
            for name in kept
        ]
        physics.adopt(model, carried)
        mark_ray_targets(physics.model)
        self._layout = layout
        self._entities = entities
        physics.absent_roots = {part.body for part in layout.absent if part.geom < 0}
        physics.absent_geoms = {part.geom for part in layout.absent if part.geom >= 0}
        slices = [state_slices(model, part.body) for part in sorted(layout.absent)]
        self.held = [
            (qpos, physics.data.qpos[qpos].copy(), dofs) for qpos, dofs in slices if dofs.stop
        ]
        self.hold_absent_entities()
        physics.invalidate()


def _checked_transform(pose: Pose) -> Transform:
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
