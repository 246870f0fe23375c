"""Publishes the health of a live run on `/diagnostics`."""

import math
import time
from typing import TYPE_CHECKING, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from ..core.data.commands import GoalStatus
from ..core.data.samples import JointDriveStatus, TwistLimited
from ..core.data.time import NS_PER_S
from ..core.frames import SimulationHostFrame
from ..runtime.host import HostStatus, HostThread
from .topics.subscriptions import Throttle

if TYPE_CHECKING:
    from rclpy.node import Node

PERIOD_S = 1.0


class Health(NamedTuple):
    """Sums up one period of a run, for the dispatcher's listeners."""

    session_time_ns: int
    realtime_factor: float
    host: HostStatus
    problems: list[str]


class Diagnostics:
    """Counts and logs what goes wrong in a run, and publishes a report every `PERIOD_S`."""

    def __init__(self, node: "Node", host: HostThread) -> None:
        self._node = node
        self._host = host
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._report_limit = Throttle(lambda text: node.get_logger().warning(text))
        self._limited = 0
        self._limited_before = 0
        self._missed = 0
        self._lost = 0
        self._time_ns = 0
        self._last_report_s = time.monotonic()
        self._last_report_ns = 0
        self._last_status = host.status()

    def note(self, frame: SimulationHostFrame) -> None:
        """Count and log a frame's limited commands, failed goals and verdicts."""
        self._time_ns = frame.session_time_ns
        for output in frame.outputs:
            sample = output.sample
            if type(sample) is TwistLimited:
                self._limited += 1
                self._report_limit(f'"{output.device}" follows {sample.applied}: {sample.reason}')
            elif type(sample) is JointDriveStatus and sample.reason:
                self._limited += 1
                verb = "stalled short of" if sample.state == "stalled" else sample.state
                self._report_limit(f'"{output.device}" {verb} a target: {sample.reason}')
            elif type(sample) is GoalStatus and sample.has_failed:
                self._limited += 1
                self._report_limit(f'"{output.device}" {sample.state} a goal: {sample.reason}')
        for verdict in frame.verdicts:
            if verdict.met:
                self._node.get_logger().info(str(verdict))
            else:
                self._missed += 1
                self._node.get_logger().error(str(verdict))

    def publish_if_due(self) -> Health | None:
        """Publish a report and give it, or give None if the period has not yet passed."""
        now_s = time.monotonic()
        elapsed_s = now_s - self._last_report_s
        if elapsed_s < PERIOD_S:
            return None
        host = self._host.status()
        now_ns = self._host.session.time_ns
        factor = (now_ns - self._last_report_ns) / NS_PER_S / elapsed_s
        problems = self._problems(host, self._last_status)
        self._last_report_s = now_s
        self._last_report_ns = now_ns
        self._last_status = host
        values = {
            "realtime_factor": f"{factor:.3f}",
            "target_realtime_factor": self._host.settings.realtime_factor,
            "session_time_s": self._time_ns / NS_PER_S,
            "paused": str(host.paused).lower(),
            "lateness_p99_s": f"{host.lateness_p99_s:.6f}",
            "reanchors": host.reanchors,
            "queue_depth": host.queue_depth,
            "queue_capacity": host.queue_capacity,
            "queue_bytes": host.queue_bytes,
            "queue_stalls": host.queue_stalls,
            "refused_inputs": host.refused_inputs,
            "last_refusal": host.last_refusal,
            "lost_inputs": self._lost,
            "limited_commands": self._limited,
            "missed_expectations": self._missed,
        }
        status = DiagnosticStatus(
            level=DiagnosticStatus.WARN if problems else DiagnosticStatus.OK,
            name=f"{self._node.get_name()}: simulation",
            message="; ".join(problems) or ("paused" if host.paused else "running"),
            hardware_id="fibril_sim_py",
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(self._time_ns, NS_PER_S)
        self._publisher.publish(message)
        return Health(self._time_ns, factor, host, problems)

    def _problems(self, host: HostStatus, before: HostStatus) -> list[str]:
        """List what has gone wrong since the last report. A missed expectation stays listed."""
        is_paced = math.isfinite(self._host.settings.realtime_factor)
        was_limited = self._limited > self._limited_before
        self._limited_before = self._limited
        lost_before = self._lost
        self._lost = self._host.session.validator.lost
        checks = {
            "behind real time, so the pace was re-anchored": host.reanchors > before.reanchors,
            "slowed by a full frame queue": is_paced and host.queue_stalls > before.queue_stalls,
            "inputs were refused": host.refused_inputs > before.refused_inputs,
            "inputs were lost on their way": self._lost > lost_before,
            "commands were limited": was_limited,
            "an expectation was missed": self._missed > 0,
        }
        return [problem for problem, is_present in checks.items() if is_present]
