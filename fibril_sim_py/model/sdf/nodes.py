"""The elements of an SDF file, with their values checked, and errors that say where."""

import contextlib
import math
import re
import xml.etree.ElementTree as ET
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ...core.math import rotations
from ...core.math.rotations import Transform, Vec3
from ...errors import BadInputError
from ...files.xml import parse_xml

OLDEST, NEWEST = (1, 4), (1, 12)
_LARGEST = 1e12


class File(NamedTuple):
    path: Path
    version: tuple[int, ...] = NEWEST
    lines: Mapping[ET.Element, int] = {}


def is_sdf(text: str) -> bool:
    return bool(re.match(r"\s*<sdf[\s>/]", text))


def parse_sdf(text: str, path: Path, has_its_lines: bool = True) -> "Node":
    lines: dict[ET.Element, int] = {}
    root = parse_xml(text, path, lines)
    version = tuple(map(int, re.findall(r"\d{1,3}", root.get("version", ""))[:2])) or NEWEST
    return Node(root, File(path, version, lines if has_its_lines else {}))


class Node:
    """A `path` is of tags below this element, as in `limit/lower`; "." is the element itself."""

    def __init__(self, element: ET.Element, file: File) -> None:
        self.element, self.file, self.tag = element, file, element.tag

    @property
    def name(self) -> str:
        return self.attribute("name")

    @property
    def place(self) -> str:
        line = self.file.lines.get(self.element)
        return f"{self.file.path}:{line}" if line else str(self.file.path)

    def attribute(self, key: str) -> str:
        return self.element.get(key, "").strip()

    def is_set(self, key: str) -> bool:
        return self.attribute(key).lower() in ("true", "1")

    def error(self, message: str) -> BadInputError:
        return BadInputError(f"{self.place}: {message}")

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        """Gives an error within it this element's place."""
        try:
            yield
        except BadInputError as error:
            raise type(error)(f"{self.place}: {error}") from None

    def child(self, *paths: str) -> "Node | None":
        """At the first of the paths that has one."""
        return next((node for path in paths for node in self.children(path)), None)

    def part(self, *paths: str) -> "Node":
        """As `child`, with an empty element in place of a missing one."""
        return self.child(*paths) or Node(ET.Element(paths[0].rpartition("/")[2]), self.file)

    def children(self, path: str = "*") -> list["Node"]:
        return [Node(element, self.file) for element in self.element.findall(path)]

    def text(self, *paths: str) -> str:
        return (self.part(*paths).element.text or "").strip()

    def flag(self, path: str, default: bool = False) -> bool:
        text = self.text(path).lower()
        if text not in ("", "0", "1", "true", "false"):
            raise self.part(path).error(f'<{path}> is true or false, not "{text[:40]}"')
        return text in ("1", "true") if text else default

    def numbers(self, path: str, *default: float, is_bounded: bool = True) -> list[float]:
        """As many as `default` has. As in Gazebo, any further ones are ignored."""
        if not (text := self.text(path)):
            return list(default)
        try:
            values = [float(word) for word in text.split()[: len(default)]]
        except ValueError:
            values = []
        node, wanted = (
            self.part(path),
            "a number" if len(default) == 1 else f"{len(default)} numbers",
        )
        if len(values) < len(default) or any(map(math.isnan, values)):
            hint = "; use decimal points and spaces, and no commas" if "," in text else ""
            hint += "; if this is xacro, declare xmlns:xacro on <sdf>" if "$" in text else ""
            raise node.error(f'<{node.tag}> must be {wanted}, not "{text[:80]}"{hint}')
        if is_bounded and max(map(abs, values)) > _LARGEST:
            raise node.error(f"<{node.tag}> must be finite, and at most {_LARGEST:g}")
        return values

    def number(self, path: str, default: float = 0.0, is_bounded: bool = True) -> float:
        return self.numbers(path, default, is_bounded=is_bounded)[0]

    def vector(self, path: str, *default: float) -> Vec3:
        return rotations.vec3(self.numbers(path, *default or (0, 0, 0)))

    def direction(self, path: str, *default: float) -> Vec3:
        if not any(vector := self.vector(path, *default)):
            raise self.part(path).error(f"<{path}> is zero, and so has no direction")
        return rotations.vec3(rotations.unit(vector))

    def color(self, path: str) -> tuple[float, ...] | None:
        if not (text := self.text(path)):
            return None
        values = self.numbers(path, *[0.0] * min(max(len(text.split()), 3), 4))
        return tuple(min(max(v / 255 if v > 1 else v, 0), 1) for v in (*values, 1.0)[:4])

    def pose(self) -> tuple[Transform, str]:
        """With the name of the frame that it is given in, if it has one."""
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
