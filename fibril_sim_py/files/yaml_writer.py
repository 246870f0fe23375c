"""Plain data as lines of short YAML, for people to read and edit."""

import json
import re
import textwrap
from collections.abc import Iterator
from typing import Any

Keys = dict[str, Any]
_WIDTH = 100
_WORDS = ("true", "false", "null", "yes", "no", "on", "off", "y", "n")


def flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(k)}: {flow(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(flow, value)) + "]"
    if isinstance(value, float):
        text = re.sub(r"^(-?\d+)e", r"\1.0e", repr(value + 0).removesuffix(".0"))
        return text.replace("inf", ".inf")
    is_plain = isinstance(value, str) and re.fullmatch(
        r"(\.\./|/)?[A-Za-z_./][\w./-]*", value, re.A
    )
    if is_plain and value.lower() not in _WORDS and not re.match(r"\.\w", value):
        return str(value)
    return json.dumps(value, ensure_ascii=not str(value).isprintable())


def block(keys: Keys, indent: str) -> Iterator[str]:
    for key, value in keys.items():
        line = f"{indent}{flow(key)}: {flow(value)}"
        if len(line) <= _WIDTH or not isinstance(value, dict | list):
            yield line
        elif isinstance(value, dict):
            yield f"{indent}{flow(key)}:"
            yield from block(value, f"{indent}  ")
        elif all(isinstance(entry, dict | list | str) for entry in value):
            yield f"{indent}{flow(key)}:"
            yield from (f"{indent}  - {flow(entry)}" for entry in value)
        else:
            yield line


def item(keys: Keys) -> list[str]:
    if len(line := f"  - {flow(keys)}") <= _WIDTH:
        return [line]
    first, *rest = block(keys, "    ")
    return [f"  - {first.lstrip()}", *rest]


def comment(text: str, indent: str = "", hanging: str = "") -> list[str]:
    printable = "".join(c if c.isprintable() else " " for c in text)
    start = f"{indent}# "
    return textwrap.wrap(printable, _WIDTH, initial_indent=start, subsequent_indent=start + hanging)


def section(key: str, value: Any) -> list[str]:
    """A key at the top, with an entry of its own for each mapping in a list."""
    if (
        value
        and isinstance(value, list)
        and all(entry and isinstance(entry, dict) for entry in value)
    ):
        return [f"{key}:", *(line for entry in value for line in item(entry))]
    return list(block({key: value}, ""))
