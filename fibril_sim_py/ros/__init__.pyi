from .embedding import DeviceOutputPublisher as DeviceOutputPublisher
from .embedding import InputBridge as InputBridge
from .embedding import OutputBridge as OutputBridge
from .embedding import SessionClockPublisher as SessionClockPublisher
from .embedding import register_standard_ros_bridges as register_standard_ros_bridges
from .topics.subscriptions import (
    create_external_input_subscription as create_external_input_subscription,
)
