"""`~/pause`, `~/play`, `~/step` and `~/reset`, each answering once it is done."""

from collections.abc import Callable
from typing import Any

from rclpy.qos import QoSProfile
from std_srvs.srv import Trigger

from ..core.time import format_s
from ..messages.channel import DEFAULT_DEPTH
from ..runtime.host import HostThread

# ROS's default keeps ten requests, and drops the others unanswered.
SERVICE_QOS = QoSProfile(depth=DEFAULT_DEPTH)


def add_trigger_services(node: Any, host: HostThread) -> None:
    def add(name: str, action: Callable[[], None], done: str) -> None:
        def answer(_: Any, response: Any) -> Any:
            try:
                action()
            except RuntimeError as error:
                response.message = str(error)
            else:
                response.success = True
                response.message = f"{done} {format_s(host.session.time_ns)}"
            return response

        node.create_service(Trigger, f"~/{name}", answer, qos_profile=SERVICE_QOS)

    add("pause", host.pause, "paused at")
    add("play", host.play, "playing from")
    add("step", host.step, "stepped to")
    add("reset", host.reset, "a new episode has begun; /clock runs on from")
