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

_RECORD_HEADER = struct.Struct("<BQ")
_CHUNK_HEADER = struct.Struct("<QQQII")
_MESSAGE_HEADER = struct.Struct("<HIQQ")
_END_SIZES = (4, 20)  # These are the sizes of the records that end the data, and the file.
_MIN_SALVAGED_BYTES = 64  # A chunk that is cut shorter may lack a part of its header.
_RECORD_TYPES = {
    Opcode.ATTACHMENT: Attachment,
    Opcode.CHANNEL: Channel,
    Opcode.METADATA: Metadata,
    Opcode.SCHEMA: Schema,
}
_DAMAGE_ERRORS = (
    McapError,
    struct.error,
    ValueError,
    OverflowError,
    RuntimeError,
    zstandard.ZstdError,
)


def read_up_to(stream: IO[bytes], size: int) -> bytes:
    """Read at most `size` bytes, in pieces, so that a false length allocates nothing."""
    pieces = []
    while size and (piece := stream.read(min(size, 1 << 24))):
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces)


class McapFile:
    """Reads the records of an MCAP stream in order, and notes whether the stream is `cut_short`.

    With `salvage`, it also gives the complete messages of a truncated chunk, whose checksum it
    cannot check.
    """

    def __init__(self, stream: IO[bytes], name: object, salvage: bool = False) -> None:
        self.cut_short = False
        self._stream = stream
        self._name = name
        self._salvage = salvage

    def records(self) -> Iterator[Record]:
        """Yield each record. Raise `BadInputError` if the stream is damaged or is not MCAP."""
        try:
            start = read_up_to(self._stream, len(MAGIC))
            if not MAGIC.startswith(start):
                raise BadInputError(f"{self._name} is not an MCAP file")
            yield from self._data_section()
        except BadInputError:
            raise
        except _DAMAGE_ERRORS as error:
            raise BadInputError(f"{self._name} is damaged: {error}") from None

    def _data_section(self) -> Iterator[Record]:
        body = b""
        while len(header := read_up_to(self._stream, _RECORD_HEADER.size)) == _RECORD_HEADER.size:
            opcode, size = _RECORD_HEADER.unpack(header)
            if opcode in (Opcode.DATA_END, Opcode.FOOTER) and size in _END_SIZES:
                return
            if not opcode:  # A file system may leave zeros at the end, after a power cut.
                body = self._stream.read()[-len(MAGIC) :]
                break
            if size > MAX_RECORD_BYTES:
                raise ValueError(f"a record claims {size} bytes")
            body = read_up_to(self._stream, size)
            whole = len(body) == size
            can_salvage = self._salvage and len(body) > _MIN_SALVAGED_BYTES
            if opcode == Opcode.CHUNK and (whole or can_salvage):
                yield from _parse_chunk(body, whole)
            elif whole:
                yield from _parse(opcode, body)
            if not whole:
                break
        if body.endswith(MAGIC):
            raise ValueError("a record runs past the end of a file that was closed properly")
        self.cut_short = True


def _parse(opcode: int, body: bytes) -> Iterator[Record]:
    """Yield the record in `body`, or nothing if it is of a type that is not needed."""
    if opcode == Opcode.MESSAGE:
        channel, sequence, logged, published = _MESSAGE_HEADER.unpack_from(body)
        yield Message(channel, logged, body[_MESSAGE_HEADER.size :], published, sequence)
    elif opcode in _RECORD_TYPES:
        yield _RECORD_TYPES[Opcode(opcode)].read(ReadDataStream(io.BytesIO(body)))  # type: ignore[attr-defined]


def _parse_chunk(body: bytes, whole: bool) -> Iterator[Record]:
    """Decompress a chunk and yield its records. Only a `whole` chunk has its checksum checked."""
    _, _, size, crc, name_size = _CHUNK_HEADER.unpack_from(body)
    compression = body[_CHUNK_HEADER.size :][:name_size]
    data = body[_CHUNK_HEADER.size + name_size + 8 :]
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
    offset = 0
    while offset + _RECORD_HEADER.size <= len(data):
        opcode, length = _RECORD_HEADER.unpack_from(data, offset)
        start = offset + _RECORD_HEADER.size
        offset = start + length
        if offset <= len(data):
            yield from _parse(opcode, data[start:offset])
