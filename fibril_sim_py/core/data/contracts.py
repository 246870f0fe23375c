"""Defines the inputs and outputs of the simulation, and how they are encoded."""

import dataclasses
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np
from msgspec import Struct

T = TypeVar("T")


def _numpy_to_builtins(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"cannot encode a {type(value).__name__}")


encode = msgspec.msgpack.Encoder(enc_hook=_numpy_to_builtins).encode


def _is_frozen(payload_type: Any) -> bool:
    if dataclasses.is_dataclass(payload_type):
        return bool(getattr(payload_type, "__dataclass_params__").frozen)  # noqa: B009
    return issubclass(payload_type, Struct) and payload_type.__struct_config__.frozen


@dataclasses.dataclass(frozen=True)
class Contract(Generic[T]):
    """Pairs a schema id with its payload type, which is encoded as a MessagePack map."""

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
    """Describes one kind of output that a device produces."""


class ExternalInputContract(Contract[T]):
    """Describes one kind of input that a device accepts."""


def schema_of(schema: "str | Contract[Any]") -> str:
    return schema if isinstance(schema, str) else schema.schema


class DeviceOutput(Struct, frozen=True, gc=False):
    """Holds one sample and its three SessionTimes: when it was due, measured and delivered."""

    device: str
    schema: str
    sample: Any
    nominal_time_ns: int
    acquisition_time_ns: int
    delivery_time_ns: int


class ExternalInput(Struct, frozen=True):
    """Holds a command for a device, and the SessionTime at which it is due."""

    device: str
    schema: str
    payload: Any
    due_time_ns: int


class AdmittedInput(ExternalInput, frozen=True):
    """Holds an input that has passed the checks, and the bytes that a trace keeps of it.

    `id` is the one that a manifest gives an event.
    """

    data: bytes
    scripted: bool = False
    id: str = ""
