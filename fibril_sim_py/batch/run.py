"""One run at full speed, with its recordings."""

import contextlib
import dataclasses
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from ..core.contracts import DeviceOutput
from ..core.errors import SimulationError
from ..core.frames import HostedInstance, SimulationHostFrame
from ..core.instance import SimulationInstance
from ..core.plan import SimulationPlan
from ..manifest.document import Document
from ..messages.config import read_ros_config
from ..messages.wiring import Wiring
from ..runtime.recording import Paths, Recording

Controller = Callable[[SimulationInstance, DeviceOutput], object]


class BatchRun:
    """Steps an instance on the caller's thread, and records its frames."""

    def __init__(
        self,
        plan: SimulationPlan,
        paths: Paths,
        ros_config: Document | None = None,
        warn: Callable[[str], None] = lambda _: None,
        stop: threading.Event | None = None,
    ) -> None:
        wiring = None
        if ros_config or paths.bag or paths.input_bag:
            wiring = Wiring(plan, ros_config or read_ros_config(None))
        for warning in (*plan.warnings, *(wiring.warnings if wiring else ())):
            warn(warning)
        plan = dataclasses.replace(plan, traced=bool(paths.trace))
        self.instance = HostedInstance(plan, wiring.policy if wiring else None)
        self.listeners: list[Callable[[SimulationHostFrame], None]] = []
        self._recording = Recording(paths, wiring)
        self._recording.feed(self.instance, warn)
        self._recording.open(plan, stop)
        self._recording.write(self.instance.frame())

    def control_with(self, controller: Controller) -> None:
        def on_frame(frame: SimulationHostFrame) -> None:
            for output in frame.outputs:
                controller(self.instance, output)

        self.listeners.append(on_frame)

    def step(self) -> None:
        if self.instance.advance():
            self._hand_out()

    def run(self, until_ns: int, stop: threading.Event) -> None:
        advance, world = self.instance.advance, self.instance.world
        while world.time_ns < until_ns:
            if advance():
                self._hand_out()
                if stop.is_set():
                    break

    def close(self, outcome: Any, message: str = "") -> None:
        try:
            self._recording.write(self.instance.frame(with_records=True))
        finally:
            self._recording.close(outcome, message)

    def _hand_out(self) -> None:
        frame = self.instance.frame(self.instance.claim_records(time.monotonic()))
        self._recording.write(frame)
        for listener in self.listeners:
            listener(frame)


class RunResult(NamedTuple):
    outcome: str
    message: str


def run_to_end(run: BatchRun, until_ns: int, stop: threading.Event) -> RunResult:
    """A run that fails is a result. Only bad input and faults of our own are raised."""
    try:
        run.run(until_ns, stop)
    except BaseException as error:
        with contextlib.suppress(SimulationError):  # The first fault is the one to report.
            run.close("failed", str(error))
        if not isinstance(error, SimulationError):
            raise
        return RunResult("failed", str(error))
    missed = "; ".join(str(verdict) for verdict in run.instance.verdicts if not verdict.met)
    is_whole = run.instance.session_time_ns >= until_ns
    result = RunResult("failed" if missed else "completed" if is_whole else "stopped", missed)
    run.close(*result)
    return result
