"""All that needs a live ROS 2 graph: the node, its dispatcher, its services and the doctor."""

from typing import TYPE_CHECKING

from .._lazy import exports

if TYPE_CHECKING:
    from ..messages.bridge import InputBridge, OutputBridge
    from .ingress import create_external_input_subscription
    from .library import DeviceOutputPublisher, SessionClockPublisher, register_standard_ros_bridges

__all__ = [
    "DeviceOutputPublisher",
    "InputBridge",
    "OutputBridge",
    "SessionClockPublisher",
    "create_external_input_subscription",
    "register_standard_ros_bridges",
]

__getattr__ = exports(
    __name__,
    {
        "..messages.bridge": "InputBridge OutputBridge",
        ".ingress": "create_external_input_subscription",
        ".library": ("DeviceOutputPublisher SessionClockPublisher register_standard_ros_bridges "),
    },
)
