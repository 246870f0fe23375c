"""Finds the file behind a reference such as `package://name/path`."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...errors import unknown
from ...files.reading import MissingFileError, user_path
from . import gazebo_paths
from .gazebo_paths import FuelAddress

_PACKAGE_SEARCH_DEPTH = 4
_MAX_LISTED = 12


class Resolver:
    """Resolves file references: plain paths, `package://`, `model://`, `file://` and Fuel URLs.

    A package is looked for in the given folders, then in the ament index, then around the file that
    refers to it. `borrowed` collects the folders that were found only through the environment,
    or among the `model_paths` of another process's.
    """

    def __init__(
        self, package_paths: Sequence[Path] = (), model_paths: Sequence[Path] = ()
    ) -> None:
        self.package_paths = tuple(package_paths)
        self._model_paths = model_paths
        self.borrowed: dict[Path, None] = {}
        self._found: dict[tuple[str, Path], Path] = {}
        self._model_dirs: dict[Path, list[tuple[Path, bool]]] = {}

    def path(self, reference: str, folder: Path) -> Path:
        """Give the path that a reference stands for, when a file in `folder` makes it."""
        if match := re.fullmatch(r"(package|model)://([^/]+)/*(.*)", reference):
            return self._in_package(match[2], match[3], folder, is_a_model=match[1] == "model")
        if match := re.fullmatch(r"(?:file://)?\$\(find ([^)]+)\)/*(.*)", reference):
            return self.package(match[1].strip(), folder) / match[2]
        if reference.startswith("package:///"):
            return folder / reference.removeprefix("package:///")
        if address := gazebo_paths.fuel_address(reference):
            return self._from_fuel(reference, address, folder)
        if re.match(r"https?://", reference):
            raise MissingFileError(f"{reference} is never downloaded; name a copy of your own")
        plain = user_path(reference.removeprefix("file://"))
        if reference.startswith("file://") and not os.path.exists(folder / plain):
            above = self._find_in_model_dirs(str(plain.parent), folder) or folder / plain.parent
            return self._find_in_model_dirs(str(plain), folder) or above / plain.name
        return folder / plain

    def _in_package(self, name: str, rest: str, near: Path, is_a_model: bool) -> Path:
        """Resolve `package://` or `model://`. Gazebo takes either for a folder on its paths."""
        try:
            found = self.package(name, near) / rest
            if os.path.exists(found):
                return found
            return self._find_in_model_dirs(f"{name}/{rest}", near) or found
        except MissingFileError:
            if folder := self._find_in_model_dirs(name, near):
                return self._find_in_model_dirs(f"{name}/{rest}", near) or folder / rest
            if not is_a_model:
                raise
        model_dirs = [str(model_dir) for model_dir, _ in self._model_dirs_near(near)]
        raise MissingFileError(
            f'there is no model "{name}" in {", ".join(model_dirs[:_MAX_LISTED])}, or in a sourced '
            "package. Add the folder that holds it to package_paths (or --package-path), or to "
            "GZ_SIM_RESOURCE_PATH; Gazebo Classic's own are in the repository osrf/gazebo_models"
        )

    def _from_fuel(self, reference: str, address: FuelAddress, near: Path) -> Path:
        """Find a local copy of a Fuel model. Nothing is downloaded."""
        defaults = [user_path(folder) for folder in gazebo_paths.FUEL_FOLDERS]
        named = gazebo_paths.listed(gazebo_paths.FUEL_VARIABLES)
        for cache in (*self.package_paths, *named, *defaults):
            for version in address.folders(cache):
                if cache in named:
                    self.borrowed[cache] = None
                return version / address.rest
        if copy := self._find_in_model_dirs(address.name, near):
            return copy / address.rest
        places = ", ".join(map(str, (*named, *defaults)))
        model = reference.split("/files/")[0]
        raise MissingFileError(
            f'the Fuel model "{address.name}" is not in {places} or a package path, and nothing '
            f"is ever downloaded. Get it with: gz fuel download -u {shlex.quote(model)}"
        )

    def _find_in_model_dirs(self, name: str, near: Path) -> Path | None:
        for model_dir, is_borrowed in self._model_dirs_near(near):
            if os.path.exists(model_dir / name):
                if is_borrowed:
                    self.borrowed[model_dir] = None
                return model_dir / name
        return None

    def _model_dirs_near(self, near: Path) -> list[tuple[Path, bool]]:
        """List the folders that may hold Gazebo models, and whether the environment names each."""
        if near not in self._model_dirs:
            given = [
                f
                for root in self.package_paths
                for f in _model_dirs_of(root, _PACKAGE_SEARCH_DEPTH)
            ]
            named = [*self._model_paths, *gazebo_paths.listed(gazebo_paths.MODEL_VARIABLES)]
            around: list[Path] = []
            real = near.resolve()
            for folder in (real, *real.parents)[: _PACKAGE_SEARCH_DEPTH + 1]:
                around += [folder, *gazebo_paths.model_folders(folder)]
                if (folder / "package.xml").is_file():
                    around += _model_dirs_of(folder.parent, 1)
                    break
            model_dirs = dict.fromkeys(given, False)
            for folder in (*named, *around, user_path(gazebo_paths.CLASSIC_FOLDER)):
                model_dirs.setdefault(folder, folder in named)
            self._model_dirs[near] = [
                entry for entry in model_dirs.items() if os.path.isdir(entry[0])
            ]
        return self._model_dirs[near]

    def package(self, name: str, near: Path) -> Path:
        """Give the folder of a package, for a file in the folder `near`."""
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
        """Yield the name and folder of each possible package, in the order of the search."""
        for root in self.package_paths:
            yield from _packages_below(root, _PACKAGE_SEARCH_DEPTH)
            yield from (
                (name, f) for f in (root / name, root.parent / name) if _is_folder_within(root, f)
            )
        for prefix in filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)):
            if Path(prefix, "share/ament_index/resource_index/packages", name).is_file():
                self.borrowed[Path(prefix, "share", name)] = None
                yield name, Path(prefix, "share", name)
        for folder in (near, *near.parents):
            if (folder / "package.xml").is_file():
                yield from _packages_below(folder, 0)
                yield from _packages_below(folder.parent, 1)
            yield folder.name, folder
        # CAD exporters write `package://meshes/a.stl` for a plain folder next to the file.
        yield from ((name, f / name) for f in (near, near.parent) if (f / name).is_dir())


def _model_dirs_of(root: Path, depth: int) -> list[Path]:
    """List a folder, and the Gazebo model folders of it and of each package below it."""
    packages = [root, *(folder for _, folder in _packages_below(root, depth))]
    return [
        root,
        *(folder for package in packages for folder in gazebo_paths.model_folders(package)),
    ]


def _is_folder_within(root: Path, folder: Path) -> bool:
    return folder.is_dir() and folder.is_relative_to(root)


def _packages_below(folder: Path, depth: int) -> Iterator[tuple[str, Path]]:
    """Yield the name and folder of each package that is at most `depth` levels below a folder."""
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
    """Resolves references for an untrusted caller, only to files inside the given folders.

    Symbolic links are followed before the check.
    """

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

    def _model_dirs_near(self, near: Path) -> list[tuple[Path, bool]]:
        model_dirs = (_model_dirs_of(root, _PACKAGE_SEARCH_DEPTH) for root in self.package_paths)
        return [(model_dir, False) for each in model_dirs for model_dir in each]
