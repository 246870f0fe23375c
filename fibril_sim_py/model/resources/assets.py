"""Holds the files that a model needs in memory."""

import hashlib

from ...errors import BadInputError

MAX_MODEL_BYTES = 1 << 30


class Assets:
    """The files of a model, named by content, so that two `base.stl` never get mixed up."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}

    def add(self, data: bytes, suffix: str) -> str:
        """Store a file, and give the name that it is stored under."""
        name = hashlib.sha256(data).hexdigest()[:24] + suffix.lower()
        self.files[name] = data
        if sum(map(len, self.files.values())) > MAX_MODEL_BYTES:
            raise BadInputError(f"the model's files exceed {MAX_MODEL_BYTES >> 20} MiB in all")
        return name
