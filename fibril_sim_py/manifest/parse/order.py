"""Checks the ids of steps, expectations and events, and what each comes `after`."""

from ...errors import unknown
from ...files.yaml_document import Document
from .schema import Manifest


def check_order(document: Document, manifest: Manifest) -> None:
    """Refuse an id that is given twice, and an `after` that could never come."""
    owners: dict[str, str] = {}
    for key in ("mission", "expect", "events"):
        for index, entry in enumerate(getattr(manifest, key)):
            if entry.id in owners:
                message = f'duplicate id "{entry.id}"; {owners[entry.id]} has it too'
                raise document.error((key, index, "id"), message)
            if entry.id:
                owners[entry.id] = f"{key}[{index}]"
    afters = {step.id: None for step in manifest.mission if step.id}
    earlier = afters | {entry.id: entry.after for entry in manifest.expect if entry.id}
    for key in ("expect", "events"):
        for index, entry in enumerate(getattr(manifest, key)):
            if problem := _problem_with(entry.after, earlier, owners):
                raise document.error((key, index, "after"), problem)


def _problem_with(after: str | None, earlier: dict[str, str | None], owners: dict[str, str]) -> str:
    if after is not None and after not in earlier:
        if after in owners:
            return f'"{after}" is an event; name a step or an expectation'
        return unknown("step or expectation", after, earlier)
    chain: list[str] = []
    while after is not None and after not in chain:
        chain.append(after)
        after = earlier.get(after)
    return f"this is a cycle: {' after '.join([*chain, after])}" if after else ""
