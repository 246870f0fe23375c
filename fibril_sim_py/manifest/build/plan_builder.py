"""Builds a plan from a manifest and its model, and validates it in a trial session."""

import dataclasses
import functools
import hashlib
from pathlib import Path
from types import MappingProxyType
from typing import Any, TypeVar

import msgspec
import mujoco
import numpy as np
from msgspec import structs

from ..._version import VERSION
from ...core.data.config import PeriodicConfig
from ...core.data.contracts import AdmittedInput, encode
from ...core.data.model_source import ModelSource
from ...core.data.provenance import RunProvenance
from ...core.data.time import NS_PER_S, to_ns
from ...core.plan import PlannedDevice, PlannedExpectation, SimulationPlan
from ...core.session import Session
from ...core.step.episode import BindError
from ...errors import BadInputError, InputRefusedError
from ...files.yaml_document import Document, LocatedError
from ...model.compiler import Compiler
from ..parse.manifest import parse_manifest, randomizer_of
from ..parse.schema import DeviceEntry, ExpectEntry, InputEntry, Manifest
from ..parse.validate import convert
from . import platform_info
from .event_factory import EventFactory
from .event_script import script_of, scripted_events
from .expectation_planner import ExpectationPlanner
from .fleet_warnings import folded
from .model_factory import ModelFactory, robot_named
from .object_factory import ObjectFactory
from .place_robots import locating_model_errors
from .recorded import RecordedBuild

T = TypeVar("T", DeviceEntry, ExpectEntry)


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
        source = self._source
        with (
            Compiler(source.assets) as compiler,
            locating_model_errors(self._document, self._manifest),
        ):
            built = ModelFactory(
                self._document,
                self._manifest,
                source,
                self._recorded_build,
                self._randomizer,
                self._object_factory,
                compiler,
            ).model()
        manifest = self._manifest
        self._manifest = structs.replace(manifest, objects=built.objects)
        robot = functools.partial(robot_named, robots=source.robots)
        planner = ExpectationPlanner(self._document, manifest, built.model, robot)
        expectations = planner.expectations(self._randomizer)
        event_factory = EventFactory(
            manifest, source, self._folder, self._object_factory, built.model, built.final
        )
        plan = SimulationPlan(
            provenance=RunProvenance(),
            seed=manifest.seed,
            timestep_ns=round(built.model.opt.timestep * NS_PER_S),
            warnings=folded(built.warnings + compiler.warnings),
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
            planner.check_flexes(expectations)
            self._check_peers(plan)
        script = [self._input(index, entry, trial) for index, entry in enumerate(manifest.inputs)]
        timed, conditional_events = script_of(
            self._document,
            manifest.events,
            event_factory.scripted,
            None if self._recorded_build.final else trial,
        )
        resolved = self._resolved(built.devices, expectations)
        return dataclasses.replace(
            plan,
            provenance=_provenance(resolved, source, revision),
            manifest=encode(resolved),
            script=tuple(sorted(timed + script, key=lambda item: item.due_time_ns)),
            conditional_events=conditional_events,
        )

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
