"""Serves `~/pause`, `~/play`, `~/step` and `~/reset`. Each answers once its work is done."""

from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import CallbackGroup, MutuallyExclusiveCallbackGroup
from rclpy.executors import await_or_execute
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.task import Future
from std_srvs.srv import Trigger

from ...core.data.time import format_s
from ...messages.channel import DEFAULT_DEPTH
from ...runtime.host import HostThread

# ROS's default keeps ten requests, and drops the others unanswered.
SERVICE_QOS = QoSProfile(depth=DEFAULT_DEPTH)


class Stepper:
    """Steps the host without blocking the executor. Services in `group` run one at a time."""

    def __init__(self, node: Node, host: HostThread) -> None:
        self.group = MutuallyExclusiveCallbackGroup()
        self._node = node
        self._host = host

    async def step(self, count: int = 1) -> None:
        if count > 0:
            steps = self._host.begin_steps(count)
            ended = Future()
            executor = self._node.executor
            steps.add_done_callback(lambda _: executor.create_task(ended.set_result, None))
            await ended
            steps.result()


def add_trigger_services(node: Node, host: HostThread, stepper: Stepper) -> None:
    def add(
        name: str, action: Callable[[], Any], done: str, group: CallbackGroup | None = None
    ) -> None:
        async def answer(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            try:
                await await_or_execute(action)
            except RuntimeError as error:
                response.message = str(error)
            else:
                response.success = True
                response.message = f"{done} {format_s(host.session.time_ns)}"
            return response

        options = {"qos_profile": SERVICE_QOS, "callback_group": group}
        node.create_service(Trigger, f"~/{name}", answer, **options)

    add("pause", host.pause, "paused at")
    add("play", host.play, "playing from")
    add("step", stepper.step, "stepped to", stepper.group)
    add("reset", host.reset, "a new episode has begun; /clock runs on from")
