"""Implements `fibril-sim inspect`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec import structs

from ..errors import BadInputError, counted
from ..files.reading import user_path
from ..manifest.preview import (
    is_model_file,
    is_world_file,
    scene_of_manifest,
    scene_of_robot,
    scene_of_world,
)
from ..migrate.texts import IMPORTED
from ..model.compose.composition import Base
from ..model.inspection.joint_report import BaseContract, JointContract, ModelContract, describe
from ..runner.track_width import measure_tracks
from .options import folders_of, pairs_of
from .terminal import say, still_busy

_FOR_IMPORT = re.compile(r"until `fibril-sim import`|left out: \d+ <(gazebo|ros2_control)> element")


def inspect_model(
    path: Path,
    base: Base | None,
    package_paths: Sequence[Path],
    xacro_args: Sequence[str],
    as_json: bool,
) -> None:
    """Print the bodies, joints, mobile bases and findings of a model or a manifest."""
    path = user_path(path)
    folders = folders_of(package_paths)
    arguments = pairs_of(xacro_args)
    with still_busy(f"loading {path.name}"):
        if is_model_file(path) and is_world_file(path):
            scene = scene_of_world(path, folders, arguments)
        elif is_model_file(path):
            scene = scene_of_robot(path, base, folders, arguments)
        elif xacro_args:
            raise BadInputError("a manifest gives its arguments itself, under robots[].xacro_args")
        else:
            scene = scene_of_manifest(path, base, folders)
        contract = describe(scene.model, scene.data, scene.source.robots, scene.notes)
    contract = structs.replace(contract, findings=[*scene.source.findings, *contract.findings])
    if scene.document:
        bases, findings = measure_tracks(scene.document, path.parent)
        findings = contract.findings + findings
        # An imported manifest has comments that say what became of the elements in these findings.
        if IMPORTED.encode() in path.read_bytes():
            findings = [finding for finding in findings if not _FOR_IMPORT.search(finding.message)]
        contract = structs.replace(contract, bases=bases, findings=findings)
    if as_json:
        say(msgspec.json.format(msgspec.json.encode(contract)).decode())
        return
    say(
        f"{path.name}: {contract.base} base, {contract.dof} degrees of freedom, "
        f"{contract.mass_kg:.6g} kg\n"
    )
    say("\n".join(["world", *_tree_lines(contract)]))
    for measured in contract.bases:
        say(f"\n{_base_text(measured)}")
    say(f"\n{counted(len(contract.findings), 'finding')}")
    for finding in contract.findings:
        say(f"  {finding.severity}: {finding.message}")


def _base_text(base: BaseContract) -> str:
    text = (
        f'device "{base.device}": wheel radius {base.wheel_radius_m:.4g} m, '
        f"track {base.track_m:.4g} m"
    )
    if base.effective_track_m == base.track_m:
        return text
    effective = f"{base.effective_track_m:.3g}"
    return (
        f"{text}, effective track {effective} m\n"
        f"  it skids, so for true wheel odometry set wheel_separation_m: {effective}"
    )


def _axis_text(axis: Sequence[float]) -> str:
    # Adding 0 turns -0.0 into 0.0.
    return " ".join(f"{round(value, 3) + 0:g}" for value in axis)


def _joint_text(joint: JointContract) -> str:
    unit, effort_unit = ("m", "N") if joint.type == "prismatic" else ("rad", "N m")
    local = _axis_text(joint.axis_local)
    world = _axis_text(joint.axis_world)
    parts = [
        f"{joint.name or '(unnamed)'}: {joint.type}",
        f"axis ({local}), in the world ({world})" if joint.type != "spherical" else "",
        f"{joint.limits[0]:.5g} to {joint.limits[1]:.5g} {unit}" if joint.limits else "no limits",
        f"at most {joint.effort_limit:g} {effort_unit}" if joint.effort_limit else "",
        f"at most {joint.velocity_limit:g} {unit}/s" if joint.velocity_limit else "",
        f"at most {joint.acceleration_limit:g} {unit}/s²" if joint.acceleration_limit else "",
        f"at most {joint.jerk_limit:g} {unit}/s³" if joint.jerk_limit else "",
        f"mimics {joint.mimics}" if joint.mimics else "",
    ]
    return "; ".join(filter(None, parts))


def _tree_lines(contract: ModelContract) -> Iterator[str]:
    """Draw the kinematic tree as lines of text, with each body's joints under it."""
    children = defaultdict(list)
    joints = defaultdict(list)
    for body in contract.bodies:
        children[body.parent].append(body)
    for joint in contract.joints:
        joints[joint.child].append(joint)

    def below(parent: str, indent: str) -> Iterator[str]:
        for body in children[parent]:
            branch, trunk = ("└─ ", "   ") if body is children[parent][-1] else ("├─ ", "│  ")
            if body.floating:
                link = ", floating"
            elif joints[body.name]:
                link = ""
            else:
                link = ", fixed"
            yield f"{indent}{branch}{body.name} ({body.mass_kg:.4g} kg{link})"
            bar = "│ " if children[body.name] else "  "
            yield from (f"{indent}{trunk}{bar}{_joint_text(joint)}" for joint in joints[body.name])
            yield from below(body.name, indent + trunk)

    return below("world", "")
