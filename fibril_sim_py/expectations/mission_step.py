"""Judges a step of a mission, by what the stack has answered and by where the robot truly is.

`stack/mission/` does the sending. So a replay, which has only its records, judges alike.
"""

import math

from ..core.data.stack_records import Log, MissionEvent
from ..core.data.time import NS_PER_S, to_ns
from ..core.math.rotations import Transform
from ..core.physics.lookup import FrameId, NameResolver, robot_roots
from ..core.physics.world_view import WorldView
from ..core.plugin.expectation import Expectation, ExpectationContext, Margin
from ..core.plugin.stack_view import NO_STACK, TopicMessage
from ..errors import BadInputError
from .mission_schema import MissionEntry, NavigateTo
from .no_log import is_at_least, quoted
from .topic import MessageSearch

_Result = tuple[bool, str] | None
_MAX_ERRORS_SHOWN = 3
_SPEED_PERIOD_NS = 10_000_000


class MissionStep(Expectation):
    """Is met when its step has ended as it should, in time."""

    config_type = MissionEntry
    needs_stack = True

    def __init__(self, config: MissionEntry, names: NameResolver) -> None:
        self._config = config
        roots = robot_roots(names.model, names.prefix[:-1]) if names.prefix else []
        self._frame = FrameId(roots[0]) if roots else None
        if config.navigate_to and config.navigate_to.frame:
            self._frame = names.origin(config.navigate_to.frame, "navigate_to")
        if config.navigate_to and not self._frame:
            raise BadInputError("say which robot is to go there, as in robot: ID")
        self._search = None
        if config.wait_for:
            self.topics = (config.wait_for.topic,)
            self._search = MessageSearch(config.wait_for)
        self._limit_ns = to_ns(config.within_s or config.wait_s or 0)
        self._began_ns = 0 if config.wait_s else None
        self._elapsed_ns = 0
        self._path_m = 0.0
        self._measured_ns = 0
        self._obstacle = ""
        self._errors: dict[str, Log] = {}  # Each logger's latest, in the order of their first.
        self._margin: Margin | None = None
        self.is_to_be_canceled = False
        self.waits_at: Transform | None = None  # The robot's pose on the map, until it is sent off.

    def begin(self, context: ExpectationContext) -> None:
        self._context = context
        self._timeout_ns = to_ns(context.stack.settings.server_timeout_s)

    def receive(self, message: TopicMessage) -> None:
        assert self._search
        self._search.receive(message)

    def observe(self, world: WorldView) -> _Result:
        context = self._context
        time_ns = world.episode_time_ns
        end = None
        for event in context.stack.mission_events:
            if event.index != context.number:
                continue
            if event.state == "waiting":
                self._obstacle = event.text
            elif event.state == "began":
                self._began_ns = time_ns
            else:
                end = event
        if self._began_ns is None and self._search and context.topics[0] in context.stack.published:
            self._began_ns = time_ns
        self._errors |= {log.name: log for log in context.stack.logs if is_at_least(log, "error")}
        if self._began_ns is not None:
            self._elapsed_ns = time_ns - self._began_ns
            self._measure_path(world)
        elif self._config.navigate_to:
            self.waits_at = self._pose_on_map(world)
        if end:
            return self._conclude(end, world)
        if self._search and self._search.is_over:
            return self._succeed(self._search.account())
        return self._check_time(time_ns)

    def margin_so_far(self) -> Margin | None:
        return self._margin

    def why_undecided(self) -> str:
        if self._search:
            return self._search.account()
        if self._began_ns is not None:
            return f"it had gone on for {self._elapsed_ns / NS_PER_S:g} s"
        return self._obstacle or ("it was not sent" if self._context.stack.is_present else NO_STACK)

    def measures(self) -> dict[str, float]:
        if self._began_ns is None:
            return {}
        path = {"path_m": self._path_m} if self._frame else {}
        return {"duration_s": self._elapsed_ns / NS_PER_S} | path

    def _measure_path(self, world: WorldView) -> None:
        """Integrate the robot's speed, so that a `set_pose` adds nothing."""
        passed_ns = self._elapsed_ns - self._measured_ns
        if self._frame and passed_ns >= _SPEED_PERIOD_NS:
            self._measured_ns = self._elapsed_ns
            if world.is_there(self._frame):
                self._path_m += math.hypot(*world.velocity(self._frame)[0]) * passed_ns / NS_PER_S

    def _check_time(self, time_ns: int) -> _Result:
        if self._began_ns is None:
            if time_ns < self._timeout_ns:
                return None
            waited = f"it could not begin within {self._timeout_ns / NS_PER_S:g} s"
            return self._fail("unready", f"{waited}: {self.why_undecided()}")
        if not self._limit_ns or self._elapsed_ns < self._limit_ns:
            return None
        if self._config.wait_s:
            return True, f"waited for {self._config.wait_s:g} s"
        if self._config.expected_status == "canceled":
            self.is_to_be_canceled = True
            if self._elapsed_ns < self._limit_ns + self._timeout_ns:
                return None
        late = f"it had not ended within {self._config.within_s:g} s"
        return self._fail("late", f"{late}: {self._search.account()}" if self._search else late)

    def _conclude(self, end: MissionEvent, world: WorldView) -> _Result:
        if end.state == "failed":
            return self._fail(end.cause, end.text)
        goal = self._config.navigate_to
        if goal and self._config.expected_status == "succeeded":
            return self._check_arrival(goal, world)
        return self._succeed(end.text)

    def _pose_on_map(self, world: WorldView) -> Transform | None:
        assert self._frame
        if not world.is_there(self._frame):
            return None
        return self._context.stack.settings.map_pose.transform().inverse() @ world.pose(self._frame)

    def _check_arrival(self, goal: NavigateTo, world: WorldView) -> _Result:
        if not (pose := self._pose_on_map(world)):
            return self._fail("elsewhere", "Nav2 says that it has arrived, but the robot is absent")
        distance_m = math.dist(pose.xyz_m[:2], goal.xyz_m[:2])
        place = f"the robot is {distance_m:.3f} m"
        turn_rad = 0.0
        if goal.yaw_rad is not None:
            turn_rad = abs(math.remainder(pose.yaw_rad - goal.yaw_rad, math.tau))
            place += f" and {math.degrees(turn_rad):.1f} deg"
        if distance_m > goal.within_m or turn_rad > goal.within_rad:
            text = f"Nav2 says that it has arrived, but {place} from the goal"
            return self._fail("elsewhere", text)
        return self._succeed(f"{place} from the goal")

    def _succeed(self, text: str) -> _Result:
        if self._config.within_s and not self.is_to_be_canceled:
            self._margin = Margin((self._limit_ns - self._elapsed_ns) / NS_PER_S, "s")
        return True, f"{text}, after {self._elapsed_ns / NS_PER_S:g} s"

    def _fail(self, cause: str, text: str) -> _Result:
        self.cause = (cause,)
        errors = list(self._errors.values())[:_MAX_ERRORS_SHOWN]
        return False, "; ".join([text, *map(quoted, errors)])
