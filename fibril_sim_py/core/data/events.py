"""The five verbs of a scenario. Each event is an input to the world, and is traced like any."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from ...errors import InputRefusedError
from ..math.rotations import ZERO
from .config import LONGEST_DELAY_S, Config, Name, Pose, Positive, Region
from .contracts import AdmittedInput, ExternalInputContract, encode

WORLD = "/world"  # In place of a device's id, none of which has a slash.
_Bounded = Annotated[float, Meta(ge=-1e9, le=1e9)]
_Vector = tuple[_Bounded, _Bounded, _Bounded]
_Duration = Annotated[float, Meta(gt=0, le=1e9)]


class SetPose(Config, frozen=True, kw_only=True):
    """Velocities are in the world's axes."""

    entity: Name
    pose: Pose
    velocity_mps: _Vector = ZERO
    angular_velocity_radps: _Vector = ZERO


class Push(Config, frozen=True, kw_only=True):
    """At the centre of mass, in the world's axes."""

    entity: Name
    force_n: _Vector = ZERO
    torque_nm: _Vector = ZERO
    for_s: _Duration


class Remove(Config, frozen=True, kw_only=True):
    entity: Name


class Fault(Config, frozen=True, kw_only=True):
    """`by` gives a bias or a deviation for fields of the device's samples."""

    device: Name
    kind: Literal["drop", "freeze", "delay", "bias", "noise", "limp"]
    for_s: _Duration | None = None
    delay_s: Annotated[float, Meta(gt=0, le=LONGEST_DELAY_S)] | None = None
    by: dict[str, _Bounded | tuple[_Bounded, ...]] = {}

    def __post_init__(self) -> None:
        if (self.kind == "delay") != (self.delay_s is not None):
            raise ValueError("delay_s goes together with kind: delay")
        if self.by and self.kind not in ("bias", "noise"):
            raise ValueError("by goes together with kind: bias or noise")


class ObjectSpec(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What an object is made of: a solid with its size as in MJCF, or a model's text."""

    solid: Literal["box", "cylinder", "sphere"] | None = None
    size: tuple[Positive, ...] = ()
    mjcf: str = ""
    path: str = ""  # As the user wrote it. Nothing opens it.
    floats: bool = False
    mass_kg: Positive | None = None
    friction: float | None = None
    rgba: tuple[float, float, float, float] | None = None


class Spawn(Struct, frozen=True, kw_only=True):
    """With no `thing`, it brings back an entity that is absent. `files` are those that are new."""

    id: Name
    pose: Pose | None = None
    velocity_mps: _Vector = ZERO
    angular_velocity_radps: _Vector = ZERO
    thing: ObjectSpec | None = None
    files: dict[str, bytes] = {}


Event = SetPose | Push | Spawn | Remove | Fault
VERBS: dict[type, str] = {
    SetPose: "set_pose",
    Push: "push",
    Spawn: "spawn",
    Remove: "remove",
    Fault: "fault",
}
_CONTRACTS: dict[type, ExternalInputContract[Any]] = {
    kind: ExternalInputContract(f"fibril_sim/{verb}/v1", kind) for kind, verb in VERBS.items()
}


class RegionTrigger(Config, frozen=True, kw_only=True):
    entity: Name
    enters: Region


class ScriptedEvent(Struct, frozen=True):
    """One entry of a manifest's `events`. `at_ns` is None if it waits for a condition."""

    index: int
    verb: str
    at_ns: int | None
    is_optional: bool


class ConditionalEvent(Struct, frozen=True):
    """An event that waits for a condition, from an EpisodeTime on, and then a little more."""

    index: int
    condition: RegionTrigger
    from_ns: int
    after_ns: int
    item: AdmittedInput


def as_input(event: Event, due_ns: int, scripted: bool) -> AdmittedInput:
    return read_event(_CONTRACTS[type(event)].schema, encode(event), due_ns, scripted)


def read_event(schema: str, data: bytes, due_ns: int, scripted: bool) -> AdmittedInput:
    for contract in _CONTRACTS.values():
        if contract.schema == schema:
            try:
                return AdmittedInput(WORLD, schema, contract.decode(data), due_ns, data, scripted)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise InputRefusedError(str(error)) from None
    raise InputRefusedError(f"{schema} is no event that this version knows")


def brief(event: Event) -> dict[str, Any]:
    """Its keys that say something, as a manifest has them."""

    def pruned(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        kept = {key: pruned(item) for key, item in value.items() if key not in ("mjcf", "files")}
        return {key: item for key, item in kept.items() if item not in (None, {}, ZERO)}

    keys: dict[str, Any] = pruned(msgspec.to_builtins(event, builtin_types=[bytes]))
    keys |= keys.pop("thing", {})
    keys.pop("floats", None)
    if (solid := keys.pop("solid", None)) and (size := keys.pop("size", None)):
        whole = [2 * half for half in size]
        keys[f"{solid}_m"] = {"box": whole, "cylinder": [size[0], *whole[1:]]}.get(solid, size[0])
    return keys
