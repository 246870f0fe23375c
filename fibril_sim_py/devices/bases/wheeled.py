"""What wheel odometry needs of a base, at any revision of its behaviour."""

from collections.abc import Sequence
from typing import Any

from ...core.plugin.device import Device


class WheeledBase(Device):
    kinematics: Any  # Its `motion` gives the move that explains the turns of the wheels.
    wheels: Sequence[Any]  # Servos, each with its `joint`.
    steering: Sequence[Any]
