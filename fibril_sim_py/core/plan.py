"""Defines the plan, which holds everything that a run needs, resolved and immutable."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, Literal, Protocol

from msgspec import Meta

from ..errors import BadInputError, unknown
from .data.config import Config, Name, Pose, Positive
from .data.contracts import AdmittedInput
from .data.events import ConditionalEvent, Event, ScriptedEvent
from .data.model_source import FinalModel, ModelSource
from .data.provenance import RunProvenance
from .physics.entities import ModelRecompiler
from .plugin.device import Device
from .plugin.expectation import Expectation
from .step_implementation import StepImplementation
from .transport import Transport

if TYPE_CHECKING:
    import mujoco


class Lockstep(Config, frozen=True, kw_only=True):
    """After each output of one device, wait for an input to another."""

    after: Name
    wait_for: Name
    timeout_s: Positive = 10.0


class RuntimeSettings(Config, frozen=True, kw_only=True):
    """Sets the timestep, and how a run is paced."""

    mode: Literal["realtime_paced", "unpaced"] = "realtime_paced"
    timestep_s: Annotated[float, Meta(ge=1e-6, le=1)] | None = None
    realtime_factor: Positive | None = None
    server_name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_.-]{1,64}$")] | None = None
    lockstep: tuple[Lockstep, ...] = ()
    settle: bool | None = None
    settle_timeout_s: Annotated[float, Meta(ge=0.001, le=3600)] = 20.0
    jitter_s: Annotated[float, Meta(ge=0, le=1)] = 0.0

    def pace(self, default: float) -> float:
        """Give the real-time factor that the manifest asks for, or else the default."""
        return math.inf if self.mode == "unpaced" else self.realtime_factor or default


class StackSettings(Config, frozen=True, kw_only=True):
    """Sets what is required of the nodes that a run launches."""

    expect_commands: bool = True


@dataclass(frozen=True)
class PlannedDevice:
    """Holds a device's class, its checked config and the result of its `declare`."""

    id: str
    type_name: str
    kind: type[Device]
    config: Any
    robot: str | None
    transport: Transport
    declared: Any
    declared_data: bytes | None  # `declared`, encoded for a trace if there is a `declared_type`.


@dataclass(frozen=True)
class PlannedExpectation:
    """Holds an expectation's class and its checked config."""

    label: str
    kind: type[Expectation]
    config: Any
    robot: str | None

    @property
    def has_deadline(self) -> bool:
        return getattr(self.config, "by_s", None) is not None


class ScenarioTools(Protocol):
    """Gives events what they need from the layers that read files and compile models."""

    def event(
        self, verb: str, keys: Any, salt: str, known: Callable[[str], bool], is_trusted: bool
    ) -> Event:
        """Make an event from its verb and the keys that it has in a manifest.

        `salt` makes its random draws differ from those of other events. The event leaves out the
        files that are already `known`.
        """

    def recompiler(self) -> ModelRecompiler:
        """Make the model recompiler for one session."""


@dataclass(frozen=True, kw_only=True, eq=False)
class SimulationPlan:
    """Holds a checked and compiled manifest. Any number of instances can share one.

    `provenance`, `seed`, `timestep_ns` and `warnings` are public; the other fields are not.
    """

    provenance: RunProvenance
    seed: int
    timestep_ns: int
    warnings: tuple[str, ...]
    runtime: RuntimeSettings = field(repr=False)
    devices: tuple[PlannedDevice, ...] = field(repr=False)
    script: tuple[AdmittedInput, ...] = field(repr=False)  # Due times are EpisodeTimes.
    expectations: tuple[PlannedExpectation, ...] = field(repr=False)
    namespaces: Mapping[str, str] = field(repr=False)  # By robot id.
    manifest: bytes = field(repr=False)  # With every default filled in, as MessagePack.
    source: ModelSource = field(repr=False)
    final: FinalModel | None = field(repr=False)  # None if MJCF cannot express the model.
    model: "mujoco.MjModel" = field(repr=False)
    initial_state: bytes = field(repr=False)
    step_implementation: StepImplementation = field(repr=False)
    scenario: ScenarioTools = field(repr=False)
    conditional_events: tuple[ConditionalEvent, ...] = field(repr=False)
    events: tuple[ScriptedEvent, ...] = field(repr=False)
    stack: StackSettings = field(repr=False)
    members: tuple[str, ...] = field(repr=False)  # The objects that are geoms of a group.
    absent: tuple[str, ...] = field(repr=False)  # The entities that an episode starts without.
    named_poses: Mapping[str, Pose] = field(repr=False)
    drawn: Mapping[str, Any] = field(repr=False)  # The randomly drawn values, by dotted key.

    @property
    def sole_robot(self) -> str | None:
        """Give the robot's id if there is exactly one robot, and else None."""
        return next(iter(self.namespaces)) if len(self.namespaces) == 1 else None

    def device(self, device_id: str, key: str | None = None) -> PlannedDevice:
        for device in self.devices:
            if device.id == device_id:
                return device
        raise BadInputError(unknown("device", device_id, (d.id for d in self.devices)), key)

    def check_has_goals(self) -> None:
        """Raise `BadInputError` unless some expectation has a deadline."""
        if not any(expectation.has_deadline for expectation in self.expectations):
            raise BadInputError("--until-met needs an expectation with a deadline, such as reaches")

    def check_duration(self, duration_s: float, advice: str = "lengthen the run") -> None:
        """Raise `BadInputError` if a deadline is later than the end of the run."""
        for expectation in self.expectations:
            if not expectation.has_deadline:
                continue
            by_s = expectation.config.by_s
            if by_s > duration_s:
                raise BadInputError(
                    f"{expectation.label} has until {by_s:g} s, but the run lasts only "
                    f"{duration_s:g} s; {advice} or shorten by_s"
                )
