"""Parses the YAML of a version 1 trace, where U+0085 is a line break followed by indentation."""

import re
from typing import Any

from ...files.yaml_document import Document

_NEXT_LINE = "\x85"
_STAND_IN = "\U0010ff85"


def parse_stored_yaml(text: str, name: str) -> Document:
    document = Document.parse(re.sub(f"{_NEXT_LINE} *", _STAND_IN, text), name, from_trace=True)
    document.data = _restored(document.data)
    return document


def _restored(data: Any) -> Any:
    """Put U+0085 back in place of its stand-in, in every string."""
    if isinstance(data, dict):
        return {_restored(key): _restored(value) for key, value in data.items()}
    if isinstance(data, list):
        return [_restored(item) for item in data]
    return data.replace(_STAND_IN, _NEXT_LINE) if isinstance(data, str) else data
