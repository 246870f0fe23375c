"""Builds only the model of a manifest or of a model file, to look at without running it."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import structs

from ..core.data.model_source import ModelSource
from ..errors import BadInputError
from ..files.reading import MAX_ASSET_BYTES, read_bytes
from ..files.yaml_document import Document
from ..model.compiler import Compiler
from ..model.compose.composition import Base, Composition, Placement
from ..model.concave.rewrite import with_convex_pieces
from ..model.load_robot import load_robot
from ..model.load_world import load_world
from ..model.resources.assets import Assets
from ..model.resources.resolver import Resolver
from .build.object_factory import ObjectFactory
from .build.place_objects import add_objects
from .build.place_robots import compose, locating_model_errors
from .build.read_files import read_model
from .includes import read_manifest
from .loader import with_overrides
from .parse.manifest import parse_manifest

if TYPE_CHECKING:
    import mujoco

_EMPTY_WORLD = "<mujoco/>"


class Scene(NamedTuple):
    """Holds a compiled model, with its initial state in `data`.

    `document` is the manifest, if there is one.
    """

    model: "mujoco.MjModel"
    data: "mujoco.MjData"
    source: ModelSource
    notes: list[str]
    document: Document | None = None


def is_model_file(path: Path) -> bool:
    """Tell a model file from a manifest, by its first bytes and its suffix."""
    start = (
        read_bytes(path, MAX_ASSET_BYTES)[:4096]
        .replace(b"\0", b"")
        .lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    )
    starts_like_a_model = start.startswith((b"<", b"#usda", b"PXR-USDC", b"PK"))
    return starts_like_a_model or path.suffix.lower() not in (".yaml", ".yml", ".json", "")


def scene_of_manifest(
    path: Path, base: Base | None = None, package_paths: Sequence[Path] = ()
) -> Scene:
    """Build a manifest's world, robots and placed objects. `base` overrides each robot's."""
    document = read_manifest(path)
    manifest = parse_manifest(document)
    if base and not manifest.robots:
        raise BadInputError(f"--base applies to robots, and {path} lists none")
    folders = [*(str(folder.absolute()) for folder in package_paths), *manifest.package_paths]
    changes: dict[str, Any] = {}
    if base:
        changes = {f"robots.{index}.base": base for index in range(len(manifest.robots))}
    document = with_overrides(document, {"package_paths": folders, **changes})
    manifest = parse_manifest(document)
    source = read_model(document, manifest, path.parent)
    with Compiler(source.assets) as compiler, locating_model_errors(document, manifest):
        composition = compose(compiler, manifest, source, manifest.robots)
        # What is scattered differs from seed to seed, and so belongs on no map.
        placed = tuple(entry for entry in manifest.objects if not (entry.region or entry.absent))
        spec_of = ObjectFactory(source, manifest.physics).spec_of
        add_objects(
            document, structs.replace(manifest, objects=placed), composition, compiler, spec_of
        )
        scene = _scene(composition, source, manifest.model.keyframe)
    return scene._replace(document=document)


def scene_of_robot(
    path: Path, base: Base | None, package_paths: Sequence[Path], arguments: Mapping[str, str]
) -> Scene:
    """Build a robot by itself, at the origin of an empty world with no floor."""
    assets = Assets()
    robots = {"robot": load_robot(path, Resolver(package_paths), assets, arguments)}
    source = ModelSource(world_mjcf=_EMPTY_WORLD, robots=robots, assets=assets.files)
    try:
        with Compiler(source.assets) as compiler:
            composition = Composition(compiler, source, {"robot": Placement(base=base)})
            # The notes compare a robot with its world, and here there is none.
            return _scene(composition, source, None)._replace(notes=[])
    except BadInputError as error:
        raise BadInputError(f"{path}: " + str(error).removeprefix('robot "robot": ')) from None


def is_world_file(path: Path) -> bool:
    """Tell whether a file has an SDF `<world>` element."""
    return bool(re.search(rb"<world[\s>]", read_bytes(path, MAX_ASSET_BYTES).replace(b"\0", b"")))


def scene_of_world(
    path: Path, package_paths: Sequence[Path] = (), arguments: Mapping[str, str] = {}
) -> Scene:
    assets = Assets()
    world = load_world(path, Resolver(package_paths), assets, arguments)
    mjcf, hollows = with_convex_pieces(world.mjcf, assets)
    source = ModelSource(world_mjcf=mjcf, assets=assets.files, findings=(*world.findings, *hollows))
    try:
        with Compiler(source.assets) as compiler:
            return _scene(Composition(compiler, source, {}), source, None)
    except BadInputError as error:
        raise BadInputError(f"{path}: {error}") from None


def _scene(composition: Composition, source: ModelSource, keyframe: str | None) -> Scene:
    return Scene(composition.model, composition.start(keyframe), source, composition.notes)
