"""Rebuilds a trace's plan, with the behaviour and decisions of the release that recorded it."""

from ..core.plan import SimulationPlan
from ..core.plugin.device import Device
from ..core.step_implementation import StepImplementation
from ..core.trace_records import Picker
from ..errors import BadInputError
from ..files.yaml_document import Document, KeyPath
from ..manifest.build.recorded import RecordedBuild
from ..manifest.loader import build_plan
from ..manifest.plugins import DEVICES, is_ours
from ..model.mjcf.containment import check_self_contained
from . import digests
from .reader import Trace

_SCENARIO_KEYS = ("expect", "mission", "events", "stack", "record")
_FIRST_REVISION = 1  # Everything in a trace of version 1 has this revision.


def device_revision(trace: Trace, type_name: str) -> int:
    """Give the behaviour revision with which a type of device was recorded."""
    decisions = trace.archive.decisions
    return (decisions.device_revisions if decisions else {}).get(type_name, _FIRST_REVISION)


def step_revision(trace: Trace) -> int:
    """Give the revision of the step with which a trace was recorded."""
    decisions = trace.archive.decisions
    return decisions.step_revision if decisions else _FIRST_REVISION


def restore_plan(trace: Trace, scenario: Document | None = None) -> SimulationPlan:
    """Rebuild the plan. The keys of a `scenario` that do not change the model replace its own."""
    document = trace.manifest()
    if scenario:
        keys = [key for key in _SCENARIO_KEYS if key in scenario.data]
        data = document.data | {key: scenario.data[key] for key in keys}
        origins: dict[KeyPath, tuple[Document, KeyPath]] = {(k,): (scenario, (k,)) for k in keys}
        document = Document(document.name, data, document.lines, origins)
    archive = trace.archive
    source = trace.archive.model
    texts = [source.world_mjcf, *(robot.mjcf for robot in source.robots.values())]
    if archive.final_mjcf is not None:
        texts.append(archive.final_mjcf)
    try:
        check_self_contained(texts, source.assets)
    except BadInputError as error:
        raise trace.damaged(str(error)) from None
    try:
        plan = build_plan(document, source, trace.provenance.revision, _recorded_build(trace))
    except BadInputError:
        raise
    except (LookupError, ArithmeticError, ValueError) as error:
        raise trace.damaged(f"its devices do not fit its model ({error!r})") from None
    if plan.timestep_ns != trace.timestep_ns or plan.timestep_ns < 1:
        raise trace.damaged("its timestep is not that of its model")
    return plan


def output_pickers(trace: Trace, plan: SimulationPlan) -> dict[str, Picker]:
    """Give, by schema, a function that extracts what the trace's digests covered of an output."""
    if trace.archive.decisions:
        return digests.pickers(plan, trace.archive.decisions.digested)
    from ..compat.v1.digests import pickers

    return pickers(plan)


def _recorded_build(trace: Trace) -> RecordedBuild:
    """Choose the code of the step and of each device that the trace was recorded with."""

    def device_kind(type_name: str) -> type[Device]:
        kind = DEVICES.load(type_name)
        revision = device_revision(trace, type_name)
        if revision == kind.behaviour_revision or not is_ours(type_name):
            return kind
        from ..compat.revisions import earlier_device

        return earlier_device(type_name, revision)

    decisions = trace.archive.decisions
    recorded_build = RecordedBuild()
    if (revision := step_revision(trace)) != StepImplementation().revision:
        from ..compat.revisions import earlier_step

        recorded_build = earlier_step(revision, trace.path)
    declared = decisions.declared if decisions else None
    return recorded_build._replace(
        device_kind=device_kind, final=trace.archive.final, declared=declared, is_recorded=True
    )
