"""XML as ROS reads it, within limits, and XML as we write it."""

import re
import xml.etree.ElementTree as ET
from collections.abc import Iterable
from pathlib import Path
from xml.parsers import expat

from ..errors import BadInputError
from .reading import decode_text, read_bytes

MAX_XML_BYTES = 64 << 20
DEEPEST_XML = 400
_ASIDES = re.compile(
    r"(?P<kept><!\[CDATA\[.*?(?:\]\]>|\Z))|<!--.*?(?:-->|\Z)|<\?.*?(?:\?>|\Z)", re.DOTALL
)


def read_xml_text(path: Path) -> str:
    return without_asides(decode_text(read_bytes(path, MAX_XML_BYTES), path))


def without_asides(text: str) -> str:
    """Drop the comments and the declaration, and keep each line where it is.

    The parser of ROS, Gazebo and MuJoCo lets a comment hold dashes, and stand before the
    declaration. Python's does not.
    """
    return _ASIDES.sub(lambda match: match["kept"] or "\n" * match[0].count("\n"), text)


def parse_xml(text: str, where: object, lines: dict[ET.Element, int] | None = None) -> ET.Element:
    """`lines` gets the line at which each element starts."""
    if "<!ENTITY" in text:
        raise BadInputError(f"{where}: XML entities are not supported; write their text out")
    # ROS reads names as they are written, so files have stray or undeclared namespaces.
    builder, parser = ET.TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler, parser.buffer_text = builder.data, True
    if lines is not None:
        parser.StartElementHandler = lambda tag, attributes: lines.update(
            {builder.start(tag, attributes): parser.CurrentLineNumber}
        )
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        raise BadInputError(f"{where}:{error.lineno}: malformed XML: {cause}") from None
    root = builder.close()
    level = [root]
    for _ in range(DEEPEST_XML):
        if not (level := [child for element in level for child in element]):
            return root
    raise BadInputError(f"{where}: elements are nested more than {DEEPEST_XML} deep")


def to_text(root: ET.Element) -> str:
    ET.indent(root)
    return ET.tostring(root, encoding="unicode")


def numbers(values: Iterable[float]) -> str:
    return " ".join(repr(float(value)) for value in values)
