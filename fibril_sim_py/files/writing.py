"""Writes each output of a command whole or not at all, and checks first that it may."""

import atexit
import contextlib
import errno
import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from ..errors import BadInputError, WriteError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def check_writable(path: Path) -> None:
    """Refuse a path whose folder is not writable, or whose name is too long."""
    folder = next(filter(os.path.lexists, path.absolute().parents), Path("/"))
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise BadInputError(f"cannot write {path}: {folder} is not a writable folder")
    longest = os.pathconf(folder, "PC_NAME_MAX") - 16  # A bag adds to its folder's name.
    new_names = path.absolute().relative_to(folder).parts
    if any(len(os.fsencode(name)) > longest for name in new_names):
        raise BadInputError(f"cannot write {path}: a name may have {longest} bytes at most")
    if len(os.fsencode(path.absolute())) > os.pathconf(folder, "PC_PATH_MAX") - 2 * longest:
        raise BadInputError(f"cannot write {path}: the path is too long")


def check_is_no_input(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse an output path that would replace one of the run's inputs.

    An input is recognised under any name: its own, a symbolic link's or a hard link's. A folder
    stands for its files.
    """
    target = Path(os.path.realpath(path))
    for source in (Path(os.path.realpath(source)) for source in inputs):
        is_inside = os.path.isdir(source) and target.parent == source
        if is_inside or source.is_relative_to(target) or _file_ids(target) & _file_ids(source):
            raise BadInputError(f"{path} is an input of this run; write to another path")


def check_is_free(path: Path, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse a command's `--out` file unless it may be created or overwritten."""
    check_writable(path)
    check_is_no_input(path, inputs)
    if os.path.lexists(path) and not overwrite:
        raise BadInputError(f"{path} exists; choose another --out, or pass --overwrite")
    if path.exists() and not path.is_file():
        raise BadInputError(f"{path} is not a file; choose another --out")


def _file_ids(path: Path) -> set[tuple[int, int]]:
    """Give the device and inode of a file, or of each file in a folder."""
    found = set()
    with contextlib.suppress(OSError):
        for file in path.iterdir() if path.is_dir() else [path]:
            if file.is_file():
                status = file.stat()
                found.add((status.st_dev, status.st_ino))
    return found


class PathLock:
    """Refuses a second writer of a path, in any process, until `close` or this process's end.

    The lock is on a hidden file beside the path, since the path itself gets replaced.
    """

    def __init__(self, path: Path) -> None:
        import filelock  # It is slow to import, and most commands write nothing.

        real = Path(os.path.realpath(path))
        self._path = _hidden_path(real, "").with_suffix(".lock")
        self._lock = filelock.FileLock(self._path, blocking=False, thread_local=False)
        self._new_folders = [folder for folder in real.parents if not os.path.lexists(folder)]
        if real.is_char_device():
            return
        self._pid = os.getpid()
        atexit.register(self._clean_up)
        try:
            real.parent.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except filelock.Timeout:
            raise BadInputError(
                f"another run is writing {path}; wait for it, or choose another path"
            ) from None
        except OSError as error:
            if error.errno not in (errno.ENOLCK, errno.ENOTSUP):  # Some shares have no locks.
                kind = WriteError if error.errno in NO_ROOM else BadInputError
                raise kind(f"cannot write {path}: {error.strerror}") from None

    def close(self) -> None:
        """Release the path, and remove the folders that were made for it if they are empty."""
        atexit.unregister(self._clean_up)
        if self._lock.is_locked:
            with contextlib.suppress(OSError):
                self._path.unlink()
                for folder in self._new_folders:
                    folder.rmdir()
            self._lock.release()

    def _clean_up(self) -> None:
        """Leave no lock behind where a signal came before anyone was ready to call `close`."""
        if self._pid == os.getpid() and self._path.exists():
            with contextlib.suppress(OSError):  # Another run may hold it.
                self._lock.acquire()
                self.close()


def check_is_unlocked(path: Path) -> None:
    """Refuse an existing path that another run is writing."""
    if os.path.lexists(path):
        PathLock(path).close()


class Draft:
    """Holds an output at a hidden `path`, and moves it to its target only at `publish`.

    Until then an earlier output stays as it was. Afterwards, that output's readers and hard links
    keep its old content. Nobody else can write the target until `close`.
    """

    def __init__(self, target: Path, is_a_recording: bool = False) -> None:
        """Lock the target, and choose the path to write.

        A recording that replaces nothing is written straight to its target, where it can be
        watched.
        """
        self._lock = PathLock(target)
        self._target = Path(os.path.realpath(target))
        self._is_closed = False
        self.is_published = self._target.is_char_device()
        self.path = self._target if self.is_published else _hidden_path(self._target, target.suffix)
        self._discard()  # A writer that was killed may have left one.
        if is_a_recording and not self._target.exists():
            self.path = self._target

    @property
    def would_replace(self) -> bool:
        """Tell whether an earlier output is still in place, which `publish` would replace."""
        return not self.is_published and self.path != self._target and self._target.exists()

    def publish(self) -> None:
        """Move the output to its target. A file that is open stays open for writing."""
        if self.is_published:
            return
        if self.path != self._target and self.path.is_dir() and self._target.is_dir():
            for file in self._target.iterdir():
                file.unlink()
        self.path = self.path.replace(self._target)
        self.is_published = True

    def close(self) -> None:
        """Delete the output unless it was published, and release the lock."""
        if not self._is_closed:  # Afterwards the path may be another writer's.
            self._is_closed = True
            self._discard()
            self._lock.close()

    def _discard(self) -> None:
        if not self.is_published:
            with contextlib.suppress(OSError):
                if self.path.is_dir():
                    shutil.rmtree(self.path)
                else:
                    self.path.unlink()


@contextlib.contextmanager
def whole_files(*targets: Path) -> Iterator[list[Path]]:
    """Give a path to write for each target, and publish them all if the block succeeds."""
    with contextlib.ExitStack() as stack:
        drafts = [stack.enter_context(contextlib.closing(Draft(path))) for path in targets]
        try:
            yield [draft.path for draft in drafts]
            for draft in drafts:
                # Some disks report only now that they are full.
                with draft.path.open("rb") as file:
                    os.fsync(file.fileno())
            for draft in drafts:
                draft.publish()
        except OSError as error:
            names = " and ".join(map(str, targets))
            raise WriteError(f"cannot write {names}: {error.strerror or error}") from None


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Write all of these files, or none."""
    with whole_files(*contents) as drafts:
        for draft, data in zip(drafts, contents.values(), strict=True):
            draft.write_bytes(data)


def _hidden_path(path: Path, suffix: str) -> Path:
    """Give the path of the hidden temporary file that belongs beside `path`."""
    digest = hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12]
    return path.with_name(f".fibril-sim-{digest}.part{suffix[-8:].lower()}")
