"""Writes plain data as lines of compact YAML, for people to read and edit."""

import io
import math
import sys
import textwrap
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.representer import RoundTripRepresenter, SafeRepresenter
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

_WIDTH = 100


class _Representer(RoundTripRepresenter):
    """Writes None as `null`, since an empty value looks unfinished."""


_Representer.add_representer(type(None), SafeRepresenter.represent_none)


def _dump(value: object) -> list[str]:
    yaml = YAML()
    yaml.Representer = _Representer
    yaml.width = sys.maxsize
    yaml.indent(mapping=2, sequence=4, offset=2)
    text = io.StringIO()
    yaml.dump(value, text)
    return text.getvalue().removesuffix("\n").split("\n")


def _styled(value: Any, room: float) -> Any:
    """Mark a mapping or a list to stand on one line if it fits in `room`, or holds only numbers."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return int(value)
    # Only this style can escape a line break. In brackets, a bare `?` or `:` is read as syntax.
    if isinstance(value, str) and (not value.isprintable() or value.startswith(("?", ":"))):
        return DoubleQuotedScalarString(value)
    if not isinstance(value, dict | list | tuple):
        return value
    if room < math.inf:
        line = _styled(value, math.inf)
        if all(isinstance(entry, int | float) for entry in value) or len(_dump(line)[0]) <= room:
            return line
    styled: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        styled = CommentedMap()
        for key, entry in value.items():
            styled[_styled(key, room)] = _styled(entry, room - len(f"  {key}: "))
    else:
        styled = CommentedSeq(_styled(entry, room - len("  - ")) for entry in value)
    if room == math.inf:
        styled.fa.set_flow_style()
    return styled


def item(keys: dict[str, Any]) -> list[str]:
    """Give the lines of one entry of a list that stands at the top of a file."""
    return _dump([_styled(keys, _WIDTH - len("  - "))])


def comment(text: str, indent: str = "", hanging: str = "") -> list[str]:
    """Wrap text into comment lines. `hanging` indents the text of each line after the first."""
    printable = "".join(c if c.isprintable() else " " for c in text)
    start = f"{indent}# "
    return textwrap.wrap(printable, _WIDTH, initial_indent=start, subsequent_indent=start + hanging)


def section(key: str, value: Any) -> list[str]:
    """Give the lines of a key at the top of a file. Each mapping in a list starts a line."""
    if isinstance(value, list) and value and all(isinstance(entry, dict) for entry in value):
        return [f"{key}:", *(line for entry in value for line in item(entry))]
    return _dump({key: _styled(value, _WIDTH - len(key) - 2)})
