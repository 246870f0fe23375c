"""Declares what wheel odometry needs of a base, at any revision of its behaviour."""

from collections.abc import Sequence
from typing import Any

from ...core.plugin.device import Device


class WheeledBase(Device):
    """A wheeled base exposes its kinematics, and the servos of its wheels and steering."""

    # Its `forward` (`motion` in compat/v1) gives the move that explains the turns of the wheels.
    kinematics: Any
    wheels: Sequence[Any]  # Servos, each with its `joint`.
    steering: Sequence[Any]
