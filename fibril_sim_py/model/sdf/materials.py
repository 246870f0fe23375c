"""Reads the look of a `<material>`: its own colours, a PBR map, or a Gazebo Classic script."""

import contextlib
import re
from collections.abc import Callable
from pathlib import Path

from ...errors import BadInputError
from ...files.reading import MAX_ASSET_BYTES, read_bytes
from ..meshes.parts import Look
from ..resources.resolver import Resolver
from .nodes import Node

# The colours of Gazebo's own material scripts, by a word in the script's name.
_COLORS = {
    "darkgrey": (0.18, 0.18, 0.18),
    "black": (0.08, 0.08, 0.08),
    "white": (1.0, 1.0, 1.0),
    "brick": (0.6, 0.3, 0.22),
    "wood": (0.62, 0.45, 0.26),
    "grass": (0.25, 0.45, 0.15),
    "red": (1.0, 0.0, 0.0),
    "green": (0.0, 1.0, 0.0),
    "blue": (0.0, 0.0, 1.0),
    "yellow": (1.0, 1.0, 0.0),
    "gold": (0.8, 0.65, 0.12),
    "orange": (1.0, 0.5, 0.05),
    "purple": (1.0, 0.0, 1.0),
    "turquoise": (0.0, 1.0, 1.0),
    "indigo": (0.33, 0.0, 0.5),
}
_GREY = (0.7, 0.7, 0.7)


class Materials:
    """Turns `<material>` elements into looks, and calls `tell` for what it leaves out."""

    def __init__(self, resolver: Resolver, tell: Callable[[str], None]) -> None:
        self._resolver = resolver
        self._tell = tell

    def look(self, material: Node) -> Look:
        rgba = material.color("diffuse")
        if not (rgba and any(rgba[:3])):
            rgba = material.color("ambient") or rgba
        if name := material.text("pbr/metal/albedo_map", "pbr/specular/albedo_map"):
            return Look(rgba, self.image(name, material))
        if not rgba and (name := material.text("script/name")) not in ("", "__default__"):
            return self._scripted(name, material)
        return Look(rgba)

    def image(self, name: str, user: Node) -> bytes | None:
        try:
            return read_bytes(self._resolver.path(name, user.file.path.parent), MAX_ASSET_BYTES)
        except BadInputError as error:
            self._tell(f"left out: a texture: {error}")
            return None

    def _scripted(self, name: str, material: Node) -> Look:
        """Find a material in its scripts, or else guess a colour from its name."""
        places: list[Path] = []
        for uri in material.children("script/uri"):
            with contextlib.suppress(BadInputError):
                places.append(self._resolver.path(uri.text("."), material.file.path.parent))
        candidates = (path for p in places for path in (p, *sorted(p.glob("*.material"))))
        for script in filter(Path.is_file, candidates):
            with contextlib.suppress(BadInputError):
                text = read_bytes(self._resolver.path(str(script), script.parent), 1 << 20)
                for block in re.split(r"(?m)^\s*material\s+", text.decode(errors="replace"))[1:]:
                    if block.split()[:1] == [name]:
                        return self._of_block(block, [*places, script.parent], material)
        if not name.startswith("Gazebo/"):
            self._tell(f'left out: the material "{name}", whose script is not there')
        rgb = next((color for word, color in _COLORS.items() if word in name.lower()), _GREY)
        return Look((*rgb, 1.0))

    def _of_block(self, block: str, folders: list[Path], material: Node) -> Look:
        """Read the texture or the colour of one `material` block of a script."""
        if texture := re.search(r"\btexture[ \t]+(\S+)", block):
            files = [folder / texture[1] for folder in (*folders, folders[-1].parent / "textures")]
            file = next(filter(Path.is_file, files), files[0])
            return Look(None, self.image(str(file), material))
        color = re.search(r"\b(?:diffuse|ambient)((?:[ \t]+\d*\.?\d+){3})", block)
        rgb = map(float, color[1].split()) if color else _GREY
        return Look((*rgb, 1.0))
