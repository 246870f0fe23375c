"""Composes the world and its robots into one model, and builds that model's initial state."""

import contextlib
import copy
import math
import xml.etree.ElementTree as ET
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from ...core.data.model_source import FinalModel, ModelSource
from ...core.data.time import NS_PER_S, exact
from ...core.math import rotations
from ...core.math.rotations import Transform
from ...core.physics.geometry import lift_onto_floor
from ...core.physics.lookup import FREE
from ...core.physics.physics import state_of
from ...errors import BadInputError, unknown
from ...files.xml import to_text
from ..compiler import Compiler
from ..solver_options import (
    PhysicsConfig,
    choose_islands,
    element_defaults,
    option_defaults,
    set_options,
)
from .arena import size_arena
from .final_mjcf import has_same_elements, load_final, save_final
from .ground_placement import overlap_notes, stand_on_floor
from .initial_joints import set_joints
from .objects import Placed, add_object, set_friction

FLOOR_MJCF = """<mujoco model="fibril_sim floor">
  <visual><headlight ambient="0.45 0.45 0.45" diffuse="0.35 0.35 0.35"/></visual>
  <asset>
    <texture type="skybox" builtin="gradient" width="32" height="32"
             rgb1="0.45 0.62 0.85" rgb2="1 1 1"/>
    <texture name="floor" type="2d" builtin="checker" width="64" height="64"
             rgb1="0.82 0.82 0.8" rgb2="0.74 0.74 0.72"/>
    <material name="floor" texture="floor" texuniform="true"/>
  </asset>
  <worldbody>
    <light directional="true" dir="0.2 0.3 -1" diffuse="0.45 0.45 0.45" castshadow="false"/>
    <geom name="floor" type="plane" size="0 0 1" material="floor"/>
  </worldbody>
</mujoco>"""
_OUR_WORLDS = ('<mujoco model="fibril_sim floor">', '<mujoco model="fibril_sim world">')
Base = Literal["fixed", "floating"]
_INTEGRATOR_BIT = mujoco.MjSpec.from_string(
    '<mujoco><option integrator="Euler"/></mujoco>'
).authored.option


def by_id(elements: list[Any]) -> list[Any]:
    """Sort the elements of a compiled spec by their ids in the model."""
    return sorted(elements, key=lambda element: element.id)


def _counts(spec: mujoco.MjSpec) -> NDArray[np.int64]:
    return np.array([len(spec.bodies), len(spec.joints), len(spec.actuators)])


def _key_names(model: mujoco.MjModel) -> list[str]:
    return [name for index in range(model.nkey) if (name := model.key(index).name)]


def _has_free_joint(model: mujoco.MjModel, body: int) -> bool:
    return bool(model.body_jntnum[body] and model.jnt_type[model.body_jntadr[body]] == FREE)


def with_defaults(mjcf: str, source: ModelSource, physics: PhysicsConfig, is_world: bool) -> str:
    """Insert our contact and solver defaults before an MJCF text's own settings.

    Unless `physics.contacts` says otherwise, contacts are rigid if we generate any part of the
    model: the world, or a robot that is not MJCF.
    """
    robots = source.robots.values()
    root = ET.fromstring(mjcf)
    formats = {robot.format for robot in robots}
    is_ours = bool(formats - {"mjcf"}) or source.world_mjcf.startswith(_OUR_WORLDS)
    is_rigid = physics.contacts == "rigid" if physics.contacts else is_ours
    root.insert(0, element_defaults(physics, is_rigid))
    if is_world and is_rigid:
        has_flex = any("<flex" in text for text in (mjcf, *(robot.mjcf for robot in robots)))
        root.insert(0, option_defaults(has_flex, lesser_friction="mjcf" not in formats))
    return to_text(root)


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


class _RobotIds(NamedTuple):
    """The ids that one robot's elements have in the whole model."""

    bodies: range
    joints: range
    actuators: range


class Composition:
    """Joins the world, the robots and the objects in one spec, to which devices can add.

    `model` is the compiled model from before the devices' additions.
    """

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
        self._absent = set(absent)  # The entities that an episode starts without.
        self._floating_objects: list[str] = []
        self._compiler = compiler
        self._source = source
        self._placements = placements
        self._physics = physics
        self.spec = compiler.parse(self.with_defaults(source.world_mjcf, is_world=True))
        self._world_options = (
            ET.fromstring(source.world_mjcf).findall("option") if placements else []
        )
        option = self.spec.option
        if not self.spec.authored.option & _INTEGRATOR_BIT:
            option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        set_options(option, physics)
        timestep_s = timestep_s or option.timestep
        if not 1e-6 <= timestep_s <= 1:
            raise BadInputError(f"its timestep, {timestep_s} s, is not between 1e-6 and 1 s")
        self.timestep_ns = math.floor(exact(timestep_s) * NS_PER_S)
        option.timestep = self.timestep_ns / NS_PER_S
        option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_AUTORESET)
        # A sleeping body would wake at a different step when a sensor asks for fresh data.
        option.enableflags &= ~int(mujoco.mjtEnableBit.mjENBL_SLEEP)
        self._robot_ids: dict[str, _RobotIds] = {}
        self._as_children: dict[str, tuple[str, bool]] = {}  # A fleet's robots have one text.
        before = _counts(self.spec)
        for robot_id, placement in placements.items():
            after = before + self._attach(robot_id, placement)
            self._robot_ids[robot_id] = _RobotIds(*map(range, before, after))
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
        if model.nmocap and (robots := self._source.robots.keys()):
            self.notes += overlap_notes(
                model, copy.copy(data), robots, self._absent, with_mocap=True
            )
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
        return model, data

    def start(self, keyframe: str | None) -> mujoco.MjData:
        """Build the initial state, as data of the model without the devices' additions."""
        model = self.model
        data = mujoco.MjData(model)
        if keyframe is not None:
            self._load_keyframe(data, keyframe)
        for robot_id, robot in self._source.robots.items():
            for name, position in robot.initial_positions.items():
                data.joint(f"{robot_id}/{name}").qpos = position
            for name, control in robot.initial_controls.items():
                data.ctrl[model.actuator_ctrladr[model.actuator(f"{robot_id}/{name}").id]] = control
        for robot_id, placement in self._placements.items():
            try:
                set_joints(model, data, robot_id, placement.initial_joints)
            except BadInputError as error:
                raise RobotError(robot_id, str(error), "initial_joints") from None
        if self._floating_objects:
            lift_onto_floor(model, data, [[model.body(name).id] for name in self._floating_objects])
        self.notes += stand_on_floor(model, data, self._source.robots.keys(), self._absent)
        return data

    def _compile(self) -> mujoco.MjModel:
        size_arena(self.spec)
        return self._compiler.compile(self.spec)

    def _attach(self, robot_id: str, placement: Placement) -> NDArray[np.int64]:
        """Attach a robot to the world, and give how many bodies, joints and actuators it adds."""
        mjcf = self._source.robots[robot_id].mjcf
        if mjcf not in self._as_children:
            self._as_children[mjcf] = self._as_child(mjcf)
        text, loses_options = self._as_children[mjcf]
        if loses_options:
            self.notes.append(f'robot "{robot_id}": its <option> gives way to the world\'s')
        try:
            child = self._compiler.parse(text)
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

    def _load_keyframe(self, data: mujoco.MjData, keyframe: str) -> None:
        """Apply a keyframe to the data.

        `home` applies to the world and to each robot that has it. `arm/home` applies to one robot.
        """
        known = _key_names(self.model)
        found = keyframe in known
        if found:
            mujoco.mj_resetDataKeyframe(self.model, data, self.model.key(keyframe).id)
            data.time = 0
        for robot_id, robot in self._source.robots.items():
            if robot.format != "mjcf":
                continue
            alone = self._compiler.compile(self._compiler.parse(robot.mjcf))
            own = _key_names(alone)
            known += own
            name = keyframe.removeprefix(f"{robot_id}/")
            if name in own:
                self._pose_robot(data, robot_id, alone, alone.key(name).id)
                found = True
        if not found:
            raise BadInputError(unknown("keyframe", keyframe, known), "keyframe")

    def _pose_robot(
        self, data: mujoco.MjData, robot_id: str, alone: mujoco.MjModel, key: int
    ) -> None:
        """Copy a keyframe from `alone`, the model of the robot by itself, into the world's data."""
        model = self.model
        ids = self._robot_ids[robot_id]
        pose = self._placements[robot_id].pose
        own = mujoco.MjData(alone)
        mujoco.mj_resetDataKeyframe(alone, own, key)
        sources = [joint for joint in range(alone.njnt) if alone.jnt_type[joint] != FREE]
        inner = [joint for joint in ids.joints if model.jnt_type[joint] != FREE]
        for joint, source in zip(inner, sources, strict=True):
            old = own.joint(source)
            new = data.joint(joint)
            new.qpos = old.qpos
            new.qvel = old.qvel
        for source, body in enumerate(ids.bodies, start=1):
            # A robot's keyframe places its floating base as if the robot stood at the origin.
            if _has_free_joint(alone, source) and _has_free_joint(model, body):
                old = own.joint(alone.body_jntadr[source])
                new = data.joint(model.body_jntadr[body])
                placed = pose @ Transform(
                    rotations.vec3(old.qpos[:3]), rotations.quat(old.qpos[3:])
                )
                new.qpos[:3], new.qpos[3:] = placed
                new.qvel = (*rotations.rotate(pose.quat_wxyz, old.qvel[:3]), *old.qvel[3:])
            if (old_id := alone.body_mocapid[source]) >= 0:
                xyz_m = rotations.vec3(own.mocap_pos[old_id])
                quat = rotations.quat(own.mocap_quat[old_id])
                new_id = model.body_mocapid[body]
                data.mocap_pos[new_id], data.mocap_quat[new_id] = pose @ Transform(xyz_m, quat)
        if ids.actuators:
            first = ids.actuators.start
            data.ctrl[model.actuator_ctrladr[first] :][: alone.nu] = own.ctrl
            data.act[model.actuator_actnum[:first].sum() :][: alone.na] = own.act
