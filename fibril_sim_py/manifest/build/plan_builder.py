"""Builds a plan from a manifest and its model, and validates it in a trial session."""

import contextlib
import dataclasses
import hashlib
import inspect
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

import msgspec
import mujoco
import numpy as np
from msgspec import structs

from ..._version import VERSION
from ...core.data.config import PeriodicConfig, SensorConfig
from ...core.data.contracts import AdmittedInput, encode
from ...core.data.model_source import FinalModel, ModelSource
from ...core.data.provenance import RunProvenance
from ...core.data.time import NS_PER_S, format_s, period_ns, to_ns
from ...core.math import rotations
from ...core.math.rng import stream
from ...core.math.rotations import Transform
from ...core.physics.lookup import NameResolver
from ...core.plan import PlannedDevice, PlannedExpectation, SimulationPlan
from ...core.plugin.device import Device
from ...core.plugin.model_builder import Declarations, ModelBuilder
from ...core.session import Session
from ...core.step.episode import BindError
from ...errors import BadInputError, InputRefusedError, unknown
from ...files.yaml_document import Document, LocatedError
from ...model.compiler import Compiler
from ...model.compose.composition import Composition, Placement, RobotError, by_id
from ...model.compose.final_mjcf import load_final
from ...model.compose.objects import findings_as_part
from ...model.inspection.joint_report import findings_of
from ..parse.manifest import parse_manifest, randomizer_of
from ..parse.schema import DeviceEntry, ExpectEntry, InputEntry, Manifest, RobotEntry
from ..parse.validate import convert
from ..plugins import is_ours
from . import platform_info
from .event_factory import EventFactory
from .event_script import script_of, scripted_events
from .expectation_planner import ExpectationPlanner
from .object_factory import ObjectFactory
from .place_objects import add_objects
from .recorded import RecordedBuild

T = TypeVar("T", DeviceEntry, ExpectEntry)


def compose(
    compiler: Compiler,
    manifest: Manifest,
    source: ModelSource,
    kind: type[Composition] = Composition,
    absent: Iterable[str] = (),
) -> Composition:
    """Join the world and the robots into one model, with each robot at its start pose."""
    placements = {
        r.id: Placement(start_pose(r, manifest.seed), r.base, r.initial_joints, r.friction)
        for r in manifest.robots
    }
    if placements.keys() != source.robots.keys():
        raise BadInputError("the robots of the manifest are not those of the model")
    return kind(compiler, source, placements, manifest.runtime.timestep_s, manifest.physics, absent)


@contextlib.contextmanager
def locating_model_errors(document: Document, manifest: Manifest) -> Iterator[None]:
    """Locate an error from the block at the robot that it names, or else at the key `model`."""
    with document.at("model"):
        try:
            yield
        except RobotError as error:
            index = [robot.id for robot in manifest.robots].index(error.robot_id)
            with document.at("robots", index):
                raise


def start_pose(robot: RobotEntry, seed: int) -> Transform:
    """Give a robot's pose, with the random offset that its `pose_spread` asks for."""
    pose = robot.pose.transform()
    spread = [*robot.pose_spread.xyz_m, *robot.pose_spread.rpy_rad]
    if not any(spread):
        return pose
    offset = stream(seed, 0, robot.id, "pose_spread").uniform(-1, 1, 6) * spread
    turned = rotations.multiply(pose.quat_wxyz, rotations.from_rpy(offset[3:].tolist()))
    return Transform(rotations.vec3(pose.xyz_m + offset[:3]), turned)


class _CompiledModel(NamedTuple):
    """Holds a compiled model with its devices, its initial state and its warnings."""

    devices: list[PlannedDevice]
    model: mujoco.MjModel
    initial_state: bytes
    final: FinalModel | None
    warnings: list[str]


class PlanBuilder:
    """Compiles a manifest's model, devices, events and expectations into a plan."""

    def __init__(
        self,
        document: Document,
        source: ModelSource,
        recorded_build: RecordedBuild,
        folder: Path | None,
    ) -> None:
        self._document = document
        self._source = source
        self._recorded_build = recorded_build
        self._randomizer = randomizer_of(document)
        self._manifest = parse_manifest(document, self._randomizer)
        self._folder = folder
        self._object_factory = ObjectFactory(source, self._manifest.physics)

    def plan(self, revision: str | None) -> SimulationPlan:
        """Build and check the plan. `revision` is the git commit that its provenance records."""
        manifest = self._manifest
        source = self._source
        with Compiler(source.assets) as compiler, locating_model_errors(self._document, manifest):
            final = self._recorded_build.final
            built = self._restore(compiler, final) if final else self._build(compiler)
        planner = ExpectationPlanner(self._document, manifest, built.model, self._robot)
        expectations = planner.expectations(self._randomizer)
        event_factory = EventFactory(
            manifest, source, self._folder, self._object_factory, built.model, built.final
        )
        plan = SimulationPlan(
            provenance=RunProvenance(),
            seed=manifest.seed,
            timestep_ns=round(built.model.opt.timestep * NS_PER_S),
            warnings=tuple(dict.fromkeys(built.warnings + compiler.warnings)),
            runtime=manifest.runtime,
            devices=tuple(built.devices),
            script=(),
            expectations=(*planner.mission(), *expectations),
            namespaces=MappingProxyType({r.id: r.namespace.strip("/") for r in manifest.robots}),
            manifest=b"",
            source=source,
            final=built.final,
            model=built.model,
            initial_state=built.initial_state,
            step_implementation=self._recorded_build.step_implementation,
            scenario=event_factory,
            conditional_events=(),
            events=scripted_events(manifest.events),
            stack=manifest.stack,
            recorded_topics=tuple("/" + name.lstrip("/") for name in manifest.record),
            members=tuple(entry.id for entry in manifest.objects if entry.group),
            absent=manifest.absent,
            named_poses=MappingProxyType(manifest.named_poses),
            drawn=MappingProxyType(self._randomizer.drawn),
        )
        self._check_lockstep(plan)
        trial = self._trial_session(plan)
        if not self._recorded_build.is_recorded:
            planner.check_goals(trial)
            self._check_peers(plan)
        script = [self._input(index, entry, trial) for index, entry in enumerate(manifest.inputs)]
        timed, conditional_events = script_of(
            self._document, manifest.events, event_factory.scripted, None if final else trial
        )
        resolved = self._resolved(built.devices, expectations)
        return dataclasses.replace(
            plan,
            provenance=_provenance(resolved, source, revision),
            manifest=encode(resolved),
            script=tuple(sorted(timed + script, key=lambda item: item.due_time_ns)),
            conditional_events=conditional_events,
        )

    def _robot(self, named: str | None) -> str | None:
        """Give the id of the robot that an entry names, or else of the only robot, if any."""
        robots = self._source.robots
        if named is not None and named not in robots:
            raise BadInputError(unknown("robot", named, robots), "robot")
        only_robot = next(iter(robots)) if len(robots) == 1 else None
        return named or only_robot

    def _build(self, compiler: Compiler) -> _CompiledModel:
        """Compose and compile the model, with its objects and what its devices declare."""
        manifest = self._manifest
        source = self._source
        composition = compose(
            compiler, manifest, source, self._recorded_build.composition, manifest.absent
        )
        objects = add_objects(
            self._document, manifest, composition, compiler, self._object_factory.spec_of
        )
        self._manifest = structs.replace(manifest, objects=objects)
        shared = Declarations(
            by_id(composition.spec.bodies),
            manifest.physics.friction,
            manifest.model.geodetic or source.geodetic,
            source.device_files,
            switched={entry.id for entry in manifest.devices if entry.active is not None},
        )
        devices = [
            self._declare(index, self._device(index, entry), composition, shared)
            for index, entry in enumerate(manifest.devices)
        ]
        model, state, final = composition.finish(manifest.model.keyframe, shared.mocap_poses)
        findings = [*source.findings, *findings_of(composition.model, source.robots)]
        warnings = [finding.message for finding in findings if finding.severity != "info"]
        warnings += [
            f"{path}: {finding.message}"
            for path, part in source.objects.items()
            for finding in findings_as_part(part)
            if finding.severity != "info"
        ]
        return _CompiledModel(
            devices, model, state, final, warnings + composition.notes + shared.notes
        )

    def _restore(self, compiler: Compiler, final: FinalModel) -> _CompiledModel:
        """Load the model that a trace holds, and what its devices declared.

        The devices declare again only if the trace could not keep a plugin's declaration.
        """
        stored = self._recorded_build.declared
        devices = [self._device(index, entry) for index, entry in enumerate(self._manifest.devices)]
        # One of our own types has no declaration in a trace from before it made one.
        if any(
            _overrides_declare(device.kind)
            and not (
                device.kind.declared_type and (device.id in stored or is_ours(device.type_name))
            )
            for device in devices
        ):
            devices = self._build(compiler).devices
        for index, device in enumerate(devices):
            if device.id in stored and device.kind.declared_type:
                with self._document.at("devices", index):
                    devices[index] = _with_declared(device, stored[device.id])
        model, state = load_final(compiler, final)
        for index, device in enumerate(devices):
            if isinstance(device.config, PeriodicConfig):
                with self._document.at("devices", index, "config"):
                    _check_rate(device.config.rate_hz, round(model.opt.timestep * NS_PER_S))
        return _CompiledModel(devices, model, state, final, [])

    def _device(self, index: int, entry: DeviceEntry) -> PlannedDevice:
        """Load a device's class, and check its config."""
        with self._document.at("devices", index):
            kind = self._recorded_build.device_kind(entry.type)
            robot = self._robot(entry.robot)
        path = ("devices", index, "config")
        config = convert(self._document, path, entry.config, kind.config_type, self._randomizer)
        return PlannedDevice(
            entry.id, entry.type, kind, config, robot, entry.transport, None, None, entry.active
        )

    def _declare(
        self, index: int, device: PlannedDevice, composition: Composition, shared: Declarations
    ) -> PlannedDevice:
        """Let a device add its elements to the model, and give it with what it declared."""
        config = device.config
        source = self._source.robots.get(device.robot or "")
        names = NameResolver(composition.model, device.robot)
        builder = ModelBuilder(composition.spec, names, device.id, source, shared)
        with self._document.at("devices", index, "config"):
            if isinstance(config, PeriodicConfig):
                _note_rate(config.rate_hz, composition.timestep_ns, builder)
            if isinstance(config, SensorConfig):
                builder.mount(config.frame, config.pose.transform() if config.pose else None)
            declared = device.kind.declare(config, builder)
            if device.kind.declared_type:
                return _with_declared(device, encode(declared))
        return dataclasses.replace(device, declared=declared)

    def _trial_session(self, plan: SimulationPlan) -> Session:
        """Make a session that only validates the plan, and locate its errors in the manifest."""
        try:
            return Session(plan)
        except InputRefusedError as error:  # Two active devices clash, or what is absent is needed.
            key = "devices" if "active" in str(error) else "model"
            raise self._document.error((key,), str(error)) from None
        except BindError as error:
            index = [device.id for device in plan.devices].index(error.device_id)
            with self._document.at("devices", index, "config"):
                raise

    def _input(self, index: int, entry: InputEntry, trial: Session) -> AdmittedInput:
        """Encode a scripted input with the first contract of its device that accepts it."""
        with self._document.at("inputs", index):
            contracts = trial.plan.device(entry.device, "device").kind.inputs
            if not contracts:
                raise BadInputError(f'device "{entry.device}" takes no input', "device")
        path = ("inputs", index, "value")
        for contract in contracts:
            try:
                value = convert(
                    self._document, path, entry.value, contract.payload_type, self._randomizer
                )
                data = contract.encode(value)
                break
            except LocatedError:
                if contract is contracts[-1]:
                    raise
        payload = contract.decode(data)
        due_ns = to_ns(entry.at_s)
        item = AdmittedInput(entry.device, contract.schema, payload, due_ns, data, scripted=True)
        try:
            trial.validator.receivers[item.device].check(payload, True)
        except InputRefusedError as error:
            raise self._document.error(path, str(error)) from None
        return item

    def _check_peers(self, plan: SimulationPlan) -> None:
        for index, device in enumerate(plan.devices):
            for key in device.kind.peer_keys:
                peer = plan.device(getattr(device.config, key))
                if device.robot and peer.robot and peer.robot != device.robot:
                    message = f'"{peer.id}" is of robot "{peer.robot}", not of "{device.robot}"'
                    raise self._document.error(("devices", index, "config", key), message)

    def _check_lockstep(self, plan: SimulationPlan) -> None:
        for index, entry in enumerate(plan.runtime.lockstep):
            with self._document.at("runtime", "lockstep", index):
                if not isinstance(plan.device(entry.after, "after").config, PeriodicConfig):
                    raise BadInputError(f'device "{entry.after}" is not a sensor', "after")
                if not plan.device(entry.wait_for, "wait_for").kind.inputs:
                    raise BadInputError(f'device "{entry.wait_for}" takes no input', "wait_for")

    def _resolved(
        self, devices: list[PlannedDevice], expectations: list[PlannedExpectation]
    ) -> Manifest:
        """Give the manifest with all defaults written out, so that new ones cannot change it."""
        manifest = self._manifest

        def filled(entries: tuple[T, ...], planned: list[Any]) -> tuple[T, ...]:
            pairs = zip(entries, planned, strict=True)
            return tuple(structs.replace(e, config=msgspec.to_builtins(p.config)) for e, p in pairs)

        return structs.replace(
            manifest,
            imported=None,  # It names this machine's folders.
            devices=filled(manifest.devices, devices),
            expect=filled(manifest.expect, expectations),
            inputs=tuple(
                structs.replace(
                    entry, value=self._randomizer.settled(("inputs", index, "value"), entry.value)
                )
                for index, entry in enumerate(manifest.inputs)
            ),
        )


def _overrides_declare(kind: type[Device]) -> bool:
    return inspect.getattr_static(kind, "declare") is not inspect.getattr_static(Device, "declare")


def _with_declared(device: PlannedDevice, data: bytes) -> PlannedDevice:
    """Give a device the declaration that `data` encodes, so that a replay gives it the same."""
    try:
        declared = msgspec.msgpack.decode(data, type=device.kind.declared_type)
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


def _provenance(resolved: Manifest, source: ModelSource, revision: str | None) -> RunProvenance:
    """Describe what a run depends on: its model, its manifest, its seed and this machine."""
    # Asset names are hashes of their content. The URDF is left out: it holds this machine's paths.
    robots = {
        name: structs.replace(r, urdf=None, findings=(), tags_hash="")
        for name, r in source.robots.items()
    }
    objects = [entry.mjcf for entry in source.objects.values()]
    return RunProvenance(
        model_hash=hashlib.sha256(encode((source.world_mjcf, robots, *objects))).hexdigest(),
        manifest_hash=hashlib.sha256(encode(structs.replace(resolved, seed=0))).hexdigest(),
        revision=revision,
        seed=resolved.seed,
        platform=platform_info.platform_name(),
        package_version=VERSION,
        mujoco_version=mujoco.__version__,
        numpy_version=np.__version__,
        libc_version=platform_info.libc_version(),
        cpu_features=platform_info.cpu_features(),
    )
