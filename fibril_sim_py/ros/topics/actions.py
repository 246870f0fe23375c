"""Serves ROS actions. A goal or a cancel is only enqueued, and a result is an output of a step."""

import importlib.util
from collections import deque
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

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

if TYPE_CHECKING:
    from rclpy.action import CancelResponse, GoalResponse
    from rclpy.action.server import ServerGoalHandle
    from rclpy.node import Node
    from rclpy.task import Future

MAX_OPEN_GOALS = 1000  # This is for each action. Goals pile up only while time stands still.
_RESULTS_KEPT_S = 60
NO_ACTIONS = (
    "trajectories and grippers have topics and no actions, because control_msgs is missing; with a "
    "ROS install, `sudo apt install ros-$ROS_DISTRO-control-msgs`"
)


class _OpenGoal(NamedTuple):
    """Tracks a goal that has been admitted and has no result yet."""

    handle: "ServerGoalHandle | None"
    ended: "Future"  # Its result is the goal's last `GoalStatus`.
    episode: int


class _Server:
    """Serves the action of one bridge.

    `note` and `flush` are for the thread that has the outputs. All else runs on the executor's.
    """

    def __init__(self, node: "Node", session: Session, device: str, bridge: ActionBridge) -> None:
        self._node = node
        self._session = session
        self._device = device
        self._bridge = bridge
        prefix = "".join(bridge.config.topic.rpartition("/")[:2])
        self.name = node.resolve_topic_name(prefix + bridge.action_name)
        self._open_goals: dict[int, _OpenGoal] = {}
        self._last_number = 0
        self._episode = 0
        self._statuses: deque[GoalStatus] = deque()
        self._latest_state: DeviceOutput | None = None  # Only the latest is sent.
        self._is_due = False
        self._is_over = False
        self._report = Throttle(lambda text: node.get_logger().warning(text), 5)
        self._wake = node.create_guard_condition(self._send_pending)
        self._state_publisher = bridge.state_type and node.create_publisher(
            ros_class(bridge.state_type), f"{prefix}controller_state", 10
        )
        self._serve(bridge.action_types[0])
        if len(bridge.action_types) > 1:
            steady_timer(node, LOOK_S, self._follow_clients)

    def note(self, output: DeviceOutput) -> None:
        """Keep an output for the executor to send, if a goal or a subscriber needs it."""
        if not isinstance(output.sample, GoalStatus):
            if self._open_goals or (
                self._state_publisher and self._state_publisher.get_subscription_count()
            ):
                self._latest_state = output
                self._is_due = True
        elif output.sample.goal in self._open_goals:
            self._statuses.append(output.sample)
            self._is_due = True

    def flush(self, episode: int, is_over: bool) -> bool:
        """Wake the executor if there is anything to send, and tell whether there was."""
        is_due = self._is_due or episode != self._episode or is_over
        self._episode = episode
        self._is_over = is_over
        self._is_due = False
        if is_due:
            self._wake.trigger()
        return is_due

    def _serve(self, type_name: str) -> None:
        from rclpy.action import ActionServer

        self._type = type_name
        self._action_class = ros_class(type_name)
        self._server = ActionServer(
            self._node,
            self._action_class,
            self.name,
            self._execute,
            goal_callback=self._admit,
            handle_accepted_callback=self._accepted,
            cancel_callback=self._cancel,
            result_timeout=_RESULTS_KEPT_S,
        )

    def _follow_clients(self) -> None:
        """Switch to the type that the clients use, since a process has one type for each name."""
        clients = self._node.get_subscriptions_info_by_topic(f"{self.name}/_action/feedback")
        wanted = {client.topic_type.removesuffix("_FeedbackMessage") for client in clients}
        others = [name for name in self._bridge.action_types if name in wanted - {self._type}]
        if others and self._type not in wanted and not self._open_goals:
            self._server.destroy()
            self._serve(others[0])
            self._node.get_logger().info(f"{self.name} now takes {self._type}")

    def _admit(self, request: Any) -> "GoalResponse":
        """Number a goal and enqueue it for the device, or reject it."""
        from rclpy.action import GoalResponse
        from rclpy.task import Future

        validator = self._session.validator
        time_ns = self._session.time_ns
        # The number must exceed that of any goal in a trace that was played up to here.
        number = max(self._last_number, time_ns) + 1
        self._last_number = number
        self._open_goals[number] = _OpenGoal(None, Future(), self._session.episode.index)
        try:
            try:
                if self._session.is_replaying or self._is_over:
                    raise InputRefusedError("a trace is being played, or the run has ended")
                if len(self._open_goals) > MAX_OPEN_GOALS:
                    raise InputRefusedError(f"{MAX_OPEN_GOALS} goals are waiting already")
                payload = structs.replace(self._bridge.goal(request, time_ns), goal=number)
            except InputRefusedError as error:
                validator.count_refusal(str(error))
                raise
            validator.enqueue(self._device, payload)
        except InputRefusedError as error:
            del self._open_goals[number]
            self._report(f"rejected a goal on {self.name}: {error}")
            return GoalResponse.REJECT
        return GoalResponse.ACCEPT

    def _accepted(self, handle: "ServerGoalHandle") -> None:
        """Attach the handle to the latest goal. rclpy calls this right after `_admit`."""
        goal = self._open_goals[self._last_number]._replace(handle=handle)
        self._open_goals[self._last_number] = goal
        handle.ended = goal.ended
        handle.execute()

    def _cancel(self, handle: "ServerGoalHandle") -> "CancelResponse":
        from rclpy.action import CancelResponse

        try:
            numbers = [number for number, goal in self._open_goals.items() if goal.handle is handle]
            for number in numbers:
                self._session.validator.enqueue(self._device, CancelGoal(number))
        except InputRefusedError:
            return CancelResponse.REJECT
        return CancelResponse.ACCEPT

    async def _execute(self, handle: "ServerGoalHandle") -> Any:
        """Wait for the goal's last status, and give the result."""
        from rclpy.action.server import GoalEvent

        status = await handle.ended
        result = self._action_class.Result()
        self._bridge.fill_result(result, status)
        if status.state == "canceled":
            if not handle.is_cancel_requested:  # rclpy has no public way to cancel unasked.
                handle._update_state(GoalEvent.CANCEL_GOAL)
            handle.canceled()
        elif status.state == "succeeded":
            handle.succeed()
        else:
            handle.abort()
        return result

    def _send_pending(self) -> None:
        """Send the noted state, feedback and results, and abort stale goals."""
        # These are read first, since their outputs were noted before they were set.
        episode = self._episode
        is_over = self._is_over
        output = self._latest_state
        self._latest_state = None
        if output and self._state_publisher:
            message = self._state_publisher.msg_type()
            self._bridge.fill_state(message, output)
            self._state_publisher.publish(message)
        goal = self._open_goals.get(output.sample.goal) if output else None
        if output and goal and goal.handle:
            feedback = self._action_class.Feedback()
            self._bridge.fill_feedback(feedback, output)
            goal.handle.publish_feedback(feedback)
        while self._statuses:
            status = self._statuses.popleft()
            if status.state == "accepted":
                earlier = [number for number in self._open_goals if number < status.goal]
                self._abort(earlier, "a later goal was accepted; this one or its result was lost")
            else:
                self._end(status)
        old = [number for number, goal in self._open_goals.items() if goal.episode < episode]
        self._abort(old, "the simulation was reset")
        if is_over:
            self._abort(list(self._open_goals), "the simulation has ended")

    def _abort(self, numbers: Iterable[int], reason: str) -> None:
        for number in numbers:
            self._end(GoalStatus(number, "aborted", reason, INVALID_GOAL))

    def _end(self, status: GoalStatus) -> None:
        if goal := self._open_goals.pop(status.goal, None):
            goal.ended.set_result(status)
            self._node.executor.wake()


class Actions:
    """Serves the actions of all bridges that have one.

    Without `control_msgs` there are no actions, and it warns of that once.
    """

    def __init__(self, node: "Node", session: Session, ingress: Sequence[CommandRoute]) -> None:
        bridges = [
            (route.device, route.bridge)
            for route in ingress
            if isinstance(route.bridge, ActionBridge)
        ]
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
        """Pass outputs to the servers of their devices. Nothing is sent until `flush`."""
        self._episode = episode
        if not self._servers:
            return
        for output in outputs:
            for server in self._by_device.get(output.device, ()):
                server.note(output)

    def flush(self, is_over: bool = False) -> bool:
        """Have the executor send what was noted, and tell whether there was anything."""
        had_any = False
        for server in self._servers:
            had_any |= server.flush(self._episode, is_over)
        return had_any
