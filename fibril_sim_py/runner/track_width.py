"""Measures the effective track of each `diff_drive`, as one does for a real base: by a spin."""

from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from ..core.data.model_source import Finding
from ..core.data.samples import TwistCommand
from ..core.data.time import NS_PER_S
from ..core.math import rotations
from ..core.physics.lookup import FrameId
from ..core.session import Session
from ..errors import BadInputError, SimulationError
from ..files.yaml_document import Document
from ..manifest.build.read_files import read_model
from ..manifest.loader import build_plan
from ..manifest.parse.manifest import parse_manifest
from ..model.inspection.joint_report import BaseContract

_SPIN_RADPS = 1.0  # As commanded; a skidding base makes less of it.
_SETTLING_NS = _MEASURING_NS = 2 * NS_PER_S
_MIN_TURN_RAD = 0.01


def measure_tracks(document: Document, folder: Path) -> tuple[list[BaseContract], list[Finding]]:
    """A base that cannot be measured gives a finding."""
    bases, findings = [], []
    for index, device in enumerate(parse_manifest(document).devices):
        if device.type != "fibril_sim/diff_drive":
            continue
        try:
            alone = _alone(document, index)
            source = read_model(alone, parse_manifest(alone), folder)
            bases.append(_measured(Session(build_plan(alone, source, None)), device.id))
        except (BadInputError, SimulationError) as error:
            reason = str(error).removeprefix(f"{document.name}: devices[0].")
            findings.append(Finding("warning", f'device "{device.id}" has no track: {reason}'))
    return bases, findings


def _alone(document: Document, index: int) -> Document:
    """The base in open loop, and its robot by itself on a plain floor."""
    data, device = document.data, document.data["devices"][index]
    config = device.get("config", {}) | {"open_loop": True, "command_timeout_s": None}
    config.pop("wheel_separation_m", None)
    alone = {key: data[key] for key in ("version", "package_paths", "physics") if key in data}
    alone["runtime"] = {"timestep_s": data.get("runtime", {}).get("timestep_s")}
    alone["devices"] = [device | {"config": config, "transport": {}}]
    robots = data.get("robots", [])
    if own := [r for r in robots if r["id"] == device.get("robot") or len(robots) == 1]:
        alone["robots"] = [own[0] | {"pose": {}, "pose_spread": {}}]
    else:  # The base is a part of the world.
        alone["model"] = data.get("model", {})
    return Document(document.name, alone, {})


def _measured(session: Session, device_id: str) -> BaseContract:
    base: Any = session.validator.receivers[device_id]
    wheels = base.kinematics.wheels
    lefts = len(session.plan.device(device_id).config.left)
    track_m = fmean(w.y_m for w in wheels[:lefts]) - fmean(w.y_m for w in wheels[lefts:])
    overstated = _overstatement(session, device_id) if base.kinematics.skids else 1.0
    return BaseContract(device_id, fmean(w.radius_m for w in wheels), track_m, track_m * overstated)


def _overstatement(session: Session, device_id: str) -> float:
    """The turn that the wheels tell of, over the true one."""
    base: Any = session.validator.receivers[device_id]
    world, model = session.world, session.plan.model
    root = FrameId(int(model.body_rootid[model.jnt_bodyid[base.wheels[0].joint.id]]))
    wheels = [servo.joint.qpos for servo in base.wheels]
    session.validator.enqueue(device_id, TwistCommand(wz_radps=_SPIN_RADPS), None, None)
    while world.time_ns < _SETTLING_NS:
        session.step()
    start_rad, true_rad = world.qpos[wheels], 0.0
    while world.time_ns < _SETTLING_NS + _MEASURING_NS:
        session.step()
        _, _, yaw_radps = rotations.rotate(world.pose(root).quat_wxyz, world.velocity(root)[1])
        true_rad += yaw_radps * model.opt.timestep
    if true_rad < _MIN_TURN_RAD:
        raise BadInputError("it does not turn; its wheels have too little effort, or no ground")
    told_rad: float = base.kinematics.motion(world.qpos[wheels] - start_rad, np.empty(0))[2]
    return told_rad / true_rad
