"""Composes the world and its robots into one model, and builds that model's initial state."""

import contextlib
import copy
import xml.etree.ElementTree as ET
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from ...core.data.model_source import FinalModel, ModelSource
from ...core.math.rotations import Transform
from ...core.physics.geometry import is_with_a_floor, lift_onto_floor
from ...core.physics.lookup import FREE
from ...core.physics.physics import state_of
from ...errors import BadInputError, unknown
from ...files.xml import to_text
from ..compiler import Compiler
from ..solver_options import (
    PhysicsConfig,
    choose_islands,
)
from .arena import size_arena
from .defaults import set_step_options, with_defaults
from .final_mjcf import has_same_elements, load_final, save_final
from .ground_placement import overlap_notes, stand_on_floor
from .initial_joints import set_joints
from .keyframes import Keyframe, RobotIds
from .objects import Placed, add_object, set_friction

Base = Literal["fixed", "floating"]


def by_id(elements: list[Any]) -> list[Any]:
    """Sort the elements of a compiled spec by their ids in the model."""
    return sorted(elements, key=lambda element: element.id)


def _counts(spec: mujoco.MjSpec) -> NDArray[np.int64]:
    return np.array([len(spec.bodies), len(spec.joints), len(spec.actuators)])


class Placement(NamedTuple):
    """Says how a robot starts in the world: its pose, base, joint positions and link friction."""

    pose: Transform = Transform()
    base: Base | None = None
    initial_joints: Mapping[str, float] = MappingProxyType({})
    friction: Mapping[str, float] = MappingProxyType({})  # By link.


class RobotError(BadInputError):
    """An error in one robot. It carries the robot's id for the manifest loader."""

    def __init__(self, robot_id: str, message: str, key: str | None) -> None:
        super().__init__(f'robot "{robot_id}": {message}', key)
        self.robot_id = robot_id


class Composition:
    """Joins the world, the robots and the objects in one spec, to which devices can add.

    `model` is the compiled model from before the devices' additions.
    """

    shares_assets = True  # Equal meshes and textures are then kept once, under the first's name.
    lifting = staticmethod(is_with_a_floor)  # It picks the contacts that lift a robot.

    def __init__(
        self,
        compiler: Compiler,
        source: ModelSource,
        placements: Mapping[str, Placement],
        timestep_s: float | None = None,
        physics: PhysicsConfig = PhysicsConfig(),  # noqa: B008
        absent: Iterable[str] = (),
    ) -> None:
        self.notes: list[str] = []
        self.robot_ids = placements.keys()
        self._absent = set(absent)  # The entities that an episode starts without.
        self._floating_objects: list[str] = []
        self._compiler = compiler
        self._source = source
        self._placements = placements
        self._physics = physics
        self.spec = self._parse_world(timestep_s)
        self._world_options = (
            ET.fromstring(source.world_mjcf).findall("option") if placements else []
        )
        self._ids: dict[str, RobotIds] = {}
        self._as_children: dict[str, tuple[str, bool]] = {}  # A fleet's robots have one text.
        before = _counts(self.spec)
        for robot_id, placement in placements.items():
            after = before + self._attach(robot_id, placement)
            self._ids[robot_id] = RobotIds(*map(range, before, after))
            before = after
        self.model = self._compile()
        self._joints = by_id(self.spec.joints)

    def with_defaults(self, mjcf: str, is_world: bool) -> str:
        return with_defaults(mjcf, self._source, self._physics, is_world)

    def add_objects(self, objects: Sequence[Placed]) -> None:
        for placed in objects:
            add_object(self.spec, self._compiler, placed)
        self._floating_objects += [placed.id for placed in objects if placed.thing.floats]
        self.model = self._compile()
        self._joints = by_id(self.spec.joints)

    def finish(
        self, keyframe: str | None, mocap_poses: Mapping[str, Transform]
    ) -> tuple[mujoco.MjModel, bytes, FinalModel | None]:
        """Give the model with the devices' additions, its initial state, and both for a trace.

        The last is None if the model cannot be saved as MJCF.
        """
        model, data = self.compile_additions(keyframe, mocap_poses)
        choose_islands(self.spec, model)
        if final := save_final(self.spec, data, self._source.assets):
            with contextlib.suppress(BadInputError):
                saved, state = load_final(self._compiler, final)
                if has_same_elements(model, saved):
                    return saved, state, final
        self.notes.append(
            "this model cannot be saved as MJCF, so its traces may differ in a later release"
        )
        return model, state_of(model, data), None

    def compile_additions(
        self, keyframe: str | None, mocap_poses: Mapping[str, Transform]
    ) -> tuple[mujoco.MjModel, mujoco.MjData]:
        """Compile the spec with the devices' additions, and carry the initial state over to it."""
        start = self.start(keyframe)
        for key in list(self.spec.keys):
            self.spec.delete(key)
        model = self._compile()
        data = mujoco.MjData(model)
        for old_id, joint in enumerate(self._joints):
            old = start.joint(old_id)
            new = data.joint(joint.id)
            new.qpos = old.qpos
            new.qvel = old.qvel
        for field in ("ctrl", "act", "mocap_pos", "mocap_quat"):
            getattr(data, field)[: len(getattr(start, field))] = getattr(start, field)
        for name, pose in mocap_poses.items():
            mocap = model.body(name).mocapid[0]
            data.mocap_pos[mocap], data.mocap_quat[mocap] = pose
        if model.nmocap and self.robot_ids:
            self.notes += overlap_notes(
                model, copy.copy(data), self.robot_ids, self._absent, with_mocap=True
            )
        return model, data

    def start(self, keyframe: str | None) -> mujoco.MjData:
        """Build the initial state, as data of the model without the devices' additions."""
        model = self.model
        key = None if keyframe is None else Keyframe(keyframe, self._compiler, self._source.robots)
        data = self._start_world(key)
        for robot_id, placement in self._placements.items():
            robot = self._source.robots[robot_id]
            if key:
                key.pose_robot(model, data, robot_id, self._ids[robot_id], placement.pose)
            for name, position in robot.initial_positions.items():
                data.joint(f"{robot_id}/{name}").qpos = position
            for name, control in robot.initial_controls.items():
                data.ctrl[model.actuator_ctrladr[model.actuator(f"{robot_id}/{name}").id]] = control
            try:
                set_joints(model, data, robot_id, placement.initial_joints)
            except BadInputError as error:
                raise RobotError(robot_id, str(error), "initial_joints") from None
        if self._floating_objects:
            lift_onto_floor(model, data, [[model.body(name).id] for name in self._floating_objects])
        self.notes += stand_on_floor(model, data, self.robot_ids, self._absent, self.lifting)
        return data

    def _parse_world(self, timestep_s: float | None) -> mujoco.MjSpec:
        spec = self._compiler.parse(self.with_defaults(self._source.world_mjcf, is_world=True))
        set_step_options(spec, timestep_s, self._physics)
        return spec

    def _start_world(self, keyframe: Keyframe | None) -> mujoco.MjData:
        """Make data in which all but the robots are in their initial state."""
        data = mujoco.MjData(self.model)
        if keyframe:
            keyframe.pose_world(self.model, data)
        return data

    def _compile(self) -> mujoco.MjModel:
        if self.shares_assets:
            self.spec.dedup_assets()
        size_arena(self.spec)
        return self._compiler.compile(self.spec)

    def _attach(self, robot_id: str, placement: Placement) -> NDArray[np.int64]:
        """Attach a robot to the world, and give how many bodies, joints and actuators it adds."""
        mjcf = self._source.robots[robot_id].mjcf
        try:
            if mjcf not in self._as_children:
                self._as_children[mjcf] = self._as_child(mjcf)
            text, loses_options = self._as_children[mjcf]
            if loses_options:
                self.notes.append(f'robot "{robot_id}": its <option> gives way to the world\'s')
            child = self._compiler.parse(text)
            for key in list(child.keys):  # These are of the models that it attaches.
                child.delete(key)
            for index, body in enumerate(child.worldbody.bodies):
                body.name = body.name or f"root_{index}"  # The prefix tells whose it is.
                free = [joint for joint in body.joints if int(joint.type) == FREE]
                if placement.base == "fixed" and free:
                    child.delete(free[0])
                elif placement.base == "floating" and not free and not body.mocap:
                    if body.joints:
                        raise BadInputError(
                            f'it cannot float: joint "{body.joints[0].name}" ties it to the world'
                        )
                    body.add_freejoint()
            self._set_friction(child, placement.friction)
            xyz_m, quat_wxyz = placement.pose
            frame = self.spec.worldbody.add_frame(pos=xyz_m, quat=quat_wxyz)
            added = _counts(child) - (1, 0, 0)  # Its world body stays behind.
            with self._compiler.reporting():
                self.spec.attach(child, prefix=f"{robot_id}/", frame=frame)
        except BadInputError as error:
            raise RobotError(robot_id, str(error), error.key) from None
        return added

    def _as_child(self, mjcf: str) -> tuple[str, bool]:
        """Give a robot's text as it is attached, and tell whether that loses any of its options."""
        root = ET.fromstring(mjcf)
        # Keyframes are read from the robot alone, since another base changes the length of qpos.
        for keyframes in root.findall("keyframe"):
            root.remove(keyframes)
        loses_options = False
        for option in root.findall("option"):
            root.remove(option)
            own = {key: value for key, value in option.items() if key != "integrator"}
            loses_options |= not any(own.items() <= o.attrib.items() for o in self._world_options)
        return self.with_defaults(to_text(root), is_world=False), loses_options

    def _set_friction(self, robot: mujoco.MjSpec, friction: Mapping[str, float]) -> None:
        links = {body.name: body for body in robot.bodies}
        for name, coefficient in friction.items():
            if name not in links:
                raise BadInputError(unknown("link", name, links), "friction")
            solids = [geom for geom in links[name].geoms if geom.contype or geom.conaffinity]
            if not solids:
                raise BadInputError(f'link "{name}" has no collision shape', "friction")
            for geom in solids:
                set_friction(self.spec, geom, coefficient)
