"""The `fibril_sim/actuator_drive` device sets the controls of a model's own actuators.

The actuators may move anything, and need not be on joints.
"""

from ...core.data.commands import ACTUATOR_COMMAND, ActuatorCommand
from ...core.data.config import Config, Names, Positive
from ...core.data.time import NEVER_NS, expiry_ns, to_ns
from ...core.physics.world_view import Controls
from ...core.plugin.device import Device, DeviceContext
from ...core.plugin.model_builder import ModelBuilder
from ...errors import BadInputError, InputRefusedError, unknown

_LARGEST = 1e9  # MuJoCo takes ten times as much for a blow-up.


class ActuatorDriveConfig(Config, frozen=True, kw_only=True):
    """Sets which of the model's actuators are commanded directly.

    With `command_timeout_s`, their controls go to zero when live commands stop for that long.
    """

    actuators: Names
    command_timeout_s: Positive | None = None


class ActuatorDrive(Device):
    """Writes each commanded value to its actuator's control, unchanged."""

    config_type = ActuatorDriveConfig
    declared_type = tuple[int, ...]
    inputs = (ACTUATOR_COMMAND,)
    looks_while_actuating = False

    @classmethod
    def declare(cls, config: ActuatorDriveConfig, builder: ModelBuilder) -> tuple[int, ...]:
        model = builder.model
        ids = tuple(builder.names.actuator(name, "actuators") for name in config.actuators)
        for name, index in zip(config.actuators, ids, strict=True):
            if (count := model.actuator_ctrlnum[index]) != 1:
                raise BadInputError(f'actuator "{name}" has {count} controls, not 1', "actuators")
            builder.claim_actuator(index, "actuators")
        return tuple(map(builder.actuator_id, ids))

    def __init__(self, config: ActuatorDriveConfig, context: DeviceContext) -> None:
        self.driven_actuators = context.declared
        addresses = context.model.actuator_ctrladr[list(context.declared)].tolist()
        self._addresses: dict[str, int] = dict(zip(config.actuators, addresses, strict=True))
        self._pending: dict[str, float] = {}
        self._timeout_ns = to_ns(config.command_timeout_s or 0)
        self._expires_ns = NEVER_NS

    def check(self, payload: ActuatorCommand, scripted: bool) -> None:
        for name, value in payload.controls.items():
            if name not in self._addresses:
                raise InputRefusedError(unknown("actuator", name, self._addresses))
            if not abs(value) <= _LARGEST:
                raise InputRefusedError(f'the control of "{name}" is {value}')

    def receive(self, payload: ActuatorCommand, time_ns: int, scripted: bool) -> None:
        self._pending |= payload.controls
        self._expires_ns = expiry_ns(time_ns, self._timeout_ns, scripted)

    def actuate(self, controls: Controls, time_ns: int) -> None:
        if time_ns >= self._expires_ns:
            self._pending = dict.fromkeys(self._addresses, 0.0)
            self._expires_ns = NEVER_NS
        while self._pending:
            name, value = self._pending.popitem()
            controls.ctrl[self._addresses[name]] = value
