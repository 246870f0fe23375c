"""Owns a host and its server, apart from any ROS executor."""

import math
from collections.abc import Callable, Iterable
from typing import Any, Self, TypeVar

from ..core.contracts import ExternalInput, ExternalInputContract
from ..core.errors import BadInputError
from ..core.frames import HostedInstance, SimulationHostFrame
from ..core.plan import SimulationPlan
from ..core.time import NEVER_NS, duration_to_ns
from .host import HostSettings, SimulationHost

T = TypeVar("T")


def host_settings(
    plan: SimulationPlan, realtime_factor: float | None, duration_s: float | None
) -> HostSettings:
    if realtime_factor is None:
        is_paced = plan.runtime.mode == "realtime_paced"
        realtime_factor = plan.runtime.realtime_factor if is_paced else math.inf
    if not realtime_factor > 0:
        raise BadInputError(f"realtime_factor must be above 0, not {realtime_factor}")
    if duration_s is None:
        return HostSettings(realtime_factor, stop_ns=NEVER_NS)
    stop_ns = duration_to_ns(duration_s, "duration_s")
    plan.check_duration(duration_s)
    return HostSettings(realtime_factor, stop_ns=stop_ns)


class SimulationRuntime:
    """A live simulation. Use it in a `with` block, and `start` it when ready for its frames.

    Frames must be taken, or the simulation waits for room; where only IPC drivers listen, pass
    `keep_frames=False`.
    """

    def __init__(
        self,
        plan: SimulationPlan,
        *,
        realtime_factor: float | None = None,
        start_paused: bool = False,
        duration_s: float | None = None,
        keep_frames: bool = True,
    ) -> None:
        settings = host_settings(plan, realtime_factor, duration_s)
        settings = settings._replace(start_paused=start_paused, keep_frames=keep_frames)
        self._open(HostedInstance(plan), settings)

    def _open(self, instance: HostedInstance, settings: HostSettings) -> None:
        self._instance, self._host = instance, SimulationHost(instance, settings)
        self._server, self._fault_was_raised = None, False
        if name := instance.plan.runtime.server_name:
            from ..ipc.server import HostServer

            self._server = HostServer(name, instance)
            self._host._listeners.append(self._server.publish_frame)
        self._host._thread.start()

    @property
    def plan(self) -> SimulationPlan:
        return self._instance.plan

    @property
    def host(self) -> SimulationHost:
        return self._host

    @property
    def session_time_ns(self) -> int:
        return self._instance.session_time_ns

    @property
    def finished(self) -> bool:
        """Whether the host has ended, and every frame and any fault has been taken."""
        queue = self._host._queue
        return (
            queue.closed and not queue.frames and (self._fault_was_raised or not self._host._fault)
        )

    def start(self) -> None:
        self._host._started = True
        self._host._wake.set()

    def stop(self) -> None:
        """End the host and the server. Frames that are still queued can be taken afterwards."""
        self._host._stopping = True
        self._host._wake.set()
        self._host._thread.join()
        if self._server:
            self._server.close()

    def enqueue(
        self,
        device: str,
        payload: object,
        schema: str | ExternalInputContract[Any] | None = None,
        *,
        due_time_ns: int | None = None,
    ) -> None:
        """As `SimulationInstance.enqueue`."""
        self._instance.enqueue(device, payload, schema, due_time_ns=due_time_ns)

    def enqueue_stream(self, inputs: Iterable[ExternalInput]) -> None:
        """As `SimulationInstance.enqueue_stream`."""
        self._instance.enqueue_stream(inputs)

    def take_frames(self, timeout_s: float | None = None) -> tuple[SimulationHostFrame, ...]:
        """Wait for frames and take them all. After the last one, raises any fault of the host."""
        was_closed = self._host._queue.closed
        frames = self._host._queue.take(timeout_s)
        if was_closed and not frames:
            self._raise_fault()
        return frames

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self.stop()
        if error_type is None and not self._fault_was_raised:
            self._raise_fault()

    def _raise_fault(self) -> None:
        if fault := self._host._fault:
            self._fault_was_raised = True
            raise fault


class FrontEndRuntime(SimulationRuntime):
    """A runtime with the handles that our node and test plugin need, and users do not."""

    def __init__(self, instance: HostedInstance, settings: HostSettings) -> None:
        self._open(instance, settings)
        self.instance, self.settings, self.server = instance, settings, self._server

    @property
    def is_started(self) -> bool:
        return self._host._started

    def add_listener(self, listener: Callable[[SimulationHostFrame], None]) -> None:
        """Have each frame shown to a function on the host's thread, before it is queued."""
        self._host._listeners.append(listener)

    def call(self, function: Callable[[], T]) -> T:
        """Run a function between two steps, where it may read the instance."""
        return self._host._call(function)

    def run_until(self, condition: Callable[[], bool]) -> None:
        self._host._run_until(condition)
