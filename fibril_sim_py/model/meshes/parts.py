"""Represents a mesh file as a list of parts, each with one colour or texture."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...core.math.linalg import product

MAX_TRIANGLES = 5_000_000
# Gives the content of a file that the mesh names, or None if it cannot be had.
Beside = Callable[[str], bytes | None]


class Look(NamedTuple):
    """The colour and texture of a surface.

    `image` is the content of an image file, in any format. The colour tints it.
    """

    rgba: tuple[float, ...] | None = None
    image: bytes | None = None


class Part(NamedTuple):
    """A triangle mesh with one look. `uv` is given for each corner of each face, with v upwards."""

    name: str
    vertices: NDArray[np.float64]
    faces: NDArray[np.int64]
    look: Look = Look()
    uv: NDArray[np.float32] | None = None

    def moved(self, matrix: ArrayLike) -> "Part":
        """Give the part transformed by a 4x4 matrix.

        A matrix that mirrors would turn the part inside out, so the faces are then reversed too.
        """
        linear = np.asarray(matrix)[:3, :3]
        offset = np.asarray(matrix)[:3, 3]
        part = self._replace(vertices=product(self.vertices, linear.T) + offset)
        if product(linear[0], np.cross(linear[1], linear[2])) >= 0:
            return part
        uv = None if self.uv is None else self.uv[:, ::-1]
        return part._replace(faces=self.faces[:, ::-1], uv=uv)


def joined(parts: Sequence[Part]) -> Part:
    """Merge parts into one that has the name and look of the first, and no unused vertices."""
    firsts = np.cumsum([0, *(len(part.vertices) for part in parts[:-1])])
    faces = np.concatenate([part.faces + first for part, first in zip(parts, firsts, strict=True)])
    used, faces = np.unique(faces, return_inverse=True)
    vertices = np.concatenate([part.vertices for part in parts])[used]
    maps = [part.uv for part in parts if part.uv is not None]
    uv = np.concatenate(maps) if len(maps) == len(parts) else None
    return parts[0]._replace(vertices=vertices, faces=faces.reshape(-1, 3), uv=uv)
