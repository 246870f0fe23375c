"""The `fibril_sim/coupling` device holds one body to another, until it is told to let go."""

import mujoco

from ...core.data.commands import COUPLING_COMMAND, CouplingCommand
from ...core.data.config import Config, Name
from ...core.data.samples import CONTACT, ContactSample
from ...core.math import rotations
from ...core.physics.lookup import FrameId, has_dofs
from ...core.physics.world_view import Controls
from ...core.plugin.device import Device, DeviceContext
from ...core.plugin.model_builder import ModelBuilder
from ...errors import BadInputError


class CouplingConfig(Config, frozen=True, kw_only=True):
    """Names the two bodies, and says whether they are attached at the start."""

    body: Name
    other: Name
    attached: bool = True


class Coupling(Device):
    """Welds two bodies in the pose that they have as it closes, and reports each change."""

    config_type = CouplingConfig
    declared_type = str
    inputs = (COUPLING_COMMAND,)
    outputs = (CONTACT,)

    @classmethod
    def declare(cls, config: CouplingConfig, builder: ModelBuilder) -> str:
        model = builder.model
        bodies = builder.names.body(config.body, "body"), builder.names.body(config.other, "other")
        if bodies[0] == bodies[1] or not any(has_dofs(model, body) for body in bodies):
            raise BadInputError("these two cannot move against each other", "other")
        weld = builder.spec.add_equality(
            name=builder.name("weld"),
            type=mujoco.mjtEq.mjEQ_WELD,
            objtype=mujoco.mjtObj.mjOBJ_BODY,
            name1=model.body(bodies[0]).name,
            name2=model.body(bodies[1]).name,
            active=False,
            solref=(max(0.004, 2 * model.opt.timestep), 1),
            solimp=(0.999, 0.9999, 0.001, 0.5, 2),
        )
        # These are the anchor, the relative position and rotation, and the scale of the torque.
        weld.data[:11] = (0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1)
        return builder.name("weld")

    def __init__(self, config: CouplingConfig, context: DeviceContext) -> None:
        self._weld: str = context.declared
        self._frames = [FrameId(context.names.body(name)) for name in (config.body, config.other)]
        self._world = context.world
        self._emit = context.emit
        self._is_wanted = config.attached
        self._pose: rotations.Transform | None = None

    def receive(self, payload: CouplingCommand, time_ns: int, scripted: bool) -> None:
        self._is_wanted = payload.attached

    def actuate(self, controls: Controls, time_ns: int) -> None:
        is_held = self._is_wanted and all(map(self._world.is_there, self._frames))
        if is_held != (self._pose is not None):
            self._pose = (
                rotations.between(*map(self._world.pose, self._frames)) if is_held else None
            )
            self._emit(ContactSample(is_held))
        controls.set_weld(self._weld, self._pose)
