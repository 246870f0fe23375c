"""Reads checked values from the elements of an SDF file, with errors that give file and line."""

import contextlib
import math
import os
import re
import xml.etree.ElementTree as ET
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ...core.math import rotations
from ...core.math.rotations import Transform, Vec3
from ...errors import BadInputError
from ...files.xml import parse_xml

OLDEST = (1, 4)
NEWEST = (1, 12)
_LARGEST = 1e12


class File(NamedTuple):
    """The file that an element comes from, with its SDF version and the line of each element.

    `read` collects the elements whose values have been taken.
    """

    path: Path
    read: set[ET.Element]
    version: tuple[int, ...] = NEWEST
    lines: Mapping[ET.Element, int] = {}


def is_sdf(text: str) -> bool:
    return bool(re.match(r"\s*<sdf[\s>/]", text))


def parse_sdf(text: str, path: Path, has_its_lines: bool = True) -> "Node":
    """Parse SDF text. Clear `has_its_lines` if the text's line numbers are not the file's."""
    lines: dict[ET.Element, int] = {}
    root = parse_xml(text, path, lines)
    version = tuple(map(int, re.findall(r"\d{1,3}", root.get("version", ""))[:2])) or NEWEST
    return Node(root, File(path, set(), version, lines if has_its_lines else {}))


class Node:
    """An SDF element together with its file.

    A `path` argument names tags below this element, as in `limit/lower`. "." is the element itself.
    """

    def __init__(self, element: ET.Element, file: File) -> None:
        self.element = element
        self.file = file
        self.tag = element.tag

    @property
    def name(self) -> str:
        return self.attribute("name")

    @property
    def place(self) -> str:
        line = self.file.lines.get(self.element)
        return os.path.normpath(self.file.path) + (f":{line}" if line else "")

    def attribute(self, key: str) -> str:
        return self.element.get(key, "").strip()

    def is_set(self, key: str) -> bool:
        """Tell whether a boolean attribute is true."""
        return self.attribute(key).lower() in ("true", "1")

    def error(self, message: str) -> BadInputError:
        return BadInputError(f"{self.place}: {message}")

    @contextlib.contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Prefix any `BadInputError` from the block with this element's file and line."""
        try:
            yield
        except BadInputError as error:
            raise type(error)(f"{self.place}: {error}") from None

    def child(self, *paths: str) -> "Node | None":
        """Give the first element at the first of the paths that has one, or None."""
        return next((node for path in paths for node in self.children(path)), None)

    def part(self, *paths: str) -> "Node":
        """Give the same as `child`, but an empty element in place of a missing one."""
        return self.child(*paths) or Node(ET.Element(paths[0].rpartition("/")[2]), self.file)

    def children(self, path: str = "*") -> list["Node"]:
        return [Node(element, self.file) for element in self.element.findall(path)]

    def text(self, *paths: str) -> str:
        """Give an element's value, and note that it has been read. URDF may have it as `value`."""
        element = self.part(*paths).element
        self.file.read.add(element)
        return element.get("value", element.text or "").strip()

    def ignore(self, *paths: str) -> None:
        """Note elements as read, with all below them, since they make no difference."""
        for node in (node for path in paths for node in self.children(path)):
            self.file.read.update(node.element.iter())

    def flag(self, path: str, default: bool = False) -> bool:
        text = self.text(path).lower()
        if text not in ("", "0", "1", "true", "false"):
            raise self.part(path).error(f'<{path}> is true or false, not "{text[:40]}"')
        return text in ("1", "true") if text else default

    def numbers(self, path: str, *default: float, is_bounded: bool = True) -> list[float]:
        """Read as many numbers as `default` has. As in Gazebo, any further ones are ignored."""
        if not (text := self.text(path)):
            return list(default)
        try:
            values = [float(word) for word in text.split()[: len(default)]]
        except ValueError:
            values = []
        node = self.part(path)
        wanted = "a number" if len(default) == 1 else f"{len(default)} numbers"
        if len(values) < len(default) or any(map(math.isnan, values)):
            hint = "; use decimal points and spaces, and no commas" if "," in text else ""
            if "$" in text:
                hint += "; if this is xacro, declare xmlns:xacro on <sdf>"
            raise node.error(f'<{node.tag}> must be {wanted}, not "{text[:80]}"{hint}')
        if is_bounded and max(map(abs, values)) > _LARGEST:
            raise node.error(f"<{node.tag}> must be finite, and at most {_LARGEST:g}")
        return values

    def number(self, path: str, default: float = 0.0, is_bounded: bool = True) -> float:
        return self.numbers(path, default, is_bounded=is_bounded)[0]

    def vector(self, path: str, *default: float) -> Vec3:
        return rotations.vec3(self.numbers(path, *default or (0, 0, 0)))

    def direction(self, path: str, *default: float) -> Vec3:
        """Read a vector and normalise it."""
        vector = self.vector(path, *default)
        if not any(vector):
            raise self.part(path).error(f"<{path}> is zero, and so has no direction")
        return rotations.vec3(rotations.unit(vector))

    def color(self, path: str) -> tuple[float, ...] | None:
        """Read a colour as RGBA from 0 to 1. A channel above 1 is taken to be out of 255."""
        if not (text := self.text(path)):
            return None
        count = min(max(len(text.split()), 3), 4)
        rgba = self.numbers(path, *[0.0] * count)
        if count == 3:
            rgba.append(1.0)
        scaled = (value / 255 if value > 1 else value for value in rgba)
        return tuple(min(max(value, 0), 1) for value in scaled)

    def pose(self) -> tuple[Transform, str]:
        """Read the `<pose>`, with the name of the frame that it is given in, which may be empty."""
        node = self.part("pose")
        frame = node.attribute("relative_to") or node.attribute("frame")
        if node.attribute("rotation_format") == "quat_xyzw":
            *xyz, x, y, z, w = node.numbers(".", 0, 0, 0, 0, 0, 0, 1)
            if not math.hypot(x, y, z, w) > 1e-9:
                raise node.error("its quaternion is no rotation; for none, write 0 0 0 1")
            turn = rotations.quat(rotations.unit((w, x, y, z)))
        else:
            if len(node.text(".").split()) == 7 and node.file.version >= (1, 9):
                raise node.error('a <pose> of 7 numbers needs rotation_format="quat_xyzw"')
            values = node.numbers(".", *[0.0] * 6)
            in_degrees = node.is_set("degrees")
            xyz = values[:3]
            turn = rotations.from_rpy([math.radians(v) if in_degrees else v for v in values[3:]])
        return Transform(rotations.vec3(xyz), turn), frame
