"""Provides a pseudo-terminal that behaves like a device on a UART."""

import contextlib
import errno
import fcntl
import os
import select
import termios
import time
import tty
from pathlib import Path

from ..errors import BadInputError
from .connection import SimulationConnection
from .directory import try_lock
from .hardware import POLL_S, Codec, VirtualHardware

MAX_BUFFERED_BYTES = 4096  # This holds each way, as in a UART's driver.
_BITS_PER_BYTE = 10  # This includes a start bit and a stop bit.
_ABANDONED_S = 0.5  # A frame that stays partial for this long is taken as garbage.
_MIN_WAIT_S = 0.001


class _Line:
    """Models one direction of the wire. A byte leaves it once its bits have had their time."""

    def __init__(self, baud: float) -> None:
        self.data = bytearray()
        self._byte_s = _BITS_PER_BYTE / baud
        self._since_s = 0.0

    def put(self, data: bytes) -> None:
        if not self.data:
            self._since_s = time.monotonic()
        self.data += data

    def take(self) -> bytes:
        count = min(len(self.data), int((time.monotonic() - self._since_s) / self._byte_s))
        self._since_s += count * self._byte_s
        arrived = bytes(self.data[:count])
        del self.data[:count]
        return arrived


class VirtualSerialPort(VirtualHardware[bytes]):
    """Offers a codec as a serial port that a driver can open.

    `path` is a link to the terminal, and stays the same however often a driver reconnects.
    """

    def __init__(
        self,
        connection: SimulationConnection,
        codec: Codec[bytes],
        path: str | os.PathLike[str],
        baud: int = 115_200,
    ) -> None:
        if not baud > 0:
            raise BadInputError(f"baud must be above 0, not {baud}")
        self.path = Path(path).absolute()
        self.skipped_bytes = 0
        self._to_driver = _Line(baud)
        self._from_driver = _Line(baud)
        self._partial = b""
        self._partial_s = 0.0
        self._is_open = False
        super().__init__(connection, codec)

    def _open_wire(self, stack: contextlib.ExitStack) -> None:
        path = self.path
        lock_path = Path(f"{self.path}.lock")
        if os.path.lexists(path) and not (
            path.is_symlink() and os.readlink(path).startswith("/dev/pts/")
        ):
            raise BadInputError(f"{path} exists, and is not a virtual serial port")
        lock = os.open(lock_path, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)
        stack.callback(os.close, lock)
        if not try_lock(lock, fcntl.LOCK_EX):
            raise BadInputError(f"{path} is in use by another virtual serial port")
        stack.callback(lock_path.unlink, missing_ok=True)
        self._master, slave = os.openpty()
        self._wake_reader, self._wake_writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        for descriptor in (self._master, self._wake_reader, self._wake_writer):
            stack.callback(os.close, descriptor)
        tty.setraw(slave)
        os.fchmod(slave, 0o600)
        self._terminal = os.ttyname(slave)
        os.close(slave)  # With no driver on it, the terminal now reports a hang-up.
        os.set_blocking(self._master, False)
        path.unlink(missing_ok=True)
        path.symlink_to(self._terminal)
        stack.callback(path.unlink, missing_ok=True)

    def _transmit(self, frame: bytes) -> None:
        if not self._is_open:
            return
        if len(self._to_driver.data) + len(frame) > MAX_BUFFERED_BYTES:
            self.dropped_frames += 1
            return
        self._to_driver.put(frame)
        with contextlib.suppress(BlockingIOError):
            os.write(self._wake_writer, b"!")

    def _poll_wire(self) -> None:
        is_busy = self._to_driver.data or self._from_driver.data
        has_room = len(self._from_driver.data) < MAX_BUFFERED_BYTES
        # A hang-up is always ready to be read, so without a driver the terminal is only polled.
        watched = (
            [self._wake_reader, self._master] if self._is_open and has_room else [self._wake_reader]
        )
        idle_s = POLL_S if self._is_open else 10 * _MIN_WAIT_S
        readable, _, _ = select.select(watched, [], [], _MIN_WAIT_S if is_busy else idle_s)
        if self._wake_reader in readable:
            os.read(self._wake_reader, MAX_BUFFERED_BYTES)
        with self._lock:
            if has_room:
                self._read()
            self._parse(self._from_driver.take())
            if data := self._to_driver.take():
                with contextlib.suppress(OSError):  # A driver that does not read loses bytes.
                    os.write(self._master, data)

    def _read(self) -> None:
        """Read what the driver has written, and note whether it has the port open."""
        try:
            self._from_driver.put(os.read(self._master, MAX_BUFFERED_BYTES))
        except OSError as error:
            if error.errno not in (errno.EAGAIN, errno.EIO):
                raise
            if error.errno == errno.EIO:
                return self._hang_up()
        self._is_open = True
        return None

    def _hang_up(self) -> None:
        """Discard unread bytes, so that the next driver does not get what was for the last."""
        if self._is_open:
            self._is_open = False
            self._to_driver.data.clear()
            with contextlib.suppress(OSError, termios.error):
                slave = os.open(self._terminal, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)
                termios.tcflush(slave, termios.TCIFLUSH)
                os.close(slave)

    def _parse(self, arrived: bytes) -> None:
        """Split the bytes that have arrived into frames, handle those, and keep a partial one."""
        data = self._partial + arrived
        now_s = time.monotonic()
        if arrived:
            self._partial_s = now_s
        is_abandoned = now_s - self._partial_s > _ABANDONED_S
        while data and (arrived or is_abandoned):
            try:
                size = self._codec.frame_size(data)
                is_partial = not size or size > len(data)
                if is_partial and (is_abandoned or len(data) > MAX_BUFFERED_BYTES):
                    raise ValueError("the frame never ends")
            except ValueError:
                data = data[1:]
                self.skipped_bytes += 1
                continue
            if is_partial:
                break
            frame = data[:size]
            data = data[size:]
            self._handle(frame)
        self._partial = data
