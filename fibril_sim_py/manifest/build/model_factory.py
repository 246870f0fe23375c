"""Builds a manifest's model with what its devices declare, or restores the one that a trace has."""

import contextlib
import dataclasses
import functools
import inspect
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

import msgspec
import mujoco

from ...core.data.config import PeriodicConfig, SensorConfig
from ...core.data.contracts import encode
from ...core.data.model_source import FinalModel, Finding, ModelSource
from ...core.data.time import NS_PER_S, format_s, period_ns
from ...core.physics.lookup import NameResolver
from ...core.plan import PlannedDevice
from ...core.plugin.device import Device
from ...core.plugin.model_builder import Declarations, ModelBuilder
from ...errors import BadInputError, unknown
from ...files.yaml_document import Document
from ...model.compiler import Compiler
from ...model.compose import chunks
from ...model.compose.composition import Composition, by_id
from ...model.compose.final_mjcf import load_final
from ...model.compose.objects import findings_as_part
from ...model.inspection.joint_report import robot_findings, world_findings
from ..parse.randomization import Randomizer
from ..parse.scenario_schema import ObjectEntry
from ..parse.schema import DeviceEntry, Manifest, RobotEntry
from ..parse.validate import convert
from ..plugins import is_ours
from .object_factory import ObjectFactory
from .place_objects import add_objects
from .place_robots import compose
from .recorded import RecordedBuild


class BuiltModel(NamedTuple):
    """Holds a compiled model with its initial state, its devices and its objects as placed."""

    model: mujoco.MjModel
    initial_state: bytes
    final: FinalModel | None
    devices: list[PlannedDevice]
    objects: tuple[ObjectEntry, ...]
    warnings: list[str]


def robot_named(named: str | None, robots: Collection[str]) -> str | None:
    """Give the id of the robot that an entry names, or else of the only robot, if any."""
    if named is not None and named not in robots:
        raise BadInputError(unknown("robot", named, robots), "robot")
    only_robot = next(iter(robots)) if len(robots) == 1 else None
    return named or only_robot


@dataclasses.dataclass
class ModelFactory:
    """Composes and compiles the model of one manifest."""

    document: Document
    manifest: Manifest
    source: ModelSource
    recorded: RecordedBuild
    randomizer: Randomizer
    object_factory: ObjectFactory
    compiler: Compiler

    def model(self) -> BuiltModel:
        """Give the model that a trace holds, or else build it."""
        devices = [self._device(index, entry) for index, entry in enumerate(self.manifest.devices)]
        if self.recorded.final:
            return self._restore(self.recorded.final, devices)
        if self._suits_chunks(devices):
            # Whatever a chunk cannot do alone, the whole either does or refuses in better words.
            with contextlib.suppress(BadInputError):
                return self._build_in_chunks(devices)
        built = self._build(self.manifest.robots, devices, range(len(devices)))
        return built._replace(devices=self._as_recorded(built.devices))

    def _suits_chunks(self, devices: list[PlannedDevice]) -> bool:
        """Tell whether the fleet is large, and nothing is known to need all of it at once.

        A plugin's `declare` may, and so does the search for a place to scatter an object.
        """
        return (
            len(self.manifest.robots) > chunks.CHUNK_ROBOTS
            and not self.recorded.is_recorded
            and not any(entry.region for entry in self.manifest.objects)
            and all(is_ours(d.type_name) or not _overrides_declare(d.kind) for d in devices)
        )

    def _build(
        self, robots: Sequence[RobotEntry], devices: list[PlannedDevice], chosen: Iterable[int]
    ) -> BuiltModel:
        """Build the world and its objects with these robots and the `chosen` devices."""
        composition, objects = self._compose_with_objects(robots)
        devices = list(devices)
        shared = self._declare_all(composition, devices, chosen)
        model, state, final = composition.finish(self.manifest.model.keyframe, shared.mocap_poses)
        findings = [
            *self.source.findings,
            *robot_findings(composition.model, self.source.robots, composition.robot_ids),
            *world_findings(composition.model, composition.robot_ids),
            *(
                Finding(finding.severity, f"{path}: {finding.message}")
                for path, part in self.source.objects.items()
                for finding in findings_as_part(part)
            ),
        ]
        warnings = _warnings_in(findings) + composition.notes + shared.notes
        return BuiltModel(model, state, final, devices, objects, warnings)

    def _build_in_chunks(self, devices: list[PlannedDevice]) -> BuiltModel:
        """Build the world without robots, and then add them a few at a time."""
        by_robot = defaultdict(list)
        for index, device in enumerate(devices):
            by_robot[device.robot].append(index)
        world = self._build((), devices, by_robot[None])
        if not world.final:
            raise chunks.EntangledError("the world cannot be saved")
        fleet = chunks.Fleet(self.compiler, world.final, world.model, self.source.assets)
        for robots in chunks.split(self.manifest.robots):
            chunk = self._compose(robots, functools.partial(chunks.Chunk, world.final))
            chosen = sorted(index for robot in robots for index in by_robot[robot.id])
            shared = self._declare_all(chunk, world.devices, chosen, fleet)
            fleet.add(chunk, self.manifest.model.keyframe, shared.mocap_poses)
            findings = robot_findings(chunk.model, self.source.robots, chunk.robot_ids)
            world.warnings.extend(_warnings_in(findings) + chunk.notes + shared.notes)
        model, state, final = fleet.finish()
        return world._replace(model=model, initial_state=state, final=final)

    def _restore(self, final: FinalModel, devices: list[PlannedDevice]) -> BuiltModel:
        """Load the model that a trace holds, and what its devices declared.

        The devices declare again only if the trace could not keep a plugin's declaration.
        """
        if any(_overrides_declare(d.kind) and not self._is_kept(d) for d in devices):
            composition, _ = self._compose_with_objects(self.manifest.robots)
            self._declare_all(composition, devices, range(len(devices)))
        devices = self._as_recorded(devices)
        model, state = load_final(self.compiler, final)
        for index, device in enumerate(devices):
            if isinstance(device.config, PeriodicConfig):
                with self.document.at("devices", index, "config"):
                    _check_rate(device.config.rate_hz, round(model.opt.timestep * NS_PER_S))
        return BuiltModel(model, state, final, devices, self.manifest.objects, [])

    def _is_kept(self, device: PlannedDevice) -> bool:
        """Tell whether a trace says what a device declared.

        One of our own types that has no declaration there made none at the time.
        """
        stored = self.recorded.declared
        if stored is None or not device.kind.declared_type:
            return False
        return device.id in stored or is_ours(device.type_name)

    def _as_recorded(self, devices: list[PlannedDevice]) -> list[PlannedDevice]:
        """Give the devices with the declarations that a trace has kept."""
        devices = list(devices)
        for index, device in enumerate(devices):
            if self._is_kept(device):
                with self.document.at("devices", index):
                    data = (self.recorded.declared or {}).get(device.id)
                    devices[index] = _with_declared(device, data)
        return devices

    def _compose_with_objects(
        self, robots: Sequence[RobotEntry]
    ) -> tuple[Composition, tuple[ObjectEntry, ...]]:
        composition = self._compose(robots, self.recorded.composition)
        return composition, add_objects(
            self.document, self.manifest, composition, self.compiler, self.object_factory.spec_of
        )

    def _compose(
        self, robots: Sequence[RobotEntry], kind: Callable[..., Composition]
    ) -> Composition:
        return compose(
            self.compiler, self.manifest, self.source, robots, kind, self.manifest.absent
        )

    def _device(self, index: int, entry: DeviceEntry) -> PlannedDevice:
        """Load a device's class, and check its config."""
        with self.document.at("devices", index):
            kind = self.recorded.device_kind(entry.type)
            robot = robot_named(entry.robot, self.source.robots)
        path = ("devices", index, "config")
        config = convert(self.document, path, entry.config, kind.config_type, self.randomizer)
        return PlannedDevice(
            entry.id, entry.type, kind, config, robot, entry.transport, None, None, entry.active
        )

    def _declare_all(
        self,
        composition: Composition,
        devices: list[PlannedDevice],
        chosen: Iterable[int],
        fleet: chunks.Fleet | None = None,
    ) -> Declarations:
        """Let the `chosen` devices add their elements, and replace each by one with its result.

        In a chunk of a `fleet`, a device sees only its own robot.
        """
        manifest = self.manifest
        shared = Declarations(
            by_id(composition.spec.bodies),
            manifest.physics.friction,
            manifest.model.geodetic or self.source.geodetic,
            self.source.device_files,
            switched={entry.id for entry in manifest.devices if entry.active is not None},
            actuators_elsewhere=fleet.added_actuators if fleet else 0,
        )
        for index in chosen:
            device = devices[index]
            names = NameResolver(composition.model, device.robot, sees_world=not fleet)
            robot = self.source.robots.get(device.robot or "")
            builder = ModelBuilder(composition.spec, names, device.id, robot, shared)
            with self.document.at("devices", index, "config"):
                devices[index] = _declare(device, builder)
        return shared


def _warnings_in(findings: Iterable[Finding]) -> list[str]:
    return [finding.message for finding in findings if finding.severity != "info"]


def _declare(device: PlannedDevice, builder: ModelBuilder) -> PlannedDevice:
    """Let a device add its elements to the model, and give it with what it declared."""
    config = device.config
    if isinstance(config, PeriodicConfig):
        _note_rate(config.rate_hz, round(builder.model.opt.timestep * NS_PER_S), builder)
    if isinstance(config, SensorConfig):
        builder.mount(config.frame, config.pose.transform() if config.pose else None)
    declared = device.kind.declare(config, builder)
    if device.kind.declared_type:
        return _with_declared(device, encode(declared))
    return dataclasses.replace(device, declared=declared)


def _overrides_declare(kind: type[Device]) -> bool:
    return inspect.getattr_static(kind, "declare") is not inspect.getattr_static(Device, "declare")


def _with_declared(device: PlannedDevice, data: bytes | None) -> PlannedDevice:
    """Give a device the declaration that `data` encodes, so that a replay gives it the same."""
    try:
        declared = (
            None if data is None else msgspec.msgpack.decode(data, type=device.kind.declared_type)
        )
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadInputError(f"what it declared is not of its declared_type: {error}") from None
    return dataclasses.replace(device, declared=declared, declared_data=data)


def _check_rate(rate_hz: float, timestep_ns: int) -> None:
    if period_ns(rate_hz) < timestep_ns:
        raise BadInputError(
            f"{rate_hz:g} Hz is above the physics rate of {NS_PER_S / timestep_ns:g} Hz; "
            "lower it, or shorten runtime.timestep_s",
            "rate_hz",
        )


def _note_rate(rate_hz: float, timestep_ns: int, builder: ModelBuilder) -> None:
    """Check a rate, and warn if its period is not a whole number of steps."""
    _check_rate(rate_hz, timestep_ns)
    if period_ns(rate_hz) % timestep_ns:
        builder.note(
            f"{rate_hz:g} Hz is off the {format_s(timestep_ns)} grid, so its stamps are up to one "
            "step early; a bridge with stamp: acquisition gives the time of measurement"
        )
