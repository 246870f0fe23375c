"""Writes a run's frames to its bag and its trace, for both the node and headless runs."""

import contextlib
import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..core.data.stack_records import HeardMessage, HeardTopic, Log, StackRecord, Thinned
from ..core.frames import SimulationHostFrame
from ..core.loop import StepLoop
from ..core.outcome import Outcome
from ..core.session import Session
from ..errors import BadInputError, SimulationError
from ..files.reading import user_path
from ..files.writing import check_is_no_input
from ..messages.channel import DEFAULT_DEPTH, Channel, Message
from ..messages.wiring import CLOCK, Wiring, full_name
from ..trace.format import OUR_LOGGER, Received
from .command_queue import Command, CommandQueue
from .stack_queue import StackQueue
from .thinning import Thinner

if TYPE_CHECKING:
    from ..bag.recorder import Rosbag2Recorder
    from ..trace.writer import TraceWriter


class RecordingPaths(NamedTuple):
    """Says where a run records, and which bag it takes commands from.

    `sources` are the files that the run reads, which nothing may overwrite.
    """

    bag: str | Path | None = None
    trace: str | Path | None = None
    input_bag: str | Path | None = None
    overwrite: bool = False
    sources: tuple[str | Path | None, ...] = ()


def _check_paths(paths: RecordingPaths) -> None:
    """Look at both paths before touching either, so that bad input loses nothing."""
    from ..bag.recorder import check_bag_path
    from ..trace.writer import check_trace_path

    def real(*given: str | Path | None) -> list[Path]:
        return [Path(os.path.realpath(user_path(path))) for path in given if path]

    written = real(paths.bag, paths.trace)
    inputs = real(paths.input_bag, *paths.sources)
    for target in written:
        check_is_no_input(target, inputs)
    if len(written) == 2 and (
        written[0].is_relative_to(written[1]) or written[1].is_relative_to(written[0])
    ):
        raise BadInputError("the trace and the bag need separate paths, neither inside the other")
    if paths.bag:
        check_bag_path(user_path(paths.bag), paths.overwrite)
    if paths.trace:
        check_trace_path(user_path(paths.trace), paths.overwrite)


def _typed_topic_name(topic: str, type_name: str) -> str:
    """Give the name under which a bag holds a topic's messages of a second type."""
    return f"{topic}/as_{type_name.rpartition('/')[2]}"


class RunRecorder:
    """Writes the bag and the trace of one run.

    Call `open`, then `write_trace` and `write_bag` for each frame, then `close`. To write on the
    thread that steps the loop, call `record` and `end` instead.
    """

    def __init__(
        self,
        session: Session,
        paths: RecordingPaths,
        wiring: Wiring | None,
        warn: Callable[[str], None],
        resolve: Callable[[str], str] = full_name,
    ) -> None:
        self.has_trace = bool(paths.trace)
        self.is_wanted = bool(paths.bag or paths.trace)
        if self.is_wanted:
            _check_paths(paths)
        self._paths = paths
        self._wiring = wiring
        self._resolve = resolve
        self._session = session
        self._bag: Rosbag2Recorder | None = None
        self._trace: TraceWriter | None = None
        self._names: dict[Channel, str] = {}
        self._for_bag = CommandQueue()
        self._for_trace = CommandQueue()
        self._last_clock_ns = -1
        self._thinner = Thinner(session.plan)
        self._stack_for_bag = StackQueue()
        self._stack_for_trace = StackQueue()
        self._heard_names: dict[HeardTopic, str] = {}
        self._feed(warn)

    def _feed(self, warn: Callable[[str], None]) -> None:
        """Connect the input bag, if any, to each command bridge whose topic it holds."""
        if not (self._paths.input_bag and self._wiring):
            return
        from ..bag.inputs import Route, feed_bag
        from ..bag.reader import Bag

        routes = {}
        channels = {}
        for device, bridge, channel in self._wiring.ingress:
            name = self._resolve(channel.topic)
            types = bridge.message_types
            for topic in (name, *(_typed_topic_name(name, kind) for kind in types)):
                routes[topic] = Route(device, bridge.contract.schema, types, bridge.convert)
                channels[topic] = channel
        feed_bag(
            Bag(self._paths.input_bag, warn),
            routes,
            self._session,
            lambda message, due_ns: self.note_command(
                channels[message.topic]._replace(type=message.type), message.data, due_ns
            ),
        )

    def open(self, stop: threading.Event | None) -> None:
        """Open the files. A run that is already stopped leaves an earlier recording as it is."""
        if stop and stop.is_set():
            return
        paths = self._paths
        wiring = self._wiring
        plan = self._session.plan
        if paths.trace:
            from ..trace.writer import TraceWriter

            ros_config = wiring.resolved if wiring else None
            self._trace = TraceWriter(user_path(paths.trace), plan, ros_config, paths.overwrite)
        if paths.bag and wiring:
            from ..bag import Rosbag2Recorder

            self._bag = Rosbag2Recorder(paths.bag, plan.provenance, overwrite=paths.overwrite)
            for channel in (CLOCK, *wiring.channels):
                self._name(channel)
            self._record(wiring.latched, 0)

    def record(self, loop: StepLoop, stop: threading.Event | None) -> None:
        """Open the files, and write each frame of a loop on the thread that steps it."""
        wiring = self._wiring
        if self._paths.trace:
            loop.listeners.append(self.write_trace)
        if self._paths.bag and wiring:
            loop.listeners.append(lambda frame: self.write_bag(frame, wiring.frame_messages(frame)))
        try:
            self.open(stop)
            loop.begin()
        except BaseException:
            self.abandon()
            raise

    def end(
        self,
        loop: StepLoop,
        fault: BaseException | str | None = None,
        stopped: bool = False,
        absences: Sequence[str] = (),
    ) -> Outcome:
        """End a loop that `record` has followed, and then the files."""
        try:
            loop.end()
        except SimulationError as error:
            if not isinstance(fault, BaseException):  # The first fault is the one to report.
                self.close(error, stopped)
                raise
        return self.close(fault, stopped, absences)

    def abandon(self) -> None:
        """Release the files that are still open. An output that has not yet appeared never does."""
        if self._trace:
            self._trace.abandon()
        if self._bag:
            self._bag.abandon()

    def note_command(self, channel: Channel, data: bytes, time_ns: int) -> None:
        """Queue a command, to be written when the frames reach its time. Thread-safe."""
        self._for_bag.check_room()
        self._for_trace.check_room()
        self._keep(Command(time_ns, channel, data))

    def note_log(self, text: str) -> None:
        """Queue a line of our own for the trace. Thread-safe."""
        self.note_recorded(Log(self._session.steps, "info", OUR_LOGGER, text))

    def note_heard(self, record: StackRecord) -> None:
        """Queue what the stack has said, unless it is thinned out. Thread-safe."""
        if not self.is_wanted:
            return
        if not isinstance(record, HeardMessage) or self._thinner.keeps(record):
            self.note_recorded(record)
        elif self._thinner.left_out[record.topic.name] == 1:
            self.note_recorded(Thinned(record.step, record.topic.name, 1))

    def note_recorded(self, record: StackRecord) -> None:
        """Queue a record as it is, such as one from a trace that is being played."""
        if self.has_trace:
            self._stack_for_trace.put(record)
        if self._paths.bag and isinstance(record, HeardMessage) and not record.is_ours:
            self._stack_for_bag.put(record)

    def note_recorded_command(self, record: Received) -> None:
        """Queue a command from a trace that is being played, unless no bridge has its topic."""
        if not self._wiring:
            return
        for _, _, channel in self._wiring.ingress:
            if channel.topic == record.topic and record.time_ns >= 0:
                self._keep(Command(record.time_ns, channel._replace(type=record.type), record.data))

    def write_trace(self, frame: SimulationHostFrame) -> None:
        if self._trace and (frame.trace_records or not frame.is_scheduled):
            received = self._take_received(frame.session_time_ns)
            heard = self._stack_for_trace.take(self._step_at(frame.session_time_ns))
            self._trace.write([*received, *heard, *frame.trace_records])

    def write_bag(self, frame: SimulationHostFrame, messages: Sequence[Message]) -> None:
        """Write a frame's `messages`, which start with `/clock`, and the commands that are due.

        Only the messages of scheduled frames are written, so that pauses change no byte of the bag.
        """
        if not self._bag:
            return
        time_ns = frame.session_time_ns
        self._write_commands(time_ns - 1)
        if not frame.is_scheduled:
            self._write_commands(time_ns)
            self._bag.flush_if_due()
        elif time_ns > self._last_clock_ns:
            self._last_clock_ns = time_ns
            self._record(messages, time_ns)

    def close(
        self, fault: BaseException | str | None, stopped: bool, absences: Sequence[str] = ()
    ) -> Outcome:
        """Judge the run, and end both files. After a fault, a second one here is not raised."""
        outcome = self._session.outcome(fault, stopped, absences)
        time_ns = self._session.time_ns
        if not time_ns:
            self._spare_earlier_recordings()
        with contextlib.ExitStack() as stack:
            if isinstance(fault, BaseException):
                stack.enter_context(contextlib.suppress(SimulationError))
            if self._trace:
                stack.callback(self._trace.close, outcome)
                stack.callback(self._trace.write, self._last_stack_records())
                stack.callback(self._trace.write, self._take_received(time_ns))
            if self._bag:
                stack.callback(self._bag.close)
                self._write_commands(time_ns)
        return outcome

    def _spare_earlier_recordings(self) -> None:
        """Give up each file that holds no step, if it would take the place of an earlier one."""
        if self._trace and self._trace.would_replace:
            self._trace.abandon()
            self._trace = None
        if self._bag and self._bag.would_replace:
            self._bag.abandon()
            self._bag = None

    def _step_at(self, time_ns: int) -> int:
        return time_ns // self._session.plan.timestep_ns

    def _last_stack_records(self) -> list[StackRecord]:
        step = self._session.steps
        counts = [Thinned(step, *pair) for pair in list(self._thinner.left_out.items())]
        return [*self._stack_for_trace.take_remaining(step), *counts]

    def _keep(self, command: Command) -> None:
        """Queue a command for each file that is being recorded."""
        if self._paths.bag:
            self._for_bag.put(command)
        if self._paths.trace:
            self._for_trace.put(command)

    def _take_received(self, until_ns: int) -> list[Received]:
        """Take the commands that are due, as records for the trace."""
        return [
            Received(self._step_at(time_ns), time_ns, channel.topic, channel.type, data)
            for time_ns, channel, data in self._for_trace.take(until_ns)
        ]

    def _write_commands(self, until_ns: int) -> None:
        """Write what the stack has sent up to a time: its commands, and its other messages."""
        assert self._bag
        for time_ns, channel, data in self._for_bag.take(until_ns):
            self._record([(channel, data)], time_ns)
        for heard in self._stack_for_bag.take(self._step_at(until_ns)):
            assert isinstance(heard, HeardMessage)
            name = self._heard_names.get(heard.topic) or self._heard_name(heard.topic)
            self._bag.write(name, heard.data, heard.step * self._session.plan.timestep_ns)

    def _heard_name(self, topic: HeardTopic) -> str:
        """Add a topic of the stack's to the bag, where it may share a name with one of ours."""
        assert self._bag
        name = topic.name
        if self._bag.type_of(name) not in (None, topic.type):
            name = _typed_topic_name(name, topic.type)
        self._bag.add_described_topic(
            Channel(name, topic.type, True, topic.latched, 10),
            topic.definition or "",
            topic.type_hash,
        )
        self._heard_names[topic] = name
        return name

    def _record(self, messages: Sequence[Message], time_ns: int) -> None:
        assert self._bag
        for channel, data in messages:
            self._bag.write(self._names.get(channel) or self._name(channel), data, time_ns)

    def _name(self, channel: Channel) -> str:
        """Add a channel's topic to the bag, and give the name that it has there."""
        assert self._bag
        assert self._wiring
        name = self._resolve(channel.topic)
        # A bag's topic has one type, and cmd_vel can change its own.
        if name in self._names.values():
            name = _typed_topic_name(name, channel.type)
        # What a best-effort subscription got is offered reliably, so that anyone can take it.
        reliable = channel.reliable or any(
            channel.topic == ingress.channel.topic for ingress in self._wiring.ingress
        )
        self._bag.add_topic(
            name,
            channel.type,
            reliable=reliable,
            transient_local=channel.transient_local,
            depth=channel.depth or DEFAULT_DEPTH,
        )
        self._names[channel] = name
        return name
