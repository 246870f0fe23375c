"""Cuts a surface into convex pieces. Convex parts stay whole, and the rest become flat plates."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from . import outlines
from .outlines import Cell, Side
from .surface import Points, Surface, dot, size_of

_SHEET_M = 0.001  # The depth of a plate of an open surface.
_PLATE_M = 0.02  # The greatest depth of a plate of a solid.
_ROOM_M = 2.0  # What is larger than this in every direction may have a robot inside.
_MAX_COARSENINGS = 4


class Accuracy(NamedTuple):
    """Says how closely the pieces must follow a mesh.

    A piece may be off by `share` of the mesh's size, up to `max_m`. If that takes more than
    `pieces` pieces, the mesh is cut again with a larger error.
    """

    share: float
    max_m: float
    pieces: int


FIXED = Accuracy(0.004, 0.005, 2000)
MOVING = Accuracy(0.01, 0.01, 300)
LINK = Accuracy(0.02, 0.02, 60)  # A robot has many links, and they are near each other.


class Pieces(NamedTuple):
    """The vertices of each convex piece of a mesh. A nearly convex mesh has no pieces."""

    points: list[Points]
    error_m: float


def convex_decomposition(
    corners: Points, accuracy: Accuracy, on_progress: Callable[[float], None]
) -> Pieces:
    """Cut a mesh into convex pieces. `on_progress` gets the fraction of faces that is done."""
    surface = Surface(corners)
    error_m = min(accuracy.share * size_of(corners), accuracy.max_m)
    shells = [_Shell(surface, faces, error_m) for faces in surface.shells()]
    if not shells or (len(shells) == 1 and shells[0].is_convex(error_m)):
        return Pieces([], 0.0)
    for coarsenings in range(_MAX_COARSENINGS + 1):
        points: list[Points] = []
        done = 0
        for faces, pieces in (step for shell in shells for step in shell.pieces(error_m)):
            points += pieces
            done += faces
            on_progress(done / len(surface.faces))
            if len(points) > accuracy.pieces and coarsenings < _MAX_COARSENINGS:
                error_m *= 2
                break
        else:
            break
    return Pieces(points, error_m)


class _Shell:
    """One connected part of a surface."""

    def __init__(self, surface: Surface, faces: list[int], error_m: float) -> None:
        self._surface = surface
        self._faces = faces
        self._is_solid = surface.is_solid(faces)
        self._points = surface.points(faces)
        is_room = np.ptp(self._points, axis=0).min() > _ROOM_M
        may_be_convex = self._is_solid and not is_room
        self._hollow_m = surface.hollow_m(faces, 2 * error_m) if may_be_convex else math.inf
        self._corners = surface.corners[faces]
        self._box = self._corners.min(axis=1), self._corners.max(axis=1)

    def is_convex(self, error_m: float) -> bool:
        return self._hollow_m <= 2 * error_m

    def pieces(self, error_m: float) -> Iterator[tuple[int, list[Points]]]:
        """Yield the pieces step by step, after the number of faces that each step covers."""
        surface = self._surface
        remaining = set(self._faces)
        if self.is_convex(error_m):
            yield len(remaining), [self._points] if _has_volume(self._points, self._corners) else []
            return
        for seed in sorted(remaining, key=lambda face: (-surface.areas[face], face)):
            if seed in remaining:
                patch = _Patch(surface, seed, remaining, error_m)
                yield len(patch.faces), [self._plate(top, patch.normal) for top in patch.tops()]

    def _plate(self, top: Points, normal: Points) -> Points:
        """Give the vertices of a thin piece under a flat top.

        It is a pyramid, since a prism would stick out at a sharp edge, such as the foot of a ramp.
        """
        middle = top.mean(axis=0)
        depth_m = _SHEET_M
        if self._is_solid:
            depth_m = max(_SHEET_M, min(_PLATE_M, self._thickness_m(middle, -normal) / 2))
        return np.vstack([top, middle - depth_m * normal])

    def _thickness_m(self, start: Points, inwards: Points) -> float:
        """Give the distance to the far side of the solid, or infinity if that is not near."""
        ends = np.array([start, start + 2 * _PLATE_M * inwards])
        lower, upper = self._box
        normals = self._surface.normals
        near = np.flatnonzero(
            ((lower <= ends.max(axis=0)) & (upper >= ends.min(axis=0))).all(axis=1)
        )
        far_sides = normals[[self._faces[index] for index in near.tolist()]]
        facing = dot(far_sides, inwards)
        near, far_sides, facing = (array[facing > 0.1] for array in (near, far_sides, facing))
        distances_m = dot(self._corners[near, 0] - start, far_sides) / facing
        return float(distances_m[distances_m > 0].min(initial=math.inf))


def _has_volume(points: Points, corners: Points) -> bool:
    """Tell whether a closed shell has any volume. A closed flat sheet has no hull."""
    a, b, c = (corners - points[0]).transpose(1, 0, 2)
    return bool(dot(a, np.cross(b, c)).sum() / 6 > 1e-6 * size_of(points) ** 3)


class _Patch:
    """The connected faces around a seed face that lie in its plane, within `error_m`."""

    def __init__(self, surface: Surface, seed: int, remaining: set[int], error_m: float) -> None:
        self._surface = surface
        self._error_m = error_m
        self.normal = surface.normals[seed]
        self._origin = surface.corners[seed, 0]
        nx, ny, nz = self.normal.tolist()
        level = float(dot(self._origin, self.normal))

        def takes(face: int) -> bool:
            x, y, z = surface.normals[face].tolist()
            return x * nx + y * ny + z * nz > 0.5 and all(
                abs(x * nx + y * ny + z * nz - level) <= error_m
                for x, y, z in surface.corners[face].tolist()
            )

        self.faces = surface.flood_fill(seed, remaining, takes)
        along = surface.corners[seed, 1] - self._origin
        along /= np.sqrt(dot(along, along))
        self._axes = np.array([along, np.cross(self.normal, along), self.normal])
        self._triangles = dot(
            (surface.corners[self.faces] - self._origin)[..., None, :], self._axes
        )

    def tops(self) -> Iterator[Points]:
        """Yield the corners of each of the patch's convex cells, as points on the surface."""
        is_flat = np.abs(self._triangles[..., 2]).max() < self._error_m / 50
        cells = list(outlines.convex_cells(self._sides()))
        for cell in cells:
            is_a_sliver = outlines.depth(cell, outlines.middle(cell)) < self._error_m / 20
            if not is_a_sliver and (len(cells) == 1 or self._covers(cell)):
                places = np.array([(*p, 0 if is_flat else self._nearest(p)[1]) for p in cell])
                yield self._origin + dot(places[:, np.newaxis], self._axes.T)

    def _sides(self) -> list[Side]:
        """Give the outline of the patch, in its plane.

        Where the surface continues at a slight angle, a cell may reach far over the edge.
        """
        surface = self._surface
        own = set(self.faces)
        sides = []
        for face, triangle in zip(self.faces, self._triangles.tolist(), strict=True):
            for index, (*_, owners) in enumerate(surface.edges[face]):
                others = [other for other in owners if other != face]
                if own.isdisjoint(others):
                    cos = float(dot(surface.normals[others[0]], self.normal)) if others else 0.0
                    sin = math.sqrt(max(1 - max(cos, 0) ** 2, 0.01))
                    start = triangle[index]
                    end = triangle[(index + 1) % 3]
                    sides.append(Side((start[0], start[1]), (end[0], end[1]), self._error_m / sin))
        return sides

    def _covers(self, cell: Cell) -> bool:
        """Tell whether a cell lies on the patch's faces, and not in a hole or outside them."""
        if self._nearest(outlines.middle(cell))[0] >= -1e-9:
            return True
        middles = self._triangles[..., :2].mean(axis=1)
        is_near = (middles > np.min(cell, axis=0)) & (middles < np.max(cell, axis=0))
        near = middles[is_near.all(axis=1)].tolist()
        return any(outlines.depth(cell, (x, y)) > self._error_m for x, y in near)

    def _nearest(self, point: outlines.Point) -> tuple[float, float]:
        """Find the triangle that a point is most inside.

        Give the point's smallest barycentric weight in that triangle, and the height there.
        """
        x, y, heights = (self._triangles - (*point, 0)).transpose(2, 0, 1)
        after = [1, 2, 0]
        before = [2, 0, 1]
        weights = x[:, after] * y[:, before] - y[:, after] * x[:, before]
        weights /= weights.sum(axis=1, keepdims=True)
        best = int(weights.min(axis=1).argmax())
        inside = weights[best].clip(0)
        return float(weights[best].min()), float(dot(inside, heights[best]) / inside.sum())
