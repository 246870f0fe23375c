"""Turns a project into a manifest and a ROS configuration, and loads those to see that they run."""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import mujoco
from msgspec import structs

from ..core.data.time import NS_PER_S
from ..core.math import rotations
from ..core.math.rotations import Transform
from ..core.physics.lookup import HINGE, NameResolver
from ..core.plan import SimulationPlan
from ..errors import BadInputError
from ..files.xml import read_xml_text
from ..files.yaml_document import Document, LocatedError
from ..manifest.build.read_files import read_model
from ..manifest.build.staleness import data_hash
from ..manifest.loader import build_plan
from ..manifest.parse.manifest import parse_manifest
from ..messages.wiring import Wiring
from ..model.resources.resolver import Resolver
from ..model.sdf.attachments import label
from ..model.sdf.nodes import parse_sdf
from ..model.sdf.reader import physics_of
from ..model.sdf.unread import LEFT_OUT_SINCE
from .actors import convert_actor
from .bridge_file import BridgeFile
from .control.controllers import is_manager
from .control.listing import manager_keys
from .draft import Draft, Entry, Holder, Keys, Lost, Part
from .extensions import convert_extensions
from .friction import grips
from .item import Item
from .plugins import convert_plugin
from .project import Model, Project
from .sensors import convert_sensor
from .sources import Sources
from .tags import Tags
from .texts import manifest_text, ros_text

MANIFEST_NAME = "simulation.yaml"
ROS_NAME = "ros.yaml"


class Imported(NamedTuple):
    """Holds the result of an import: the text of each file, the report's entries and warnings.

    `minor` names the elements that were left out, and change little.
    """

    files: dict[str, str]
    entries: list[Entry]
    warnings: list[str]
    minor: list[str]


def import_project(sources: Sources, folder: Path) -> Imported:
    """Convert a project to files that are meant for `folder`. This writes nothing."""
    return _Importer(sources, Path(os.path.realpath(folder))).run()


class _Importer:
    """Runs one import: loads the model, converts what is attached to it, and checks the result."""

    def __init__(self, sources: Sources, folder: Path) -> None:
        self._sources = sources
        self._folder = folder
        self._resolver = Resolver(sources.package_paths, sources.model_paths)
        launched = sources.launched
        self._copies = launched.copies if launched else ()
        routes = launched.routes if launched else None
        self._bridges = BridgeFile(sources.bridge, sources.xacro_args.values(), routes)
        self._imported: Keys | None = None
        self._project = Project(sources, self._resolver)
        self._attached_models = sum(
            bool(m.holder.id or not m.holder.name or any(m.attachments))
            for m in self._project.models
        )
        contents = self._project.contents
        self._world = contents.world if contents else parse_sdf("<world/>", folder)
        self._draft = Draft(0.0, self._file_keys(sources.world) if sources.world else {})
        without = list(dict.fromkeys((*self._project.left_out, *self._project.missing)))
        if without:
            self._draft.model["without"] = without
        for name in self._project.missing:
            self._draft.entry(f'model "{name}"', "its files are not there")
        for what, reason in launched.lost.items() if launched else ():
            self._draft.entry(what, reason)
        self._draft.holders = [model.holder for model in self._project.models]
        self._draft.world_name = self._world.name or "default"

    def run(self) -> Imported:
        draft = self._draft
        bare = self._load_the_model()
        draft.physics_hz = NS_PER_S / bare.timestep_ns
        for model in self._project.models:
            if model.holder.id or model.attachments.sensors or model.attachments.plugins:
                _find_joints(model.holder, bare)
                self._convert(model, bare)
        self._convert_actors()
        plan, wiring = self._load_with_retries(bare)
        self._note_wrong_radii(plan)
        self._imported = self._import_keys(bare)
        used = {part.config.get("calibration") for part in draft.parts}
        files = {name: text for name, text in draft.files.items() if name in used}
        files = {
            MANIFEST_NAME: self._manifest_text(),
            ROS_NAME: self._ros_text(),
            **files,
            **draft.extras,
            **{path.name: read_xml_text(path) for path in self._copies},
        }
        model_warnings = [warning for warning in bare.warnings if warning in plan.warnings]
        findings = (bare.source.findings, *(r.findings for r in bare.source.robots.values()))
        found = (finding.message for some in findings for finding in some)
        minor = dict.fromkeys(text for text in found if text.startswith(LEFT_OUT_SINCE))
        warnings = [*model_warnings, *wiring.warnings]
        for copy in self._copies:
            warnings = [warning.replace(str(copy), copy.name) for warning in warnings]
        return Imported(files, self._entries(), warnings, list(minor))

    def _note_wrong_radii(self, plan: SimulationPlan) -> None:
        for part in self._draft.devices:
            for warning in plan.warnings:
                if warning.startswith(f'device "{part.id}": its wheel_radius_m'):
                    part.entry.note(warning.partition(": ")[2])

    def _import_keys(self, bare: SimulationPlan) -> Keys:
        """Give the keys by which a run can tell that the sources have changed."""
        sources = self._sources
        paths = [
            *filter(None, [sources.bridge]),
            *(sources.launched.bridge_files if sources.launched else ()),
        ]
        for model in self._project.models:
            paths += model.control.files.paths if model.control and model.control.files else ()
        lasting = (path for path in dict.fromkeys(paths) if not self._is_temporary(path))
        keys = {
            "command": sources.command,
            "folder": os.path.relpath(os.path.realpath(os.getcwd()), self._folder),
            "world": bare.source.tags_hash,
            "robots": {name: r.tags_hash for name, r in bare.source.robots.items() if r.tags_hash},
            "files": [{"path": self._relative(path), "hash": data_hash(path)} for path in lasting],
        }
        return {key: value for key, value in keys.items() if value or key == "command"}

    def _is_temporary(self, path: Path) -> bool:
        """Tell whether a file is one that a launch file has written for itself."""
        return bool(self._sources.launched and self._sources.launched.is_temporary(path))

    def _relative(self, path: Path) -> str:
        """Give a path relative to the output folder.

        A symbolic link at the end of the path is kept, since colcon's --symlink-install makes one
        of each file.
        """
        if path in self._copies:
            return path.name
        return os.path.relpath(Path(os.path.realpath(path.parent), path.name), self._folder)

    def _file_keys(self, path: Path) -> Keys:
        """Give the manifest keys that name a model file and its xacro arguments."""
        arguments = dict(self._project.arguments_for(path))
        keys: Keys = {"path": self._relative(path)}
        if arguments:
            keys["xacro_args"] = arguments
        return keys

    def _entries(self) -> list[Entry]:
        return [*self._draft.entries, *self._bridges.entries(self._draft.parts)]

    def _manifest_text(self) -> str:
        robots = [
            {"id": holder.id, **self._file_keys(path), **holder.keys, "namespace": holder.namespace}
            for holder, _, path, *_ in self._project.models
            if path
        ]
        folders = dict.fromkeys((*self._sources.package_paths, *self._resolver.borrowed))
        factor = physics_of(self._world).number("real_time_factor", 1.0)
        head = {
            "version": 1,
            "package_paths": [self._relative(folder.absolute()) for folder in folders],
            "model": self._draft.model,
            "runtime": {"realtime_factor": factor} if factor > 0 and factor != 1 else None,
            "robots": [{key: value for key, value in robot.items() if value} for robot in robots],
            "imported": self._imported,
        }
        lost = [entry for entry in self._entries() if entry.lost]
        return manifest_text({k: v for k, v in head.items() if v}, self._draft.devices, lost)

    def _bridged(self) -> list[Part]:
        """Give the devices that have a bridge, with those whose topic we chose at the end.

        Where two want one topic, the later one gives way.
        """
        parts = (part for part in self._draft.parts if part.bridge_kind)
        return sorted(parts, key=lambda part: part.is_topic_ours)

    def _ros_text(self) -> str:
        return ros_text(self._bridged(), list(manager_keys(self._draft)))

    def _load_the_model(self) -> SimulationPlan:
        """Build a plan with no devices yet, so that any error is the model's.

        The output folder may not exist yet, so the paths are made absolute.
        """
        document = Document.parse(self._manifest_text(), MANIFEST_NAME)
        for keys in (document.data.get("model", {}), *document.data.get("robots", ())):
            if keys:
                copy = next((path for path in self._copies if path.name == keys["path"]), None)
                keys["path"] = str(copy or os.path.normpath(self._folder / keys["path"]))
        try:
            source = read_model(document, parse_manifest(document), self._folder, self._resolver)
            return build_plan(document, source, None)
        except LocatedError as error:
            raise BadInputError(error.reason) from None

    @contextlib.contextmanager
    def _item(self, holder: Holder, what: str, prefix: str = "") -> Iterator[Item]:
        """Give an item for a new entry. If its conversion fails, drop its devices as lost."""
        is_one_of_many = holder.name and self._attached_models > 2
        entry = self._draft.entry(f'{what} of "{holder.name}"' if is_one_of_many else what)
        try:
            yield Item(self._draft, self._bridges, holder, entry, prefix)
        except (Lost, BadInputError) as reason:
            for part in [part for part in self._draft.devices if part.entry is entry]:
                self._draft.drop(part, str(reason))
            entry.lost = str(reason)

    def _convert(self, model: Model, bare: SimulationPlan) -> None:
        """Convert a model's plugins, sensors, controllers and `<gazebo>` extensions."""
        holder = model.holder
        holder.sensors = model.attachments.sensors
        tf_topics = (
            plugin.part("tf_topic").element.text for plugin, _ in model.attachments.plugins
        )
        holder.names_its_tf = any(f"/{text}".strip().endswith("/tf") for text in tf_topics if text)
        for plugin, prefix in model.attachments.plugins:
            if not (model.control and is_manager(plugin)):
                with self._item(model.holder, label(plugin), prefix) as item:
                    convert_plugin(item, Tags(plugin))
        for sensor in model.attachments.sensors:
            what = f'sensor "{sensor.node.name}" ({sensor.node.attribute("type")})'
            with self._item(model.holder, what) as item:
                convert_sensor(item, sensor, self._world, bare.source.geodetic)
        if model.control:
            model.control.convert(
                functools.partial(self._item, model.holder), self._sources.without
            )
        if wheels := dict(grips(holder)):
            with self._item(holder, "the <fdir1> of its wheels") as item:
                rolled = ("mecanum_drive", "omni_drive")
                if any(p.kind in rolled and p.holder is holder for p in self._draft.parts):
                    item.entry.became.append("the rollers of its base")
                else:
                    item.add("rollers", "rollers", {"grips": wheels})
        if model.urdf:
            convert_extensions(self._draft, model.holder, model.urdf)

    def _convert_actors(self) -> None:
        """Convert the world's actors.

        Gazebo Classic takes waypoints to be in the world. New Gazebo takes them from where the
        actor starts.
        """
        contents = self._project.contents
        is_new = any(Tags(node).kind.startswith("gz/") for node in self._world.children("plugin"))
        for actor in contents.actors.values() if contents else ():
            origin = contents.graph.in_world(actor) if contents and is_new else Transform()
            with self._item(Holder(None, ""), f'actor "{actor.name}"') as item:
                convert_actor(item, actor, origin)

    def _load_with_retries(self, bare: SimulationPlan) -> tuple[SimulationPlan, Wiring]:
        """Load the new files, and change the draft until the loader accepts them.

        What the loader refuses is tried another way, or else listed as lost, with its reason.
        """
        draft = self._draft
        first_reasons: dict[Part, str] = {}
        source = structs.replace(bare.source, device_files=draft.files)
        while True:
            try:
                plan = build_plan(
                    Document.parse(self._manifest_text(), MANIFEST_NAME), source, None
                )
                return plan, Wiring(plan, Document.parse(self._ros_text(), ROS_NAME))
            except LocatedError as error:
                scripted = [part for part in draft.parts if part.first_input]
                lists = {"devices": draft.devices, "bridges": self._bridged(), "inputs": scripted}
                if len(error.path) < 2 or error.path[0] not in lists:
                    raise BadInputError(error.reason) from None
                part = lists[str(error.path[0])][int(error.path[1])]
                if error.path[0] == "bridges":
                    _rename_or_drop_bridge(draft, part, error.reason)
                else:
                    _retry_or_drop_device(draft, part, first_reasons.setdefault(part, error.reason))


def _retry_or_drop_device(draft: Draft, part: Part, reason: str) -> None:
    """Apply a refused device's next retry, or else drop it and the devices that depend on it."""
    if part.tried:
        part.entry.notes.remove(part.tried)
    if not part.retries:
        draft.drop(part, reason)
        for other in [other for other in draft.parts if other.config.get("base") == part.id]:
            draft.drop(other, reason)
        return
    changes, part.tried = part.retries.pop(0)
    part.config |= changes
    part.entry.note(part.tried)


def _rename_or_drop_bridge(draft: Draft, part: Part, reason: str) -> None:
    """Give a refused bridge a topic of its own if it shared one, or else drop its device.

    Gazebo lets two things share a topic, and we do not.
    """
    above, _, last = part.bridge["topic"].rpartition("/")
    if "both use" not in reason or above.endswith(part.id):
        return draft.drop(part, reason)
    part.bridge["topic"] = f"{above}/{part.id}/{last}".lstrip("/")
    part.bridge.pop("topics", None)
    part.entry.note(f"{reason.partition(';')[0]}, so it gets /{part.bridge['topic']}")


def _find_joints(holder: Holder, plan: SimulationPlan) -> None:
    """Fill in a holder's joints and wheels from the compiled model."""
    model = plan.model
    joints = NameResolver(plan.model, holder.id).joints()
    holder.joints = {joint.name for joint in joints}
    holder.wheels = [
        joint.name
        for joint in joints
        if model.jnt_type[joint.id] == HINGE and not model.jnt_limited[joint.id]
    ]
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    bodies = (
        {name: model.body(holder.full_name(name)).id for name in holder.links} if holder.id else {}
    )
    if holder.root in bodies:
        back = rotations.invert(rotations.quat(data.xquat[bodies[holder.root]]))
        holder.turns = {
            n: rotations.multiply(back, rotations.quat(data.xquat[b])) for n, b in bodies.items()
        }
    roots = {
        j: model.body_rootid[model.jnt_bodyid[j.id]] for j in joints if j.name in holder.wheels
    }
    # A wheel rolls forwards if its axis points along the Y axis of its root body.
    holder.forwards = [
        joint.name
        for joint, root in roots.items()
        if (data.xaxis[joint.id] * data.xmat[root][1::3]).sum() > 0.9
    ]
