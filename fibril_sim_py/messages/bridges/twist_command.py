"""Converts `cmd_vel`, stamped or not, to a `TwistCommand`."""

import math
from typing import Any, Literal

from ...core.data.samples import TWIST_COMMAND, TwistCommand
from ...errors import InputRefusedError
from ..bridge import BridgeConfig, InputBridge

_PLAIN = "geometry_msgs/msg/Twist"
_STAMPED = "geometry_msgs/msg/TwistStamped"


class TwistCommandConfig(BridgeConfig, frozen=True, kw_only=True):
    """Chooses `Twist` or `TwistStamped`. With `stamped: auto`, it follows the publisher's type."""

    stamped: bool | Literal["auto"] = "auto"


class TwistCommandBridge(InputBridge):
    """Takes a base's velocity in the plane: linear x and y, and angular z."""

    config_type = TwistCommandConfig
    contract = TWIST_COMMAND
    default_topic = "cmd_vel"

    def __init__(self, config: TwistCommandConfig, device_config: Any) -> None:
        super().__init__(config, device_config)
        choices = {"auto": (_PLAIN, _STAMPED), False: (_PLAIN,), True: (_STAMPED,)}
        self.message_types = choices[config.stamped]

    def convert(self, message: Any) -> TwistCommand:
        """Convert a twist. Any stamp is ignored.

        The command's timeout counts from its commit, in simulated time.
        """
        twist = getattr(message, "twist", message)
        linear = twist.linear
        angular = twist.angular
        if not math.isfinite(linear.z + angular.x + angular.y):
            raise InputRefusedError("a twist holds NaN or inf")
        return TwistCommand(linear.x, linear.y, angular.z)
