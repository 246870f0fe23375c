"""What an earlier load of the same manifest decided, so that a replay decides nothing anew."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple

from ...core.data.model_source import FinalModel
from ...core.plugin.device import Device
from ...core.step_implementation import StepImplementation
from ...model.compose.composition import Composition
from ..plugins import DEVICES


class RecordedBuild(NamedTuple):
    """The defaults are those of a new run, which has none."""

    rules: StepImplementation = StepImplementation()
    composition: type[Composition] = Composition
    device_kind: Callable[[str], type[Device]] = DEVICES.load
    final: FinalModel | None = None
    declared: Mapping[str, bytes] = MappingProxyType({})  # By device id.
    is_recorded: bool = False  # A trace opens even where its manifest would be refused today.
