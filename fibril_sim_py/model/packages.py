"""Finds the file behind a reference such as `package://name/path`."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..core.errors import BadInputError, unknown
from .files import MissingFileError, user_path

_PACKAGE_SEARCH_DEPTH = 4


class Resolver:
    """Resolves `package://`: in the given folders, the ament index, then around the file."""

    def __init__(self, package_paths: Sequence[Path] = ()) -> None:
        self.package_paths = tuple(package_paths)
        self._found: dict[tuple[str, Path], Path] = {}

    def path(self, reference: str, folder: Path) -> Path:
        if "\0" in reference:
            raise BadInputError(f"{reference!a} is not the name of a file")
        if match := re.fullmatch(r"(?:package|model)://([^/]+)/*(.*)", reference):
            return self.package(match[1], folder) / match[2]
        if match := re.fullmatch(r"(?:file://)?\$\(find ([^)]+)\)/*(.*)", reference):
            return self.package(match[1].strip(), folder) / match[2]
        if reference.startswith("package:///"):
            return folder / reference.removeprefix("package:///")
        return folder / user_path(reference.removeprefix("file://"))

    def package(self, name: str, near: Path) -> Path:
        if (name, near) not in self._found:
            seen = []
            for found, folder in self._candidates(name, near.resolve()):
                if found == name:
                    self._found[name, near] = folder
                    break
                seen.append(found)
            else:
                hint = unknown("package", name, seen)
                raise MissingFileError(
                    (hint if hint.endswith("?") else f'unknown package "{name}".')
                    + " Add the folder that holds it to package_paths (or --package-path), "
                    "or source its workspace"
                )
        return self._found[name, near]

    def _candidates(self, name: str, near: Path) -> Iterator[tuple[str, Path]]:
        for root in self.package_paths:
            yield from _packages_below(root, _PACKAGE_SEARCH_DEPTH)
            yield from ((name, f) for f in (root / name, root.parent / name) if _holds(root, f))
        for prefix in filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)):
            if Path(prefix, "share/ament_index/resource_index/packages", name).is_file():
                yield name, Path(prefix, "share", name)
        for folder in (near, *near.parents):
            if (folder / "package.xml").is_file():
                yield from _packages_below(folder, 0)
                yield from _packages_below(folder.parent, 1)
            yield folder.name, folder
        # CAD exporters write `package://meshes/a.stl` for a plain folder next to the file.
        yield from ((name, f / name) for f in (near, near.parent) if (f / name).is_dir())


def _holds(root: Path, folder: Path) -> bool:
    return folder.is_dir() and folder.is_relative_to(root)


def _packages_below(folder: Path, depth: int) -> Iterator[tuple[str, Path]]:
    try:
        if (manifest := folder / "package.xml").is_file():
            name = re.search(r"<name>\s*(.*?)\s*</name>", manifest.read_text(errors="replace"))
            yield name[1] if name else folder.name, folder
        elif depth:
            for child in sorted(folder.iterdir()):
                if child.is_dir() and not child.name.startswith("."):
                    yield from _packages_below(child, depth - 1)
    except PermissionError:
        return


class ConfinedResolver(Resolver):
    """For a caller that is not trusted: it finds nothing outside some folders, links followed."""

    def __init__(self, folders: Sequence[Path]) -> None:
        super().__init__([Path(os.path.realpath(folder)) for folder in folders])

    def path(self, reference: str, folder: Path) -> Path:
        found = Path(os.path.realpath(super().path(reference, folder)))
        if not any(found.is_relative_to(root) for root in self.package_paths):
            raise MissingFileError(
                f'"{reference}" is outside the folder of the manifest and its package_paths'
            )
        return found

    def _candidates(self, name: str, near: Path) -> Iterator[tuple[str, Path]]:
        for root in self.package_paths:
            yield from _packages_below(root, _PACKAGE_SEARCH_DEPTH)
            yield from ((f.name, f) for f in (root, root / name) if f.is_dir())
