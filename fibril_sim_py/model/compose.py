"""The world and its robots as one model, and that model's initial state."""

import math
import xml.etree.ElementTree as ET
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import mujoco
import numpy as np

from ..core import rotations
from ..core.errors import BadInputError, unknown
from ..core.names import FREE
from ..core.plan import ModelSource
from ..core.rotations import Transform
from ..core.time import NS_PER_S, exact
from .compiler import Compiler
from .mjcf import to_text

FLOOR_MJCF = """<mujoco model="floor">
  <asset>
    <texture name="floor" type="2d" builtin="checker" width="64" height="64"
             rgb1="0.82 0.82 0.8" rgb2="0.74 0.74 0.72"/>
    <material name="floor" texture="floor" texuniform="true"/>
  </asset>
  <worldbody>
    <light directional="true" dir="0.2 0.3 -1" diffuse="0.6 0.6 0.6" castshadow="false"/>
    <geom name="floor" type="plane" size="0 0 1" material="floor"/>
  </worldbody>
</mujoco>"""
Base = Literal["fixed", "floating"]
_INTEGRATOR_BIT = mujoco.MjSpec.from_string(
    '<mujoco><option integrator="Euler"/></mujoco>'
).authored.option
_SUNK_M = 1e-3


def by_id(elements: list[Any]) -> list[Any]:
    return sorted(elements, key=lambda element: element.id)


class Placement(NamedTuple):
    pose: Transform = Transform()
    base: Base | None = None


class Composition:
    """Holds the spec that devices add to, and the model as it was before they did."""

    def __init__(
        self,
        compiler: Compiler,
        source: ModelSource,
        placements: Mapping[str, Placement],
        timestep_s: float | None = None,
    ) -> None:
        self.notes: list[str] = []
        self._compiler, self._source, self._placements = compiler, source, placements
        self.spec = compiler.parse(source.world_mjcf)
        self._world_options = (
            ET.fromstring(source.world_mjcf).findall("option") if placements else []
        )
        option = self.spec.option
        if not self.spec.authored.option & _INTEGRATOR_BIT:
            option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        if not 1e-6 <= (timestep_s := timestep_s or option.timestep) <= 1:
            raise BadInputError(f"its timestep, {timestep_s} s, is not between 1e-6 and 1 s")
        self.timestep_ns = math.floor(exact(timestep_s) * NS_PER_S)
        option.timestep = self.timestep_ns / NS_PER_S
        option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_AUTORESET)
        # A sleeping body would wake at a different step when a sensor asks for fresh data.
        option.enableflags &= ~int(mujoco.mjtEnableBit.mjENBL_SLEEP)
        for robot_id, placement in placements.items():
            self._attach(robot_id, placement)
        self.model = compiler.compile(self.spec)
        self._joints = by_id(self.spec.joints)

    def finish(
        self, keyframe: str | None, mocap_poses: Mapping[str, Transform]
    ) -> tuple[Any, bytes]:
        """Compile what the devices added, and give the model with its initial state."""
        start = self.start(keyframe)
        for key in list(self.spec.keys):
            self.spec.delete(key)
        model = self._compiler.compile(self.spec)
        data = mujoco.MjData(model)
        for old_id, joint in enumerate(self._joints):
            old, new = start.joint(old_id), data.joint(joint.id)
            new.qpos, new.qvel = old.qpos, old.qvel
        for field in ("ctrl", "act", "mocap_pos", "mocap_quat"):
            getattr(data, field)[: len(getattr(start, field))] = getattr(start, field)
        for name, pose in mocap_poses.items():
            mocap = model.body(name).mocapid[0]
            data.mocap_pos[mocap], data.mocap_quat[mocap] = pose
        signature = mujoco.mjtState.mjSTATE_INTEGRATION
        state = np.empty(mujoco.mj_stateSize(model, signature))
        mujoco.mj_getState(model, data, state, signature)
        return model, state.tobytes()

    def start(self, keyframe: str | None) -> Any:
        """The initial state, as data of the model without the devices' additions."""
        model = self.model
        data = mujoco.MjData(model)
        if keyframe is not None:
            self._load_keyframe(data, keyframe)
        for robot_id, robot in self._source.robots.items():
            for name, position in robot.initial_positions.items():
                data.joint(f"{robot_id}/{name}").qpos = position
            for name, control in robot.initial_controls.items():
                data.ctrl[model.actuator_ctrladr[model.actuator(f"{robot_id}/{name}").id]] = control
        for robot_id in self._source.robots:
            self._stand_on_floor(data, robot_id)
        return data

    def _attach(self, robot_id: str, placement: Placement) -> None:
        root = ET.fromstring(self._source.robots[robot_id].mjcf)
        for option in root.findall("option"):
            root.remove(option)
            own = {key: value for key, value in option.items() if key != "integrator"}
            if not any(own.items() <= o.attrib.items() for o in self._world_options):
                self.notes.append(f'robot "{robot_id}": its <option> gives way to the world\'s')
        try:
            child = self._compiler.parse(to_text(root))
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
            xyz_m, quat_wxyz = placement.pose
            frame = self.spec.worldbody.add_frame(pos=xyz_m, quat=quat_wxyz)
            with self._compiler.reporting():
                self.spec.attach(child, prefix=f"{robot_id}/", frame=frame)
        except BadInputError as error:
            raise BadInputError(f'robot "{robot_id}": {error}') from None

    def _load_keyframe(self, data: Any, keyframe: str) -> None:
        model = self.model
        keys = {model.key(index).name: index for index in range(model.nkey)}
        owner = next((r for r in self._placements if f"{r}/{keyframe}" in keys), None)
        name = f"{owner}/{keyframe}" if owner and keyframe not in keys else keyframe
        if name not in keys:
            raise BadInputError(unknown("keyframe", keyframe, filter(None, keys)), "keyframe")
        mujoco.mj_resetDataKeyframe(model, data, keys[name])
        data.time = 0
        if (owner := name.partition("/")[0]) in self._placements:
            # A robot's keyframe places its floating base as if the robot stood at the origin.
            for qpos in self._free_poses(data, owner).values():
                own = Transform(rotations.vec3(qpos[:3]), rotations.quat(qpos[3:]))
                qpos[:3], qpos[3:] = self._placements[owner].pose @ own

    def _free_poses(self, data: Any, robot_id: str) -> dict[int, Any]:
        """The `qpos` of each floating root of a robot, by body."""
        model = self.model
        return {
            int(body): data.joint(joint).qpos
            for joint, body in enumerate(model.jnt_bodyid)
            if model.jnt_type[joint] == FREE and model.body(body).name.startswith(f"{robot_id}/")
        }

    def _stand_on_floor(self, data: Any, robot_id: str) -> None:
        """Lift a floating robot whose origin is above its wheels out of the floor."""
        model = self.model
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        poses, lift_m, sunk = self._free_poses(data, robot_id), 0.0, set()
        for geoms, distance_m in zip(data.contact.geom, data.contact.dist, strict=True):
            bodies = model.geom_bodyid[geoms]
            own = [model.body(body).name.startswith(f"{robot_id}/") for body in bodies]
            if own[0] == own[1] or distance_m > -_SUNK_M:
                continue
            is_floor = model.geom_type[geoms[0]] == mujoco.mjtGeom.mjGEOM_PLANE
            if is_floor and model.body_rootid[bodies[1]] in poses:
                lift_m = max(lift_m, -distance_m)
            else:
                sunk.add(model.body(bodies[own.index(True)]).name.partition("/")[2])
        for qpos in poses.values():
            qpos[2] += lift_m
        if lift_m:
            self.notes.append(f'robot "{robot_id}" is lifted {lift_m:.3f} m, onto the floor')
        if sunk:
            self.notes.append(
                f'robot "{robot_id}" starts with {", ".join(sorted(sunk))} inside the floor or '
                "another object, and will be pushed out; check its pose"
            )
