"""Defines the names and records of the trace format, and the archive that holds a run's inputs."""

import io
import sys
import zipfile
import zlib
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, structs
from ruamel.yaml import YAML

from ..core.data.model_source import FinalModel, ModelSource
from ..core.data.stack_records import Discovery, Log, MissionEvent, Thinned
from ..core.outcome import Status
from ..core.trace_records import Commit, Digest, Reset, State
from ..errors import BadInputError
from ..model.resources.assets import MAX_MODEL_BYTES
from .digests import Fields

FORMAT_VERSION = 3
METADATA_NAME = "fibril_sim.trace"
ARCHIVE_NAME = "run.zip"
OUR_LOGGER = "fibril_sim"


class End(Struct, frozen=True):
    """Says how the run ended, after `step` steps."""

    step: int
    outcome: Status
    message: str = ""


class Received(Struct, frozen=True):
    """Holds a message that came on a command topic, so that a regenerated bag has it too."""

    step: int
    time_ns: int
    topic: str
    type: str
    data: bytes


TraceRecord = Commit | Reset | Digest | State | Received | End
TOPICS: dict[type[TraceRecord], str] = {
    Commit: "/commit",
    Reset: "/reset",
    Digest: "/digest",
    State: "/state",
    Received: "/received",
    End: "/end",
}
# The stack's own messages are on channels of their own, as CDR.
STACK_TOPICS: dict[type, str] = {
    Log: "/log",
    Discovery: "/discovery",
    Thinned: "/thinned",
    MissionEvent: "/mission",
}


class Decisions(Struct, frozen=True, kw_only=True):
    """Holds what the code of the recording release decided, apart from the final model."""

    step_revision: int
    device_revisions: dict[str, int]  # By type name.
    declared: dict[str, bytes]  # By device id, as MessagePack.
    start: dict[str, bytes]
    digested: dict[str, Fields]  # By schema.


class Archive(NamedTuple):
    """Holds the files that a trace needs to build its run again.

    An archive of format version 1 has no `decisions` and no `final_mjcf`.
    """

    manifest_yaml: str
    ros_yaml: str | None
    model: ModelSource
    decisions: Decisions | None
    final_mjcf: str | None

    @property
    def final(self) -> FinalModel | None:
        if self.final_mjcf is None or self.decisions is None:
            return None
        return FinalModel(self.final_mjcf, self.decisions.start)

    def pack(self) -> bytes:
        """Give the archive as the bytes of a ZIP file."""
        files = {"manifest.yaml": self.manifest_yaml.encode()}
        if self.ros_yaml is not None:
            files["ros.yaml"] = self.ros_yaml.encode()
        files["model.json"] = msgspec.json.encode(structs.replace(self.model, assets={}))
        files["decisions.json"] = msgspec.json.encode(self.decisions)
        if self.final_mjcf is not None:
            files["final.xml"] = self.final_mjcf.encode()
        files |= {f"assets/{name}": data for name, data in self.model.assets.items()}
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, data in files.items():
                archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, 3)
        return packed.getvalue()

    @classmethod
    def unpack(cls, data: bytes) -> "Archive":
        """Read the bytes of a ZIP file. Raise `BadInputError` if it is damaged or too large."""
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > 2 * MAX_MODEL_BYTES:
                    raise ValueError("it is too large")
                files = {name: archive.read(name) for name in archive.namelist()}
            model = msgspec.json.decode(files["model.json"], type=ModelSource)
            assets = {
                name.removeprefix("assets/"): content
                for name, content in files.items()
                if name.startswith("assets/")
            }
            return cls(
                files["manifest.yaml"].decode(),
                files["ros.yaml"].decode() if "ros.yaml" in files else None,
                structs.replace(model, assets=assets),
                msgspec.json.decode(files.get("decisions.json", b"null"), type=Decisions | None),
                files["final.xml"].decode() if "final.xml" in files else None,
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
    """Give YAML text that reads back as the same data, with its keys in the same order."""
    yaml = YAML(typ="safe", pure=True)
    text = io.StringIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    # Escaped and on one line, no character can be taken for a line break or be folded away.
    yaml.allow_unicode = False
    yaml.width = sys.maxsize
    yaml.default_flow_style = False  # In brackets, a text's leading `?` or `:` is read as syntax.
    # A round trip through MessagePack leaves only lists, maps and scalars, with none shared.
    yaml.dump(msgspec.msgpack.decode(msgspec.msgpack.encode(data)), text)
    return text.getvalue()
