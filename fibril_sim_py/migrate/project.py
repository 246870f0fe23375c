"""Reads the files of a Gazebo project, and finds the sensors and plugins of their models."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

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
from .sources import Robot, Sources
from .tags import Tags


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
        if not (sources.world or sources.robots):
            raise BadInputError("give a world, or --robot, or both")
        self.left_out: list[str] = []  # The names after --without that are not controllers.
        for robot in sources.robots:
            self.models.append(self._read_robot(robot))
        if sources.world:
            self._read_world(sources.world)
        elif unknown_names := set(sources.without) - self._controller_names():
            fault = unknown("controller", min(unknown_names), sorted(self._controller_names()))
            raise BadInputError(f"--without: there is no world; {fault}")

    def _with_control(self, model: Model, description: Node, given: Sequence[Path] = ()) -> Model:
        """Add a model's ros2_control setup, if it has one."""
        plugin = next((node for node, _ in model.attachments.plugins if is_manager(node)), None)
        if not (plugin or given or description.child("ros2_control")):
            return model
        sources = self._sources
        spawned = sources.launched.managers if sources.launched else None
        control = Control(description, plugin, given, self._resolver, sources.xacro_args, spawned)
        return model._replace(control=control)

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

    def _read_robot(self, robot: Robot) -> Model:
        is_a_folder = (robot.path / "model.config").is_file()
        path = model_file(robot.path, self._resolver) if is_a_folder else robot.path
        root, is_an_sdf = self._root(path)
        own_pose = Transform()
        if is_an_sdf:
            contents = Contents(root, self._resolver)
            if contents.is_a_world:
                raise BadInputError(f"{path} is a world; give it first, with no --robot before it")
            scope = contents.one(None)
            holder = _holder(
                contents, scope, self._robot_id(robot.name or scope.prefix), robot.name
            )
            model = Model(holder, of_sdf(contents, [scope], scope.prefix), path)
            own_pose = contents.graph.in_world(scope.frame)
            own_name = scope.prefix.removesuffix("::")
            root = contents.nodes_of([scope])[0]
        elif root.tag == "robot":
            own_name = root.name or "robot"
            holder = _urdf_holder(root, self._robot_id(robot.name or own_name), robot.name)
            model = Model(holder, of_urdf(root), path, root)
        else:
            raise BadInputError(f"{path} starts with <{root.tag}>; --robot is SDF, URDF or xacro")
        if self._sources.launched:  # No spawn can give it another name.
            holder.name = robot.name or own_name
        if robot.pose:
            holder.keys["pose"] = pose_keys(robot.pose @ own_pose.inverse())
        return self._with_control(model, root, robot.controllers)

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
        without = self._sources.without
        known = contents.names()
        self.left_out = [name for name in without if name in known - self._controller_names()]
        for scope in contents.models_except([*self.left_out, *self.missing]):
            found = of_sdf(contents, [scope], scope.prefix)
            name = scope.prefix.removesuffix("::")
            is_driven = any(
                Tags(node).kind in CONVERTERS or is_manager(node) for node, _ in found.plugins
            )
            if is_driven or (found.sensors and not scope.is_static):
                holder = _holder(contents, scope, self._robot_id(name), name)
                holder.keys["model"] = name
                description = contents.nodes_of([scope])[0]
                self.models.append(self._with_control(Model(holder, found, path), description))
            else:
                self.models.append(Model(_holder(contents, scope, None, name), found))
        self.models.append(Model(Holder(None, ""), of_sdf(contents, [contents.scope])))
        known |= self._controller_names()  # Only now are those of the world's robots known.
        if unknown_names := set(without) - known:
            raise BadInputError(unknown("model or controller", min(unknown_names), sorted(known)))


def _urdf_holder(robot: Node, robot_id: str, name: str) -> Holder:
    children = {j.name: j.part("child").attribute("link") for j in robot.children("joint")}
    links = {link.name: [link] for link in robot.children("link") if link.name != "world"}
    for extension in robot.children("gazebo"):
        links.get(extension.attribute("reference"), []).append(extension)
    top_links = [link for link in links if link not in children.values()]
    holder = Holder(robot_id, name, "", links, next(iter(top_links or links), ""))
    holder.children = children
    return holder


def _holder(contents: Contents, scope: Scope, robot_id: str | None, name: str) -> Holder:
    """Describe the links and joints of an SDF model. A robot's names lose the model's prefix."""
    graph = contents.graph
    dropped_prefix = scope.prefix if robot_id else ""
    links = {
        link.name.removeprefix(dropped_prefix): [link.node] for link in contents.links_of(scope)
    }
    root = graph.link_of(scope.frame)
    holder = Holder(robot_id, name, "" if robot_id else scope.prefix, links)
    holder.root = root.name.removeprefix(dropped_prefix) if root else ""
    holder.origin = graph.in_world(root).inverse() @ graph.in_world(scope.frame)
    holder.children = {
        joint.name.removeprefix(dropped_prefix): child.name.removeprefix(dropped_prefix)
        for joint in (graph.joints.values() if robot_id or scope.plugins else ())
        if joint.scope.top is scope and (child := graph.link_of(joint))
    }
    return holder
