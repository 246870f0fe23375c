"""`fibril-sim map`."""

import json
import math
from pathlib import Path

import numpy as np

from ..core.errors import BadInputError
from ..manifest.scene import is_model_file, scene_of_manifest, scene_of_world
from ..model.files import user_path
from ..model.maps.slice import slice_world
from .terminal import say

_OCCUPIED, _FREE = 0, 254


def write_world_map(
    world: Path, out: Path, height_m: float, resolution_m: float, overwrite: bool
) -> None:
    if not (math.isfinite(height_m) and 1e-3 <= resolution_m <= 10):
        raise BadInputError("--height must be finite, and --resolution between 0.001 and 10 m")
    world, out = user_path(world), user_path(out)
    out = out if out.suffix in (".yaml", ".yml") else Path(f"{out}.yaml")
    image = out.with_suffix(".pgm")
    if out.resolve() == world.resolve():
        raise BadInputError(f"{out} is the input; choose another --out")
    if (existing := [path for path in (out, image) if path.exists()]) and not overwrite:
        raise BadInputError(f"{existing[0]} exists; choose another --out, or pass --overwrite")
    scene = scene_of_world(world) if is_model_file(world) else scene_of_manifest(world)
    grid = slice_world(scene.model, scene.data, height_m, resolution_m)
    rows, columns = grid.occupied.shape
    pixels = np.where(np.flipud(grid.occupied), _OCCUPIED, _FREE).astype(np.uint8)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        image.write_bytes(f"P5\n{columns} {rows}\n255\n".encode() + pixels.tobytes())
        out.write_text(
            f"image: {json.dumps(image.name, ensure_ascii=False)}\nmode: trinary\n"
            f"resolution: {resolution_m}\norigin: [{grid.origin_m[0]}, {grid.origin_m[1]}, 0.0]\n"
            "negate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n",
            encoding="utf-8",
        )
    except OSError as error:
        raise BadInputError(f"cannot write {out}: {error.strerror}") from None
    say(f"wrote {out} and {image}: {columns} by {rows} cells, {grid.occupied.sum()} occupied")
