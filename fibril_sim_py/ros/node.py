"""`fibril_simulation`: a runtime, a dispatcher and the services, put together on one node."""

import contextlib
import dataclasses
import importlib.util
import threading
import time
from typing import TYPE_CHECKING, Any, Self

from msgspec import structs
from rclpy.executors import SingleThreadedExecutor

from ..core.errors import BadInputError, SimulationError, unknown
from ..core.frames import HostedInstance
from ..core.plan import SimulationPlan
from ..core.time import duration_to_ns
from ..manifest.document import Document
from ..manifest.loader import load_plan
from ..messages.config import read_ros_config
from ..messages.wiring import Wiring
from ..runtime.recording import Paths, Recording
from ..runtime.runtime import FrontEndRuntime, host_settings
from .dispatcher import Dispatcher
from .ingress import CommandSubscription
from .parameters import NodeOptions
from .services import add_trigger_services

if TYPE_CHECKING:
    from ..trace.format import End

_SETTLE_S = 0.5  # We see a peer a moment before it sees us.
_FAREWELL_S = 1.0


class SimulationNode:
    """Give it an rclpy node, enter it, and `run`."""

    def __init__(
        self,
        node: Any,
        options: NodeOptions,
        stop: threading.Event,
        plan: SimulationPlan | None = None,
    ) -> None:
        self.node, self._options, self._stop = node, options, stop
        self._executor = SingleThreadedExecutor(context=node.context)
        self._stack = contextlib.ExitStack()
        self._executor_fault: BaseException | None = None
        self._peers_since_s: float | None = None
        self._spinning = True
        self.failure = ""  # Why the run counts as failed, where nothing here can tell.
        try:
            self._open(plan)
        except BaseException:
            self._stack.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def run(self) -> None:
        """Until the run ends or is stopped. Raises `SimulationError` if it failed."""
        thread = threading.Thread(target=self._spin, name="fibril_sim_executor", daemon=True)
        thread.start()
        try:
            self.dispatcher.run(self._stop, self._may_start)
            if self._executor_fault:
                raise SimulationError(f"a ROS callback failed: {self._executor_fault!r}")
            playback = self.runtime.settings.playback
            if playback and playback.is_over:
                self._report_playback(playback.player.end)
            missed = [str(v) for v in self.runtime.instance.verdicts if not v.met]
            if missed and not (playback and playback.is_faithful):
                raise SimulationError("; ".join(missed))
        except Exception as error:
            with contextlib.suppress(SimulationError):  # The first fault is the one to report.
                self._drain_to_trace()
                self._recording.close("failed", str(error))
            raise
        else:
            outcome: Any = "stopped" if self._stop.is_set() else "completed"
            self._recording.close("failed" if self.failure else outcome, self.failure)
        finally:
            self._spinning = False
            self._executor.create_task(lambda: None)  # A mere wake() does not end spin_once().
            thread.join()
            self._wait_for_subscribers()

    def topic_has_peer(self, topic: str) -> bool:
        name = self.node.resolve_topic_name(topic)
        peers = {s.topic: s.has_peer for _, s in self._subscriptions}
        publishers = self.dispatcher.publishers.by_channel.values()
        peers |= {p.topic_name: p.get_subscription_count for p in publishers}
        if name not in peers:
            raise BadInputError(unknown("topic", name, peers))
        return bool(peers[name]())

    def _report_playback(self, end: "End | None") -> None:
        if end is None:
            self.node.get_logger().warning(
                "the trace is cut short; it was played as far as it goes"
            )
        elif end.outcome == "failed":
            self.failure = end.message
            self.node.get_logger().warning(f"the recorded run failed: {end.message}")

    def _drain_to_trace(self) -> None:
        with contextlib.suppress(Exception):
            for frame in self.runtime.take_frames(0):
                self._recording.write_trace(frame)

    def _load(self, plan: SimulationPlan | None) -> tuple[SimulationPlan, Document, Any]:
        options, replay = self._options, None
        document = read_ros_config(options.ros_config_path)
        if options.replay_path:
            from ..trace.reader import Trace
            from ..trace.replayer import Replay

            replay = Replay(Trace(options.replay_path), options.manifest_path or None)
            plan = dataclasses.replace(
                replay.plan, warnings=(*replay.plan.warnings, *replay.warnings)
            )
            document = (
                document if options.ros_config_path else replay.trace.ros_config() or document
            )
        elif plan is None:
            if not options.manifest_path:
                raise BadInputError("give a manifest: --ros-args -p manifest_path:=simulation.yaml")
            plan = load_plan(options.manifest_path)
            if plan.runtime.mode != "realtime_paced":
                raise BadInputError(
                    f"{options.manifest_path}: runtime.mode: the node needs "
                    "realtime_paced; for full "
                    "speed set realtime_factor: .inf, or use fibril-sim run"
                )
        return dataclasses.replace(plan, traced=bool(options.trace_path)), document, replay

    def _open(self, given_plan: SimulationPlan | None) -> None:
        node, options = self.node, self._options
        plan, document, replay = self._load(given_plan)
        wiring = self.wiring = Wiring(plan, document)
        for warning in (*plan.warnings, *wiring.warnings):
            node.get_logger().warning(warning)
        paths = Paths(
            options.bag_path, options.trace_path, options.input_bag_path, options.overwrite
        )
        paths = paths._replace(sources=(options.replay_path,))
        recording = self._recording = Recording(paths, wiring, node.resolve_topic_name)
        policy = structs.replace(
            wiring.policy, with_state=wiring.policy.with_state or options.viewer
        )
        instance = HostedInstance(plan, policy)
        factor = options.realtime_factor or plan.runtime.realtime_factor
        settings = host_settings(plan, factor, options.duration_s or None)
        settings = settings._replace(start_paused=options.start_paused)
        if replay:
            from ..runtime.playback import Playback

            live_from_ns = (
                duration_to_ns(options.live_from_s, "live_from_s") if options.live_from_s else None
            )
            settings = settings._replace(playback=Playback(replay, instance, live_from_ns))
        recording.feed(instance, lambda text: node.get_logger().warning(text))
        self.runtime = FrontEndRuntime(instance, settings)
        self._stack.callback(self.runtime.stop)
        self.dispatcher = Dispatcher(node, self.runtime, wiring, recording)
        record = recording.note_command if recording.has_bag else None
        self._subscriptions = [
            (i.device, CommandSubscription(node, instance, i, record)) for i in wiring.ingress
        ]
        self._lockstep = () if replay and not options.live_from_s else plan.runtime.lockstep
        self._announce_lockstep()
        self._add_services()
        if options.viewer:
            from ..views.viewer import Viewer

            viewer = Viewer(plan)
            self._stack.callback(viewer.close)
            self.dispatcher.on_frame.append(viewer.show)
        recording.open(plan, self._stop)

    def _add_services(self) -> None:
        add_trigger_services(self.node, self.runtime)
        if importlib.util.find_spec("simulation_interfaces"):
            from .standard_services import StandardServices

            StandardServices(self.node, self.runtime, self._stop.set)

    def _spin(self) -> None:
        try:
            self._executor.add_node(self.node)
            while self._spinning:
                self._executor.spin_once()
        except BaseException as fault:
            self._executor_fault = fault
            self._stop.set()
        finally:
            self._executor.shutdown()

    def _announce_lockstep(self) -> None:
        bridged = {*self.wiring.sources.values(), *(device for device, _ in self._subscriptions)}
        for entry in self._lockstep:
            if not self.runtime.server and (alone := {entry.after, entry.wait_for} - bridged):
                raise BadInputError(
                    f'runtime.lockstep: device "{min(alone)}" has no bridge; add one'
                )
            self.node.get_logger().info(
                f'lockstep: waiting for a controller that reads "{entry.after}" and '
                f'answers "{entry.wait_for}"'
            )

    def _has_peer(self, device: str, is_input: bool) -> bool:
        if self.runtime.server and self.runtime.server.has_peer(device, is_input):
            return True
        if is_input:
            return any(s.has_peer() for name, s in self._subscriptions if name == device)
        publishers = self.dispatcher.publishers.by_channel
        channels = [channel for channel, name in self.wiring.sources.items() if name == device]
        return any(publishers[channel].get_subscription_count() for channel in channels)

    def _may_start(self) -> bool:
        if not self._lockstep:
            return True
        if all(
            self._has_peer(e.after, False) and self._has_peer(e.wait_for, True)
            for e in self._lockstep
        ):
            self._peers_since_s = self._peers_since_s or time.monotonic()
            return time.monotonic() - self._peers_since_s >= _SETTLE_S
        self._peers_since_s = None
        return False

    def _wait_for_subscribers(self) -> None:
        """The last messages of a run are lost if their publisher goes before they are received."""
        from rclpy.duration import Duration

        deadline_s = time.monotonic() + _FAREWELL_S
        for publisher in self.dispatcher.publishers.by_channel.values():
            publisher.wait_for_all_acked(
                Duration(seconds=max(deadline_s - time.monotonic(), 0.001))
            )
