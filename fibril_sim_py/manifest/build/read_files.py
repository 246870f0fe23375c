"""Reads every file that a manifest names, so that nothing after this needs the disk."""

import xml.etree.ElementTree as ET
from pathlib import Path

from msgspec import structs

from ...core.data.model_source import Finding, ModelSource, RobotSource
from ...errors import BadInputError
from ...files.reading import read_text
from ...files.xml import to_text
from ...files.yaml_document import MAX_YAML_BYTES, Document
from ...model.compose.defaults import FLOOR_MJCF
from ...model.compose.objects import load_object
from ...model.concave.rewrite import with_convex_pieces
from ...model.load_robot import load_robot
from ...model.load_world import load_world
from ...model.resources.assets import Assets
from ...model.resources.resolver import Resolver
from ...model.sdf.reader import World
from ..parse.objects import place_of
from ..parse.scenario_schema import ShapeKeys
from ..parse.schema import Manifest, XacroArguments
from ..parse.validate import convert
from ..plugins import DEVICES
from .staleness import check_import_is_fresh


def _resolver_of(document: Document, manifest: Manifest, folder: Path) -> Resolver:
    package_paths = []
    for index, reference in enumerate(manifest.package_paths):
        with document.at("package_paths", index):
            package_paths.append(Resolver().path(reference, folder))
            if not package_paths[-1].is_dir():
                raise BadInputError(f"{package_paths[-1]} is not a folder")
    return Resolver(package_paths)


def read_model(
    document: Document, manifest: Manifest, folder: Path, resolver: Resolver | None = None
) -> ModelSource:
    """Read the world, the robots, the objects and the devices' files, relative to `folder`."""
    resolver = resolver or _resolver_of(document, manifest, folder)
    assets = Assets()
    with document.at("model", "map" if manifest.model.map else "path"):
        world = _read_world(manifest, folder, resolver, assets)
        if manifest.physics.concave_meshes:
            mjcf, findings = with_convex_pieces(world.mjcf, assets)
            world = world._replace(mjcf=mjcf, findings=(*world.findings, *findings))
    robots = _read_robots(document, manifest, folder, resolver, assets)
    check_import_is_fresh(document, manifest, folder, world.tags_hash, robots)
    if not manifest.model.path:
        world = world._replace(mjcf=_with_robot_options(world.mjcf, robots))
    objects: dict[str, RobotSource] = {}
    for entry in object_files(manifest):
        name = str(entry.path)
        if name not in objects:
            with document.at(*place_of(document, entry), "path"):
                part = load_object(resolver.path(name, folder), resolver, assets)
                objects[name] = with_concave_collisions(part, manifest, assets)
    texts = {}
    for (index, key), name in device_files(manifest).items():
        with document.at("devices", index, "config", key):
            path = resolver.path(name, folder)
            texts[name] = read_text(path, MAX_YAML_BYTES)
    return ModelSource(
        world_mjcf=world.mjcf,
        robots=robots,
        assets=assets.files,
        findings=world.findings,
        geodetic=world.geodetic,
        tags_hash=world.tags_hash,
        objects=objects,
        device_files=texts,
    )


def with_concave_collisions(source: RobotSource, manifest: Manifest, assets: Assets) -> RobotSource:
    """Give a model whose concave meshes keep their hollows, if the manifest asks for that."""
    if not manifest.physics.concave_meshes:
        return source
    mjcf, findings = with_convex_pieces(source.mjcf, assets, source.format != "mjcf")
    return structs.replace(source, mjcf=mjcf, findings=(*source.findings, *findings))


def object_files(manifest: Manifest) -> list[ShapeKeys]:
    """Give the objects and spawns that name a file."""
    spawns = [event.spawn for event in manifest.events if event.spawn]
    return [entry for entry in (*manifest.objects, *spawns) if entry.path]


def device_files(manifest: Manifest) -> dict[tuple[int, str], str]:
    """Give the file names in the devices' configs, by the device's index and the config's key."""
    known = DEVICES.names()
    return {
        (index, key): name
        for index, entry in enumerate(manifest.devices)
        if entry.type in known
        for key in DEVICES.load(entry.type).file_keys
        if isinstance(name := entry.config.get(key), str)
    }


def _read_world(manifest: Manifest, folder: Path, resolver: Resolver, assets: Assets) -> World:
    """Read the world file or the Nav2 map. With neither, give a plain floor."""
    entry = manifest.model
    if entry.path:
        path = resolver.path(entry.path, folder)
        robot_models = [
            robot.model
            for robot in manifest.robots
            if robot.model and _resolves_to(path, robot.path, folder, resolver)
        ]
        arguments = _as_texts(entry.xacro_args)
        return load_world(path, resolver, assets, arguments, (*entry.without, *robot_models))
    if not entry.map:
        return World(FLOOR_MJCF, ())
    from ...model.maps.settings import MapFile, typed
    from ...model.maps.walls import world_mjcf

    path = resolver.path(entry.map, folder)
    document = Document.read(path)
    settings = convert(document, (), typed(document.data), MapFile)
    with document.at("image"):
        image = resolver.path(settings.image, path.parent)
        world = world_mjcf(settings, image, entry.wall_height_m)
    warnings = (Finding("warning", f"{path.name}: {text}") for text in settings.suspect_settings())
    return World(world, tuple(warnings))


def _resolves_to(path: Path, name: str, folder: Path, resolver: Resolver) -> bool:
    """Tell whether `name` refers to the file at `path`."""
    try:
        return resolver.path(name, folder).resolve() == path.resolve()
    except BadInputError:  # That is reported with the robot.
        return False


def _as_texts(arguments: XacroArguments) -> dict[str, str]:
    """Give xacro arguments as text, with booleans in lower case."""
    return {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in arguments.items()
    }


def _read_robots(
    document: Document, manifest: Manifest, folder: Path, resolver: Resolver, assets: Assets
) -> dict[str, RobotSource]:
    """Read each robot's file. Robots that have the same file and settings share one load."""
    robots = {}
    cache = {}
    for index, entry in enumerate(manifest.robots):
        arguments = _as_texts(entry.xacro_args)
        with document.at("robots", index, "path"):
            path = resolver.path(entry.path, folder)
            key = (path, entry.model, entry.base, *arguments.items())
            if key not in cache:
                robot = load_robot(path, resolver, assets, arguments, model=entry.model)
                is_tuned = robot.format == "mjcf" and not _is_scenery(robot, entry.base)
                cache[key] = robot if is_tuned else with_concave_collisions(robot, manifest, assets)
        robots[entry.id] = cache[key]
    return robots


def _is_scenery(robot: RobotSource, base: str | None) -> bool:
    """Tell whether a robot has no moving part, like a building that is listed as a robot."""
    floats = base == "floating" or (base is None and "<freejoint" in robot.mjcf)
    return not floats and "<joint" not in robot.mjcf


def _with_robot_options(world: str, robots: dict[str, RobotSource]) -> str:
    """Copy the `<option>` elements of the first robot that has any into the world.

    A world that we make has no options of its own, so it takes those that a robot was tuned with.
    """
    for robot in robots.values():
        if options := ET.fromstring(robot.mjcf).findall("option"):
            root = ET.fromstring(world)
            for option in options:
                root.append(option)
            return to_text(root)
    return world
