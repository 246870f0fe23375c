"""Holds a model as text and assets, once its files have been read."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from ..math.rotations import Vec3
from .geodesy import Geodetic


class Finding(Struct, frozen=True):
    """Reports something about a model that its author should know."""

    severity: Literal["info", "warning", "error"]
    message: str


class RampLimits(Struct, frozen=True):
    """Limits a joint's acceleration, deceleration and jerk, in SI units."""

    acceleration: float | None
    deceleration: float | None
    jerk: float | None


class RobotSource(Struct, frozen=True, kw_only=True):
    """Holds one robot as self-contained MJCF, and the data that MJCF cannot express."""

    format: Literal["mjcf", "urdf", "usd", "sdf"]
    mjcf: str
    urdf: str | None = None
    velocity_limits: Mapping[str, float] = {}
    ramp_limits: Mapping[str, RampLimits] = {}
    joint_frame_axes: Mapping[str, Vec3] = {}  # Where the joint frame is not the child's frame.
    initial_positions: Mapping[str, float] = {}  # By joint.
    initial_controls: Mapping[str, float] = {}  # By actuator.
    findings: tuple[Finding, ...] = ()
    tags_hash: str = ""  # It covers the sensors, plugins and other tags that an import copies.


class ModelSource(Struct, frozen=True, kw_only=True):
    """Holds the expanded model, which refers to no file but those in `assets`."""

    world_mjcf: str
    robots: Mapping[str, RobotSource] = {}
    assets: Mapping[str, bytes] = {}
    findings: tuple[Finding, ...] = ()  # These concern the world.
    geodetic: Geodetic | None = None  # The place that the world's file gives.
    objects: Mapping[str, RobotSource] = {}  # By the path that the manifest gives.
    device_files: Mapping[str, str] = {}  # Texts, by the name that a config gives them.
    tags_hash: str = ""  # It is that of the world.


class FinalModel(Struct, frozen=True):
    """Holds the model with all that the devices added, and its initial MjData arrays."""

    mjcf: str
    start: Mapping[str, bytes]
