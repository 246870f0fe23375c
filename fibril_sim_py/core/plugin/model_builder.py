"""What a device may add to the model, once, at load."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import mujoco

from ...errors import BadInputError
from ..data.geodesy import Geodetic
from ..data.model_source import RampLimits, RobotSource
from ..math import rotations
from ..math.rotations import Transform
from ..physics.lookup import INTERNAL, FrameId, NameResolver


def mount_name(device_id: str) -> str:
    """The name of the site at which a device is mounted."""
    return f"{INTERNAL}{device_id}/mount"


@dataclass
class Declarations:
    """What the devices of one plan share while they declare."""

    bodies: list[Any]  # The spec's elements by their id in the model, which any addition clears.
    friction: float | None = None  # The manifest's, for each surface that has none of its own.
    geodetic: Geodetic | None = None
    files: Mapping[str, str] = field(default_factory=dict)  # Those that configs name.
    drivers: dict[int, str] = field(default_factory=dict)  # Device ids, by joint.
    actuators: dict[int, str] = field(default_factory=dict)  # Device ids, by the model's own.
    mocap_poses: dict[str, Transform] = field(default_factory=dict)  # By body name.
    notes: list[str] = field(default_factory=list)
    posed: Any = None


class ModelBuilder:
    """Handed to `Device.declare`, which adds its own elements to `spec`.

    `model` and `names` describe the model as it was compiled before any device added to it.
    """

    def __init__(
        self,
        spec: Any,
        names: NameResolver,
        device_id: str,
        robot: RobotSource | None,
        declarations: Declarations,
    ) -> None:
        self.spec, self.model, self.names, self.device_id = spec, names.model, names, device_id
        self._robot, self._declarations = robot, declarations

    @property
    def is_imported(self) -> bool:
        """Whether the robot comes from URDF, SDF or USD, and so was not tuned for MuJoCo."""
        return self._robot is not None and self._robot.format != "mjcf"

    @property
    def _posed(self) -> Any:
        """Data with the poses that the model is drawn in. It is shared, so only read it."""
        shared = self._declarations
        if shared.posed is None:
            shared.posed = mujoco.MjData(self.model)
            mujoco.mj_kinematics(self.model, shared.posed)
            mujoco.mj_comPos(self.model, shared.posed)
        return shared.posed

    @property
    def given_friction(self) -> float | None:
        return self._declarations.friction

    @property
    def geodetic(self) -> Geodetic | None:
        return self._declarations.geodetic

    def text_of(self, file: str) -> str:
        """Of a file that the config names, under one of the device's `file_keys`."""
        return self._declarations.files[file]

    def name(self, label: str) -> str:
        """A name for an added element that no other has."""
        return f"{INTERNAL}{self.device_id}/{label}"

    def spec_body(self, index: int) -> Any:
        """The element of `spec` for a body of `model`, which may have no name."""
        return self._declarations.bodies[index]

    def spec_geom(self, index: int) -> Any:
        body = self.model.geom_bodyid[index]  # To list all geoms takes time in their square.
        return self.spec_body(body).geoms[index - self.model.body_geomadr[body]]

    def note(self, message: str) -> None:
        """Say something to the user, once, at load."""
        self._declarations.notes.append(f'device "{self.device_id}": {message}')

    def velocity_limit(self, joint: str) -> float | None:
        return self._robot.velocity_limits.get(joint) if self._robot else None

    def ramp_limits(self, joint: str) -> RampLimits | None:
        return self._robot.ramp_limits.get(joint) if self._robot else None

    def claim(self, joint: str, key: str | None = None) -> None:
        """Become the one device that drives a joint."""
        index, drivers = self.names.joint(joint, key).id, self._declarations.drivers
        if index in drivers:
            raise BadInputError(f'joint "{joint}" is already driven by "{drivers[index]}"', key)
        drivers[index] = self.device_id

    def claim_actuator(self, index: int, key: str | None = None) -> None:
        """Become the one device that commands an actuator of the model's own."""
        if (
            owner := self._declarations.actuators.setdefault(index, self.device_id)
        ) != self.device_id:
            name = self.model.actuator(index).name.removeprefix(self.names.prefix)
            raise BadInputError(f'actuator "{name}" is already commanded by "{owner}"', key)

    def place_mocap(self, body: str, pose: Transform) -> None:
        """Become the one device that moves a mocap body, and give its initial pose."""
        if body in self._declarations.mocap_poses:
            raise BadInputError(f'another device already moves "{body}"', "body")
        self._declarations.mocap_poses[body] = pose

    def mount(self, frame: FrameId | str, offset: Transform | None = None) -> None:
        """Add the site that becomes `context.frame`. A `SensorConfig` does this by itself."""
        pose = offset or Transform()
        if isinstance(frame, str) and frame in self._declarations.mocap_poses:
            body = self.spec.body(frame)  # It may be one that a device has added.
        else:
            at = self.names.frame(frame, "frame") if isinstance(frame, str) else FrameId(*frame)
            body = self.spec_body(at.body)
            if at.site != -1:
                place = self.model.site(at.site) if at.site >= 0 else self.model.geom(at.geom)
                pose = Transform(rotations.vec3(place.pos), rotations.quat(place.quat)) @ pose
        name = mount_name(self.device_id)
        body.add_site(name=name, pos=pose.xyz_m, quat=pose.quat_wxyz, rgba=(0, 0, 0, 0))
