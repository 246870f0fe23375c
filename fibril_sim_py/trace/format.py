"""The names and records of the trace format, and the archive that holds the run's inputs."""

import io
import zipfile
import zlib
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct, structs
from ruamel.yaml import YAML

from ..core.errors import BadInputError
from ..core.journal import Commit, Digest, Reset
from ..core.source import ModelSource
from ..model.assets import MOST_MODEL_BYTES

FORMAT_VERSION = 1
METADATA_NAME = "fibril_sim.trace"
ARCHIVE_NAME = "run.zip"
Outcome = Literal["completed", "stopped", "failed"]


class End(Struct, frozen=True):
    """How the run ended, after `step` steps."""

    step: int
    outcome: Outcome
    message: str = ""


TraceRecord = Commit | Reset | Digest | End
TOPICS: dict[type[TraceRecord], str] = {
    Commit: "/commit",
    Reset: "/reset",
    Digest: "/digest",
    End: "/end",
}


class Archive(NamedTuple):
    manifest_yaml: str
    ros_yaml: str | None
    model: ModelSource

    def pack(self) -> bytes:
        files = {"manifest.yaml": self.manifest_yaml.encode()}
        if self.ros_yaml is not None:
            files["ros.yaml"] = self.ros_yaml.encode()
        files["model.json"] = msgspec.json.encode(structs.replace(self.model, assets={}))
        files |= {f"assets/{name}": data for name, data in self.model.assets.items()}
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, data in files.items():
                archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, 3)
        return packed.getvalue()

    @classmethod
    def unpack(cls, data: bytes) -> "Archive":
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > 2 * MOST_MODEL_BYTES:
                    raise ValueError("it is too large")
                files = {name: archive.read(name) for name in archive.namelist()}
            model = msgspec.json.decode(files["model.json"], type=ModelSource)
            assets = {
                n.removeprefix("assets/"): d for n, d in files.items() if n.startswith("assets/")
            }
            return cls(
                files["manifest.yaml"].decode(),
                files["ros.yaml"].decode() if "ros.yaml" in files else None,
                structs.replace(model, assets=assets),
            )
        except (
            zipfile.BadZipFile,
            zlib.error,
            KeyError,
            ValueError,
            RuntimeError,
            EOFError,
        ) as error:
            raise BadInputError(f"its {ARCHIVE_NAME} cannot be read: {error}") from None


def to_yaml(data: Any) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    # A round trip through MessagePack leaves only lists, maps and scalars, with none shared.
    yaml.dump(msgspec.msgpack.decode(msgspec.msgpack.encode(data)), text)
    return text.getvalue()
