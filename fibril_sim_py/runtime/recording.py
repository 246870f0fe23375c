"""The bag and the trace of one run, fed with its frames. The node and batch runs share this."""

import contextlib
import heapq
import itertools
import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..core.errors import BadInputError, InputRefusedError
from ..core.frames import HostedInstance, SimulationHostFrame
from ..core.mailbox import MOST_PENDING_INPUTS
from ..core.plan import SimulationPlan
from ..messages.channel import Channel, Message
from ..messages.wiring import CLOCK, Wiring, full_name
from ..model.files import user_path

if TYPE_CHECKING:
    from ..bag.recorder import Rosbag2Recorder
    from ..trace.format import Outcome
    from ..trace.writer import TraceWriter


class Paths(NamedTuple):
    """`sources` are the files that the run reads, which nothing may overwrite."""

    bag: str | Path | None = None
    trace: str | Path | None = None
    input_bag: str | Path | None = None
    overwrite: bool = False
    sources: tuple[str | Path | None, ...] = ()


def _check(paths: Paths) -> None:
    """Look at both paths before touching either, so that bad input loses nothing."""
    from ..bag.recorder import check_bag_path
    from ..trace.writer import check_trace_path

    def real(*given: str | Path | None) -> list[Path]:
        return [Path(os.path.realpath(user_path(path))) for path in given if path]

    written = real(paths.bag, paths.trace)
    for target in written:
        for source in real(paths.input_bag, *paths.sources):
            if source.is_relative_to(target) or (source.is_dir() and target.parent == source):
                raise BadInputError(f"{target} is an input of this run; record to another path")
    if len(written) == 2 and (
        written[0].is_relative_to(written[1]) or written[1].is_relative_to(written[0])
    ):
        raise BadInputError("the trace and the bag need separate paths, neither inside the other")
    if paths.bag:
        check_bag_path(user_path(paths.bag), paths.overwrite)
    if paths.trace:
        check_trace_path(user_path(paths.trace), paths.overwrite)


def _second_name(topic: str, type_name: str) -> str:
    return f"{topic}/as_{type_name.rpartition('/')[2]}"


class Recording:
    """Call `feed`, then `open`, then `write` for each frame, then `close`."""

    def __init__(
        self, paths: Paths, wiring: Wiring | None, resolve: Callable[[str], str] = full_name
    ) -> None:
        if paths.bag or paths.trace:
            _check(paths)
        self._paths, self._wiring, self._resolve = paths, wiring, resolve
        self._bag: Rosbag2Recorder | None = None
        self._trace: TraceWriter | None = None
        self._names: dict[Channel, str] = {}
        self._commands: list[tuple[int, int, Channel, bytes]] = []
        self._lock, self._order = threading.Lock(), itertools.count()
        self._last_clock = b""

    @property
    def has_bag(self) -> bool:
        return bool(self._paths.bag)

    def feed(self, instance: HostedInstance, warn: Callable[[str], None]) -> None:
        """Connect the input bag, if any, to each command bridge whose topic it holds."""
        if not (self._paths.input_bag and self._wiring):
            return
        from ..bag.inputs import Route, feed_bag
        from ..bag.reader import Bag

        routes, channels = {}, {}
        for device, bridge, channel in self._wiring.ingress:
            name = self._resolve(channel.topic)
            types = bridge.message_types
            for topic in (name, *(_second_name(name, kind) for kind in types)):
                routes[topic] = Route(device, bridge.contract.schema, types, bridge.convert)
                channels[topic] = channel
        feed_bag(
            Bag(self._paths.input_bag, warn),
            routes,
            instance,
            lambda m, due_ns: self.note_command(
                channels[m.topic]._replace(type=m.type), m.data, due_ns
            ),
        )

    def open(self, plan: SimulationPlan, stop: threading.Event | None) -> None:
        """A run that is stopped before it begins leaves an earlier recording as it is."""
        if stop and stop.is_set():
            return
        paths, wiring = self._paths, self._wiring
        if paths.bag and wiring:
            from ..bag import Rosbag2Recorder

            self._bag = Rosbag2Recorder(paths.bag, plan.provenance, overwrite=paths.overwrite)
            for channel in (CLOCK, *wiring.channels):
                self._name(channel)
            self._record(wiring.latched, 0)
        if paths.trace:
            from ..trace.writer import TraceWriter

            ros_config = wiring.resolved if wiring else None
            self._trace = TraceWriter(user_path(paths.trace), plan, ros_config, paths.overwrite)

    def note_command(self, channel: Channel, data: bytes, time_ns: int) -> None:
        """From any thread. The command is written when the frames reach its time."""
        if self._paths.bag:
            with self._lock:
                if len(self._commands) >= MOST_PENDING_INPUTS:
                    raise InputRefusedError(f"{MOST_PENDING_INPUTS} commands wait for the bag")
                heapq.heappush(self._commands, (time_ns, next(self._order), channel, data))

    def write_trace(self, frame: SimulationHostFrame) -> None:
        if self._trace and frame.trace_records:
            self._trace.write(frame.trace_records)

    def write_bag(self, time_ns: int, messages: Sequence[Message]) -> None:
        """`messages` start with `/clock`. Its repeats during a pause are left out."""
        if not self._bag:
            return
        self._write_commands(time_ns - 1)
        is_repeat, self._last_clock = messages[0][1] == self._last_clock, messages[0][1]
        self._record(messages[1:] if is_repeat else messages, time_ns)
        if is_repeat:
            self._write_commands(time_ns)
            self._bag.flush_if_due()

    def write(self, frame: SimulationHostFrame) -> None:
        self.write_trace(frame)
        if self._bag and self._wiring:
            self.write_bag(frame.session_time_ns, self._wiring.frame_messages(frame))

    def close(self, outcome: "Outcome", message: str = "") -> None:
        with contextlib.ExitStack() as stack:
            if self._trace:
                stack.callback(self._trace.close, outcome, message)
            if self._bag:
                stack.callback(self._bag.close)

    def _write_commands(self, until_ns: int) -> None:
        while self._commands and self._commands[0][0] <= until_ns:
            with self._lock:
                time_ns, _, channel, data = heapq.heappop(self._commands)
            self._record([(channel, data)], time_ns)

    def _record(self, messages: Sequence[Message], time_ns: int) -> None:
        assert self._bag
        for channel, data in messages:
            self._bag.write(self._names.get(channel) or self._name(channel), data, time_ns)

    def _name(self, channel: Channel) -> str:
        assert self._bag
        assert self._wiring
        name = self._resolve(channel.topic)
        if (
            name in self._names.values()
        ):  # A bag's topic has one type, and cmd_vel can change its own.
            name = _second_name(name, channel.type)
        self._bag.add_topic(
            name,
            channel.type,
            # What a best-effort subscription got is offered reliably, so that anyone can take it.
            reliable=channel.reliable
            or any(channel.topic == i.channel.topic for i in self._wiring.ingress),
            transient_local=channel.transient_local,
            depth=channel.depth,
        )
        self._names[channel] = name
        return name
