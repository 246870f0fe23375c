"""Holds the host until a controller has answered."""

import logging
import time
from collections import Counter
from collections.abc import Sequence

from ..core.data.contracts import DeviceOutput
from ..core.data.time import format_s
from ..core.plan import Lockstep
from ..core.step.mailbox import Mailbox
from ..errors import SimulationError

_STALE_REPLY_S = 1.0


class LockstepGate:
    """Tracks the replies that a controller owes under `runtime.lockstep`."""

    def __init__(self, entries: Sequence[Lockstep], mailbox: Mailbox) -> None:
        self._entries = entries
        self._mailbox = mailbox
        # Each reply that is owed, with the count of arrivals at which it has come.
        self._owed: list[tuple[Lockstep, int]] = []
        self._since_s = 0.0
        self._slowest_s = 0.0
        self._stale = False
        self._is_waived = False

    def expect_replies(self, outputs: Sequence[DeviceOutput]) -> None:
        """Note the replies that these outputs require.

        Call this before the outputs are sent, so that no reply can come first.
        """
        wanted: Counter[str] = Counter()
        for entry, count in self._owed:
            wanted[entry.wait_for] = max(0, count - self._mailbox.arrivals[entry.wait_for])
        for output in outputs:
            for entry in self._entries:
                if entry.after == output.device:
                    device = entry.wait_for
                    wanted[device] += 1
                    self._owed.append((entry, self._mailbox.arrivals[device] + wanted[device]))
                    self.restart_timeout()

    def restart_timeout(self) -> None:
        self._since_s = time.monotonic()

    def waive_next_wait(self) -> None:
        """Make the next call of `is_waiting` give False."""
        self._is_waived = True

    def note_reset(self) -> None:
        """Mark the replies that are still owed as stale, since their episode has ended."""
        self._owed = self._unsettled()
        self._stale = bool(self._owed)
        self.restart_timeout()

    def is_waiting(self, time_ns: int) -> bool:
        """Tell whether a reply is still owed. Raise `SimulationError` once one is overdue."""
        is_waived = self._is_waived
        self._is_waived = False
        if is_waived or not self._owed:
            return False
        waited_s = time.monotonic() - self._since_s
        owed = self._unsettled()
        if self._stale:
            return self._is_waiting_for_stale_replies(owed, waited_s)
        self._owed = owed
        if not owed:
            self._slowest_s = max(self._slowest_s, waited_s)
        for entry, _ in owed:
            if waited_s > entry.timeout_s:
                raise SimulationError(
                    f'lockstep: no input for "{entry.wait_for}" came within {entry.timeout_s:g} s '
                    f'of the output of "{entry.after}" at {format_s(time_ns)}; the controller '
                    "must answer every one, or runtime.lockstep needs a longer timeout_s"
                )
        return bool(owed)

    def _unsettled(self) -> list[tuple[Lockstep, int]]:
        """Give the owed replies that have not come yet."""
        arrivals = self._mailbox.arrivals
        return [(entry, count) for entry, count in self._owed if arrivals[entry.wait_for] < count]

    def _is_waiting_for_stale_replies(self, owed: Sequence[object], waited_s: float) -> bool:
        """Tell whether to keep waiting for replies to the old episode. If not, drop them.

        A reply to the old episode must not pass for one to the new. But a reset is also how a user
        recovers from a controller that is stuck, so this wait is short and not fatal.
        """
        if owed and waited_s <= _STALE_REPLY_S + 3 * self._slowest_s:
            return True
        if owed:
            logging.getLogger("fibril_sim_py").warning(
                "lockstep: the reply that was owed at the reset has not come; "
                "if it still does, the controller will be one output behind"
            )
        for entry, _ in self._owed:
            self._mailbox.drop_live(entry.wait_for)
        self._owed = []
        self._stale = False
        return False
