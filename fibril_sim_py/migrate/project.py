"""Reads the files of a Gazebo project, and finds the sensors and plugins of their models."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..core.math import rotations
from ..core.math.rotations import Transform
from ..errors import BadInputError, unknown
from ..files.xml import read_xml_text
from ..model.load_robot import expanded
from ..model.resources.resolver import Resolver
from ..model.sdf.attachments import Attachments, of_sdf, of_urdf
from ..model.sdf.contents import Contents
from ..model.sdf.frames import Scope
from ..model.sdf.includes import model_file
from ..model.sdf.nodes import Node, is_sdf, parse_sdf
from ..model.urdf.xacro_process import is_already_expanded, is_xacro
from .control.controllers import Control, is_manager
from .draft import Holder, free_name, pose_keys
from .plugins import CONVERTERS
from .tags import Tags


@dataclasses.dataclass(frozen=True)
class Sources:
    """Names the files and options of an import. `pose` is x, y, z and yaw."""

    world: Path | None = None
    robot: Path | None = None
    pose: tuple[float, float, float, float] | None = None
    bridge: Path | None = None
    package_paths: Sequence[Path] = ()
    xacro_args: Mapping[str, str] = dataclasses.field(default_factory=dict)
    without: Sequence[str] = ()
    without_missing: bool = False
    controllers: Sequence[Path] = ()


class Model(NamedTuple):
    """Describes one model of the project, with its sensors, plugins and controllers.

    `path` is its file, if it is to be a robot. `urdf` is the top element of a URDF.
    """

    holder: Holder
    attachments: Attachments
    path: Path | None = None
    urdf: Node | None = None
    control: Control | None = None


class Project:
    """Reads a project's robot and world, and lists their models."""

    def __init__(self, sources: Sources, resolver: Resolver) -> None:
        self._sources = sources
        self._resolver = resolver
        self.models: list[Model] = []
        self.contents: Contents | None = None
        self.missing: list[str] = []
        if not (sources.world or sources.robot):
            raise BadInputError("give a world, or --robot, or both")
        if sources.pose and not (sources.robot and all(abs(v) < 1e6 for v in sources.pose)):
            raise BadInputError("--pose is X Y Z YAW, in metres and radians, and needs --robot")
        if sources.controllers and not sources.robot:
            raise BadInputError("--controllers are those of the --robot, and there is none")
        self.left_out: list[str] = []  # The names after --without that are not controllers.
        if sources.robot:
            is_a_folder = (sources.robot / "model.config").is_file()
            self._read_robot(model_file(sources.robot, resolver) if is_a_folder else sources.robot)
            model = self.models[0]
            self.models[0] = model._replace(control=self._control(model, sources.controllers))
        if sources.world:
            self._read_world(sources.world)
        elif unknown_names := set(sources.without) - self._controller_names():
            fault = unknown("controller", min(unknown_names), sorted(self._controller_names()))
            raise BadInputError(f"--without: there is no world; {fault}")

    def _control(self, model: Model, given: Sequence[Path] = ()) -> Control | None:
        """Give a model's ros2_control setup, or None if it has none."""
        plugin = next((node for node, _ in model.attachments.plugins if is_manager(node)), None)
        if not (plugin or given or (model.urdf and model.urdf.child("ros2_control"))):
            return None
        return Control(model.urdf, plugin, given, self._resolver, self._sources.xacro_args)

    def arguments_for(self, path: Path) -> Mapping[str, str]:
        """Give the xacro arguments that a file mentions.

        A file that includes others gets all of the arguments, since those files may want them.
        """
        text = read_xml_text(path)
        if not is_xacro(text) or is_already_expanded(text):
            return {}
        return {
            k: v
            for k, v in self._sources.xacro_args.items()
            if k in text or "xacro:include" in text
        }

    def _controller_names(self) -> set[str]:
        return set().union(*(model.control.names for model in self.models if model.control))

    def _root(self, path: Path) -> tuple[Node, bool]:
        """Expand and parse a file. Give its root element, and whether it is SDF."""
        text, is_as_written = expanded(path, self._resolver, self.arguments_for(path))
        return parse_sdf(text, path, is_as_written), is_sdf(text)

    def _robot_id(self, name: str) -> str:
        return free_name(name, {model.holder.id or "" for model in self.models})

    def _read_robot(self, path: Path) -> None:
        root, is_an_sdf = self._root(path)
        own_pose = Transform()
        if is_an_sdf:
            contents = Contents(root, self._resolver)
            if contents.is_a_world:
                raise BadInputError(f"{path} is a world; give it first, with no --robot before it")
            scope = contents.one(None)
            holder = _holder(contents, scope, self._robot_id(scope.prefix), "")
            self.models.append(Model(holder, of_sdf(contents, [scope], scope.prefix), path))
            own_pose = contents.graph.in_world(scope.frame)
        elif root.tag == "robot":
            children = {j.name: j.part("child").attribute("link") for j in root.children("joint")}
            links = [link.name for link in root.children("link") if link.name != "world"]
            top_links = [link for link in links if link not in children.values()]
            root_link = next(iter(top_links or links), "")
            holder = Holder(self._robot_id(root.name or "robot"), "", "", links, root_link)
            holder.children = children
            self.models.append(Model(holder, of_urdf(root), path, root))
        else:
            raise BadInputError(f"{path} starts with <{root.tag}>; --robot is SDF, URDF or xacro")
        if self._sources.pose:  # As when it is spawned, this replaces the model's own pose.
            *xyz_m, yaw_rad = self._sources.pose
            wanted = Transform(
                rotations.vec3(xyz_m), rotations.from_yaw(math.remainder(yaw_rad, math.tau))
            )
            holder.keys["pose"] = pose_keys(wanted @ own_pose.inverse())

    def _read_world(self, path: Path) -> None:
        """Read the world, and list its models.

        A model becomes a robot if we can convert one of its plugins, or if it has sensors and is
        not static.
        """
        root, is_an_sdf = self._root(path)
        if not is_an_sdf:
            hint = "; a robot goes after --robot" if root.tag == "robot" else ""
            raise BadInputError(f"{path} starts with <{root.tag}>, and a world is SDF{hint}")
        contents = Contents(root, self._resolver)
        self.contents = contents
        if not contents.is_a_world:
            raise BadInputError(f"{path} has no <world>; a model goes after --robot")
        if self._sources.without_missing:
            self.missing = list(dict.fromkeys(gap.names[0] for gap in contents.missing()))
        self.left_out = [n for n in self._sources.without if n not in self._controller_names()]
        for scope in contents.models_except([*self.left_out, *self.missing]):
            found = of_sdf(contents, [scope], scope.prefix)
            name = scope.prefix.removesuffix("::")
            is_driven = any(
                Tags(node).kind in CONVERTERS or is_manager(node) for node, _ in found.plugins
            )
            if is_driven or (found.sensors and not scope.is_static):
                holder = _holder(contents, scope, self._robot_id(name), name)
                holder.keys["model"] = name
                model = Model(holder, found, path)
                self.models.append(model._replace(control=self._control(model)))
            elif found.sensors or found.plugins:
                self.models.append(Model(_holder(contents, scope, None, name), found))
        self.models.append(Model(Holder(None, ""), of_sdf(contents, [contents.scope])))


def _holder(contents: Contents, scope: Scope, robot_id: str | None, name: str) -> Holder:
    """Describe the links and joints of an SDF model. A robot's names lose the model's prefix."""
    graph = contents.graph
    dropped_prefix = scope.prefix if robot_id else ""
    links = [
        n.removeprefix(dropped_prefix) for n, link in graph.links.items() if link.scope.top is scope
    ]
    root = graph.link_of(scope.frame)
    holder = Holder(robot_id, name, "" if robot_id else scope.prefix, links)
    holder.root = root.name.removeprefix(dropped_prefix) if root else ""
    holder.origin = graph.in_world(root).inverse() @ graph.in_world(scope.frame)
    holder.children = {
        joint.name.removeprefix(dropped_prefix): child.name.removeprefix(dropped_prefix)
        for joint in graph.joints.values()
        if joint.scope.top is scope and (child := graph.link_of(joint))
    }
    return holder
