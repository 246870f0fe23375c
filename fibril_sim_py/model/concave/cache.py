"""Keeps the pieces of large meshes between runs. A damaged or unwritable cache costs only time."""

import contextlib
import hashlib
import logging
import time

import msgspec
import numpy as np

from ...errors import BadInputError, WriteError
from ...files.reading import cache_folder
from ...files.writing import write_files
from .pieces import Accuracy, Pieces, convex_decomposition
from .surface import Points

_REVISION = 3  # The version of the cutting algorithm, which is part of the cache key.
_MIN_FACES = 100  # A smaller mesh is quicker to cut than to look up.
_LOG_PERIOD_S = 3.0
_Stored = tuple[list[bytes], float]


def pieces_of(corners: Points, accuracy: Accuracy, label: str) -> Pieces:
    """Give a mesh's convex pieces, from the cache if it has them. `label` names it in the log."""
    key = hashlib.sha256(repr((_REVISION, *accuracy)).encode() + corners.tobytes()).hexdigest()
    path = cache_folder() / "concave" / key
    with contextlib.suppress(OSError, msgspec.DecodeError):
        data = path.read_bytes()
        if data[:32] == hashlib.sha256(data[32:]).digest():
            arrays, error_m = msgspec.msgpack.decode(data[32:], type=_Stored)
            return Pieces([np.frombuffer(array).reshape(-1, 3) for array in arrays], error_m)
    next_s = time.monotonic() + _LOG_PERIOD_S

    def log_progress(share: float) -> None:
        nonlocal next_s
        if (now_s := time.monotonic()) > next_s:
            next_s = now_s + _LOG_PERIOD_S
            text = "cutting the %d triangles of %s into convex pieces, once: %.0f%%"
            logging.getLogger("fibril_sim_py").warning(text, len(corners), label, 100 * share)

    pieces = convex_decomposition(corners, accuracy, log_progress)
    if len(corners) >= _MIN_FACES:
        data = msgspec.msgpack.encode(([p.tobytes() for p in pieces.points], pieces.error_m))
        with contextlib.suppress(BadInputError, WriteError):
            write_files({path: hashlib.sha256(data).digest() + data})
    return pieces
