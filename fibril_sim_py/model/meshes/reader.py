"""Reads a mesh file of any format into collision or visual shapes."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from ...errors import BadInputError
from ...files.reading import MAX_ASSET_BYTES, read_bytes
from ..description import Shape
from ..resources.assets import Assets
from ..resources.resolver import Resolver
from .collada import read_collada
from .parts import Beside, Look, Part, joined
from .scenes import as_ascii, read_scene
from .storing import MAX_STL_FACES, add_textured, add_triangles, make_usable
from .textures import add_texture

# The formats that MuJoCo cannot always read as they are.
SUFFIXES = (".stl", ".dae", ".ply", ".glb", ".gltf")
MAX_LOOKS = 64  # Per file. Parts with any further looks share one colour.
_IMAGE_FOLDERS = ("", "../materials/textures/", "../textures/")


class MeshReader:
    """Reads and caches mesh files, and stores their triangles and textures among the assets.

    It calls `warn` for each texture that is left out.
    """

    def __init__(self, resolver: Resolver, assets: Assets, warn: Callable[[str], None]) -> None:
        self._resolver = resolver
        self._assets = assets
        self._warn = warn
        self._parts: dict[tuple[Path, bool], list[Part]] = {}
        self._textures: dict[tuple[bytes, bool], str | None] = {}

    def add_file(self, path: Path) -> str:
        """Store a whole mesh file among the assets, without its looks, and give its asset name."""
        if path.suffix.lower() == ".stl":
            data = read_bytes(path, MAX_ASSET_BYTES)
            faces = int.from_bytes(data[80:84], "little")
            if len(data) == 84 + 50 * faces and 4 <= faces <= MAX_STL_FACES:
                return self._assets.add(bytes(80) + data[80:], ".stl")
        whole = joined(self.parts(path, False))
        return add_triangles(whole.vertices, whole.faces, self._assets)

    def shapes(self, path: Path, shape: Shape) -> list[Shape]:
        """Give the shapes of a mesh file.

        `shape` supplies the pose, the scale, and the look of any part that has none of its own.
        """
        if not shape.collides and path.suffix.lower() != ".stl":
            return self.shown(self.parts(path, True), shape, path)
        shape = dataclasses.replace(shape, mesh=self.add_file(path), texture=None)
        make_usable(shape, self._assets)
        return [shape]

    def shown(self, parts: Sequence[Part], shape: Shape, path: Path) -> list[Shape]:
        """Give one visual shape for each look among the parts."""
        groups: dict[tuple[Look, bool], list[Part]] = defaultdict(list)
        for part in parts:
            key = part.look, part.uv is None or not part.look.image
            if key not in groups and len(groups) >= MAX_LOOKS:
                key = Look(), True
            groups[key].append(part)
        shapes = []
        failure = BadInputError(f"the mesh {path} has no triangles")
        for (look, _), group in groups.items():
            try:
                shapes.append(self._visual_shape(joined(group), look, shape, path))
            except BadInputError as error:
                failure = error
        if not shapes:
            raise failure
        return shapes

    def parts(self, path: Path, with_looks: bool) -> list[Part]:
        if (path, with_looks) not in self._parts:
            self._parts[path, with_looks] = _read(path, self._beside(path, with_looks))
        return self._parts[path, with_looks]

    def texture(self, image: bytes, where: Path, square: bool = False) -> str | None:
        """Store an image as a texture and give its asset name, or warn and give None."""
        if (image, square) not in self._textures:
            try:
                self._textures[image, square] = add_texture(image, self._assets, square)
            except BadInputError as error:
                self._textures[image, square] = None
                self._warn(f"{where.name}: {error}, so it is left out")
        return self._textures[image, square]

    def _visual_shape(self, part: Part, look: Look, plain: Shape, path: Path) -> Shape:
        shape = dataclasses.replace(plain, rgba=look.rgba or plain.rgba, texture=None)
        if look.image and part.uv is not None and (texture := self.texture(look.image, path)):
            shape.texture = texture
            shape.rgba = look.rgba
            shape.mesh = add_textured(part.vertices, part.faces, part.uv, self._assets)
        else:
            shape.mesh = add_triangles(part.vertices, part.faces, self._assets)
        make_usable(shape, self._assets)
        return shape

    def _beside(self, mesh: Path, with_looks: bool) -> Beside:
        """Make a function that reads the files that a mesh refers to.

        Exporters write paths of their own machine, so a file is also looked for by its name alone.
        """

        def read(reference: str) -> bytes | None:
            reference = unquote(reference).replace("\\", "/")
            name = PurePosixPath(reference).name
            if not (with_looks or name.lower().endswith(".bin")):
                return None
            failure = "it is not there"
            for place in (reference, *(folder + name for folder in _IMAGE_FOLDERS)):
                try:
                    if (file := self._resolver.path(place, mesh.parent)).is_file():
                        return read_bytes(file, MAX_ASSET_BYTES)
                except (BadInputError, OSError) as error:
                    failure = str(error)
            self._warn(f'{mesh.name} shows plain colours in place of "{name}": {failure}')
            return None

        return read


def _read(path: Path, beside: Beside) -> list[Part]:
    data = read_bytes(path, MAX_ASSET_BYTES)
    suffix = path.suffix.lower()
    if suffix == ".stl":
        data = _whole_stl(data, path)
    if suffix not in (*SUFFIXES, ".obj"):
        raise BadInputError(f"{path}: unknown mesh format; use STL, OBJ, DAE or glTF")
    try:
        parts = read_collada(data, beside) if suffix == ".dae" else read_scene(data, suffix, beside)
    except Exception as error:  # Each format's parser has errors of its own.
        raise BadInputError(f"cannot read the mesh {path}: {error}") from None
    if not parts:
        raise BadInputError(f"cannot read the mesh {path}: it holds no triangles")
    return parts


def _whole_stl(data: bytes, path: Path) -> bytes:
    """Check that an STL file is complete, and give the content to parse.

    The header of a binary file may start like a text file.
    """
    is_text = b"\0" not in data[:4096] and b"solid" in data[:16].lower()
    if is_text and b"endsolid" in data[-4096:].lower():
        return as_ascii(data)
    size = 84 + 50 * int.from_bytes(data[80:84], "little")
    if is_text or len(data) < size:
        raise BadInputError(f"the mesh {path} is cut short, or is not STL; export it again")
    return data[:size]
