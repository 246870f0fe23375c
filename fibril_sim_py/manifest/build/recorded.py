"""Carries what an earlier load of a manifest decided, so that a replay decides nothing anew."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from ...core.data.model_source import FinalModel
from ...core.plugin.device import Device
from ...core.step_implementation import StepImplementation
from ...model.compose.composition import Composition
from ..plugins import DEVICES


class RecordedBuild(NamedTuple):
    """Holds the choices that a trace recorded about its build. The defaults are for a new run."""

    step_implementation: StepImplementation = StepImplementation()
    composition: type[Composition] = Composition
    device_kind: Callable[[str], type[Device]] = DEVICES.load
    final: FinalModel | None = None
    declared: Mapping[str, bytes] | None = None  # By device id. A trace of format 1 has none.
    is_recorded: bool = False  # A trace opens even where its manifest would be refused today.
