"""Loads a manifest file, applies overrides to it, and builds its `SimulationPlan`."""

import copy
import os
import re
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import mujoco

from ..core.data.model_source import ModelSource
from ..core.plan import SimulationPlan
from ..errors import BadInputError, SimulationError, explain_exhaustion, unknown
from ..files.reading import user_path
from ..files.yaml_document import Document
from .build.plan_builder import PlanBuilder
from .build.read_files import read_model
from .build.recorded import RecordedBuild
from .includes import read_manifest
from .local_plugins import add_plugins
from .parse.manifest import parse_manifest


def load_plan(
    path: str | os.PathLike[str],
    *,
    seed: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    plugins: Iterable[Any] = (),
) -> SimulationPlan:
    """Check and compile a manifest. Raises `BadInputError` with the file, the key and the fix.

    `overrides` replaces values by dotted key, such as `devices.lidar.config.rate_hz`.
    `plugins` are Python files or classes, which the manifest may name as `local/ClassName`.
    """
    add_plugins(plugins)
    file = user_path(path)
    changes = dict(overrides or {})
    if seed is not None:
        changes["seed"] = seed
    document = with_overrides(read_manifest(file), changes)
    source = read_model(document, parse_manifest(document), file.parent)
    return build_plan(document, source, revision_of(file.parent), folder=file.parent)


def build_plan(
    document: Document,
    source: ModelSource,
    revision: str | None,
    recorded_build: RecordedBuild | None = None,
    folder: Path | None = None,
) -> SimulationPlan:
    """Build a plan from a manifest and a model that have been read. This touches no file.

    `folder` is where a later spawn looks for its files.
    """
    try:
        builder = PlanBuilder(document, source, recorded_build or RecordedBuild(), folder)
        return builder.plan(revision)
    except (MemoryError, mujoco.FatalError) as error:
        raise SimulationError(explain_exhaustion(error)) from None


def with_overrides(document: Document, overrides: Mapping[str, Any]) -> Document:
    """Give a copy of a document in which values are replaced by dotted key."""
    data = copy.deepcopy(document.data) if overrides else document.data
    for dotted, value in overrides.items():
        *steps, last = re.findall(r"[^.\[\]]+", dotted) or [""]
        place = data
        try:
            for step in steps:
                key = _key(place, step)
                if isinstance(place, dict) and place.get(key) is None:
                    place[key] = {}
                place = place[key]
            key = _key(place, last)
        except BadInputError as error:
            raise BadInputError(f"{document.name}: cannot set {dotted}: {error}") from None
        if isinstance(place, dict) and last.endswith(("_deg", "_rad")):
            # An angle replaces the same angle in the other unit.
            other_unit = "rad" if last.endswith("deg") else "deg"
            place.pop(last[:-3] + other_unit, None)
        place[key] = value
    return Document(document.name, data, document.lines, document.origins)


def _key(place: Any, step: str) -> Any:
    """Give the key or index that one step of a dotted key means in `place`.

    An entry of a list is named by its id or by its index.
    """
    if isinstance(place, dict):
        return step
    if not isinstance(place, list):
        raise BadInputError(f'"{step}" is below a plain value')
    indices = {str(index): index for index in range(len(place))}
    ids = {str(e["id"]): i for i, e in enumerate(place) if isinstance(e, dict) and "id" in e}
    if step not in indices | ids:
        raise BadInputError(unknown("entry", step, ids or indices))
    return (indices | ids)[step]


def revision_of(folder: Path) -> str | None:
    """Give the git commit that a folder is checked out at, or None if there is none."""
    folder = folder.resolve()
    if not any((parent / ".git").exists() for parent in (folder, *folder.parents)):
        return None
    try:
        command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=5)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return result.stdout.strip() or None
