"""Everything that a run needs, resolved and immutable."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Protocol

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


class Lockstep(Config, frozen=True, kw_only=True):
    """After each output of one device, wait for an input to another."""

    after: Name
    wait_for: Name
    timeout_s: Positive = 10.0


class RuntimeSettings(Config, frozen=True, kw_only=True):
    """The step, and how a run is paced."""

    mode: Literal["realtime_paced", "unpaced"] = "realtime_paced"
    timestep_s: Annotated[float, Meta(ge=1e-6, le=1)] | None = None
    realtime_factor: Positive = 1.0
    server_name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_.-]{1,64}$")] | None = None
    lockstep: tuple[Lockstep, ...] = ()
    settle: bool = False
    settle_timeout_s: Annotated[float, Meta(ge=0.001, le=3600)] = 2.0


class StackSettings(Config, frozen=True, kw_only=True):
    """What is asked of the nodes that a run launches."""

    expect_commands: bool = True


@dataclass(frozen=True)
class PlannedDevice:
    id: str
    type_name: str
    kind: type[Device]
    config: Any
    robot: str | None
    transport: Transport
    declared: Any
    declared_data: bytes | None  # As a trace keeps it, if the kind has a `declared_type`.


@dataclass(frozen=True)
class PlannedExpectation:
    label: str
    kind: type[Expectation]
    config: Any
    robot: str | None

    @property
    def has_deadline(self) -> bool:
        return getattr(self.config, "by_s", None) is not None


class ScenarioTools(Protocol):
    """What events need from the layers that read files and make models."""

    def event(
        self, verb: str, keys: Any, salt: str, known: Callable[[str], bool], is_trusted: bool
    ) -> Event:
        """`salt` tells its draws from others. It leaves out the files that are `known`."""

    def recompiler(self) -> ModelRecompiler: ...


@dataclass(frozen=True, kw_only=True, eq=False)
class SimulationPlan:
    """A manifest, checked and compiled. Any number of instances can share one.

    `provenance`, `seed`, `timestep_ns` and `warnings` are public; the other fields are not.
    """

    provenance: RunProvenance
    seed: int
    timestep_ns: int
    warnings: tuple[str, ...]
    runtime: RuntimeSettings = field(repr=False)
    devices: tuple[PlannedDevice, ...] = field(repr=False)
    script: tuple[AdmittedInput, ...] = field(repr=False)  # Due in EpisodeTime.
    expectations: tuple[PlannedExpectation, ...] = field(repr=False)
    namespaces: Mapping[str, str] = field(repr=False)  # By robot id.
    manifest: bytes = field(repr=False)  # With every default filled in, as MessagePack.
    source: ModelSource = field(repr=False)
    final: FinalModel | None = field(repr=False)  # None where MJCF cannot say it.
    model: Any = field(repr=False)
    initial_state: bytes = field(repr=False)
    rules: StepImplementation = field(repr=False)
    scenario: ScenarioTools = field(repr=False)
    conditional_events: tuple[ConditionalEvent, ...] = field(repr=False)
    events: tuple[ScriptedEvent, ...] = field(repr=False)
    stack: StackSettings = field(repr=False)
    members: tuple[str, ...] = field(repr=False)  # The objects that are geoms of a group.
    absent: tuple[str, ...] = field(repr=False)  # The entities that an episode starts without.
    named_poses: Mapping[str, Pose] = field(repr=False)
    drawn: Mapping[str, Any] = field(repr=False)  # By dotted key.

    @property
    def sole_robot(self) -> str | None:
        return next(iter(self.namespaces)) if len(self.namespaces) == 1 else None

    def device(self, device_id: str, key: str | None = None) -> PlannedDevice:
        for device in self.devices:
            if device.id == device_id:
                return device
        raise BadInputError(unknown("device", device_id, (d.id for d in self.devices)), key)

    def check_has_goals(self) -> None:
        if not any(expectation.has_deadline for expectation in self.expectations):
            raise BadInputError("--until-met needs an expectation with a deadline, such as reaches")

    def check_duration(self, duration_s: float, advice: str = "lengthen the run") -> None:
        for expectation in self.expectations:
            if expectation.has_deadline and (by_s := expectation.config.by_s) > duration_s:
                raise BadInputError(
                    f"{expectation.label} has until {by_s:g} s, but the run lasts only "
                    f"{duration_s:g} s; {advice} or shorten by_s"
                )
