"""Puts a manifest's robots into the model, each at its start pose."""

import contextlib
from collections.abc import Callable, Iterable, Iterator

from ...core.data.model_source import ModelSource
from ...core.math import rotations
from ...core.math.rng import stream
from ...core.math.rotations import Transform
from ...errors import BadInputError
from ...files.yaml_document import Document
from ...model.compiler import Compiler
from ...model.compose.composition import Composition, Placement, RobotError
from ..parse.schema import Manifest, RobotEntry


def compose(
    compiler: Compiler,
    manifest: Manifest,
    source: ModelSource,
    robots: Iterable[RobotEntry],
    kind: Callable[..., Composition] = Composition,
    absent: Iterable[str] = (),
) -> Composition:
    """Join the world and some of the manifest's robots into one model."""
    if {robot.id for robot in manifest.robots} != source.robots.keys():
        raise BadInputError("the robots of the manifest are not those of the model")
    placements = {
        r.id: Placement(start_pose(r, manifest.seed), r.base, r.initial_joints, r.friction)
        for r in robots
    }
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
