"""Finds how a mesh's triangles adjoin. Nothing here uses BLAS, so all CPUs give the same bits."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]
_WELD_M = 1e-5
_WIDE = 0.15  # A hollow is wide from this share of the shell's size on.
_INNER_SHARE = 0.2
_FIRST_DIRECTIONS = 256


def dot(first: Any, second: Any) -> Any:
    """Give the dot product over the last axis, summed in a fixed order."""
    x, y, z = (first[..., axis] * second[..., axis] for axis in range(3))
    return x + y + z


def size_of(points: Points) -> float:
    """Give the diagonal of the points' bounding box."""
    span = np.ptp(points.reshape(-1, 3), axis=0)
    return float(np.sqrt(dot(span, span)))


class Surface:
    """A triangle mesh that knows which faces share each edge.

    `corners` has three points for each face. Duplicate faces and faces with no area are left out.
    """

    def __init__(self, corners: Points) -> None:
        grid = np.round(corners.reshape(-1, 3) / _WELD_M).astype(np.int64)
        _, first, faces = np.unique(grid, axis=0, return_index=True, return_inverse=True)
        self.vertices = corners.reshape(-1, 3)[first]
        faces = faces.reshape(-1, 3)
        _, distinct = np.unique(np.sort(faces, axis=1), axis=0, return_index=True)
        faces = faces[np.sort(distinct)]
        a, b, c = self.vertices[faces].transpose(1, 0, 2)
        normals = np.cross(b - a, c - a)
        areas = np.sqrt(dot(normals, normals)) / 2
        has_area = areas > 1e-14
        self.faces = faces[has_area]
        self.areas = areas[has_area]
        self.normals = normals[has_area] / (2 * self.areas[:, np.newaxis])
        self.corners = self.vertices[self.faces]
        # For each face, its edges: their ends, and all the faces that have that edge.
        self.edges: list[list[tuple[int, int, list[int]]]] = []
        sharing: dict[tuple[int, int], list[int]] = defaultdict(list)
        for face, (i, j, k) in enumerate(self.faces.tolist()):
            ends = (i, j), (j, k), (k, i)
            self.edges.append([(m, n, sharing[min(m, n), max(m, n)]) for m, n in ends])
            for *_, owners in self.edges[-1]:
                owners.append(face)

    def flood_fill(self, seed: int, remaining: set[int], takes: Callable[[int], bool]) -> list[int]:
        """Give the connected faces that `takes` accepts, and remove them from `remaining`."""
        found = [seed]
        remaining.remove(seed)
        for face in found:
            for *_, owners in self.edges[face]:
                for other in owners:
                    if other in remaining and takes(other):
                        remaining.remove(other)
                        found.append(other)
        return found

    def shells(self) -> Iterator[list[int]]:
        """Yield the faces of each connected part. Different parts share no edge."""
        remaining = set(range(len(self.faces)))
        for face in range(len(self.faces)):
            if face in remaining:
                yield self.flood_fill(face, remaining, lambda _: True)

    def is_solid(self, shell: list[int]) -> bool:
        """Tell whether a shell is closed and faces outwards."""
        if any(len(owners) == 1 for face in shell for *_, owners in self.edges[face]):
            return False
        return bool(
            (dot(self.corners[shell, 0], self.normals[shell]) * self.areas[shell]).sum() > 0
        )

    def points(self, shell: list[int]) -> Points:
        return np.asarray(self.vertices[np.unique(self.faces[shell])])

    def hollow_m(self, shell: list[int], enough_m: float) -> float:
        """Give an upper bound on how deep a shell's deepest face lies inside its hull.

        For a convex shell, the result is at most `enough_m`.
        """
        points = self.points(shell)
        middles = self.corners[shell].mean(axis=1)

        normals = self.normals[shell]
        # This is the distance from each face to the hull, along its normal.
        across_m = np.full(len(shell), np.inf)

        def depths_along(face: int) -> Points:
            normal = self.normals[face]
            depths_m = np.asarray(dot(points, normal).max() - dot(middles, normal))
            slopes = dot(normals, normal)
            reach_m = np.where(slopes > 0.01, depths_m / np.maximum(slopes, 0.01), np.inf)
            np.minimum(across_m, reach_m, out=across_m)
            return depths_m

        by_area = np.array(shell)[np.argsort(-self.areas[shell], kind="stable")]
        spaced = by_area[:: len(shell) // _FIRST_DIRECTIONS + 1]
        depths_m = np.full(len(shell), np.inf)
        tried = set()
        for face in np.union1d(by_area[:_FIRST_DIRECTIONS], spaced).tolist():
            depths_m = np.minimum(depths_m, depths_along(face))
        # A face may seem deep only because no direction so far was near its own.
        deepest = int(depths_m.argmax())
        while depths_m[deepest] > enough_m and deepest not in tried:
            tried.add(deepest)
            depths_m = np.minimum(depths_m, depths_along(shell[deepest]))
            deepest = int(depths_m.argmax())
        # The inside of a thin wall is near the hull, but it faces the hollow.
        is_inner = across_m > max(enough_m, _WIDE * np.ptp(points, axis=0).max())
        if self.areas[shell][is_inner].sum() > _INNER_SHARE * self.areas[shell].sum():
            return math.inf
        return float(depths_m.max())
