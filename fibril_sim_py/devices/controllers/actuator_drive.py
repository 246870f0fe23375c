"""`fibril_sim/actuator_drive`: sets the controls of a model's own actuators, whatever they move."""

from ...core.data.commands import ACTUATOR_COMMAND, ActuatorCommand
from ...core.data.config import Config, Names, Positive
from ...core.data.time import NEVER_NS, to_ns
from ...core.physics.world_view import Controls
from ...core.plugin.device import Device, DeviceContext
from ...core.plugin.model_builder import ModelBuilder
from ...errors import BadInputError, InputRefusedError, unknown

_LARGEST = 1e9  # MuJoCo takes ten times as much for a blow-up.


class ActuatorDriveConfig(Config, frozen=True, kw_only=True):
    actuators: Names
    command_timeout_s: Positive | None = None


class ActuatorDrive(Device):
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
        return ids

    def __init__(self, config: ActuatorDriveConfig, context: DeviceContext) -> None:
        self.driven_actuators = context.declared
        places = context.model.actuator_ctrladr[list(context.declared)].tolist()
        self._places: dict[str, int] = dict(zip(config.actuators, places, strict=True))
        self._waiting: dict[str, float] = {}
        self._timeout_ns, self._expires_ns = to_ns(config.command_timeout_s or 0), NEVER_NS

    def check(self, payload: ActuatorCommand, scripted: bool) -> None:
        for name, value in payload.controls.items():
            if name not in self._places:
                raise InputRefusedError(unknown("actuator", name, self._places))
            if not abs(value) <= _LARGEST:
                raise InputRefusedError(f'the control of "{name}" is {value}')

    def receive(self, payload: ActuatorCommand, time_ns: int, scripted: bool) -> None:
        self._waiting |= payload.controls
        held = scripted or not self._timeout_ns
        self._expires_ns = NEVER_NS if held else time_ns + self._timeout_ns

    def actuate(self, controls: Controls, time_ns: int) -> None:
        if time_ns >= self._expires_ns:
            self._waiting, self._expires_ns = dict.fromkeys(self._places, 0.0), NEVER_NS
        while self._waiting:
            name, value = self._waiting.popitem()
            controls.ctrl[self._places[name]] = value
