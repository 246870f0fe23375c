"""Defines the six kinds of scenario event.

Each is an input to the world, traced like any other.
"""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from ...errors import InputRefusedError
from ..math.rotations import ZERO
from .config import LONGEST_DELAY_S, Config, Duration, Name, Pose, Positive, Region
from .contracts import AdmittedInput, ExternalInputContract, encode

WORLD = "/world"  # Events use this in place of a device id. No device id has a slash.
_Bounded = Annotated[float, Meta(ge=-1e9, le=1e9)]
_Vector = tuple[_Bounded, _Bounded, _Bounded]


class SetPose(Config, frozen=True, kw_only=True):
    """Moves an entity to a pose at once. The velocities are in the world's axes."""

    entity: Name
    pose: Pose
    velocity_mps: _Vector = ZERO
    angular_velocity_radps: _Vector = ZERO


class Push(Config, frozen=True, kw_only=True):
    """Applies a force and a torque at an entity's centre of mass, in the world's axes."""

    entity: Name
    force_n: _Vector = ZERO
    torque_nm: _Vector = ZERO
    for_s: Duration


class Remove(Config, frozen=True, kw_only=True):
    """Takes an entity out of the world."""

    entity: Name


class Fault(Config, frozen=True, kw_only=True):
    """Makes a device fail, for `for_s` seconds or to the end of the episode.

    `by` gives a bias or a standard deviation for fields of the device's samples.
    """

    device: Name
    kind: Literal["drop", "freeze", "delay", "bias", "noise", "limp"]
    for_s: Duration | None = None
    delay_s: Annotated[float, Meta(gt=0, le=LONGEST_DELAY_S)] | None = None
    by: dict[str, _Bounded | tuple[_Bounded, ...]] = {}

    def __post_init__(self) -> None:
        if (self.kind == "delay") != (self.delay_s is not None):
            raise ValueError("delay_s goes together with kind: delay")
        if self.by and self.kind not in ("bias", "noise"):
            raise ValueError("by goes together with kind: bias or noise")


class Switch(Config, frozen=True, kw_only=True):
    """Activates and deactivates devices at one instant, as controllers are switched."""

    activate: tuple[Name, ...] = ()
    deactivate: tuple[Name, ...] = ()


class ObjectSpec(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Describes an object, either as a solid with its size as in MJCF or as a model's text."""

    solid: Literal["box", "cylinder", "sphere"] | None = None
    size: tuple[Positive, ...] = ()
    mjcf: str = ""
    path: str = ""  # As the user wrote it. Nothing opens it.
    floats: bool = False
    mass_kg: Positive | None = None
    friction: float | None = None
    rgba: tuple[float, float, float, float] | None = None


class Spawn(Struct, frozen=True, kw_only=True):
    """Adds an object to the world. Without a `thing`, it brings back an absent entity.

    `files` holds the object's files that the session does not have yet.
    """

    id: Name
    pose: Pose | None = None
    velocity_mps: _Vector = ZERO
    angular_velocity_radps: _Vector = ZERO
    thing: ObjectSpec | None = None
    files: dict[str, bytes] = {}


Event = SetPose | Push | Spawn | Remove | Fault | Switch
VERBS: dict[type, str] = {
    SetPose: "set_pose",
    Push: "push",
    Spawn: "spawn",
    Remove: "remove",
    Fault: "fault",
    Switch: "switch",
}
_CONTRACTS: dict[type, ExternalInputContract[Any]] = {
    kind: ExternalInputContract(f"fibril_sim/{verb}/v1", kind) for kind, verb in VERBS.items()
}


class RegionTrigger(Config, frozen=True, kw_only=True):
    """Triggers an event when an entity enters a region."""

    entity: Name
    enters: Region


class ScriptedEvent(Struct, frozen=True):
    """Summarises one entry of a manifest's `events`.

    `at_ns` is None if it waits for a condition, or comes `after` a goal.
    """

    index: int
    label: str
    at_ns: int | None
    after: str | None
    is_optional: bool


class ConditionalEvent(Struct, frozen=True):
    """Holds an event that waits for a goal, for a condition, or for both.

    `from_ns` counts from when the goal `after` is met, or else from the episode's start. The
    condition is watched from then on, and the event happens `delay_ns` after it has come true.
    """

    index: int
    after: str | None
    condition: RegionTrigger | None
    from_ns: int
    delay_ns: int
    item: AdmittedInput


def as_input(event: Event, due_ns: int, scripted: bool) -> AdmittedInput:
    """Encode an event as an input to the world."""
    return read_event(_CONTRACTS[type(event)].schema, encode(event), due_ns, scripted)


def read_event(schema: str, data: bytes, due_ns: int, scripted: bool) -> AdmittedInput:
    """Decode an event into an input. Raise `InputRefusedError` if it cannot be read."""
    for contract in _CONTRACTS.values():
        if contract.schema == schema:
            try:
                return AdmittedInput(WORLD, schema, contract.decode(data), due_ns, data, scripted)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise InputRefusedError(str(error)) from None
    raise InputRefusedError(f"{schema} is no event that this version knows")


def brief(event: Event) -> dict[str, Any]:
    """Give an event's keys as a manifest writes them, without empty values and file contents."""

    def pruned(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        kept = {key: pruned(item) for key, item in value.items() if key not in ("mjcf", "files")}
        return {key: item for key, item in kept.items() if item not in (None, {}, (), ZERO)}

    keys: dict[str, Any] = pruned(msgspec.to_builtins(event, builtin_types=[bytes]))
    keys |= keys.pop("thing", {})
    keys.pop("floats", None)
    solid = keys.pop("solid", None)
    size = keys.pop("size", None) if solid else None
    if size:
        # MJCF gives half lengths, and a manifest whole ones. Both give a radius as it is.
        whole = [2 * half for half in size]
        sizes = {"box": whole, "cylinder": [size[0], *whole[1:]]}
        keys[f"{solid}_m"] = sizes.get(solid, size[0])
    return keys
