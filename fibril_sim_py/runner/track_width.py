"""Measures the effective track of each `diff_drive` by spinning it, as one does a real base."""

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

_SPIN_RADPS = 1.0  # The commanded rate. A base that skids turns more slowly.
_SETTLING_NS = _MEASURING_NS = 2 * NS_PER_S
_MIN_TURN_RAD = 0.01


def measure_tracks(document: Document, folder: Path) -> tuple[list[BaseContract], list[Finding]]:
    """Measure each `diff_drive` of a manifest. One that cannot be measured gives a finding."""
    bases = []
    findings = []
    for index, device in enumerate(parse_manifest(document).devices):
        if device.type != "fibril_sim/diff_drive":
            continue
        try:
            alone = _base_alone(document, index)
            source = read_model(alone, parse_manifest(alone), folder)
            bases.append(_measure_base(Session(build_plan(alone, source, None)), device.id))
        except (BadInputError, SimulationError) as error:
            reason = str(error).removeprefix(f"{document.name}: devices[0].")
            findings.append(Finding("warning", f'device "{device.id}" has no track: {reason}'))
    return bases, findings


def _base_alone(document: Document, index: int) -> Document:
    """Give a manifest with only this base, in open loop, and its robot on a plain floor."""
    data = document.data
    device = data["devices"][index]
    config = device.get("config", {}) | {"open_loop": True, "command_timeout_s": None}
    config.pop("wheel_separation_m", None)
    alone = {key: data[key] for key in ("version", "package_paths", "physics") if key in data}
    alone["runtime"] = {"timestep_s": (data.get("runtime") or {}).get("timestep_s")}
    alone["devices"] = [device | {"config": config, "transport": {}, "active": None}]
    robots = data.get("robots") or []
    owners = [robot for robot in robots if robot["id"] == device.get("robot") or len(robots) == 1]
    if owners:
        alone["robots"] = [owners[0] | {"pose": {}, "pose_spread": {}, "absent": False}]
    else:  # The base is a part of the world.
        alone["model"] = data.get("model", {})
    return Document(document.name, alone, {})


def _measure_base(session: Session, device_id: str) -> BaseContract:
    """Give a base's wheel radius, its track, and its effective track."""
    base: Any = session.validator.receivers[device_id]
    wheels = base.kinematics.wheels
    left_count = len(session.plan.device(device_id).config.left)
    left_y_m = fmean(wheel.y_m for wheel in wheels[:left_count])
    right_y_m = fmean(wheel.y_m for wheel in wheels[left_count:])
    track_m = left_y_m - right_y_m
    turn_ratio = _odometry_turn_ratio(session, device_id) if base.kinematics.skids else 1.0
    radius_m = fmean(wheel.radius_m for wheel in wheels)
    return BaseContract(device_id, radius_m, track_m, track_m * turn_ratio)


def _odometry_turn_ratio(session: Session, device_id: str) -> float:
    """Spin the base, and give the turn that its wheels report divided by the true turn."""
    base: Any = session.validator.receivers[device_id]
    world = session.world
    model = session.plan.model
    root = FrameId(int(model.body_rootid[model.jnt_bodyid[base.wheels[0].joint.id]]))
    wheels = [servo.joint.qpos for servo in base.wheels]
    session.validator.enqueue(device_id, TwistCommand(wz_radps=_SPIN_RADPS), None, None)
    while world.time_ns < _SETTLING_NS:
        session.step()
    start_rad = world.qpos[wheels]
    true_rad = 0.0
    while world.time_ns < _SETTLING_NS + _MEASURING_NS:
        session.step()
        _, _, yaw_radps = rotations.rotate(world.pose(root).quat_wxyz, world.velocity(root)[1])
        true_rad += yaw_radps * model.opt.timestep
    if true_rad < _MIN_TURN_RAD:
        raise BadInputError("it does not turn; its wheels have too little effort, or no ground")
    told_rad: float = base.kinematics.forward(world.qpos[wheels] - start_rad, np.empty(0))[2]
    return told_rad / true_rad
