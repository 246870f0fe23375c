"""`fibril_simulation`: a host, a dispatcher and the services, put together on one node."""

import contextlib
import dataclasses
import importlib.util
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from msgspec import structs
from rclpy.executors import SingleThreadedExecutor

from ..core.data.time import duration_to_ns
from ..core.loop import StepLoop
from ..core.outcome import Outcome
from ..core.plan import SimulationPlan
from ..core.session import Session
from ..errors import BadInputError, SimulationError, WriteError, counted, unknown
from ..files.yaml_document import Document
from ..manifest.loader import load_plan
from ..manifest.local_plugins import add_plugins
from ..messages.channel import Channel
from ..messages.config import read_ros_config
from ..messages.wiring import Wiring
from ..recording.recorder import RecordingPaths, RunRecorder
from ..runtime.host import HostThread
from ..runtime.settings import host_settings
from ..stack.sleepers import check_platform
from ..stack.supervisor import StackSupervisor
from .discovery import DiscoveryProbe
from .dispatcher import Dispatcher
from .parameters import NodeOptions
from .services.control import Stepper, add_trigger_services
from .topics.event_topics import add_event_topics
from .topics.subscriptions import CommandSubscription

if TYPE_CHECKING:
    from ..trace.replayer import Replay, ReplayPlan, ReplayResult

_FAREWELL_S = 1.0
_LAST_TURNS = 50


class SimulationNode:
    """Give it an rclpy node, enter it, and `run`."""

    def __init__(
        self,
        node: Any,
        options: NodeOptions,
        stop: threading.Event,
        plan: SimulationPlan | None = None,
        ros_config: Document | None = None,
    ) -> None:
        self.node, self._options, self._stop = node, options, stop
        self._executor = SingleThreadedExecutor(context=node.context)
        self._exits = contextlib.ExitStack()
        self._executor_fault: BaseException | None = None
        self._probe: DiscoveryProbe | None = None
        self._absences: list[str] = []
        self._spinning, self._stack_is_up = True, False
        self.failure = ""  # Why the run counts as failed, where nothing here can tell.
        self.outcome: Outcome | None = None
        self.may_start: Callable[[], bool] = lambda: True
        self.check: Callable[[], None] = lambda: None  # Now and then, and at the end. It may raise.
        try:
            self._open(plan, ros_config)
        except BaseException:
            self._exits.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def run(self) -> None:
        """Until the run ends or is stopped. Raises `SimulationError` if it failed."""
        thread = threading.Thread(target=self._spin, name="fibril_sim_executor", daemon=True)
        self._executor.add_node(self.node)
        thread.start()
        try:
            self._conclude(self._dispatch())
        finally:
            self.dispatcher.actions.flush(is_over=True)
            self._spinning = False
            self._executor.create_task(lambda: None)  # A mere wake() does not end spin_once().
            thread.join()
            self._executor.shutdown()
            self.dispatcher.publishers.wait_until_received(_FAREWELL_S)

    def topic_has_peer(self, topic: str) -> bool:
        name = self.node.resolve_topic_name(topic)
        peers = {s.topic: s.has_peer for _, s in self._subscriptions}
        publishers = self.dispatcher.publishers.by_channel.values()
        peers |= {p.topic_name: p.get_subscription_count for p in publishers}
        if name not in peers:
            raise BadInputError(unknown("topic", name, peers))
        return bool(peers[name]())

    def _dispatch(self) -> Exception | None:
        """Gives the fault that ended the run, if one did."""
        try:
            self.dispatcher.run(self._stop, self._may_start, self._watch)
            if self.stack.settler:
                self.stack.settler.finish()
            if not self._stop.is_set():
                self._absences = self.stack.absences()
                self.check()
        except Exception as fault:
            with contextlib.suppress(Exception):  # The first fault is the one to report.
                for frame in self.host.take_frames(0):
                    self._recording.write_trace(frame)
            return fault
        if self._executor_fault:
            return SimulationError(f"a ROS callback failed: {self._executor_fault!r}")
        return None

    def _watch(self) -> None:
        self.stack.watch()
        self.check()

    def _conclude(self, fault: Exception | None) -> None:
        stopped, validator = self._stop.is_set(), self.session.validator
        if validator.refused or validator.lost:
            self._warn(
                f"in all, {counted(validator.refused, 'input')} refused and {validator.lost} lost"
            )
        if verdict := self.stack.verdict():
            self._recording.note_log("info", "fibril_sim", verdict)
        if self._replay and fault in (None, self.host.loop.fault):
            result = self._report_replay(self._replay)
            recorded_failure = result.message if result.outcome == "failed" else None
            self._recording.close(fault or recorded_failure, stopped or result.outcome == "stopped")
            outcome = self._replay.outcome(stopped)
        else:
            outcome = self._recording.close(fault or self.failure, stopped, self._absences)
            self.outcome = outcome
            if fault and (isinstance(fault, WriteError) or not isinstance(fault, SimulationError)):
                raise fault
        if outcome.status == "failed":
            raise SimulationError(outcome.message)
        if outcome.message:
            self._warn(f"stopped early: {outcome.message}")

    def _report_replay(self, replay: "Replay") -> "ReplayResult":
        result = replay.result()
        for warning in result.warnings:
            if warning not in self.session.plan.warnings:
                self._warn(warning)
        if result.cut_short:
            self._warn("the trace is cut short; it was played as far as it goes")
        if result.outcome == "failed":
            self._warn(f"the recorded run failed: {result.message}")
        return result

    def _warn(self, message: str) -> None:
        self.node.get_logger().warning(message)

    def _load(
        self, plan: SimulationPlan | None, given: Document | None
    ) -> tuple[SimulationPlan, Document, "ReplayPlan | None"]:
        options = self._options
        add_plugins(filter(None, [options.plugin_path]))
        document = given or read_ros_config(options.ros_config_path)
        if options.replay_path:
            from ..trace.reader import Trace
            from ..trace.replayer import ReplayPlan

            setup = ReplayPlan(Trace(options.replay_path), options.manifest_path or None)
            if not options.ros_config_path:
                document = setup.ros_config() or document
            warnings = (*setup.plan.warnings, *setup.warnings)
            return dataclasses.replace(setup.plan, warnings=warnings), document, setup
        if plan is None:
            if not options.manifest_path:
                raise BadInputError("give a manifest: --ros-args -p manifest_path:=simulation.yaml")
            plan = load_plan(
                options.manifest_path, seed=options.seed if options.seed >= 0 else None
            )
            if plan.runtime.mode != "realtime_paced":
                raise BadInputError(
                    f"{options.manifest_path}: runtime.mode: the node needs realtime_paced; for "
                    "full speed set realtime_factor: .inf, or use fibril-sim run"
                )
        return plan, document, None

    def _open(self, given_plan: SimulationPlan | None, ros_config: Document | None) -> None:
        node, options = self.node, self._options
        plan, document, replay_plan = self._load(given_plan, ros_config)
        wiring = self.wiring = Wiring(plan, document)
        for warning in (*plan.warnings, *wiring.warnings):
            self._warn(warning)
        session = self.session = Session(plan)
        loop = StepLoop(session, structs.replace(wiring.policy, for_viewer=options.viewer))
        paths = RecordingPaths(
            options.bag_path,
            options.trace_path,
            options.input_bag_path,
            options.overwrite,
            sources=(options.replay_path,),
        )
        recording = RunRecorder(loop, paths, wiring, self._warn, node.resolve_topic_name)
        self._recording = recording
        factor = options.realtime_factor or plan.runtime.realtime_factor
        settings = host_settings(plan, factor, options.duration_s or None)
        settings = settings._replace(start_paused=options.start_paused, settles=plan.runtime.settle)
        if settings.settles:
            check_platform()
        self._replay = self._follow(replay_plan, loop) if replay_plan else None
        if options.live_from_s:
            settings = settings._replace(fast_forward=self._fast_forward)
        self.host = HostThread(loop, settings)
        self._exits.callback(self.host.stop)
        self.dispatcher = Dispatcher(node, self.host, wiring, recording)
        wiring.has_consumer, session.sensor_worker.has_consumer = self._has_consumer, self._takes
        wiring.subscribers = self.dispatcher.publishers.subscribers
        record = self._note_command if recording.is_wanted else None
        peers = self.dispatcher.peers
        self._subscriptions = [
            (i.device, CommandSubscription(peers, session, i, record)) for i in wiring.ingress
        ]
        self._lockstep = () if replay_plan and not options.live_from_s else plan.runtime.lockstep
        logged = recording if options.trace_path else None
        self.stack = StackSupervisor(
            node, self.host, self.dispatcher, logged, self._commands, self._stop
        )
        self._exits.callback(self.stack.close)
        self._announce_lockstep()
        self._add_services()
        if options.viewer:
            from ..views.viewer import Viewer

            viewer = Viewer(plan)
            self._exits.callback(viewer.close)
            self.dispatcher.on_frame.append(viewer.show)
        self._exits.callback(recording.abandon)
        recording.open(self._stop)

    def _commands(self) -> list[str]:
        return [subscription.topic for _, subscription in self._subscriptions]

    def _has_consumer(self, channel: Channel) -> bool:
        return bool(self._options.bag_path) or self.dispatcher.publishers.has_subscriber(channel)

    def _takes(self, device: str, part: str) -> bool:
        if self.host.loop.is_muted:
            return False
        server = self.host.server
        return self.wiring.takes(device, part) or bool(server and server.has_peer(device, False))

    def _follow(self, setup: "ReplayPlan", loop: StepLoop) -> "Replay":
        from ..trace.replayer import Replay

        live_from_s = self._options.live_from_s
        replay = Replay(
            setup, loop, duration_to_ns(live_from_s, "live_from_s") if live_from_s else 0
        )
        replay.follower.on_received = self._recording.note_recorded_command
        return replay

    def _fast_forward(self) -> bool:
        assert self._replay
        goes_on = self._replay.fast_forward()
        if not goes_on and self._replay.divergence:
            self._warn(f"live from here, but {self._replay.divergence}")
        return goes_on

    def _note_command(self, channel: Channel, data: bytes, time_ns: int) -> None:
        if not self.host.loop.recorded:  # While a trace is played, its commands are the ones kept.
            self._recording.note_command(channel, data, time_ns)

    def _add_services(self) -> None:
        add_trigger_services(self.node, self.host, stepper := Stepper(self.node, self.host))
        add_event_topics(self.dispatcher.peers, self.session, self.wiring.namespaces)
        if importlib.util.find_spec("simulation_interfaces"):
            from .services.sim_interfaces import StandardServices

            StandardServices(self.node, self.host, stepper, self._quit)

    def _quit(self) -> None:
        """A stack that ends the simulation has not been tested in all of it."""
        if self.stack.programs:
            self.failure = "the stack asked the simulator to quit"
        self._stop.set()

    def _spin(self) -> None:
        try:
            while self._spinning:
                self._executor.spin_once()
            for _ in range(_LAST_TURNS):  # For the answers that the end has made due.
                self._executor.spin_once(0)
        except BaseException as fault:
            self._executor_fault = fault
            self._stop.set()

    def _announce_lockstep(self) -> None:
        bridged = {*self.wiring.sources.values(), *(device for device, _ in self._subscriptions)}
        for entry in self._lockstep:
            if not self.host.server and (alone := {entry.after, entry.wait_for} - bridged):
                raise BadInputError(
                    f'runtime.lockstep: device "{min(alone)}" has no bridge; add one'
                )
            self.node.get_logger().info(
                f'lockstep: waiting for a controller that reads "{entry.after}" and '
                f'answers "{entry.wait_for}"'
            )

    def _has_peer(self, device: str, is_input: bool) -> bool:
        if self.host.server and self.host.server.has_peer(device, is_input):
            return True
        if is_input:
            return any(s.has_peer() for name, s in self._subscriptions if name == device)
        publishers = self.dispatcher.publishers.by_channel
        channels = [channel for channel, name in self.wiring.sources.items() if name == device]
        return any(publishers[channel].get_subscription_count() for channel in channels)

    def _may_start(self) -> bool:
        self._stack_is_up = self._stack_is_up or (self.may_start() and self.stack.is_up())
        if not self._stack_is_up:
            return False
        if not self._lockstep:
            return True
        if not all(
            self._has_peer(e.after, False) and self._has_peer(e.wait_for, True)
            for e in self._lockstep
        ):
            self._close_probe()
            return False
        self._probe = self._probe or DiscoveryProbe(self.node, self._lockstep_topics())
        if is_done := self._probe.is_done():
            self._close_probe()
        return is_done

    def _lockstep_topics(self) -> list[str]:
        devices = {device for e in self._lockstep for device in (e.after, e.wait_for)}
        sent = [channel.topic for channel, name in self.wiring.sources.items() if name in devices]
        taken = [s.topic for name, s in self._subscriptions if name in devices]
        return [*map(self.node.resolve_topic_name, sent), *taken]

    def _close_probe(self) -> None:
        if self._probe:
            self._probe.close()
        self._probe = None
