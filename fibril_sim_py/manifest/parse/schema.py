"""Defines the keys of a manifest, and tells a manifest from other YAML files."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Protocol

from msgspec import Meta

from ...core.data.config import (
    Config,
    Id,
    Name,
    NonNegative,
    Pose,
    Positive,
    StackSettings,
    TopicPattern,
)
from ...core.data.geodesy import Geodetic
from ...core.plan import RuntimeSettings
from ...core.transport import Transport
from ...errors import BadInputError
from ...expectations.mission_schema import MissionEntry
from ...files.yaml_document import Document
from ...model.solver_options import Friction, PhysicsConfig
from .scenario_schema import MAX_OBJECTS, EventEntry, ObjectEntry

MAX_ROBOTS = 500
MAX_DEVICES = 2000
MAX_EVENTS = 100_000
MAX_STEPS = 10_000
LONGEST_LISTS = {
    "robots": MAX_ROBOTS,
    "devices": MAX_DEVICES,
    "objects": MAX_OBJECTS,
    "events": MAX_EVENTS,
    "mission": MAX_STEPS,
}
XacroArguments = dict[str, str | bool | int | float]
_Spread = tuple[NonNegative, NonNegative, NonNegative]


class ModelEntry(Config, frozen=True, kw_only=True):
    """Chooses the world: a model file, a Nav2 map or, with neither, a plain floor."""

    path: Name | None = None
    map: Name | None = None
    wall_height_m: Positive = 2.0
    keyframe: Name | None = None
    xacro_args: XacroArguments = {}
    without: tuple[Name, ...] = ()
    geodetic: Geodetic | None = None

    def __post_init__(self) -> None:
        if self.path and self.map:
            raise ValueError("give path or map, not both")


class PoseSpread(Config, frozen=True, kw_only=True):
    """Offsets a robot's start pose at random.

    The values are half widths of uniform offsets: along the world's axes, and about the robot's
    own.
    """

    xyz_m: _Spread = (0.0, 0.0, 0.0)
    rpy_rad: _Spread = (0.0, 0.0, 0.0)


class RobotEntry(Config, frozen=True, kw_only=True):
    """Adds a robot to the world from a model file."""

    id: Id
    path: Name
    model: Name | None = None
    base: Literal["fixed", "floating"] | None = None
    pose: Pose = Pose()
    pose_spread: PoseSpread = PoseSpread()
    namespace: Annotated[
        str, Meta(pattern=r"^(/?[A-Za-z_][A-Za-z0-9_]*(/[A-Za-z_][A-Za-z0-9_]*)*)?$")
    ] = ""
    xacro_args: XacroArguments = {}
    initial_joints: dict[str, float] = {}
    friction: dict[str, Friction] = {}
    absent: bool = False


class DeviceEntry(Config, frozen=True, kw_only=True):
    """Adds a device, such as a sensor or a drive. Its `type` decides the keys of `config`.

    One that has `active` can be switched, and may share its joints with other such devices.
    """

    id: Id
    type: Name
    active: bool | None = None
    config: dict[str, Any] = {}
    robot: Id | None = None
    transport: Transport = Transport()


class InputEntry(Config, frozen=True, kw_only=True):
    """Sends a command to a device at `at_s` seconds into each episode."""

    at_s: Annotated[float, Meta(ge=0, le=1e9)]
    device: Id
    value: dict[str, Any]


class ExpectEntry(Config, frozen=True, kw_only=True):
    """States a condition that a run must meet. Its `type` decides the keys of `config`.

    With `after`, it is watched from when that step or goal is met, and its times count from there.
    """

    type: Name
    config: dict[str, Any] = {}
    robot: Id | None = None
    id: Id | None = None
    after: Id | None = None


class ImportedFile(Config, frozen=True, kw_only=True):
    """Names a YAML file that an import has read, with the hash of its data."""

    path: Name
    hash: Name


class ImportEntry(Config, frozen=True, kw_only=True):
    """Says what an import has read, so that a run can tell whether that has changed since.

    `command`, typed in `folder`, imports it again. The hashes are of sensors, plugins and the like.
    """

    command: str
    folder: Name = "."
    world: Name | None = None
    robots: dict[Id, Name] = {}
    files: tuple[ImportedFile, ...] = ()


Seed = Annotated[int, Meta(ge=0, le=2**63 - 1)]


class Manifest(Config, frozen=True, kw_only=True):
    """Describes a simulation: its world, robots, devices, scenario and expectations."""

    version: Literal[1]
    include: tuple[Name, ...] = ()  # These are merged in as the file is read.
    imported: ImportEntry | None = None
    seed: Seed = 0
    model: ModelEntry = ModelEntry()
    robots: Annotated[tuple[RobotEntry, ...], Meta(max_length=MAX_ROBOTS)] = ()
    package_paths: tuple[Name, ...] = ()
    physics: PhysicsConfig = PhysicsConfig()
    runtime: RuntimeSettings = RuntimeSettings()
    stack: StackSettings = StackSettings()
    devices: Annotated[tuple[DeviceEntry, ...], Meta(max_length=MAX_DEVICES)] = ()
    objects: tuple[ObjectEntry, ...] = ()
    events: Annotated[tuple[EventEntry, ...], Meta(max_length=MAX_EVENTS)] = ()
    named_poses: dict[Name, Pose] = {}
    inputs: tuple[InputEntry, ...] = ()
    mission: Annotated[tuple[MissionEntry, ...], Meta(max_length=MAX_STEPS)] = ()
    record: tuple[TopicPattern, ...] = ()
    expect: tuple[ExpectEntry, ...] = ()

    @property
    def absent(self) -> tuple[str, ...]:
        """Give the ids of the entities that an episode starts without."""
        return (*(r.id for r in self.robots if r.absent), *(o.id for o in self.objects if o.absent))


MANIFEST = "a manifest"
ROS_CONFIG = "a ROS configuration"
# These top-level keys tell each kind of YAML file from the others.
_TYPICAL_KEYS = {
    MANIFEST: ("include", "devices", "model", "robots", "runtime", "objects", "events", "mission"),
    ROS_CONFIG: ("bridges", "dispatch_period_s", "clock_rate_hz", "publish_tf", "default_bridges"),
    "a Nav2 map (name it in a manifest, under model.map)": ("image", "resolution"),
    "the metadata of a bag": ("rosbag2_bagfile_information",),
}


def check_kind(document: Document, wanted: str) -> None:
    """Refuse a YAML file that is not of the `wanted` kind, and say what it looks like."""
    data = document.data
    if not isinstance(data, dict):
        found = "empty" if data is None else "not a mapping of keys"
        raise BadInputError(f'{document.name} is {found}; {wanted} starts with "version: 1"')
    kinds = [kind for kind, keys in _TYPICAL_KEYS.items() if any(key in data for key in keys)]
    if any(path[-1:] == ("ros__parameters",) for path in document.lines):
        kinds = ["a ROS parameter file (pass it with --params-file)"]
    if kinds and wanted not in kinds:
        swapped = "; are the two files swapped?" if kinds[0] in (MANIFEST, ROS_CONFIG) else ""
        raise BadInputError(f"{document.name} looks like {kinds[0]}, not {wanted}{swapped}")
    version = data.get("version")
    if type(version) is int and version > 1:
        raise document.error(("version",), f"version {version} needs a newer fibril_sim_py")


class _HasId(Protocol):
    """Any entry of a list that has an id."""

    @property
    def id(self) -> str: ...


def check_unique_ids(document: Document, key: str, entries: Iterable[_HasId]) -> None:
    first: dict[str, int] = {}
    for index, entry in enumerate(entries):
        if first.setdefault(entry.id, index) != index:
            message = f'duplicate id "{entry.id}"; {key}[{first[entry.id]}] has it too'
            raise document.error((key, index, "id"), message)
