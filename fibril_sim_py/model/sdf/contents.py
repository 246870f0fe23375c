"""Collects all that an SDF file holds, with its includes read and its nested models expanded."""

import functools
import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from ...core.data.model_source import Finding
from ...errors import BadInputError, counted, unknown
from ...files.reading import MissingFileError, read_bytes
from ..resources.resolver import Resolver
from .frames import Frame, FrameGraph, Scope
from .includes import Includes, last_name
from .nodes import NEWEST, OLDEST, Node

MAX_FRAMES = 50_000
DEEPEST_MODEL = 32
_MAX_LISTED = 20


class Missing(NamedTuple):
    """An included model or a collision file that cannot be found.

    Leaving out any of `names` accepts the loss. The first name is that of the missing source.
    `is_its_own` says that a model's own shape is missing, so that the model is left out with it.
    """

    names: tuple[str, ...]
    reason: str
    is_its_own: bool = False


def _check_missing(missing: list[Missing], may_be_left_out: bool) -> None:
    """Raise one error that lists all that is missing, if anything is."""
    if not missing:
        return
    first, *others = dict.fromkeys("".join(gap.names[:1]) for gap in missing)
    text = missing[0].reason
    if not text.endswith("?"):
        text += "."
    if others:
        listed = ", ".join(others[:_MAX_LISTED])
        if len(others) > _MAX_LISTED:
            listed += ", ..."
        text += f" Missing too, {counted(len(others), 'model')}: {listed}."
    if may_be_left_out:
        text += f' To do without, name "{first}" in model.without, or pass --without-missing'
    raise MissingFileError(text)


class Contents:
    """The frames, models, lights and actors of an SDF file.

    `world` is the `<world>` element or, for a file of models, the top element.
    """

    def __init__(self, root: Node, resolver: Resolver) -> None:
        self.graph = FrameGraph()
        self.findings = list[Finding]()
        self.world = root.child("world") or root
        self.scope = Scope()
        self.models: dict[str, Scope] = {}  # Those directly in the world.
        self.scopes = [self.scope]
        self.lights: list[Frame] = []
        self.actors: dict[str, Frame] = {}
        self.scales: dict[Scope, tuple[float, float, float]] = {}
        self._users: dict[Scope, list[Node]] = {}  # Each has its model and its include.
        self._missing: list[Missing] = []
        self._resolver = resolver
        self._includes = Includes(resolver, self.warn)
        self._count = 0
        if not OLDEST <= root.file.version <= NEWEST:
            self.warn(f"SDF {root.attribute('version')} is read as if it were 1.4 to 1.12")
        for other in root.children("world")[1:]:
            self.warn(f'left out: the second world, "{other.name}"')
            other.ignore(".")
        self._read_children(self.scope, self.world, (Path(os.path.realpath(root.file.path)),))
        self._apply_saved_state()

    @property
    def is_a_world(self) -> bool:
        return self.world.tag == "world"

    def warn(self, message: str) -> None:
        self.findings.append(Finding("warning", message))

    def tell(self, message: str) -> None:
        self.findings.append(Finding("info", message))

    def names(self) -> set[str]:
        """Give the names of all that can be left out: models, actors and missing sources."""
        return {*self.models, *self.actors}.union(*(gap.names for gap in self.missing()))

    def models_except(self, without: Collection[str]) -> list[Scope]:
        """Give the world's models except those in `without`. Raise if any other one is missing."""
        if without and (unknown_names := set(without) - self.names()):
            raise BadInputError(unknown("model", min(unknown_names), self.names()), "without")
        missing = self.missing()
        _check_missing([gap for gap in missing if set(without).isdisjoint(gap.names)], True)
        gone = set(without).union(*(gap.names for gap in missing if gap.is_its_own))
        self.actors = {name: actor for name, actor in self.actors.items() if name not in without}
        return [scope for name, scope in self.models.items() if name not in gone]

    def links_of(self, model: Scope) -> list[Frame]:
        """Give the links of a top-level model."""
        return self._links_by_model.get(model, [])

    @functools.cached_property
    def _links_by_model(self) -> dict[Scope, list[Frame]]:
        found: dict[Scope, list[Frame]] = {}
        for link in self.graph.links.values():
            found.setdefault(link.scope.top, []).append(link)
        return found

    def nodes_of(self, models: Collection[Scope]) -> list[Node]:
        """Give the elements of some top-level models, of those within and of their includes."""
        chosen = set(models)
        return [
            node for scope, nodes in self._users.items() if scope.top in chosen for node in nodes
        ]

    def missing(self) -> list[Missing]:
        """List the includes that cannot be found, and the models whose collision files cannot."""
        found = list(self._missing)
        errors = dict[tuple[str, Path], str]()
        for link in self.graph.links.values():
            paths = (f"collision/geometry/{shape}/uri" for shape in ("mesh", "heightmap"))
            for node in (node for path in paths for node in link.node.children(path)):
                key = (node.text("."), node.file.path.parent)
                if key not in errors:
                    errors[key] = self._why_missing(*key)
                if errors[key]:
                    own = link.scope.top.prefix.removesuffix("::")
                    source = re.match(r"model://([^/]+)|https?://.*?/models/([^/]+)", key[0])
                    shared = (source[1] or source[2]) if source else own
                    found.append(Missing((shared, own), f"{node.place}: {errors[key]}", True))
        return found

    def _why_missing(self, uri: str, folder: Path) -> str:
        """Give the reason why a file cannot be found, or an empty string if it can."""
        try:
            path = self._resolver.path(uri, folder)
            if not os.path.isfile(path):
                read_bytes(path, 0)  # This raises an error that says why.
        except BadInputError as error:
            return str(error)
        return ""

    def one(self, name: str | None) -> Scope:
        """Give the model that is to be a robot or an object."""
        _check_missing([gap for gap in self._missing if not name or name in gap.names], False)
        if name is None and (self.is_a_world or len(self.models) != 1):
            hint = f"; for a robot in it, add model: {', or '.join(list(self.models)[:5])}"
            kind = (
                "is a world, which goes under model.path" if self.is_a_world else "is not one model"
            )
            raise self.world.error(f"this {kind}{hint if self.models else ''}")
        if name is not None and name not in self.models:
            raise BadInputError(unknown("model", name, self.models), "model")
        return self.models[name or next(iter(self.models))]

    def _read_children(self, scope: Scope, node: Node, files: tuple[Path, ...]) -> None:
        for child in node.children():
            if child.tag == "link" and child.name != "world":
                self._add(self.graph.links, scope, child, "")
            elif child.tag == "joint":
                self._add(self.graph.joints, scope, child, child.text("child"))
            elif child.tag == "frame":
                self._add(self.graph.others, scope, child, child.attribute("attached_to"))
            elif child.tag == "plugin":
                scope.plugins.append(child)
            elif child.tag in ("model", "light", "actor"):
                self._add_entity(scope, child, child, files)
            elif child.tag == "include":
                self._include(scope, child, files)

    def _add(self, table: dict[str, Frame], scope: Scope, node: Node, default_frame: str) -> None:
        if not node.name:
            raise node.error(f"a <{node.tag}> has no name")
        if (name := scope.prefix + node.name) in table:
            raise node.error(f'two {node.tag}s are named "{name}"')
        pose, relative_to = node.pose()
        table[name] = Frame(name, node, scope, pose, relative_to or default_frame)
        self._count_one(node)

    def _count_one(self, node: Node) -> None:
        self._count += 1
        if self._count > MAX_FRAMES:
            raise node.error(f"there are more than {MAX_FRAMES} models, links, joints and frames")

    def _include(self, scope: Scope, include: Node, files: tuple[Path, ...]) -> None:
        self._count_one(include)
        try:
            node = self._includes.read(include)
        except MissingFileError as error:
            uri = include.text("uri")
            names = last_name(uri), include.text("name"), scope.prefix.partition("::")[0]
            self._missing.append(Missing(tuple(filter(None, names)), f"{include.place}: {error}"))
            return
        chain = (*files, Path(os.path.realpath(node.file.path)))
        if chain[-1] in files:
            names_of = (f"{file.parent.name}/{file.name}" for file in chain)
            raise include.error("include cycle: " + " -> ".join(names_of))
        self._add_entity(scope, node, include, chain)

    def _add_entity(self, outer: Scope, node: Node, user: Node, files: tuple[Path, ...]) -> None:
        """Add a model, light or actor to a scope.

        `user` is the element itself, or the `<include>` whose values override the element's.
        """
        self._count_one(node)
        pose, relative_to = (user if user.child("pose") else node).pose()
        name = outer.prefix + (user.text("name") or node.name or node.tag)
        frame = Frame(name, node, outer, pose, relative_to)
        if node.tag == "light":
            self.lights.append(frame)
        elif node.tag == "actor":
            frame.name = self._unique_name(name)
            self.actors[frame.name] = frame
            self.scope.plugins += node.children("plugin")
            if user is not node:
                self.scope.plugins += user.children("plugin")
        else:
            self._add_model(frame, user, files)

    def _add_model(self, frame: Frame, user: Node, files: tuple[Path, ...]) -> None:
        node = frame.node
        outer = frame.scope
        is_merged = user.is_set("merge")
        if not is_merged:
            frame.name = self._unique_name(frame.name)
            self.graph.others[frame.name] = frame
        if frame.name.count("::") > DEEPEST_MODEL or len(files) > DEEPEST_MODEL:
            raise user.error(f"models are nested more than {DEEPEST_MODEL} deep")
        frame.placement = user.text("placement_frame") or node.attribute("placement_frame")
        frame.inner = scope = Scope(
            outer.prefix if is_merged else f"{frame.name}::",
            frame,
            outer.is_static or user.flag("static", node.flag("static")),
            outer.self_collides or node.flag("self_collide"),
            user.children("plugin") if user is not node else [],
        )
        self.scopes.append(scope)
        self._users[scope] = [node, user]
        node.ignore("pose", "static", "self_collide")  # An outer one may have overruled these.
        if not (is_merged or outer.prefix):
            self.models[frame.name] = scope
        self._read_children(scope, node, files)

    def _unique_name(self, name: str) -> str:
        free = name
        number = 0
        while free in self.graph.others or free in self.actors or free == "world":
            free = f"{name}_{self._count + number}"
            number += 1
        if free != name:
            self.tell(f'the name "{name}" is taken, so a model gets "{free}"')
        return free

    def _apply_saved_state(self) -> None:
        """Apply `<state>`, where Gazebo Classic saves how models were moved and scaled."""
        for saved in self.world.children("state/model"):
            scope = self.models.get(saved.name)
            if scope and scope.frame and saved.child("pose"):
                scope.frame.placed = saved.pose()[0]
                self.scales[scope] = saved.vector("scale", 1, 1, 1)
