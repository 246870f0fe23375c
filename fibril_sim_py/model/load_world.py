"""Loads a world file, detecting from its content whether it is MJCF or SDF."""

from collections.abc import Collection, Mapping
from pathlib import Path

from ..errors import BadInputError
from ..files.xml import to_text
from .load_robot import expanded
from .mjcf.reader import flatten
from .resources.assets import Assets
from .resources.resolver import Resolver
from .sdf.nodes import is_sdf, parse_sdf
from .sdf.reader import World, read_world


def load_world(
    path: Path,
    resolver: Resolver,
    assets: Assets,
    arguments: Mapping[str, str],
    without: Collection[str] = (),
) -> World:
    """Load a world as MJCF. `without` names the models of an SDF world to leave out."""
    text, is_as_written = expanded(path, resolver, arguments)
    if is_sdf(text):
        return read_world(parse_sdf(text, path, is_as_written), without, resolver, assets)
    if without:
        raise BadInputError(f"{path} is not SDF, so it has no models to leave out")
    return World(to_text(flatten(path, resolver, assets, text=text)), ())
