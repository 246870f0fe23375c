"""Reads every file that a manifest names, so that nothing after this needs the disk."""

import xml.etree.ElementTree as ET
from pathlib import Path

from ..core.errors import BadInputError
from ..core.source import Finding, ModelSource, RobotSource
from ..model.assets import Assets
from ..model.compose import FLOOR_MJCF
from ..model.files import decode_text, read_bytes
from ..model.mjcf.reader import flatten
from ..model.objects import load_object
from ..model.packages import Resolver
from ..model.robots import load_robot
from ..model.xml_text import to_text
from .convert import convert
from .document import MOST_YAML_BYTES, Document
from .objects import place_of
from .registry import DEVICES
from .scenario_keys import Shaped
from .schema import Manifest, ModelEntry


def read_model(document: Document, manifest: Manifest, folder: Path) -> ModelSource:
    package_paths = []
    for index, reference in enumerate(manifest.package_paths):
        with document.at("package_paths", index):
            package_paths.append(Resolver().path(reference, folder))
            if not package_paths[-1].is_dir():
                raise BadInputError(f"{package_paths[-1]} is not a folder")
    resolver, assets = Resolver(package_paths), Assets()
    with document.at("model", "map" if manifest.model.map else "path"):
        world, findings = _read_world(manifest.model, folder, resolver, assets)
    robots = _read_robots(document, manifest, folder, resolver, assets)
    if not manifest.model.path:
        world = _with_robot_options(world, robots)
    objects: dict[str, RobotSource] = {}
    for entry in object_files(manifest):
        if (name := str(entry.path)) not in objects:
            with document.at(*place_of(document, entry), "path"):
                objects[name] = load_object(resolver.path(name, folder), resolver, assets)
    texts = {}
    for (index, key), name in device_files(manifest).items():
        with document.at("devices", index, "config", key):
            path = resolver.path(name, folder)
            texts[name] = decode_text(read_bytes(path, MOST_YAML_BYTES), path)
    return ModelSource(
        world_mjcf=world,
        robots=robots,
        assets=assets.files,
        findings=findings,
        objects=objects,
        device_files=texts,
    )


def object_files(manifest: Manifest) -> list[Shaped]:
    """The objects and spawns that name a file."""
    spawns = [event.spawn for event in manifest.events if event.spawn]
    return [entry for entry in (*manifest.objects, *spawns) if entry.path]


def device_files(manifest: Manifest) -> dict[tuple[int, str], str]:
    """By a device's index and its key."""
    known = DEVICES.names()
    return {
        (index, key): name
        for index, entry in enumerate(manifest.devices)
        if entry.type in known
        for key in DEVICES.load(entry.type).file_keys
        if isinstance(name := entry.config.get(key), str)
    }


def _read_world(
    entry: ModelEntry, folder: Path, resolver: Resolver, assets: Assets
) -> tuple[str, tuple[Finding, ...]]:
    if entry.path:
        return to_text(flatten(resolver.path(entry.path, folder), resolver, assets)), ()
    if not entry.map:
        return FLOOR_MJCF, ()
    from ..model.maps.settings import MapFile, typed
    from ..model.maps.walls import world_mjcf

    path = resolver.path(entry.map, folder)
    document = Document.read(path)
    settings = convert(document, (), typed(document.data), MapFile)
    with document.at("image"):
        image = resolver.path(settings.image, path.parent)
        world = world_mjcf(settings, image, entry.wall_height_m)
    return world, tuple(Finding("warning", f"{path.name}: {text}") for text in settings.doubts())


def _read_robots(
    document: Document, manifest: Manifest, folder: Path, resolver: Resolver, assets: Assets
) -> dict[str, RobotSource]:
    robots, cache = {}, {}
    for index, entry in enumerate(manifest.robots):
        arguments = {
            name: str(value).lower() if isinstance(value, bool) else str(value)
            for name, value in entry.xacro_args.items()
        }
        with document.at("robots", index, "path"):
            path = resolver.path(entry.path, folder)
            if (key := (path, *arguments.items())) not in cache:
                cache[key] = load_robot(path, resolver, assets, arguments)
        robots[entry.id] = cache[key]
    return robots


def _with_robot_options(world: str, robots: dict[str, RobotSource]) -> str:
    """A world that we make has no options of its own, so it takes those a robot was tuned with."""
    for robot in robots.values():
        if options := ET.fromstring(robot.mjcf).findall("option"):
            root = ET.fromstring(world)
            for option in options:
                root.append(option)
            return to_text(root)
    return world
