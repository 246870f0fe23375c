"""Applies a keyframe of the world, or of a robot's own file, to the whole model."""

from collections.abc import Mapping
from typing import NamedTuple

import mujoco

from ...core.data.model_source import RobotSource
from ...core.math import rotations
from ...core.math.rotations import Transform
from ...core.physics.lookup import FREE
from ...errors import BadInputError, unknown
from ..compiler import Compiler


class RobotIds(NamedTuple):
    """The ids that one robot's elements have in the whole model."""

    bodies: range
    joints: range
    actuators: range


class Keyframe:
    """Finds a keyframe in the robots' files, where `alone` is the model of a robot by itself.

    `home` applies to the world and to each robot that has it. `arm/home` applies to one robot.
    """

    def __init__(self, name: str, compiler: Compiler, robots: Mapping[str, RobotSource]) -> None:
        self._name = name
        texts = {robot_id: r.mjcf for robot_id, r in robots.items() if r.format == "mjcf"}
        models = {text: compiler.compile(compiler.parse(text)) for text in set(texts.values())}
        self._alone = {robot_id: models[text] for robot_id, text in texts.items()}

    def pose_world(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        """Apply the world's own keyframe, if it has one. It is an error if no file has it."""
        known = _key_names(model)
        if self._name in known:
            mujoco.mj_resetDataKeyframe(model, data, model.key(self._name).id)
            data.time = 0
        elif not any(map(self._of_robot, self._alone)):
            known += [name for alone in self._alone.values() for name in _key_names(alone)]
            raise BadInputError(unknown("keyframe", self._name, known), "keyframe")

    def pose_robot(
        self,
        model: mujoco.MjModel,
        data: mujoco.MjData,
        robot_id: str,
        ids: RobotIds,
        pose: Transform,
    ) -> None:
        """Apply a robot's keyframe, if it has one. The robot stands at `pose`."""
        if not (own := self._of_robot(robot_id)):
            return
        alone = self._alone[robot_id]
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

    def _of_robot(self, robot_id: str) -> mujoco.MjData | None:
        """Give the keyframe as data of the robot by itself, or None if the robot has none such."""
        alone = self._alone.get(robot_id)
        name = self._name.removeprefix(f"{robot_id}/")
        if not alone or name not in _key_names(alone):
            return None
        data = mujoco.MjData(alone)
        mujoco.mj_resetDataKeyframe(alone, data, alone.key(name).id)
        return data


def _key_names(model: mujoco.MjModel) -> list[str]:
    return [name for index in range(model.nkey) if (name := model.key(index).name)]


def _has_free_joint(model: mujoco.MjModel, body: int) -> bool:
    return bool(model.body_jntnum[body] and model.jnt_type[model.body_jntadr[body]] == FREE)
