"""What crosses the boundary of the simulation, and how it is encoded."""

import dataclasses
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np
from msgspec import Struct

T = TypeVar("T")


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"cannot encode a {type(value).__name__}")


encode = msgspec.msgpack.Encoder(enc_hook=_plain).encode


def _is_frozen(payload_type: Any) -> bool:
    if dataclasses.is_dataclass(payload_type):
        return bool(getattr(payload_type, "__dataclass_params__").frozen)  # noqa: B009
    return issubclass(payload_type, Struct) and payload_type.__struct_config__.frozen


@dataclasses.dataclass(frozen=True)
class Contract(Generic[T]):
    """A schema id and its payload type, encoded as a MessagePack map of the fields."""

    schema: str
    payload_type: type[T]

    def __post_init__(self) -> None:
        if not _is_frozen(self.payload_type):
            raise TypeError(
                f"the payload of {self.schema} must be a frozen msgspec.Struct or frozen dataclass"
            )

    def encode(self, payload: T) -> bytes:
        if not isinstance(payload, self.payload_type):
            raise TypeError(
                f"{self.schema} carries a {self.payload_type.__name__}, "
                f"not a {type(payload).__name__}"
            )
        return encode(payload)

    def decode(self, data: bytes) -> T:
        return msgspec.msgpack.decode(data, type=self.payload_type)


class DeviceOutputContract(Contract[T]):
    """What a device puts out."""


class ExternalInputContract(Contract[T]):
    """What a device takes in."""


def schema_of(schema: "str | Contract[Any]") -> str:
    return schema if isinstance(schema, str) else schema.schema


class DeviceOutput(Struct, frozen=True, gc=False):
    """One sample, with its three SessionTimes: when it was due, measured and handed over."""

    device: str
    schema: str
    sample: Any
    nominal_time_ns: int
    acquisition_time_ns: int
    delivery_time_ns: int


class ExternalInput(Struct, frozen=True):
    """A command for a device, due at a SessionTime."""

    device: str
    schema: str
    payload: Any
    due_time_ns: int


class AdmittedInput(ExternalInput, frozen=True):
    """An input that has passed the checks, with the bytes that a trace keeps of it."""

    data: bytes
    scripted: bool = False
