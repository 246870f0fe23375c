"""One run at full speed, with its recordings."""

import inspect
import threading
from collections.abc import Callable

from ..core.data.contracts import DeviceOutput
from ..core.frames import SimulationHostFrame
from ..core.instance import SimulationInstance, session_of
from ..core.loop import StepLoop
from ..core.outcome import Outcome
from ..core.plan import SimulationPlan
from ..errors import BadInputError, SimulationError
from ..files.yaml_document import Document
from ..messages.config import read_ros_config
from ..messages.wiring import Wiring
from ..recording.recorder import RecordingPaths, RunRecorder

Controller = Callable[[SimulationInstance, DeviceOutput], object]
_IDLE_CONTROLLER = "the controller was never called: no sensor gave an output in this run"


class HeadlessRun:
    """The step loop on the caller's thread, with its frames recorded."""

    def __init__(
        self,
        plan: SimulationPlan,
        paths: RecordingPaths,
        ros_config: Document | None = None,
        warn: Callable[[str], None] = lambda _: None,
        stop: threading.Event | None = None,
    ) -> None:
        wiring = None
        if ros_config or paths.bag or paths.input_bag:
            wiring = Wiring(plan, ros_config or read_ros_config(None))
        for warning in (*plan.warnings, *(wiring.warnings if wiring else ())):
            warn(warning)
        self.fault: SimulationError | None = None  # That ended `run_to_end`.
        self._has_idle_controller = self.takes_everything = False
        self.instance = SimulationInstance(plan)
        self.session = session_of(self.instance)
        self.loop = StepLoop(self.session, wiring.policy if wiring else None)
        self.session.sensor_worker.has_consumer = lambda device, part: (
            self.takes_everything or bool(paths.bag and wiring and wiring.takes(device, part))
        )
        self.recording = RunRecorder(self.loop, paths, wiring, warn)
        if paths.trace:
            self.loop.listeners.append(self.recording.write_trace)
        if paths.bag and wiring:
            self.loop.listeners.append(
                lambda frame: self.recording.write_bag(frame, wiring.frame_messages(frame))
            )
        try:
            self.recording.open(stop)
            self.loop.begin()
        except BaseException:
            self.recording.abandon()
            raise

    def control_with(self, controller: Controller) -> None:
        def on_frame(frame: SimulationHostFrame) -> None:
            for output in frame.outputs:
                self._has_idle_controller = False
                result = controller(self.instance, output)
                if inspect.iscoroutine(result) or inspect.isgenerator(result):
                    result.close()
                    raise BadInputError("a controller is a plain function, with no async or yield")

        self._has_idle_controller = self.takes_everything = True
        self.loop.listeners.append(on_frame)

    def absences(self) -> list[str]:
        """Give the ways in which the controller has not taken part in the run so far."""
        return [_IDLE_CONTROLLER] if self._has_idle_controller and self.session.time_ns else []

    def run_to_end(self, until_ns: int, stop: threading.Event) -> Outcome:
        """A run that fails is a result. Only bad input and faults of our own are raised."""
        try:
            self.loop.run(until_ns, stop.is_set)
        except SimulationError as fault:
            self.fault = fault
            return self.close(fault)
        except BaseException as error:
            self.close(error)
            raise
        return self.close(stopped=self.session.time_ns < until_ns and not self.loop.finished)

    def close(self, fault: BaseException | str | None = None, stopped: bool = False) -> Outcome:
        try:
            self.loop.end()
        except SimulationError as error:
            if not isinstance(fault, BaseException):  # The first fault is the one to report.
                self.recording.close(error, stopped)
                raise
        return self.recording.close(fault, stopped, self.absences())
