"""`cmd_vel`, stamped or not, as a `TwistCommand`."""

import math
from typing import Any, Literal

from ...core.data.samples import TWIST_COMMAND, TwistCommand
from ...errors import InputRefusedError
from ..bridge import BridgeConfig, InputBridge

_PLAIN, _STAMPED = "geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped"


class TwistCommandConfig(BridgeConfig, frozen=True, kw_only=True):
    stamped: bool | Literal["auto"] = "auto"


class TwistCommandBridge(InputBridge):
    config_type = TwistCommandConfig
    contract = TWIST_COMMAND
    default_topic = "cmd_vel"

    def __init__(self, config: TwistCommandConfig, device_config: Any) -> None:
        super().__init__(config, device_config)
        choices = {"auto": (_PLAIN, _STAMPED), False: (_PLAIN,), True: (_STAMPED,)}
        self.message_types = choices[config.stamped]

    def convert(self, message: Any) -> TwistCommand:
        """A stamp is ignored: the timeout counts from the commit, in simulated time."""
        twist = getattr(message, "twist", message)
        linear, angular = twist.linear, twist.angular
        if not math.isfinite(linear.z + angular.x + angular.y):
            raise InputRefusedError("a twist holds NaN or inf")
        return TwistCommand(linear.x, linear.y, angular.z)
