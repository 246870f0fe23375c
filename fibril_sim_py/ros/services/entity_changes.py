"""Carries out the requests of `simulation_interfaces` that change the world, as events."""

import itertools
import math
import re
from typing import TYPE_CHECKING, Any
from xml.sax.saxutils import unescape

from simulation_interfaces.msg import NamedPose, Result
from simulation_interfaces.srv import SetEntityState, SpawnEntity

from ...core.data.config import ID_PATTERN
from ...core.math import rotations
from ...core.math.rotations import Transform
from ...core.scenario.entity_manager import FURTHEST_M, NameTakenError
from ...core.session import Session
from ...errors import BadInputError
from ...files.reading import MissingFileError
from ...manifest.build.event_factory import MODEL_TEXT
from ...model.load_robot import FormatError
from ..topics.event_topics import WORLD_FRAMES, pose_keys
from .entity_queries import Entities, RequestError

if TYPE_CHECKING:
    from geometry_msgs.msg import Pose
    from simulation_interfaces.srv import DeleteEntity, GetNamedPoses

_SPAWN = SpawnEntity.Response
# Most versions have no such code for this service.
_INVALID_POSE = getattr(SetEntityState.Response, "INVALID_POSE", Result.RESULT_OPERATION_FAILED)
_NAME_IN_TEXT = re.compile(r"""<(?:robot|model|mujoco)\s[^>]*?\b(?:name|model)=["']([^"']*)""")
_NAMESPACE = re.compile(r"(/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*)?/?", re.ASCII)


class EntityChanges:
    """Moves, spawns and deletes entities. Anyone on the graph can ask, so no model is trusted."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._entity_manager = session.event_runner.entities
        self._entities = Entities(session)

    def set_state(self, request: "SetEntityState.Request", _: "SetEntityState.Response") -> None:
        """Set an entity's pose, its twist or both. What the request does not set stays."""
        # These flags came with version 2.1 of the interfaces.
        sets_pose = getattr(request, "set_pose", True)
        sets_twist = getattr(request, "set_twist", True)
        if not (sets_pose or sets_twist):
            # There is nothing to set, but an unknown entity is still an error.
            self._session.between_steps(lambda: self._entity_manager.parts(request.entity))
            return

        def change() -> None:
            now = self._entities.state(request.entity)
            pose_source = request.state if sets_pose else now
            twist_source = request.state if sets_twist else now
            frame = self._frame_pose(pose_source.header.frame_id)
            pose = frame @ _checked_pose(pose_source.pose, _INVALID_POSE)
            keys = {"entity": request.entity, "pose": pose}
            axes = self._frame_pose(twist_source.header.frame_id).quat_wxyz
            for key, vector in (
                ("velocity_mps", twist_source.twist.linear),
                ("angular_velocity_radps", twist_source.twist.angular),
            ):
                keys[key] = rotations.rotate(axes, (vector.x, vector.y, vector.z))
            self._session.request_event("set_pose", keys)

        self._session.between_steps(change)

    def delete(self, request: "DeleteEntity.Request", _: "DeleteEntity.Response") -> None:
        self._session.request_event("remove", {"entity": request.entity})

    def remove_spawned(self) -> None:
        for name in self._session.between_steps(self._entity_manager.spawned):
            self._session.request_event("remove", {"entity": name})

    def spawn(self, request: "SpawnEntity.Request", response: "SpawnEntity.Response") -> None:
        resource = getattr(request, "entity_resource", request)  # It moved there in version 2.
        uri = resource.uri
        text = "" if uri else resource.resource_string
        if not _NAMESPACE.fullmatch(request.entity_namespace):
            raise RequestError(_SPAWN.NAMESPACE_INVALID, "that is not a ROS namespace")
        start = request.initial_pose
        keys: dict[str, Any] = {
            "pose": self._frame_pose(start.header.frame_id)
            @ _checked_pose(start.pose, _SPAWN.INVALID_POSE)
        }
        if uri or text:
            keys |= {"path": uri or "resource_string", MODEL_TEXT: text or None}
            keys["id"] = self._choose_name(request, uri, text)
        elif request.name in self._entity_manager.planned:  # A removed entity comes back.
            keys["id"] = request.name
        else:
            raise RequestError(_SPAWN.NO_RESOURCE, "give a uri or a resource_string")
        try:
            self._session.request_event("spawn", keys, is_trusted=False)
        except NameTakenError as error:
            raise RequestError(_SPAWN.NAME_NOT_UNIQUE, str(error)) from None
        except BadInputError as error:
            raise RequestError(_spawn_error_code(error), str(error)) from None
        response.entity_name = keys["id"]

    def named_poses(
        self, request: "GetNamedPoses.Request", response: "GetNamedPoses.Response"
    ) -> None:
        """List the plan's named poses. They have no tags, so a filter of tags matches none."""
        poses = {} if request.tags.tags else self._session.plan.named_poses
        for name, pose in poses.items():
            named = NamedPose(name=name)
            response.poses.append(named)
            point = named.pose.position
            quat = named.pose.orientation
            xyz_m, quat_wxyz = pose.transform()
            point.x, point.y, point.z = xyz_m
            quat.w, quat.x, quat.y, quat.z = quat_wxyz

    def _choose_name(self, request: "SpawnEntity.Request", uri: str, text: str) -> str:
        """Choose a new entity's name, from the request or else from the model's text.

        If renaming is allowed, the file's name is the last resort, and a taken name gets a number.
        """
        in_text = _NAME_IN_TEXT.search(text[:100_000])
        name: str = request.name or (unescape(in_text[1]) if in_text else "")
        if not name and request.allow_renaming:
            name = re.sub(r"\W", "_", uri.rpartition("/")[2].partition(".")[0])[:50] or "object"
        if not re.match(ID_PATTERN, name):
            raise RequestError(_SPAWN.NAME_INVALID, "a name has 1 to 64 characters, and no slash")
        if not request.allow_renaming:
            return name
        taken = {
            *self._session.between_steps(self._entity_manager.names),
            *self._entity_manager.planned,
        }
        names = itertools.chain([name], (f"{name[:55]}_{n}" for n in itertools.count(1)))
        return next(candidate for candidate in names if candidate not in taken)

    def _frame_pose(self, name: str) -> Transform:
        """Give the pose of a named frame, which is the world's or an entity's."""
        entities = self._entity_manager
        if name in WORLD_FRAMES:
            return Transform()
        pose: Transform = self._session.between_steps(
            lambda: entities.pose(entities.parts(name)[0])
        )
        return pose


def _checked_pose(pose: "Pose", code: int) -> Transform:
    """Convert a ROS pose to a transform. An invalid one is a `RequestError` with `code`."""
    xyz_m, quat_wxyz = pose_keys(pose).values()
    if not (math.hypot(*xyz_m) <= FURTHEST_M and abs(math.hypot(*quat_wxyz) - 1) < 0.01):
        raise RequestError(
            code, f"a pose needs a unit quaternion, and to be within {FURTHEST_M:g} m"
        )
    return Transform(rotations.vec3(xyz_m), rotations.quat(rotations.unit(quat_wxyz)))


def _spawn_error_code(error: BadInputError) -> int:
    """Give the result code for a failed spawn.

    The whole chain of errors is searched, since a reader may have wrapped the first in its own.
    """
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, FormatError):
            return int(_SPAWN.UNSUPPORTED_FORMAT)
        if isinstance(cause, MissingFileError):
            return int(Result.RESULT_NOT_FOUND if cause is error else _SPAWN.MISSING_ASSETS)
        cause = cause.__context__
    return int(_SPAWN.RESOURCE_PARSE_ERROR)
