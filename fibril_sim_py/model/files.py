"""Finding and reading the files that a manifest or a model names."""

import codecs
import hashlib
import os
import re
import xml.etree.ElementTree as ET
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.parsers import expat

from ..core.errors import BadInputError, unknown

MOST_XML_BYTES = 64 << 20
MOST_ASSET_BYTES = 256 << 20
MOST_MODEL_BYTES = 1 << 30
DEEPEST_XML = 400
_PACKAGE_SEARCH_DEPTH = 4
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_bytes(path: Path, most_bytes: int) -> bytes:
    try:
        if not path.is_file():
            if path.exists():
                raise BadInputError(f"{path} is not a file")
            siblings = [p.name for p in path.parent.iterdir()] if path.parent.is_dir() else []
            hint = unknown("file", path.name, siblings).partition("; ")[2]
            raise BadInputError(f"{path} does not exist" + f"; {hint}" * hint.startswith("did"))
        if path.stat().st_size > most_bytes:
            raise BadInputError(f"{path} is larger than the limit of {most_bytes >> 20} MiB")
        return path.read_bytes()
    except OSError as error:
        raise BadInputError(f"cannot read {path}: {error.strerror}") from None


def decode_text(data: bytes, where: object) -> str:
    """Text as editors save it: UTF-8 or UTF-16, with or without a mark, with any line ends."""
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS if data.startswith(mark)), None)
    if encoding is None and b"\0" in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    if encoding is None and (declared := re.match(rb"<\?xml[^>]*encoding=.([\w-]+)", data)):
        encoding = None if declared[1].lower().startswith(b"utf") else declared[1].decode()
    try:
        text = data.decode(encoding or "utf-8-sig")
    except LookupError:
        raise BadInputError(f"{where}: unknown encoding {encoding}; save it as UTF-8") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInputError(f"{where}:{line}: this is not UTF-8 text; save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_xml_text(path: Path) -> str:
    text = decode_text(read_bytes(path, MOST_XML_BYTES), path)
    return re.sub(r"\A(\s*)<\?xml[^>]*\?>", r"\1", text)


def parse_xml(text: str, where: object) -> ET.Element:
    if "<!ENTITY" in text:
        raise BadInputError(f"{where}: XML entities are not supported; write their text out")
    # ROS reads names as they are written, so files have stray or undeclared namespaces.
    builder, parser = ET.TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler, parser.buffer_text = builder.data, True
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        raise BadInputError(f"{where}:{error.lineno}: malformed XML: {cause}") from None
    root = builder.close()
    level = [root]
    for _ in range(DEEPEST_XML):
        if not (level := [child for element in level for child in element]):
            return root
    raise BadInputError(f"{where}: elements are nested more than {DEEPEST_XML} deep")


def user_path(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))


class Resolver:
    """Resolves `package://`: in the given folders, the ament index, then around the file."""

    def __init__(self, package_paths: Sequence[Path] = ()) -> None:
        self.package_paths = tuple(package_paths)
        self._found: dict[tuple[str, Path], Path] = {}

    def path(self, reference: str, folder: Path) -> Path:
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
                raise BadInputError(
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


class Assets:
    """The files of a model, named by content, so that two `base.stl` never get mixed up."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}

    def add(self, data: bytes, suffix: str) -> str:
        name = hashlib.sha256(data).hexdigest()[:24] + suffix.lower()
        self.files[name] = data
        if sum(map(len, self.files.values())) > MOST_MODEL_BYTES:
            raise BadInputError(f"the model's files exceed {MOST_MODEL_BYTES >> 20} MiB in all")
        return name
