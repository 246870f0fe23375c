"""Makes one run at full speed on the caller's thread, with no ROS."""

import inspect
import threading
from collections.abc import Callable, Mapping
from types import MappingProxyType

from ..core.data.contracts import DeviceOutput
from ..core.data.time import NEVER_NS
from ..core.frames import SimulationHostFrame
from ..core.instance import SimulationInstance, instance_around
from ..core.loop import StepLoop
from ..core.outcome import Outcome
from ..core.plan import SimulationPlan
from ..core.session import NO_CONSUMERS, Connections, Session
from ..errors import BadInputError, SimulationError
from ..files.yaml_document import Document
from ..messages.config import read_ros_config
from ..messages.wiring import Wiring
from ..recording.recorder import RecordingPaths, RunRecorder
from ..trace.tap import TraceTap

Controller = Callable[[SimulationInstance, DeviceOutput], object]
Wanted = Callable[[str, str], bool]
_IDLE_CONTROLLER = "the controller was never called: no sensor gave an output in this run"


def wire_for_bags(
    plan: SimulationPlan, paths: RecordingPaths, ros_config: Document | None, also_wanted: Wanted
) -> tuple[Wiring | None, Connections]:
    """Give the topics of a run with no ROS, if it needs any, and the consumers of its samples."""
    if not (ros_config or paths.bag or paths.input_bag):
        return None, Connections(also_wanted)
    wiring = Wiring(plan, ros_config or read_ros_config(None))
    is_taken = wiring.takes if paths.bag else NO_CONSUMERS.has_consumer
    return wiring, Connections(lambda *asked: is_taken(*asked) or also_wanted(*asked))


class HeadlessRun:
    """Steps a session and records its frames. The `controller` gets each output as it comes.

    A costly sample is made only for a bag, a controller or `also_wanted`, unless
    `makes_every_sample` is set.
    """

    warning = ""
    not_repeatable = ""
    cpu_loads: Mapping[str, float] = MappingProxyType({})

    def __init__(
        self,
        plan: SimulationPlan,
        paths: RecordingPaths,
        ros_config: Document | None = None,
        until_ns: int = NEVER_NS,
        stop: threading.Event | None = None,
        warn: Callable[[str], None] | None = None,
        controller: Controller | None = None,
        makes_every_sample: bool = False,
        also_wanted: Wanted = NO_CONSUMERS.has_consumer,
    ) -> None:
        warn = warn or (lambda text: None)
        wiring, connections = wire_for_bags(plan, paths, ros_config, also_wanted)
        for warning in plan.warnings:
            warn(warning)
        if wiring:
            for warning in wiring.warnings:
                warn(warning)
        self.fault: SimulationError | None = None
        self.session = Session(
            plan, Connections() if controller or makes_every_sample else connections
        )
        self.instance = instance_around(self.session)
        tap = TraceTap(self.session) if paths.trace else None
        self.loop = StepLoop(self.session, wiring.policy if wiring else None, tap)
        self._until_ns = until_ns
        self._stop = stop or threading.Event()
        self._controller = controller
        self._has_idle_controller = controller is not None
        self._recorder = RunRecorder(self.session, paths, wiring, warn)
        self._recorder.record(self.loop, stop)
        if controller:
            self.loop.listeners.append(self._control)

    def run_to_end(self) -> Outcome:
        """Make the run. One that fails is a result: only bad input and our own bugs are raised."""
        try:
            self.loop.run(self._until_ns, self._stop.is_set)
        except SimulationError as fault:
            self.fault = fault
            return self.close(fault)
        except BaseException as error:
            self.close(error)
            raise
        return self.close(stopped=self.session.time_ns < self._until_ns and not self.loop.finished)

    def absences(self) -> list[str]:
        """Give the ways in which the controller has not taken part in the run so far."""
        return [_IDLE_CONTROLLER] if self._has_idle_controller and self.session.time_ns else []

    def close(self, fault: BaseException | str | None = None, stopped: bool = False) -> Outcome:
        """End a run that the caller has stepped, and judge it."""
        return self._recorder.end(self.loop, fault, stopped, self.absences())

    def _control(self, frame: SimulationHostFrame) -> None:
        """Call the controller with each output of a frame."""
        assert self._controller
        for output in frame.outputs:
            self._has_idle_controller = False
            result = self._controller(self.instance, output)
            if inspect.iscoroutine(result) or inspect.isgenerator(result):
                result.close()
                raise BadInputError("a controller is a plain function, with no async or yield")
