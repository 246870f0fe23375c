"""Defines the plan, which holds everything that a run needs, resolved and immutable."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, Literal, Protocol

from msgspec import Meta

from ..errors import BadInputError, unknown
from .data.config import Config, Name, Pose, Positive, StackSettings
from .data.contracts import AdmittedInput
from .data.events import ConditionalEvent, Event, ScriptedEvent
from .data.model_source import FinalModel, ModelSource
from .data.provenance import RunProvenance
from .physics.entities import ModelRecompiler
from .physics.lookup import NameResolver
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
    active: bool | None = None  # It starts so. None is for a device that is never switched.


@dataclass(frozen=True)
class PlannedExpectation:
    """Holds the class and the checked config of an expectation, or of a step of the mission.

    It is watched from when the goal with the label `after` is met. `namespace` is that of its
    robot, and `place` its file, line and key.
    """

    label: str
    kind: type[Expectation]
    config: Any
    robot: str | None
    namespace: str
    place: str
    after: str | None = None
    is_step: bool = False
    topics: tuple[str, ...] = ()  # These are the full names of those that it reads.

    @property
    def by_s(self) -> float | None:
        return getattr(self.config, "by_s", None)

    @property
    def is_goal(self) -> bool:
        """Tell whether it is to be met at some time, and is no rule that must hold throughout."""
        return self.is_step or self.by_s is not None

    @property
    def reads_stack(self) -> bool:
        return bool(self.topics) or self.kind.needs_stack

    def resolve(self, name: str) -> str:
        """Give the full name of a topic, a service or an action."""
        return name if name.startswith("/") else "/" + f"{self.namespace}/{name}".lstrip("/")

    def make(self, model: "mujoco.MjModel") -> Expectation:
        return self.kind(self.config, NameResolver(model, self.robot))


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
    expectations: tuple[PlannedExpectation, ...] = field(repr=False)  # The mission is first.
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
    recorded_topics: tuple[str, ...] = field(repr=False)  # These are patterns, with `*`.
    members: tuple[str, ...] = field(repr=False)  # The objects that are geoms of a group.
    absent: tuple[str, ...] = field(repr=False)  # The entities that an episode starts without.
    named_poses: Mapping[str, Pose] = field(repr=False)
    drawn: Mapping[str, Any] = field(repr=False)  # The randomly drawn values, by dotted key.

    @property
    def sole_robot(self) -> str | None:
        """Give the robot's id if there is exactly one robot, and else None."""
        return next(iter(self.namespaces)) if len(self.namespaces) == 1 else None

    @property
    def mission(self) -> list[PlannedExpectation]:
        return [planned for planned in self.expectations if planned.is_step]

    @property
    def topics(self) -> set[str]:
        """Give the topics that the expectations and the mission read."""
        return {topic for planned in self.expectations for topic in planned.topics}

    @property
    def reads_stack(self) -> bool:
        return any(planned.reads_stack for planned in self.expectations)

    def device(self, device_id: str, key: str | None = None) -> PlannedDevice:
        for device in self.devices:
            if device.id == device_id:
                return device
        raise BadInputError(unknown("device", device_id, (d.id for d in self.devices)), key)

    def check_has_goals(self) -> None:
        """Raise `BadInputError` unless there is a mission, or an expectation with a deadline."""
        if not any(planned.is_goal for planned in self.expectations):
            raise BadInputError(
                "--until-met needs a mission, or an expectation with a deadline, such as reaches"
            )

    def check_needs_no_stack(self) -> None:
        """Raise `BadInputError` if a run with no nodes could never pass."""
        for planned in self.expectations:
            if planned.reads_stack:
                raise BadInputError(f"{planned.place}this needs your nodes; start them by --launch")

    def check_duration(
        self, duration_s: float, advice: str = "lengthen the run", decided: Collection[str] = ()
    ) -> None:
        """Raise `BadInputError` if an undecided goal's deadline is after the end of the run."""
        for planned in self.expectations:
            if (planned.by_s or 0) > duration_s and planned.label not in decided:
                raise BadInputError(
                    f"{planned.label} has until {planned.by_s:g} s, but the run lasts only "
                    f"{duration_s:g} s; {advice} or shorten by_s"
                )
