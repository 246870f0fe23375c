"""Reads a user's file, as bytes or as text, with a clear error where it cannot be read."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path

from ..errors import BadInputError, unknown

MAX_ASSET_BYTES = 256 << 20
_paths_read: ContextVar[set[Path] | None] = ContextVar("read", default=None)


class MissingFileError(BadInputError):
    """Reports a file that does not exist, or that lies outside the allowed folders."""


@contextlib.contextmanager
def files_read() -> Iterator[set[Path]]:
    """Collect the paths of the files that are read in the block, so that no output replaces one."""
    paths: set[Path] = set()
    token = _paths_read.set(paths)
    try:
        yield paths
    finally:
        _paths_read.reset(token)


def note_read(files: Iterable[Path]) -> None:
    """Add files to the set that `files_read` is collecting, if there is one."""
    if (paths := _paths_read.get()) is not None:
        paths.update(files)


def read_bytes(path: Path, max_bytes: int) -> bytes:
    """Read a file of at most `max_bytes`. Every failure is raised as a `BadInputError`."""
    try:
        if not path.is_file():
            if path.exists():
                raise BadInputError(f"{path} is not a file")
            siblings = [p.name for p in path.parent.iterdir()] if path.parent.is_dir() else []
            hint = unknown("file", path.name, siblings).partition("; ")[2]
            advice = f"; {hint}" if hint.startswith("did you mean") else ""
            raise MissingFileError(f"{path} does not exist{advice}")
        if path.stat().st_size > max_bytes:
            raise BadInputError(f"{path} is larger than the limit of {max_bytes >> 20} MiB")
        note_read([path])
        data = path.read_bytes()
        if data.startswith(b"version https://git-lfs"):
            raise BadInputError(f"{path} is only a pointer of Git LFS; run git lfs pull")
        return data
    except OSError as error:
        raise BadInputError(f"cannot read {path}: {error.strerror}") from None


def read_text(path: Path, max_bytes: int) -> str:
    """Read a UTF-8 file that no parser of ours takes as bytes."""
    try:
        return read_bytes(path, max_bytes).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadInputError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def user_path(path: str | os.PathLike[str]) -> Path:
    """Give a path with a leading `~` expanded."""
    return Path(os.path.expanduser(path))


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "fibril_sim_py")
