"""Reads a user's file, as bytes or as text, with a clear error where it cannot be read."""

import codecs
import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path

from ..errors import BadInputError, unknown

MAX_ASSET_BYTES = 256 << 20
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_read: ContextVar[set[Path] | None] = ContextVar("read", default=None)


class MissingFileError(BadInputError):
    """A file that is not there, or is out of bounds."""


@contextlib.contextmanager
def files_read() -> Iterator[set[Path]]:
    """Collects the files that are read within it, so that no output replaces one."""
    paths: set[Path] = set()
    token = _read.set(paths)
    try:
        yield paths
    finally:
        _read.reset(token)


def note_read(files: Iterable[Path]) -> None:
    if (paths := _read.get()) is not None:
        paths.update(files)


def read_bytes(path: Path, most_bytes: int) -> bytes:
    try:
        if not path.is_file():
            if path.exists():
                raise BadInputError(f"{path} is not a file")
            siblings = [p.name for p in path.parent.iterdir()] if path.parent.is_dir() else []
            hint = unknown("file", path.name, siblings).partition("; ")[2]
            advice = f"; {hint}" if hint.startswith("did you mean") else ""
            raise MissingFileError(f"{path} does not exist{advice}")
        if path.stat().st_size > most_bytes:
            raise BadInputError(f"{path} is larger than the limit of {most_bytes >> 20} MiB")
        note_read([path])
        data = path.read_bytes()
        if data.startswith(b"version https://git-lfs"):
            raise BadInputError(f"{path} is only a pointer of Git LFS; run git lfs pull")
        return data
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


def user_path(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))
