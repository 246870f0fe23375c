"""The files and the report of an import, as text for people."""

import json
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from ..core.errors import counted
from .draft import Entry, Keys, Part

_WIDTH = 100
_WORDS = ("true", "false", "null", "yes", "no", "on", "off", "y", "n")


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(k)}: {_flow(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if isinstance(value, float):
        return re.sub(r"^(-?\d+)e", r"\1.0e", f"{value + 0:.12g}")
    is_plain = isinstance(value, str) and re.fullmatch(
        r"(\.\./|/)?[A-Za-z_./][\w./-]*", value, re.A
    )
    if is_plain and value.lower() not in _WORDS and not re.match(r"\.\w", value):
        return str(value)
    return json.dumps(value, ensure_ascii=not str(value).isprintable())


def _block(keys: Keys, indent: str) -> Iterator[str]:
    for key, value in keys.items():
        line = f"{indent}{_flow(key)}: {_flow(value)}"
        if len(line) <= _WIDTH or not isinstance(value, dict | list):
            yield line
        elif isinstance(value, dict):
            yield f"{indent}{_flow(key)}:"
            yield from _block(value, f"{indent}  ")
        elif all(isinstance(item, dict | list | str) for item in value):
            yield f"{indent}{_flow(key)}:"
            yield from (f"{indent}  - {_flow(item)}" for item in value)
        else:
            yield line


def _item(keys: Keys) -> list[str]:
    if len(line := f"  - {_flow(keys)}") <= _WIDTH:
        return [line]
    first, *rest = _block(keys, "    ")
    return [f"  - {first.lstrip()}", *rest]


def _comment(text: str, indent: str = "", hanging: str = "") -> list[str]:
    printable = "".join(c if c.isprintable() else " " for c in text)
    start = f"{indent}# "
    return textwrap.wrap(printable, _WIDTH, initial_indent=start, subsequent_indent=start + hanging)


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def manifest_text(head: Keys, parts: Sequence[Part], lost: Sequence[Entry]) -> str:
    lines = _comment("Written by `fibril-sim import`. It is yours to edit.")
    for key, value in head.items():
        if key == "robots":
            lines += ["robots:", *(line for robot in value for line in _item(robot))]
        else:
            lines += _block({key: value}, "")
    lines += ["devices:"] if parts else []
    for index, part in enumerate(parts):
        if not index or parts[index - 1].entry is not part.entry:
            notes = (_sentence(note) for note in part.entry.notes)
            lines += _comment(" ".join([f"From {part.entry.what}.", *notes]), "  ")
        is_needed = part.holder.id and len(head["robots"]) > 1
        robot = {"robot": part.holder.id} if is_needed else {}
        lines += _item(
            {"id": part.id, **robot, "type": f"fibril_sim/{part.kind}", "config": part.config}
        )
    if scripted := [part for part in parts if part.first_input]:
        lines.append("inputs:")
        for part in scripted:
            lines += _item({"at_s": 0, "device": part.id, "value": part.first_input})
    lines += ["", "# Not carried over:"] if lost else []
    for entry in lost:
        lines += _comment(f"- {entry.what}: {entry.lost}", "", "  ")
    return "\n".join(lines) + "\n"


def ros_text(bridged: Sequence[Part]) -> str:
    lines = [
        *_comment(
            "Written by `fibril-sim import`, with the topics and frames that the project had."
        ),
        "version: 1",
        *_comment(
            "As with Gazebo, robot_state_publisher sends these. Without one, set them to true."
        ),
        "publish_tf: false",
        "publish_description: false",
        "default_bridges: false",
        "bridges:" if bridged else "bridges: []",
    ]
    for part in bridged:
        config = {"device": part.id, **part.bridge}
        above, topic = f"{part.holder.namespace}/", config["topic"]
        if part.holder.namespace and topic != part.id:
            config["topic"] = topic.removeprefix(above) if topic.startswith(above) else f"/{topic}"
        lines += _item({"id": part.id, "type": f"fibril_sim/{part.bridge_kind}", "config": config})
    return "\n".join(lines) + "\n"


def report(entries: Sequence[Entry]) -> str:
    carried, lost = [e for e in entries if not e.lost], [e for e in entries if e.lost]
    lines = ["carried over:"] if carried else []
    for entry in carried:
        lines.append(f"  {entry.what} -> {', '.join(entry.became)}")
        lines += [f"      {note}" for note in entry.notes]
    lines += ["lost:"] if lost else []
    lines += [f"  {entry.what}: {entry.lost}" for entry in lost]
    changes = counted(sum(len(entry.notes) for entry in carried), "note")
    return "\n".join([*lines, f"{len(carried)} carried over, with {changes}; {len(lost)} lost"])
