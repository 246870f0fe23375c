"""Reads XML as leniently as ROS does, within limits on size and depth, and writes XML."""

import re
import xml.etree.ElementTree as ET
from collections.abc import Iterable
from pathlib import Path
from xml.parsers import expat

from ..errors import BadInputError
from .reading import read_bytes

MAX_XML_BYTES = 64 << 20
DEEPEST_XML = 400
_COMMENTS_AND_INSTRUCTIONS = re.compile(
    rb"(?P<kept><!\[CDATA\[.*?(?:\]\]>|\Z)|\A<\?xml [^>]*encoding=.(?!(?i:utf))[^>]*>)"
    rb"|<!--.*?(?:-->|\Z)|<\?.*?(?:\?>|\Z)",
    re.DOTALL,
)


def read_xml_text(path: Path) -> str:
    """Read an XML file as text, without its comments and with each line where it was."""
    parts: list[str] = []
    parser = expat.ParserCreate()
    parser.DefaultHandler = parts.append
    parser.CommentHandler = lambda comment: parts.append("\n" * comment.count("\n"))
    parser.XmlDeclHandler = lambda version, encoding, standalone: None
    _parse(parser, without_comments(read_bytes(path, MAX_XML_BYTES)), path)
    return "".join(parts)


def without_comments(xml: bytes) -> bytes:
    """Drop the comments and processing instructions, and keep each line where it is.

    The parser of ROS, Gazebo and MuJoCo lets a comment hold dashes, and stand before the
    declaration. Python's does not. A declaration stays if the parser needs the encoding from it.
    """
    return _COMMENTS_AND_INSTRUCTIONS.sub(
        lambda match: match["kept"] or b"\n" * match[0].count(b"\n"), xml
    )


def _parse(parser: expat.XMLParserType, xml: str | bytes, where: object) -> None:
    """Run a parser, refuse entities, and raise each failure as a `BadInputError` at `where`."""

    def refuse_entity(*_: object) -> None:
        raise BadInputError(f"{where}: XML entities are not supported; write their text out")

    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(xml, True)
    except BadInputError:
        raise
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        if cause == expat.errors.XML_ERROR_INVALID_TOKEN:
            cause += "; look for a stray < or &, or save the file as UTF-8"
        raise BadInputError(f"{where}:{error.lineno}: malformed XML: {cause}") from None
    except (LookupError, ValueError) as error:
        raise BadInputError(f"{where}: {error}; save it as UTF-8") from None


def parse_xml(
    xml: str | bytes, where: object, lines: dict[ET.Element, int] | None = None
) -> ET.Element:
    """Parse XML into elements. If `lines` is given, it gets the line at which each one starts."""
    # ROS reads names as they are written, so files have stray or undeclared namespaces.
    builder = ET.TreeBuilder()
    parser = expat.ParserCreate()
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    parser.buffer_text = True
    if lines is not None:
        parser.StartElementHandler = lambda tag, attributes: lines.update(
            {builder.start(tag, attributes): parser.CurrentLineNumber}
        )
    _parse(parser, xml, where)
    root = builder.close()
    level = [root]
    for _ in range(DEEPEST_XML):
        level = [child for element in level for child in element]
        if not level:
            return root
    raise BadInputError(f"{where}: elements are nested more than {DEEPEST_XML} deep")


def to_text(root: ET.Element) -> str:
    """Indent a tree in place, and give it as text."""
    ET.indent(root)
    return ET.tostring(root, encoding="unicode")


def numbers(values: Iterable[float]) -> str:
    """Format numbers for an XML attribute, with no loss of precision."""
    return " ".join(repr(float(value)) for value in values)
