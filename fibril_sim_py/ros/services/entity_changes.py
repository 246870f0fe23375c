"""The requests of `simulation_interfaces` that change the world, as a scenario's events."""

import itertools
import math
import re
from typing import Any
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

_SPAWN = SpawnEntity.Response
# Most versions have no such code for this service.
_INVALID_POSE = getattr(SetEntityState.Response, "INVALID_POSE", Result.RESULT_OPERATION_FAILED)
_NAME_IN_TEXT = re.compile(r"""<(?:robot|model|mujoco)\s[^>]*?\b(?:name|model)=["']([^"']*)""")
_NAMESPACE = re.compile(r"(/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*)?/?", re.ASCII)


class EntityChanges:
    """Anyone on the graph can ask, so no model is trusted."""

    def __init__(self, session: Session) -> None:
        self._session, self._entity_manager = session, session.event_runner.entities
        self._entities = Entities(session)

    def set_state(self, request: Any, _: Any) -> None:
        """The flags that choose what is set came with version 2.1. What is not set stays."""
        sets_pose, sets_twist = (
            getattr(request, f"set_{part}", True) for part in ("pose", "twist")
        )
        if not (sets_pose or sets_twist):
            self._session.between_steps(lambda: self._entity_manager.parts(request.entity))
            return

        def change() -> None:
            now = self._entities.state(request.entity)
            placed, moving = (request.state if sets else now for sets in (sets_pose, sets_twist))
            pose = self._frame(placed.header.frame_id) @ _checked(placed.pose, _INVALID_POSE)
            keys = {"entity": request.entity, "pose": pose}
            axes = self._frame(moving.header.frame_id).quat_wxyz
            for key, v in (
                ("velocity_mps", moving.twist.linear),
                ("angular_velocity_radps", moving.twist.angular),
            ):
                keys[key] = rotations.rotate(axes, (v.x, v.y, v.z))
            self._session.direct("set_pose", keys)

        self._session.between_steps(change)

    def delete(self, request: Any, _: Any) -> None:
        self._session.direct("remove", {"entity": request.entity})

    def remove_spawned(self) -> None:
        for name in self._session.between_steps(self._entity_manager.spawned):
            self._session.direct("remove", {"entity": name})

    def spawn(self, request: Any, response: Any) -> None:
        resource = getattr(request, "entity_resource", request)  # It moved there in version 2.
        uri, text = resource.uri, "" if resource.uri else resource.resource_string
        if not _NAMESPACE.fullmatch(request.entity_namespace):
            raise RequestError(_SPAWN.NAMESPACE_INVALID, "that is not a ROS namespace")
        start = request.initial_pose
        keys: dict[str, Any] = {
            "pose": self._frame(start.header.frame_id) @ _checked(start.pose, _SPAWN.INVALID_POSE)
        }
        if uri or text:
            keys |= {"path": uri or "resource_string", MODEL_TEXT: text or None}
            keys["id"] = self._name(request, uri, text)
        elif request.name in self._entity_manager.planned:  # One that is absent comes back.
            keys["id"] = request.name
        else:
            raise RequestError(_SPAWN.NO_RESOURCE, "give a uri or a resource_string")
        try:
            self._session.direct("spawn", keys, is_trusted=False)
        except NameTakenError as error:
            raise RequestError(_SPAWN.NAME_NOT_UNIQUE, str(error)) from None
        except BadInputError as error:
            raise RequestError(_code_of(error), str(error)) from None
        response.entity_name = keys["id"]

    def named_poses(self, request: Any, response: Any) -> None:
        """They have no tags, so a filter of tags matches none."""
        poses = {} if request.tags.tags else self._session.plan.named_poses
        for name, pose in poses.items():
            response.poses.append(named := NamedPose(name=name))
            point, turn = named.pose.position, named.pose.orientation
            (point.x, point.y, point.z), (turn.w, turn.x, turn.y, turn.z) = pose.transform()

    def _name(self, request: Any, uri: str, text: str) -> str:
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

    def _frame(self, name: str) -> Transform:
        """The world's, or an entity's."""
        entities = self._entity_manager
        if name in WORLD_FRAMES:
            return Transform()
        pose: Transform = self._session.between_steps(
            lambda: entities.pose(entities.parts(name)[0])
        )
        return pose


def _checked(pose: Any, code: int) -> Transform:
    xyz_m, turn = pose_keys(pose).values()
    if not (math.hypot(*xyz_m) <= FURTHEST_M and abs(math.hypot(*turn) - 1) < 0.01):
        raise RequestError(
            code, f"a pose needs a unit quaternion, and to be within {FURTHEST_M:g} m"
        )
    return Transform(rotations.vec3(xyz_m), rotations.quat(rotations.unit(turn)))


def _code_of(error: BadInputError) -> int:
    """A reader may have wrapped the first error in one of its own."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, FormatError):
            return int(_SPAWN.UNSUPPORTED_FORMAT)
        if isinstance(cause, MissingFileError):
            return int(Result.RESULT_NOT_FOUND if cause is error else _SPAWN.MISSING_ASSETS)
        cause = cause.__context__
    return int(_SPAWN.RESOURCE_PARSE_ERROR)
