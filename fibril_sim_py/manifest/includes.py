"""Reads a manifest together with the files that it includes, and merges them into one."""

from pathlib import Path
from typing import Any

from ..files.yaml_document import Document, KeyPath
from ..model.resources.resolver import Resolver
from .file_names import moved
from .parse.schema import LONGEST_LISTS, MANIFEST, check_kind

MAX_INCLUDED_FILES = 200
_SCENARIO_LISTS = ("expect", "events", "mission")


def read_manifest(path: Path) -> Document:
    """Read a manifest's YAML with all that it includes, and refuse a file of another kind."""
    document = _read(path)
    if "include" not in document.data:
        return document
    merger = _Merger(path.parent)
    merger.add(path, document, ())
    return Document(document.name, merger.data, document.lines, merger.origins)


def _read(path: Path) -> Document:
    document = Document.read(path, longest=LONGEST_LISTS)
    check_kind(document, MANIFEST)
    return document


class _Merger:
    """Merges files into `data`, whose paths are relative to `folder`, and notes the `origins`."""

    def __init__(self, folder: Path) -> None:
        self.data: dict[str, Any] = {}
        self.origins: dict[KeyPath, tuple[Document, KeyPath]] = {}
        self._folder = folder
        self._seen: set[Path] = set()
        self._below: dict[Path, set[str]] = {}  # Each file has its own name, and those it includes.

    def add(self, path: Path, document: Document, includers: tuple[Path, ...]) -> None:
        """Merge what a file includes, and then the file itself."""
        chain = (*includers, path.resolve())
        self._seen.add(chain[-1])
        below = self._below[chain[-1]] = {document.name}
        references = document.data.get("include") or []
        if not isinstance(references, list) or not all(isinstance(r, str) for r in references):
            raise document.error(("include",), "give a list of files, as in [robot.yaml]")
        for index, reference in enumerate(references):
            with document.at("include", index):
                file = Resolver().path(reference, path.parent)
                real = file.resolve()
                if real in chain:
                    names = " includes ".join(p.name for p in (*chain[chain.index(real) :], real))
                    raise document.error(("include", index), f"this is a cycle: {names}")
                if real in self._seen:
                    below |= self._below[real]
                    continue
                if len(self._seen) > MAX_INCLUDED_FILES:
                    message = f"there are more than the limit of {MAX_INCLUDED_FILES} files"
                    raise document.error(("include", index), message)
                included = _read(file)
            self.add(file, included, chain)
            below |= self._below[real]
        data = moved(document.data, path.parent, self._folder) if includers else document.data
        for key, value in data.items():
            if key in _SCENARIO_LISTS:
                self._check_replaces_its_own(document, key, value, below)
            if key != "include":
                self._merge(document, key, value)

    def _check_replaces_its_own(
        self, document: Document, key: str, entries: Any, below: set[str]
    ) -> None:
        """Refuse an id that would drop a rule of a file that this one does not include."""
        earlier = self.data.get(key)
        if not (isinstance(earlier, list) and isinstance(entries, list)):
            return
        places = {_id_of(entry): place for place, entry in enumerate(earlier) if _id_of(entry)}
        for index, entry in enumerate(entries):
            if (place := places.get(_id_of(entry))) is not None:
                other, _ = self.origins.get((key, place)) or self.origins[(key,)]
                if other.name not in below:
                    message = f'{other.name} has the id "{_id_of(entry)}" too; rename one'
                    raise document.error((key, index), message)

    def _merge(self, document: Document, key: str, value: Any) -> None:
        earlier = self.data.get(key)
        if isinstance(value, list) and isinstance(earlier, list):
            self._join(document, key, value)
        elif isinstance(value, dict) and isinstance(earlier, dict) and not _is_whole(key, value):
            self.data[key] = earlier | value
            self.origins |= {(key, name): (document, (key, name)) for name in value}
        elif value is not None or earlier is None:  # A key with nothing after it adds nothing.
            self.data[key] = value
            self.origins = {path: origin for path, origin in self.origins.items() if path[0] != key}
            self.origins[(key,)] = document, (key,)

    def _join(self, document: Document, key: str, entries: list[Any]) -> None:
        """Add entries to a list. One that has the id of an earlier file's entry takes its place."""
        joined = self.data[key] = list(self.data[key])
        places = {_id_of(entry): place for place, entry in enumerate(joined) if _id_of(entry)}
        for index, entry in enumerate(entries):
            place = places.pop(_id_of(entry), len(joined))
            joined[place : place + 1] = [entry]
            self.origins[key, place] = document, (key, index)


def _is_whole(key: str, value: dict[str, Any]) -> bool:
    """Tell whether a mapping replaces an earlier one: another world does, and so does a draw."""
    return bool(value.keys() & ({"path", "map"} if key == "model" else {"uniform", "choice"}))


def _id_of(entry: Any) -> str | None:
    name = entry.get("id") if isinstance(entry, dict) else None
    return name if isinstance(name, str) else None


def has_no_world(document: Document) -> bool:
    """Tell whether a manifest is only a scenario, which needs a world and robots from elsewhere."""
    return not (document.data.get("model") or document.data.get("robots"))
