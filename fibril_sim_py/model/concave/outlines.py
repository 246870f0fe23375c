"""Cuts 2D outlines into convex cells."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

Point = tuple[float, float]
Cell = list[Point]  # Convex, and anticlockwise.


class Side(NamedTuple):
    """A segment of an outline. A cell may reach across it by `slack`."""

    start: Point
    end: Point
    slack: float


def convex_cells(sides: Sequence[Side]) -> Iterator[Cell]:
    """Yield cells that tile the sides' hull, each wholly inside the outline or outside it."""
    waiting = [(hull(point for side in sides for point in side[:2]), list(sides))]
    while waiting:
        cell, crossing = waiting.pop()
        if len(cell) < 3:
            continue
        lines = _lines(cell)
        inner = [side for side in crossing if _side_depth(lines, side) > side.slack]
        if not inner:
            yield cell
            continue
        divider = max(inner, key=lambda side: math.dist(side.start, side.end))
        inner.remove(divider)
        for line in (_line(divider.start, divider.end), _line(divider.end, divider.start)):
            parts = (_clipped(side, line) for side in inner)
            waiting.append((_cut(cell, line), [part for part in parts if part]))


def depth(cell: Cell, point: Point) -> float:
    """Give how far a point is inside the nearest side of a cell."""
    return min((_left_of(line, point) for line in _lines(cell)), default=0.0)


def middle(cell: Sequence[Point]) -> Point:
    return math.fsum(x for x, _ in cell) / len(cell), math.fsum(y for _, y in cell) / len(cell)


_Line = tuple[float, float, float]


def _line(start: Point, end: Point) -> _Line:
    """Give (a, b, c) such that ax + by + c is the distance to the left of the line."""
    length = math.dist(start, end)
    x = (start[1] - end[1]) / length
    y = (end[0] - start[0]) / length
    return x, y, -x * start[0] - y * start[1]


def _lines(cell: Cell) -> list[_Line]:
    pairs = zip(cell, [*cell[1:], cell[0]], strict=True)
    return [_line(start, end) for start, end in pairs if math.dist(start, end) > 1e-7]


def _left_of(line: _Line, point: Point) -> float:
    return line[0] * point[0] + line[1] * point[1] + line[2]


def _side_depth(lines: list[_Line], side: Side) -> float:
    """Give how deep a side's ends or midpoint reach into the cell that these lines bound."""
    if math.dist(side.start, side.end) < 1e-7:
        return 0.0
    points = side.start, side.end, middle(side[:2])
    return max(min((_left_of(line, p) for line in lines), default=0.0) for p in points)


def _crossing(start: Point, end: Point, before: float, after: float) -> Point:
    """Give the point where a segment crosses a line, from the signed distances of its ends."""
    share = before / (before - after)
    return start[0] + share * (end[0] - start[0]), start[1] + share * (end[1] - start[1])


def _cut(cell: Cell, line: _Line) -> Cell:
    """Give the part of a cell that lies to the left of a line."""
    kept = []
    for start, end in zip(cell, [*cell[1:], cell[0]], strict=True):
        before = _left_of(line, start)
        after = _left_of(line, end)
        if before >= 0:
            kept.append(start)
        if before * after < 0:
            kept.append(_crossing(start, end, before, after))
    return kept


def _clipped(side: Side, line: _Line) -> Side | None:
    """Give the part of a side that lies to the left of a line, if there is any."""
    before = _left_of(line, side.start)
    after = _left_of(line, side.end)
    if before <= 0 and after <= 0:
        return None
    if before >= 0 and after >= 0:
        return side
    point = _crossing(side.start, side.end, before, after)
    return side._replace(end=point) if before > 0 else side._replace(start=point)


def hull(points: Iterable[Point]) -> Cell:
    """Give the convex hull of points, by the monotone chain algorithm."""

    def half(ordered: Iterable[Point]) -> Cell:
        chain: Cell = []
        for x, y in ordered:
            while len(chain) > 1:
                (ax, ay), (bx, by) = chain[-2:]
                if (bx - ax) * (y - ay) - (by - ay) * (x - ax) > 1e-12:
                    break
                chain.pop()
            chain.append((x, y))
        return chain[:-1]

    ordered = sorted(set(points))
    return half(ordered) + half(reversed(ordered))
