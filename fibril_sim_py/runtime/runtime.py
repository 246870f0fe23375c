"""Defines the public interface of a live simulation, which needs no ROS executor."""

from typing import Self

from ..core.frames import SimulationHostFrame
from ..core.instance import SimulationBase
from ..core.loop import StepLoop
from ..core.plan import SimulationPlan
from ..core.session import Connections, Session
from .call_queue import CallQueue
from .host import HostThread
from .settings import host_settings


class SimulationHost:
    """Controls the thread that steps a runtime.

    Each method may be called from any thread, and returns once it has taken effect.
    """

    def __init__(self, thread: HostThread) -> None:
        self._thread = thread

    @property
    def paused(self) -> bool:
        return self._thread.paused

    def pause(self) -> None:
        self._thread.pause()

    def play(self) -> None:
        self._thread.play()

    def step(self, count: int = 1) -> None:
        """Make physics steps, only while paused, and without waiting for the wall clock."""
        self._thread.step(count)

    def reset(self) -> None:
        """Begin a new episode. No time passes, and a paused host stays paused."""
        self._thread.reset()


class SimulationRuntime(SimulationBase):
    """Runs a simulation live. Use it in a `with` block, and `start` it when ready for its frames.

    Frames must be taken, or the simulation waits for room. Where only IPC drivers listen, pass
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
        calls = CallQueue()
        super().__init__(Session(plan, calls.connect(Connections(), plan)))
        self._thread = HostThread(StepLoop(self._session), calls, settings)
        self._host = SimulationHost(self._thread)

    @property
    def host(self) -> SimulationHost:
        return self._host

    @property
    def finished(self) -> bool:
        """Tell whether the host has ended, and every frame and any fault has been taken."""
        return self._thread.finished

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """End the host and the server. Frames that are still queued can be taken afterwards."""
        self._thread.stop()

    def take_frames(self, timeout_s: float | None = None) -> tuple[SimulationHostFrame, ...]:
        """Wait for frames and take them all. After the last one, raise any fault of the host."""
        return self._thread.take_frames(timeout_s)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self.stop()
        if error_type is None:
            self._thread.raise_unseen_fault()


def loop_of(runtime: SimulationRuntime) -> StepLoop:
    """Give a runtime's step loop, for this package's adapters. Change it only between steps."""
    return runtime._thread.loop
