"""A trace as the host's source of inputs: to its end, or up to a time from which it is live."""

from ..core.errors import BadInputError, SimulationError
from ..core.frames import HostedInstance
from ..core.time import format_s
from ..trace.player import Player
from ..trace.replayer import Replay
from ..trace.summary import summarise


class Playback:
    def __init__(self, replay: Replay, instance: HostedInstance, live_from_ns: int | None) -> None:
        if live_from_ns is not None:
            length_ns = summarise(replay.trace).steps * replay.trace.timestep_ns
            if live_from_ns > length_ns:
                raise BadInputError(
                    f"live_from_s is past the end of {replay.trace.path}, at {format_s(length_ns)}"
                )
        self.player = Player(replay.trace, instance, verify=not replay.is_changed)
        self.is_over, self.is_faithful = False, not replay.is_changed and live_from_ns is None
        self._instance, self._live_from_ns = instance, live_from_ns or 0

    def is_skipping(self, time_ns: int) -> bool:
        return time_ns < self._live_from_ns

    def advance(self) -> bool:
        """One step. Gives whether a frame is due, or else True at the end."""
        frame_is_due = next(self.player.steps, None)
        if frame_is_due is None:
            if self.player.difference:
                raise SimulationError(f"the replay diverged at {self.player.difference}")
            if self.player.fault and not self.is_faithful:
                raise self.player.fault
            self.is_over = True
        return frame_is_due is not False

    def skip(self, most_steps: int) -> None:
        for _ in range(most_steps):
            self.advance()
            if self.is_over:
                raise self.player.fault or SimulationError("the trace ended before live_from_s")
            if not self.is_skipping(self._instance.session_time_ns):
                return self.player.leave()
        return None
