"""What an earlier load of the same manifest decided, so that a replay decides nothing anew."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple

from ..core.device import Device
from ..core.rules import Rules
from ..core.source import FinalModel
from ..model.compose import Composition
from .registry import DEVICES


class Precedent(NamedTuple):
    """The defaults are those of a new run, which has none."""

    rules: Rules = Rules()
    composition: type[Composition] = Composition
    device_kind: Callable[[str], type[Device]] = DEVICES.load
    final: FinalModel | None = None
    declared: Mapping[str, bytes] = MappingProxyType({})  # By device id.
    is_recorded: bool = False  # A trace opens even where its manifest would be refused today.
