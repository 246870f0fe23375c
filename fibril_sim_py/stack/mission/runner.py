"""Sends the step of the mission that is open, and reports how it gets on.

`expectations/mission_step.py` judges those reports, and so opens the next step.
"""

import contextlib
import hashlib
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from ...core.data.stack_records import MissionEvent
from ...core.step.watch import Watch
from ...expectations.mission_step import MissionStep
from ...messages.interfaces import as_plain_data
from ...ros.supervision import NodeParts
from .answers import Ending, judge_answer
from .peers import Peers, WrongTypeError
from .requests import Request, initial_pose, make_requests

MAX_KEPT_BYTES = 1 << 16  # A larger goal or answer is left out of the trace.
# Nav2 is active long before this, if it knows where it is.
_INITIAL_POSE_AFTER_NS = 5_000_000_000
_STATUSES = {4: "succeeded", 5: "canceled", 6: "aborted"}  # These are from GoalStatus.


class MissionRunner:
    """Follows the session's episode. Call `watch` now and then; `report` takes each event."""

    def __init__(self, parts: NodeParts, report: Callable[[MissionEvent], None]) -> None:
        self._host = parts.host
        self._session = parts.host.session
        self._requests = make_requests(self._session.plan)
        self._peers = Peers(parts.node, parts.command_topics)
        self._report = report
        self._open: Watch | None = None
        self._index = 0
        self._opened_ns = 0
        self._obstacle: str | None = None
        self._is_sent = False
        self._can_send_pose = False
        self._has_sent_pose = False
        self._log = parts.node.get_logger()
        self._cancel: Callable[[], object] | None = None

    def watch(self) -> None:
        """Send the open step once its peer is ready. Nothing is sent while time stands still."""
        steps = (w for w in self._session.episode.evaluator.watches if w.planned.is_step)
        unmet = ((i, w) for i, w in enumerate(steps) if not (w.verdict and w.verdict.met))
        index, step = next(unmet, (0, None))
        if step and step.verdict:
            step = None
        if step is not self._open:
            self._turn_to(index, step)
        if step and self._cancel and getattr(step.expectation, "is_to_be_canceled", False):
            self._cancel()
            self._cancel = None
        is_running = not (self._host.is_idle or self._session.is_replaying)
        if step and is_running and not self._is_sent and index in self._requests:
            self._try_to_send(step, self._requests[index])

    def _turn_to(self, index: int, step: Watch | None) -> None:
        """Give up the last step, whose time is over or whose episode has ended."""
        self._open = step
        self._index = index
        self._opened_ns = self._session.time_ns
        if cancel := self._cancel:
            cancel()
        self._cancel = self._obstacle = None
        self._is_sent = False
        self._peers.forget_states()

    def _try_to_send(self, step: Watch, request: Request) -> None:
        try:
            obstacle = self._peers.obstacle(request)
        except WrongTypeError as error:
            self._is_sent = True
            self._end(step, Ending(False, str(error), "type"))
            return
        last = self._obstacle
        self._obstacle = obstacle
        if obstacle and obstacle != last:
            self._note("waiting", obstacle)
        if obstacle and request.entry.navigate_to:
            self._send_initial_pose(step)
        # A subscriber may learn of a new publisher later than that learns of it, so it gets time.
        if obstacle or (request.entry.publish and last != ""):
            return
        self._is_sent = True
        self._note("began", request.name, fields=as_plain_data(request.message))
        if request.entry.publish:
            self._peers.publisher(request).publish(request.message)
            self._end(step, Ending(True, f"published on {request.name}"))
        elif request.entry.call:
            client = self._peers.client(request.interface, request.name)
            client.call_async(request.message).add_done_callback(
                lambda future: self._end(step, judge_answer(request, future.result(), None))
            )
        else:
            self._send_goal(step, request)

    def _send_initial_pose(self, step: Watch) -> None:
        """Send the true pose once, if Nav2 does not come up, and a localizer waits for one."""
        assert isinstance(step.expectation, MissionStep)
        pose = step.expectation.waits_at
        waited_ns = self._session.time_ns - self._opened_ns
        if self._has_sent_pose or not pose or waited_ns < _INITIAL_POSE_AFTER_NS:
            return
        request = initial_pose(step.planned, pose, self._session.plan.stack.map_frame)
        with contextlib.suppress(WrongTypeError):
            was_ready = self._can_send_pose
            self._can_send_pose = not self._peers.obstacle(request)
            if was_ready and self._can_send_pose:
                self._has_sent_pose = True
                self._peers.publisher(request).publish(request.message)
                self._log.info(f"Nav2 still waits, so the true pose is sent on {request.name}")

    def _send_goal(self, step: Watch, request: Request) -> None:
        send, get_result, cancel = self._peers.action_clients(request)
        session = self._session
        name = f"{session.plan.seed} {session.episode.index} {self._index} {session.time_ns}"
        sending = send.srv_type.Request(goal=request.message)
        sending.goal_id.uuid = np.frombuffer(hashlib.sha256(name.encode()).digest()[:16], np.uint8)
        canceling = cancel.srv_type.Request()
        canceling.goal_info.goal_id = sending.goal_id

        def on_result(future: Any) -> None:
            response = future.result()
            status = _STATUSES.get(response.status, "aborted")
            self._end(step, judge_answer(request, response.result, status))

        def on_answer(future: Any) -> None:
            if future.result().accepted:
                asking = get_result.srv_type.Request(goal_id=sending.goal_id)
                get_result.call_async(asking).add_done_callback(on_result)
            else:
                self._end(step, judge_answer(request, None, "rejected"))

        self._cancel = lambda: cancel.call_async(canceling)
        send.call_async(sending).add_done_callback(on_answer)

    def _end(self, step: Watch, ending: Ending) -> None:
        """Report the end of a step, from any thread, unless that has been given up."""
        if step is self._open and step in self._session.episode.evaluator.watches:
            self._cancel = None
            state = "succeeded" if ending.has_succeeded else "failed"
            self._note(state, ending.text, ending.cause, ending.fields)

    def _note(self, state: Any, text: str, cause: str = "", fields: Any = None) -> None:
        is_kept = fields and len(msgspec.json.encode(fields)) <= MAX_KEPT_BYTES
        kept = fields if is_kept else {}
        self._report(MissionEvent(self._session.steps, self._index, state, text, cause, kept))
