"""Reads an MCAP stream from the front, so that a file cut short gives all that it holds."""

import io
import struct
import zlib
from collections.abc import Iterator
from typing import IO

import zstandard
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Attachment, Channel, Message, Metadata, Schema

from ..errors import BadInputError

MAGIC = b"\x89MCAP0\r\n"
MAX_RECORD_BYTES = 2 << 30
Record = Attachment | Channel | Message | Metadata | Schema

_HEAD = struct.Struct("<BQ")
_CHUNK = struct.Struct("<QQQII")
_MESSAGE = struct.Struct("<HIQQ")
_PARSED = {
    Opcode.ATTACHMENT: Attachment,
    Opcode.CHANNEL: Channel,
    Opcode.METADATA: Metadata,
    Opcode.SCHEMA: Schema,
}
_DAMAGE = (McapError, struct.error, ValueError, OverflowError, RuntimeError, zstandard.ZstdError)


def read_up_to(stream: IO[bytes], size: int) -> bytes:
    """Reads in pieces, so that a false length allocates nothing."""
    pieces = []
    while size and (piece := stream.read(min(size, 1 << 24))):
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces)


class McapFile:
    """With `salvage`, the whole messages of a chunk that is cut are given too, though unchecked."""

    def __init__(self, stream: IO[bytes], name: object, salvage: bool = False) -> None:
        self.cut_short = False
        self._stream, self._name, self._salvage = stream, name, salvage

    def records(self) -> Iterator[Record]:
        try:
            start = read_up_to(self._stream, len(MAGIC))
            if not MAGIC.startswith(start):
                raise BadInputError(f"{self._name} is not an MCAP file")
            yield from self._data_section()
        except BadInputError:
            raise
        except _DAMAGE as error:
            raise BadInputError(f"{self._name} is damaged: {error}") from None

    def _data_section(self) -> Iterator[Record]:
        body = b""
        while len(head := read_up_to(self._stream, _HEAD.size)) == _HEAD.size:
            opcode, size = _HEAD.unpack(head)
            if opcode in (Opcode.DATA_END, Opcode.FOOTER) and size in (4, 20):
                return
            if not opcode:  # A file system may leave zeros at the end, after a power cut.
                body = self._stream.read()[-len(MAGIC) :]
                break
            if size > MAX_RECORD_BYTES:
                raise ValueError(f"a record claims {size} bytes")
            body = read_up_to(self._stream, size)
            whole = len(body) == size
            if opcode == Opcode.CHUNK and (whole or (self._salvage and len(body) > 64)):
                yield from _chunk(body, whole)
            elif whole:
                yield from _parse(opcode, body)
            if not whole:
                break
        if body.endswith(MAGIC):
            raise ValueError("a record runs past the end of a file that was closed properly")
        self.cut_short = True


def _parse(opcode: int, body: bytes) -> Iterator[Record]:
    if opcode == Opcode.MESSAGE:
        channel, sequence, logged, published = _MESSAGE.unpack_from(body)
        yield Message(channel, logged, body[_MESSAGE.size :], published, sequence)
    elif opcode in _PARSED:
        yield _PARSED[Opcode(opcode)].read(ReadDataStream(io.BytesIO(body)))  # type: ignore[attr-defined]


def _chunk(body: bytes, whole: bool) -> Iterator[Record]:
    _, _, size, crc, name_size = _CHUNK.unpack_from(body)
    compression, data = body[_CHUNK.size :][:name_size], body[_CHUNK.size + name_size + 8 :]
    if size > MAX_RECORD_BYTES:
        raise ValueError(f"a chunk claims {size} bytes")
    if compression == b"zstd":
        data = read_up_to(zstandard.ZstdDecompressor().stream_reader(data), size)
    elif compression == b"lz4":
        import lz4.frame

        data = lz4.frame.LZ4FrameDecompressor().decompress(data, max_length=size)
    elif compression:
        raise ValueError(f"unknown compression {compression[:16]!r}")
    if whole and (len(data) != size or (crc and zlib.crc32(data) != crc)):
        raise ValueError("a chunk fails its checksum")
    at = 0
    while at + _HEAD.size <= len(data):
        opcode, length = _HEAD.unpack_from(data, at)
        start, at = at + _HEAD.size, at + _HEAD.size + length
        if at <= len(data):
            yield from _parse(opcode, data[start:at])
