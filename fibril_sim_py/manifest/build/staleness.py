"""Refuses an imported manifest whose sources have changed since the import."""

import hashlib
import os
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from ...core.data.model_source import RobotSource
from ...files.yaml_document import Document
from ..parse.schema import Manifest


def data_hash(path: Path) -> str:
    """Hash what a YAML file says, whatever its layout and comments."""
    data = Document.read(path, as_text=True, repeats=True).data
    return hashlib.sha256(repr(data).encode(errors="replace")).hexdigest()[:16]


def check_import_is_fresh(
    document: Document,
    manifest: Manifest,
    folder: Path,
    world_hash: str,
    robots: Mapping[str, RobotSource],
) -> None:
    if not (imported := manifest.imported):
        return

    def changed() -> Iterator[str]:
        if imported.world and manifest.model.path and imported.world != world_hash:
            yield f"the sensors or plugins of {manifest.model.path}"
        for robot in manifest.robots:
            if imported.robots.get(robot.id) not in (None, robots[robot.id].tags_hash):
                yield f"the sensors, plugins or other tags of {robot.path}"
        for index, file in enumerate(imported.files):
            with document.at("imported", "files", index):
                if data_hash(folder / file.path) != file.hash:
                    yield f"the values in {file.path}"

    if what := next(changed(), None):
        place = shlex.quote(os.path.normpath(folder.absolute() / imported.folder))
        raise document.error(
            ("imported",),
            f"{what} have changed since this was imported; to import it again, type: "
            f"cd {place} && {imported.command}",
        )
