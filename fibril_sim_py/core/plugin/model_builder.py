"""Lets a device add its own elements to the model, once, at load."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import mujoco

from ...errors import BadInputError
from ..data.geodesy import Geodetic
from ..data.model_source import RampLimits, RobotSource
from ..math import rotations
from ..math.rotations import Transform
from ..physics.lookup import INTERNAL, ROTOR_ON, FrameId, NameResolver


def mount_name(device_id: str) -> str:
    """Give the name of the site at which a device is mounted."""
    return f"{INTERNAL}{device_id}/mount"


@dataclass
class Declarations:
    """Holds what the devices of one plan share while they declare."""

    # The spec's bodies by their id in the model. Any addition to the spec clears their own ids.
    bodies: list[mujoco.MjsBody]
    friction: float | None = None  # The manifest's, for each surface that has none of its own.
    geodetic: Geodetic | None = None
    files: Mapping[str, str] = field(default_factory=dict)  # The texts of files that configs name.
    drivers: dict[int, str] = field(default_factory=dict)  # Device ids, by joint.
    actuators: dict[int, str] = field(default_factory=dict)  # Device ids, by the model's actuator.
    mocap_poses: dict[str, Transform] = field(default_factory=dict)  # By body name.
    notes: list[str] = field(default_factory=list)
    switched: set[str] = field(default_factory=set)  # These devices may share joints.
    actuators_elsewhere: int = 0  # How many the whole model has in earlier chunks of a fleet.
    posed: "mujoco.MjData | None" = None


class ModelBuilder:
    """Lets `Device.declare` read the model and add the device's own elements to `spec`.

    `model` and `names` describe the model as it was compiled before any device added to it.
    """

    def __init__(
        self,
        spec: mujoco.MjSpec,
        names: NameResolver,
        device_id: str,
        robot: RobotSource | None,
        declarations: Declarations,
    ) -> None:
        self.spec = spec
        self.model = names.model
        self.names = names
        self.device_id = device_id
        self._robot = robot
        self._declarations = declarations

    @property
    def is_imported(self) -> bool:
        """Tell whether the robot comes from URDF, SDF or USD, and so was not tuned for MuJoCo."""
        return self._robot is not None and self._robot.format != "mjcf"

    @property
    def posed_data(self) -> mujoco.MjData:
        """Give data with the model in its reference pose. It is shared, so only read it."""
        shared = self._declarations
        if shared.posed is None:
            shared.posed = mujoco.MjData(self.model)
            mujoco.mj_kinematics(self.model, shared.posed)
            mujoco.mj_comPos(self.model, shared.posed)
        return shared.posed

    @property
    def given_friction(self) -> float | None:
        """Give the friction that the manifest sets for surfaces without their own, if any."""
        return self._declarations.friction

    @property
    def geodetic(self) -> Geodetic | None:
        return self._declarations.geodetic

    def text_of(self, file: str) -> str:
        """Give the text of a file that the config names under one of the device's `file_keys`."""
        return self._declarations.files[file]

    def name(self, label: str) -> str:
        """Give a unique name for an element that the device adds."""
        return f"{INTERNAL}{self.device_id}/{label}"

    def actuator_id(self, index: int | None = None) -> int:
        """Give the final id of an actuator of `model`, or else of the one that was added last."""
        local = len(self.spec.actuators) - 1 if index is None else index
        return local + self._declarations.actuators_elsewhere

    def spec_body(self, index: int) -> mujoco.MjsBody:
        """Give the element of `spec` for a body of `model`, which may have no name."""
        return self._declarations.bodies[index]

    def spec_geom(self, index: int) -> mujoco.MjsGeom:
        # Listing all of the spec's geoms takes quadratic time.
        body = self.model.geom_bodyid[index]
        return self.spec_body(body).geoms[index - self.model.body_geomadr[body]]

    def note(self, message: str) -> None:
        """Say something to the user, once, at load."""
        self._declarations.notes.append(f'device "{self.device_id}": {message}')

    def velocity_limit(self, joint: str) -> float | None:
        return self._robot.velocity_limits.get(joint) if self._robot else None

    def ramp_limits(self, joint: str) -> RampLimits | None:
        return self._robot.ramp_limits.get(joint) if self._robot else None

    def claim(self, joint: str, key: str | None = None) -> None:
        """Become the one device that drives a joint, or one of those that take turns on it."""
        index = self.names.joint(joint, key).id
        drivers = self._declarations.drivers
        other = drivers.get(index)
        takes_turns = (
            other != self.device_id and {other, self.device_id} <= self._declarations.switched
        )
        if other and not takes_turns:
            hint = "" if other == self.device_id else "; to take turns, give both devices active"
            raise BadInputError(f'joint "{joint}" is already driven by "{other}"{hint}', key)
        drivers[index] = self.device_id

    def add_rotor(self, actuator: str, joint: str, inertia: float) -> None:
        """Add an actuator's inertia to a joint. It is left out while another drive has its turn."""
        self.spec.joint(joint).armature += inertia
        if self.device_id in self._declarations.switched:
            self.spec.add_numeric(name=f"{actuator}{ROTOR_ON}{joint}", data=[inertia], size=1)

    def claim_actuator(self, index: int, key: str | None = None) -> None:
        """Become the one device that commands an actuator of the model's own."""
        owner = self._declarations.actuators.setdefault(index, self.device_id)
        if owner != self.device_id:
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
