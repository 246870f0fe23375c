"""Action servers. A goal or a cancel is only enqueued, and a result is an output of a step."""

import importlib.util
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from msgspec import structs

from ...core.data.commands import INVALID_GOAL, CancelGoal, GoalStatus
from ...core.data.contracts import DeviceOutput
from ...core.session import Session
from ...errors import InputRefusedError
from ...messages.action_bridge import ActionBridge
from ...messages.wiring import CommandRoute
from .graph_monitor import LOOK_S, steady_timer
from .publishers import ros_class
from .subscriptions import Throttle

MAX_OPEN_GOALS = 1000  # Of one action. They pile up only while time stands.
_RESULTS_KEPT_S = 60
NO_ACTIONS = (
    "trajectories and grippers have topics and no actions, because control_msgs is missing; with a "
    "ROS install, `sudo apt install ros-$ROS_DISTRO-control-msgs`"
)


class _Open(NamedTuple):
    handle: Any
    ended: Any  # An rclpy future, of its last `GoalStatus`.
    episode: int


class _Server:
    """`note` and `flush` are for the thread that has the outputs. All else is the executor's."""

    def __init__(self, node: Any, session: Session, device: str, bridge: ActionBridge) -> None:
        self._node, self._session, self._device, self._bridge = node, session, device, bridge
        above = "".join(bridge.config.topic.rpartition("/")[:2])
        self.name = node.resolve_topic_name(above + bridge.action_name)
        self._open: dict[int, _Open] = {}
        self._number = self._episode = 0
        self._statuses: deque[GoalStatus] = deque()
        self._state: DeviceOutput | None = None  # Only the latest is sent.
        self._is_due = self._is_over = False
        self._report = Throttle(lambda text: node.get_logger().warning(text), 5)
        self._wake = node.create_guard_condition(self._answer)
        self._states = bridge.state_type and node.create_publisher(
            ros_class(bridge.state_type), f"{above}controller_state", 10
        )
        self._serve(bridge.action_types[0])
        if len(bridge.action_types) > 1:
            steady_timer(node, LOOK_S, self._follow_clients)

    def note(self, output: DeviceOutput) -> None:
        if not isinstance(output.sample, GoalStatus):
            if self._open or (self._states and self._states.get_subscription_count()):
                self._state, self._is_due = output, True
        elif output.sample.goal in self._open:
            self._statuses.append(output.sample)
            self._is_due = True

    def flush(self, episode: int, is_over: bool) -> bool:
        is_due = self._is_due or episode != self._episode or is_over
        self._episode, self._is_over, self._is_due = episode, is_over, False
        if is_due:
            self._wake.trigger()
        return is_due

    def _serve(self, type_name: str) -> None:
        from rclpy.action import ActionServer

        self._type, self._kind = type_name, ros_class(type_name)
        self._server = ActionServer(
            self._node,
            self._kind,
            self.name,
            self._execute,
            goal_callback=self._admit,
            handle_accepted_callback=self._accepted,
            cancel_callback=self._cancel,
            result_timeout=_RESULTS_KEPT_S,
        )

    def _follow_clients(self) -> None:
        """A process can hold one type for each name."""
        clients = self._node.get_subscriptions_info_by_topic(f"{self.name}/_action/feedback")
        wanted = {client.topic_type.removesuffix("_FeedbackMessage") for client in clients}
        others = [name for name in self._bridge.action_types if name in wanted - {self._type}]
        if others and self._type not in wanted and not self._open:
            self._server.destroy()
            self._serve(others[0])
            self._node.get_logger().info(f"{self.name} now takes {self._type}")

    def _admit(self, request: Any) -> Any:
        from rclpy.action import GoalResponse
        from rclpy.task import Future

        validator, time_ns = self._session.validator, self._session.time_ns
        # Above the number of any goal of a trace that was played up to here.
        number = self._number = max(self._number, time_ns) + 1
        self._open[number] = _Open(None, Future(), self._session.episode.index)
        try:
            try:
                if self._session.is_replaying or self._is_over:
                    raise InputRefusedError("a trace is being played, or the run has ended")
                if len(self._open) > MAX_OPEN_GOALS:
                    raise InputRefusedError(f"{MAX_OPEN_GOALS} goals are waiting already")
                payload = structs.replace(self._bridge.goal(request, time_ns), goal=number)
            except InputRefusedError as error:
                validator.count_refusal(str(error))
                raise
            validator.enqueue(self._device, payload)
        except InputRefusedError as error:
            del self._open[number]
            self._report(f"rejected a goal on {self.name}: {error}")
            return GoalResponse.REJECT
        return GoalResponse.ACCEPT

    def _accepted(self, handle: Any) -> None:
        """It follows its `_admit` at once."""
        goal = self._open[self._number] = self._open[self._number]._replace(handle=handle)
        handle.ended = goal.ended
        handle.execute()

    def _cancel(self, handle: Any) -> Any:
        from rclpy.action import CancelResponse

        try:
            for number in [number for number, goal in self._open.items() if goal.handle is handle]:
                self._session.validator.enqueue(self._device, CancelGoal(number))
        except InputRefusedError:
            return CancelResponse.REJECT
        return CancelResponse.ACCEPT

    async def _execute(self, handle: Any) -> Any:
        from rclpy.action.server import GoalEvent

        status, result = await handle.ended, self._kind.Result()
        self._bridge.fill_result(result, status)
        if status.state == "canceled":
            if not handle.is_cancel_requested:  # rclpy has no public way to cancel unasked.
                handle._update_state(GoalEvent.CANCEL_GOAL)
            handle.canceled()
        else:
            handle.succeed() if status.state == "succeeded" else handle.abort()
        return result

    def _answer(self) -> None:
        episode, is_over = self._episode, self._is_over  # First, since their outputs came before.
        output, self._state = self._state, None
        if output and self._states:
            self._bridge.fill_state(message := self._states.msg_type(), output)
            self._states.publish(message)
        if output and (goal := self._open.get(output.sample.goal)) and goal.handle:
            self._bridge.fill_feedback(feedback := self._kind.Feedback(), output)
            goal.handle.publish_feedback(feedback)
        while self._statuses:
            if (status := self._statuses.popleft()).state == "accepted":
                earlier = [number for number in self._open if number < status.goal]
                self._abort(earlier, "a later goal was accepted; this one or its result was lost")
            else:
                self._end(status)
        old = [number for number, goal in self._open.items() if goal.episode < episode]
        self._abort(old, "the simulation was reset")
        self._abort(list(self._open) if is_over else [], "the simulation has ended")

    def _abort(self, numbers: Iterable[int], reason: str) -> None:
        for number in numbers:
            self._end(GoalStatus(number, "aborted", reason, INVALID_GOAL))

    def _end(self, status: GoalStatus) -> None:
        if goal := self._open.pop(status.goal, None):
            goal.ended.set_result(status)
            self._node.executor.wake()


class Actions:
    """Those of some bridges. Without `control_msgs` there are none, and it says so once."""

    def __init__(self, node: Any, session: Session, ingress: Sequence[CommandRoute]) -> None:
        bridges = [(i.device, i.bridge) for i in ingress if isinstance(i.bridge, ActionBridge)]
        if bridges and not importlib.util.find_spec("control_msgs"):
            node.get_logger().warning(NO_ACTIONS)
            bridges = []
        self._servers = [_Server(node, session, device, bridge) for device, bridge in bridges]
        self._by_device: dict[str, list[_Server]] = {}
        for (device, _), server in zip(bridges, self._servers, strict=True):
            self._by_device.setdefault(device, []).append(server)
        self._episode = 0

    @property
    def names(self) -> list[str]:
        return [server.name for server in self._servers]

    def note(self, outputs: Iterable[DeviceOutput], episode: int) -> None:
        self._episode = episode
        for output in outputs if self._servers else ():
            for server in self._by_device.get(output.device, ()):
                server.note(output)

    def flush(self, is_over: bool = False) -> bool:
        """Have what was noted sent. Gives whether there was anything."""
        had_any = False
        for server in self._servers:
            had_any |= server.flush(self._episode, is_over)
        return had_any
