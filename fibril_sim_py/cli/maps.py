"""Implements `fibril-sim map`."""

import json
import math
import os
from pathlib import Path

import numpy as np

from ..errors import BadInputError
from ..files.reading import files_read, user_path
from ..files.writing import check_is_free, write_files
from ..manifest.preview import is_model_file, scene_of_manifest, scene_of_world
from ..model.maps.slice import slice_world
from .terminal import say, still_busy

_OCCUPIED = 0
_FREE = 254


def write_world_map(
    world: Path, out: Path, height_m: float, resolution_m: float, overwrite: bool
) -> None:
    """Slice a world at a height, and write the result as a Nav2 map: a YAML file and a PGM."""
    if not (math.isfinite(height_m) and 1e-3 <= resolution_m <= 10):
        raise BadInputError("--height must be finite, and --resolution between 0.001 and 10 m")
    world = user_path(world)
    out = user_path(out)
    if out.suffix not in (".yaml", ".yml"):
        out = Path(f"{out}.yaml")
    image = out.with_suffix(".pgm")
    with files_read() as inputs, still_busy(f"loading {world.name}"):
        scene = scene_of_world(world) if is_model_file(world) else scene_of_manifest(world)
    for path in (out, image):
        check_is_free(path, overwrite, inputs)
    grid = slice_world(scene.model, scene.data, height_m, resolution_m)
    rows, columns = grid.occupied.shape
    pixels = np.where(np.flipud(grid.occupied), _OCCUPIED, _FREE).astype(np.uint8)
    description = (
        f"image: {json.dumps(image.name, ensure_ascii=False)}\nmode: trinary\n"
        f"resolution: {resolution_m}\norigin: [{grid.origin_m[0]}, {grid.origin_m[1]}, 0.0]\n"
        "negate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n"
    )
    picture = f"P5\n{columns} {rows}\n255\n".encode() + pixels.tobytes()
    write_files({image: picture, out: os.fsencode(description)})
    say(f"wrote {out} and {image}: {columns} by {rows} cells, {grid.occupied.sum()} occupied")
