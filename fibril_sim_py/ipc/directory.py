"""Finds servers by name, and tells whether one is alive.

A server's files are in a folder that only its user can enter. A lock dies with its process, so a
killed server is noticed at once, and its name is free.
"""

import contextlib
import fcntl
import hashlib
import mmap
import os
import re
import shutil
import stat
import time
from pathlib import Path
from typing import Any

import filelock
import msgspec
from msgspec import Struct

from ..core.data.contracts import Contract
from ..errors import BadInputError

PROTOCOL_VERSION = 1
SHARED_MEMORY = Path("/dev/shm")
TIME_SLOT, DRAIN_SLOT, FIRST_OUTPUT_SLOT = range(3)


class Port(Struct, frozen=True):
    """Describes one input or output of a device."""

    device: str
    schema: str
    fields: tuple[str, ...]


class Descriptor(Struct, frozen=True):
    """Tells a client what a server offers. `devices` gives the type of each device, by its id."""

    protocol: int
    session: str
    devices: dict[str, str]
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]


def port_of(device: str, contract: Contract[Any]) -> Port:
    info: Any = msgspec.inspect.type_info(contract.payload_type)
    return Port(device, contract.schema, tuple(field.encode_name for field in info.fields))


def _user_folder() -> Path:
    # Not TMPDIR: two processes of one user must agree on it, whatever their environments.
    folder = Path("/tmp", f"fibril_sim-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise BadInputError(f"{folder} is not a private folder of this user; remove it")
    return folder


def try_lock(descriptor: int, operation: int) -> bool:
    """Take a file lock without waiting, and tell whether that succeeded."""
    try:
        fcntl.flock(descriptor, operation | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class Address:
    """Names the files that belong to one server name."""

    def __init__(self, name: str) -> None:
        if not re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name):
            raise BadInputError(f'"{name}" is no server name: use up to 64 of A-Z, a-z, 0-9, _.-')
        self.name = name
        self._folder = _user_folder()
        self._key = hashlib.sha256(f"{os.getuid()}/{name}".encode()).hexdigest()[:8]
        self.descriptor_path = self._folder / f"{self._key}.json"

    # These are short, because iceoryx2 puts both into the 107 bytes of a socket's path.
    def root(self, session: str) -> Path:
        return self._folder / f"{self._key}{session}"

    def prefix(self, session: str) -> str:
        return f"fibril_{self._key}{session}_"

    def lock(self) -> filelock.BaseFileLock:
        """Take the name, until the returned lock is released."""
        path = self._folder / f"{self._key}.lock"
        lock = filelock.FileLock(path, blocking=False, thread_local=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise BadInputError(
                f'a server called "{self.name}" is already running; '
                "stop it, or choose another runtime.server_name"
            ) from None
        return lock

    def wipe(self, session: str = "[0-9a-f]*") -> None:
        """Remove the shared memory and the folders of one session, or by default of all."""
        for file in SHARED_MEMORY.glob(self.prefix(session) + "*"):
            with contextlib.suppress(FileNotFoundError, PermissionError):
                file.unlink()
        for folder in self._folder.glob(self.root(session).name):
            shutil.rmtree(folder, ignore_errors=True)


class Counters:
    """Shares integers: SessionTime, the server's drains of its inputs, and each output's count.

    The server holds a lock on their file for as long as it lives.
    """

    def __init__(self, address: Address, descriptor: Descriptor, create: bool) -> None:
        path = SHARED_MEMORY / f"{address.prefix(descriptor.session)}counters"
        size = 8 * (FIRST_OUTPUT_SLOT + len(descriptor.outputs))
        flags = os.O_RDWR | os.O_CREAT | os.O_EXCL if create else os.O_RDWR
        self._file = os.open(path, flags, 0o600)
        if create:
            fcntl.flock(self._file, fcntl.LOCK_EX)
            os.ftruncate(self._file, size)
        self._map = mmap.mmap(self._file, size)
        self.values = memoryview(self._map).cast("q")
        self._checked_s = 0.0
        self._is_alive = True

    def server_is_alive(self) -> bool:
        """Tell whether the server holds its lock. It is tested at most once a millisecond."""
        if not self._is_alive:
            return False
        now_s = time.monotonic()
        if now_s - self._checked_s > 0.001:
            self._is_alive = not try_lock(self._file, fcntl.LOCK_SH)
            self._checked_s = now_s
        return self._is_alive

    def close(self) -> None:
        self._is_alive = False
        fcntl.flock(self._file, fcntl.LOCK_UN)  # The map holds a copy of the descriptor.
        os.close(self._file)
