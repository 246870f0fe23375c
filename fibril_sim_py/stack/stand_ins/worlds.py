"""Finds the world that `gz sim` or `gzserver` is started with."""

import itertools
import re
import time
from collections.abc import Sequence
from pathlib import Path

from ...errors import BadInputError
from ...files.xml import parse_xml, read_xml_text
from .arguments import PATIENCE_S, model_paths, ros_arguments
from .requests import RequestFolder, World

# Each of these options takes the next word as its value.
_VALUED = re.compile(
    r"-z|--(iterations|seed|force-version|gui-config|physics-engine|initial-sim-time|playback"
    r"|network-\w+|record-(path|topic|period)|render-engine[-\w]*)"
)
_EMPTY = """<sdf version="1.9">
  <world name="{}">
    <include><uri>model://sun</uri></include>
    <include><uri>model://ground_plane</uri></include>
  </world>
</sdf>
"""
_BUILT_IN = {"empty.sdf": "empty", "default.sdf": "default", "": "default"}


def of_gz_sim(words: Sequence[str], folder: RequestFolder) -> World:
    pairs = itertools.pairwise(words)
    names = [
        w
        for before, w in pairs
        if not (w.startswith("-") or w.isdecimal() or _VALUED.fullmatch(before))
    ]
    is_running = any(re.fullmatch(r"-[sgv]*r[sgv\d]*", word) for word in words)
    return World(_world_file(names[-1] if names else "", folder), model_paths(), not is_running)


def of_gzserver(words: Sequence[str], folder: RequestFolder) -> World:
    with ros_arguments("gzserver", words) as (_, parameters, _):
        name = parameters.get("world_sdf_file", "")
        text = parameters.get("world_sdf_string")
    return World(
        _written(text, folder) if text and not name else _world_file(name, folder), model_paths()
    )


def _written(text: str, folder: RequestFolder) -> str:
    path = folder.new_folder() / "world.sdf"
    path.write_text(text, encoding="utf-8")
    return str(path)


def _world_file(name: str, folder: RequestFolder) -> str:
    """Find a world by its name, and wait until it is whole, since it may still be being written."""
    if "://" in name and not name.startswith("file://"):
        raise BadInputError(f"the world {name} is never downloaded; name a copy of your own")
    name = name.removeprefix("file://")
    places = [Path(above, name) for above in ("", *model_paths())] if name else []
    deadline_s = time.monotonic() + PATIENCE_S
    while True:
        path = next((place for place in places if place.is_file()), None)
        if not path and name in _BUILT_IN:
            return _written(_EMPTY.format(_BUILT_IN[name]), folder)
        if not path and "/" not in name:
            raise BadInputError(
                f'there is no world "{name}" here or on GZ_SIM_RESOURCE_PATH; of those that come '
                "with Gazebo, only empty.sdf is built in"
            )
        try:
            path = path or places[0]
            parse_xml(read_xml_text(path), path)
            return folder.kept(path)
        except BadInputError:
            is_finished = path and path.is_file() and not folder.is_temporary(path)
            if is_finished or time.monotonic() > deadline_s:
                raise
        time.sleep(0.05)
