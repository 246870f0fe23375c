"""Puts `fibril_simulation` together: a host thread, a dispatcher, subscriptions and services."""

import contextlib
import importlib.util
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Generic, Self, TypeVar

from msgspec import structs
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from ..core.data.stack_records import StackRecord
from ..core.data.time import duration_to_ns
from ..core.frames import Displays
from ..core.loop import StepLoop
from ..core.outcome import Outcome
from ..core.plan import SimulationPlan
from ..core.session import Connections, Session
from ..errors import BadInputError, SimulationError, WriteError, counted, unknown
from ..files.yaml_document import Document
from ..messages.channel import Channel
from ..messages.wiring import CLOCK, Wiring
from ..recording.recorder import RecordingPaths, RunRecorder
from ..runtime.call_queue import CallQueue
from ..runtime.host import HostThread
from ..runtime.settings import host_settings
from ..trace.tap import TraceTap
from .dispatcher import Dispatcher
from .lockstep_peers import LockstepPeers
from .node_setup import NodeSetup, load_setup
from .parameters import NodeOptions
from .services.control import Stepper, add_trigger_services
from .supervision import NodeParts, Supervisor, describe_repeatability
from .topics.actions import Actions
from .topics.event_topics import add_event_topics
from .topics.graph_monitor import GraphMonitor
from .topics.publishers import Publishers
from .topics.subscription_threads import SubscriptionThreads
from .topics.subscriptions import CommandSubscription

if TYPE_CHECKING:
    from ..trace.replayer import Replay

S = TypeVar("S", bound=Supervisor)

_LAST_DELIVERY_S = 1.0  # How long subscribers get to receive the run's last messages.
_LAST_SPINS = 50


class SimulationNode(Generic[S]):
    """Runs a simulation on an rclpy node. Enter it, and call `run`.

    `supervise` makes the `supervisor` of the user's nodes. A costly sample is made only for a
    subscriber, a driver or a bag, unless `makes_every_sample` is set.
    """

    def __init__(
        self,
        node: Node,
        options: NodeOptions,
        stop: threading.Event,
        supervise: Callable[[NodeParts], S],
        plan: SimulationPlan | None = None,
        ros_config: Document | None = None,
        makes_every_sample: bool = False,
    ) -> None:
        self.node = node
        self.outcome: Outcome | None = None
        self._options = options
        self._stop = stop
        self._makes_every_sample = makes_every_sample
        self._executor = SingleThreadedExecutor(context=node.context)
        self._callback_fault: BaseException | None = None
        self._is_spinning = True
        self._stack_is_up = False
        self._failure = ""
        self._replay: Replay | None = None
        self._displays = Displays(options.viewer, options.web)
        self._on_heard: list[Callable[[StackRecord], None]] = []
        self._wants_pictures: list[Callable[[str, str], bool]] = []
        setup = load_setup(options, plan, ros_config)
        self.wiring = Wiring(
            setup.plan, setup.ros_config, self._topic_has_consumer, self._count_subscribers
        )
        self._warnings = (*setup.warnings, *self.wiring.warnings)
        for warning in self._warnings:
            self._warn(warning)
        with contextlib.ExitStack() as self._exits:
            self._open_host(setup)
            self._open_topics()
            parts = NodeParts(
                node,
                self.host,
                self._graph,
                self.publishers,
                self._actions,
                self._command_topics,
                self._recorder,
                stop,
                self._note_heard if options.web else None,
            )
            self.supervisor = supervise(parts)
            self._exits.callback(self.supervisor.close)
            self.dispatcher = Dispatcher(parts, self.wiring, self._recorder, self.supervisor)
            self._open_services()
            if any(self._displays):
                self._open_views()
            self._exits.callback(self._recorder.abandon)
            self._recorder.open(stop)
            self._exits = self._exits.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def run(self) -> None:
        """Run until the end, or until it is stopped. Raises `SimulationError` if the run failed."""
        thread = threading.Thread(target=self._spin, name="fibril_sim_executor", daemon=True)
        self._executor.add_node(self.node)
        thread.start()
        self._topic_threads.start()
        try:
            self._conclude(*self._dispatch())
        finally:
            self._actions.flush(is_over=True)
            self._is_spinning = False
            self._executor.create_task(lambda: None)  # A mere wake() does not end spin_once().
            thread.join()
            self._executor.shutdown()
            self._topic_threads.close()
            self.publishers.wait_until_received(_LAST_DELIVERY_S)

    def stop(self, failure: str = "") -> None:
        """End the run, from any thread. With a `failure`, the run has failed for that reason."""
        self._failure = self._failure or failure
        self._stop.set()

    @property
    def is_paused_by_a_display(self) -> bool:
        return self._displays.web and self.host.paused

    def repeatability(self) -> str:
        """Say whether the run repeats. This is empty where that is not known."""
        reasons = self.supervisor.not_repeatable()
        if reasons is None or not self.session.time_ns:
            return ""
        return describe_repeatability("; ".join(reasons))

    def topic_has_peer(self, topic: str) -> bool:
        """Tell whether another node is at the far end of one of our topics."""
        name = self.node.resolve_topic_name(topic)
        peer_checks = {s.topic: s.has_peer for _, s in self._subscriptions}
        peer_checks |= {
            p.topic_name: p.get_subscription_count for p in self.publishers.by_channel.values()
        }
        if name not in peer_checks:
            raise BadInputError(unknown("topic", name, peer_checks))
        return bool(peer_checks[name]())

    def _open_host(self, setup: NodeSetup) -> None:
        options = self._options
        plan = setup.plan
        calls = CallQueue()
        connections = calls.connect(Connections(self._has_consumer), plan)
        loop = self._make_loop(setup, connections)
        self.session = loop.session
        paths = RecordingPaths(
            options.bag_path,
            options.trace_path,
            options.input_bag_path,
            options.overwrite,
            sources=(options.replay_path,),
        )
        resolve = self.node.resolve_topic_name
        self._recorder = RunRecorder(self.session, paths, self.wiring, self._warn, resolve)
        factor = options.realtime_factor or plan.runtime.realtime_factor or 1.0
        settings = host_settings(plan, factor, options.duration_s or None)._replace(
            start_paused=options.start_paused,
            fast_forward=self._fast_forward if options.live_from_s else None,
        )
        self.host = HostThread(loop, calls, settings)
        self._exits.callback(self.host.stop)

    def _make_loop(self, setup: NodeSetup, connections: Connections) -> StepLoop:
        options = self._options
        policy = structs.replace(self.wiring.policy, for_viewer=any(self._displays))
        tap = TraceTap if options.trace_path else None
        if not setup.replay:
            session = Session(setup.plan, connections)
            return StepLoop(session, policy, tap(session) if tap else None)
        from ..trace.replayer import Replay

        live_from_s = options.live_from_s
        self._replay = Replay(
            setup.replay,
            connections,
            policy,
            live_from_ns=duration_to_ns(live_from_s, "live_from_s") if live_from_s else 0,
            tap=tap,
            on_received=lambda record: self._recorder.note_recorded_command(record),
            on_stack_record=self._note_recorded,
        )
        return self._replay.loop

    def _open_topics(self) -> None:
        node = self.node
        session = self.session
        wiring = self.wiring
        self._actions = Actions(node, session, wiring.ingress)
        self._topic_threads = SubscriptionThreads(node, self._note_callback_fault)
        self._exits.callback(self._topic_threads.close)
        self._graph = GraphMonitor(node, self._topic_threads)
        self.publishers = Publishers(self._graph, [CLOCK, *wiring.channels])
        self.publishers.publish(wiring.latched)
        record = self._note_command if self._recorder.is_wanted or session.plan.topics else None
        self._subscriptions = [
            (route.device, CommandSubscription(self._graph, session, route, record))
            for route in wiring.ingress
        ]
        is_ever_live = not self._replay or self._options.live_from_s
        entries = session.plan.runtime.lockstep if is_ever_live else ()
        self._lockstep = LockstepPeers(
            entries, node, self.host, wiring, self.publishers, self._subscriptions
        )

    def _open_services(self) -> None:
        stepper = Stepper(self.node, self.host)
        add_trigger_services(self.node, self.host, stepper)
        add_event_topics(self._graph, self.session, self.wiring.namespaces)
        if importlib.util.find_spec("simulation_interfaces"):
            from .services.sim_interfaces import StandardServices

            StandardServices(self.node, self.host, stepper, self._quit)
        managers = self.wiring.config.controller_managers
        is_asked = managers and not self.supervisor.answers_for_managers
        if is_asked and importlib.util.find_spec("controller_manager_msgs"):
            from .services.controller_manager import ControllerManager, Controllers

            for manager in managers:
                controllers = Controllers(manager.controllers, self.session)
                ControllerManager(self.node, manager.name, controllers)

    def _open_views(self) -> None:
        """Open the displays. Under a test they only look and pause.

        In virtual time a pause holds the whole world, and no picture is made for a display alone.
        """
        from ..views.live_view import open_views

        supervisor = self.supervisor
        host = None if supervisor.is_in_virtual_time else self.host
        is_stopped = self._stop.is_set
        views = open_views(
            self._displays, self.session, self._exits, is_stopped, host, not supervisor.is_a_test
        )
        self.dispatcher.on_frame += (view.show for view in views)
        self._on_heard += (view.note_heard for view in views)
        self._wants_pictures = [view.wants for view in views if host]

    def _dispatch(self) -> tuple[Exception | None, Sequence[str]]:
        """Run the dispatcher to the end of the run.

        Give the fault that ended the run, if one did, and the ways in which the user's stack took
        no part in it.
        """
        try:
            self.dispatcher.run(self._may_start)
            absences = self.supervisor.finish(self._stop.is_set())
        except Exception as fault:
            with contextlib.suppress(Exception):  # The first fault is the one to report.
                for frame in self.host.take_frames(0):
                    self._recorder.write_trace(frame)
            return fault, ()
        if self._callback_fault:
            return SimulationError(f"a ROS callback failed: {self._callback_fault!r}"), ()
        return None, absences

    def _conclude(self, fault: Exception | None, absences: Sequence[str]) -> None:
        """Close the recordings and report how the run ended. Raise if it failed."""
        stopped = self._stop.is_set()
        validator = self.session.validator
        if validator.refused or validator.lost:
            refused = counted(validator.refused, "input")
            self._warn(f"in all, {refused} refused and {validator.lost} lost")
        if repeatability := self.repeatability():
            self._recorder.note_log(repeatability)
        if self._replay and fault in (None, self.host.loop.fault):
            outcome = self._conclude_replay(self._replay, fault, stopped)
        else:
            outcome = self._recorder.close(fault or self._failure, stopped, absences)
            self.outcome = outcome
            if fault and (isinstance(fault, WriteError) or not isinstance(fault, SimulationError)):
                raise fault
        if outcome.status == "failed":
            raise SimulationError(outcome.message)
        if outcome.message:
            self._warn(f"stopped early: {outcome.message}")

    def _conclude_replay(self, replay: "Replay", fault: Exception | None, stopped: bool) -> Outcome:
        result = replay.result()
        for warning in result.warnings:
            if warning not in self._warnings:
                self._warn(warning)
        if result.cut_short:
            self._warn("the trace is cut short; it was played as far as it goes")
        recorded_failure = result.message if result.outcome == "failed" else None
        if recorded_failure is not None:
            self._warn(f"the recorded run failed: {recorded_failure}")
        self._recorder.close(fault or recorded_failure, stopped or result.outcome == "stopped")
        return replay.outcome(stopped)

    def _spin(self) -> None:
        """Serve services, actions and timers. A callback that fails stops the run."""
        try:
            while self._is_spinning:
                self._executor.spin_once()
            for _ in range(_LAST_SPINS):  # These send the answers that the end has made due.
                self._executor.spin_once(0)
        except BaseException as fault:
            self._note_callback_fault(fault)

    def _note_callback_fault(self, fault: BaseException) -> None:
        self._callback_fault = self._callback_fault or fault
        self._stop.set()

    def _may_start(self) -> bool:
        self._stack_is_up = self._stack_is_up or self.supervisor.may_start()
        return self._stack_is_up and self._lockstep.are_ready()

    def _quit(self) -> None:
        """End the run because a service asked for it.

        If the stack was launched with the run, that is a failure: it has not been tested to the
        end.
        """
        self.stop("the stack asked the simulator to quit" if self.supervisor.has_launched else "")

    def _fast_forward(self) -> bool:
        """Fast-forward more of the trace, and tell whether to go on."""
        assert self._replay
        goes_on = self._replay.fast_forward()
        if not goes_on and self._replay.divergence:
            self._warn(f"live from here, but {self._replay.divergence}")
        return goes_on

    def _note_command(self, channel: Channel, data: bytes, time_ns: int) -> None:
        if not self.session.is_replaying:  # Until then, the trace's commands are the ones kept.
            self._recorder.note_command(channel, data, time_ns)
            self.supervisor.note_command(channel, data)

    def _note_heard(self, record: StackRecord) -> None:
        for listener in self._on_heard:
            listener(record)

    def _note_recorded(self, record: StackRecord) -> None:
        self._recorder.note_recorded(record)
        self._note_heard(record)

    def _command_topics(self) -> list[str]:
        return [subscription.topic for _, subscription in self._subscriptions]

    def _count_subscribers(self, channel: Channel) -> int:
        return self.publishers.subscribers(channel)

    def _topic_has_consumer(self, channel: Channel) -> bool:
        return bool(self._options.bag_path) or self.publishers.has_subscriber(channel)

    def _has_consumer(self, device: str, part: str) -> bool:
        """Tell whether a costly part of a device's samples has to be made."""
        if self._makes_every_sample or self.session.is_fast_forwarding:
            return self._makes_every_sample
        if any(wants(device, part) for wants in self._wants_pictures):
            return True
        server = self.host.server
        return self.wiring.takes(device, part) or bool(server and server.has_peer(device, False))

    def _warn(self, message: str) -> None:
        self.node.get_logger().warning(message)
