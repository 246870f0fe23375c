"""Writes the files and the report of an import, as text for people to read."""

from collections.abc import Sequence
from typing import Any

from ..errors import counted
from ..files.yaml_writer import comment, item, section
from .draft import Entry, Keys, Part

IMPORTED = "Written by `fibril-sim import`"


def _rounded(value: Any) -> Any:
    """Round each float in nested data to 12 significant digits."""
    if isinstance(value, dict):
        return {key: _rounded(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_rounded, value))
    return float(f"{value:.12g}") if isinstance(value, float) else value


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def manifest_text(head: Keys, parts: Sequence[Part], lost: Sequence[Entry]) -> str:
    """Write the manifest: the keys of `head`, the devices, and comments on what was lost."""
    lines = comment(f"{IMPORTED}. It is yours to edit.")
    for key, value in head.items():
        lines += section(key, _rounded(value))
    if parts:
        lines.append("devices:")
    for index, part in enumerate(parts):
        if index == 0 or parts[index - 1].entry is not part.entry:
            notes = (_sentence(note) for note in part.entry.notes)
            lines += comment(" ".join([f"From {part.entry.what}.", *notes]), "  ")
        needs_robot_key = part.holder.id and len(head["robots"]) > 1
        robot = {"robot": part.holder.id} if needs_robot_key else {}
        lines += item(
            {
                "id": part.id,
                **robot,
                **({} if part.active is None else {"active": part.active}),
                "type": f"fibril_sim/{part.kind}",
                "config": _rounded(part.config),
            }
        )
    if scripted := [part for part in parts if part.first_input]:
        lines.append("inputs:")
        for part in scripted:
            lines += item({"at_s": 0, "device": part.id, "value": part.first_input})
    if lost:
        lines += ["", "# Not carried over:"]
    for entry in lost:
        lines += comment(f"- {entry.what}: {entry.lost}", "", "  ")
    return "\n".join(lines) + "\n"


def ros_text(bridged: Sequence[Part], managers: Sequence[Keys]) -> str:
    """Write the ROS configuration, with a bridge for each of these devices."""
    lines = [
        *comment(f"{IMPORTED}, with the topics and frames that the project had."),
        "version: 1",
        *comment(
            "As with Gazebo, robot_state_publisher sends these. Without one, set them to true."
        ),
        "publish_tf: false",
        "publish_description: false",
        "default_bridges: false",
        "bridges:" if bridged else "bridges: []",
    ]
    for part in bridged:
        config = {"device": (part.device or part).id, **part.bridge}
        above = f"{part.holder.namespace}/"
        topic = config["topic"]
        if part.holder.namespace and topic != part.id:
            config["topic"] = topic.removeprefix(above) if topic.startswith(above) else f"/{topic}"
        lines += item({"id": part.id, "type": f"fibril_sim/{part.bridge_kind}", "config": config})
    if managers:
        lines += section("controller_managers", list(managers))
    return "\n".join(lines) + "\n"


def report(entries: Sequence[Entry]) -> str:
    """List what was carried over and what was lost."""
    carried = [e for e in entries if not e.lost]
    lost = [e for e in entries if e.lost]
    lines = ["carried over:"] if carried else []
    for entry in carried:
        lines.append(f"  {entry.what} -> {', '.join(entry.became)}")
        lines += [f"      {note}" for note in entry.notes]
    if lost:
        lines.append("lost:")
    lines += [f"  {entry.what}: {entry.lost}" for entry in lost]
    changes = counted(sum(len(entry.notes) for entry in carried), "note")
    return "\n".join([*lines, f"{len(carried)} carried over, with {changes}; {len(lost)} lost"])


def losses(entries: Sequence[Entry]) -> list[str]:
    """Give a line for each thing that was lost, in whole or in part."""
    lines = [f"lost: {entry.what}: {entry.lost}" for entry in entries if entry.lost]
    carried = (entry for entry in entries if not entry.lost)
    return lines + [f"{entry.what}: {note}" for entry in carried for note in entry.notes]
