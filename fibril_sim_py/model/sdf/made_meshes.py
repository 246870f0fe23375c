"""Generates triangles for the shapes that SDF has and MuJoCo lacks."""

import itertools
import math
from collections.abc import Sequence

from ...core.math.rotations import Vec3
from ..concave.outlines import Point, Side, convex_cells, middle

Triangle = tuple[Vec3, Vec3, Vec3]
_CONE_SIDES = 32


def cone(radius_m: float, length_m: float) -> list[Triangle]:
    """Give the triangles of a cone with its tip up, and its origin at half its height."""
    angles = [math.tau * index / _CONE_SIDES for index in range(_CONE_SIDES)]
    rim = [(radius_m * math.cos(a), radius_m * math.sin(a), -length_m / 2) for a in angles]
    tip = (0.0, 0.0, length_m / 2)
    foot = (0.0, 0.0, -length_m / 2)
    pairs = itertools.pairwise([*rim, rim[0]])
    return [triangle for a, b in pairs for triangle in ((a, b, tip), (b, a, foot))]


def extruded(loops: Sequence[Sequence[Point]], height_m: float) -> list[Triangle]:
    """Extrude closed outlines upwards from Z = 0. A loop inside another is a hole."""
    sides = [
        Side(a, b, 1e-6)
        for loop in loops
        for a, b in itertools.pairwise([*loop, loop[0]])
        if a != b
    ]

    def is_inside(point: Point) -> bool:
        x, y = point
        across = [(a, b) for a, b, _ in sides if (a[1] > y) != (b[1] > y)]
        crossings_x = [a[0] + (y - a[1]) * (b[0] - a[0]) / (b[1] - a[1]) for a, b in across]
        return sum(x < crossing_x for crossing_x in crossings_x) % 2 > 0

    triangles: list[Triangle] = []
    for a, b, _ in sides:
        x, y = middle([a, b])
        if not is_inside((x + (a[1] - b[1]) * 1e-5, y + (b[0] - a[0]) * 1e-5)):
            a, b = b, a
        triangles.append(((*a, 0), (*b, 0), (*b, height_m)))
        triangles.append(((*a, 0), (*b, height_m), (*a, height_m)))
    for first, *rest in (cell for cell in convex_cells(sides) if is_inside(middle(cell))):
        for a, b in itertools.pairwise(rest):
            triangles.append(((*first, height_m), (*a, height_m), (*b, height_m)))
            triangles.append(((*first, 0), (*b, 0), (*a, 0)))
    return triangles
