"""Immutable frames, and the instance that makes them for a front end."""

import traceback

from msgspec import Struct, structs

from .contracts import AdmittedInput, DeviceOutput
from .errors import BadInputError, SimulationError
from .expectation import Verdict
from .instance import SimulationInstance
from .journal import Commit, Journal, Record
from .physics import WorldState
from .plan import SimulationPlan
from .time import NEVER_NS, format_s, period_ns

STATE_RATE_HZ = 50
_RECORD_PERIOD_WALL_S, _RECORD_PERIOD_NS = 0.5, 900_000_000  # A kill loses less than a second.


class SimulationHostFrame(Struct, frozen=True):
    """What happened up to one boundary. `state` and `trace_records` are for our front ends."""

    session_time_ns: int
    episode_time_ns: int
    episode: int
    outputs: tuple[DeviceOutput, ...] = ()
    verdicts: tuple[Verdict, ...] = ()
    state: WorldState | None = None
    trace_records: tuple[Record, ...] = ()


class FramePolicy(Struct, frozen=True):
    """The least rate of frames in simulated time, and whether some carry a copy of the state."""

    rate_hz: float = 100.0
    with_state: bool = False


class HostedInstance(SimulationInstance):
    """An instance with the handles that hosts, recorders and replays need, and users do not."""

    def __init__(self, plan: SimulationPlan, policy: FramePolicy | None = None) -> None:
        super().__init__(plan)
        policy = policy or FramePolicy()
        self.mailbox, self.physics, self.world = self._mailbox, self._physics, self._world
        self.journal = self.open_journal() if plan.traced else None
        self._tick_ns = self._whole_steps_ns(policy.rate_hz)
        self._state_ns = self._whole_steps_ns(STATE_RATE_HZ) if policy.with_state else NEVER_NS
        self._verdicts_framed, self._records_due_s, self._records_due_ns = 0, 0.0, 0

    @property
    def last_refusal(self) -> str:
        return self._last_refusal

    def open_journal(self) -> Journal:
        self._journals.append(Journal(self._physics))
        return self._journals[-1]

    def close_journal(self, journal: Journal) -> None:
        self._journals.remove(journal)

    def readmit(self, commit: Commit) -> AdmittedInput:
        """A recorded commit as an input again, under the same checks and with the same bytes."""
        payload = self._contract(commit.device, None, commit.schema).decode(commit.payload)
        self._episode.receivers[commit.device].check(payload, False)
        due_ns = self._world.time_ns
        return AdmittedInput(
            commit.device, commit.schema, payload, due_ns, commit.payload, commit.scripted
        )

    def check_scripted(self, item: AdmittedInput) -> None:
        self._episode.receivers[item.device].check(item.payload, True)

    def advance(self) -> bool:
        """One step, in which any fault becomes a `SimulationError`. Gives whether a frame is due.

        That depends on simulated time alone, so live runs, batch runs and replays agree.
        """
        try:
            self.step()
        except BadInputError:  # From an input bag, before the step began.
            raise
        except Exception as error:
            for journal in self._journals:
                journal.note_fault()
            if isinstance(error, SimulationError):
                raise
            place = traceback.extract_tb(error.__traceback__)[-1]
            raise SimulationError(
                f"the step after {format_s(self.session_time_ns)} failed: {error!r}, "
                f"in {place.name} at {place.filename}:{place.lineno}"
            ) from error
        time_ns = self._world.time_ns
        return bool(self._delivered) or not (time_ns % self._tick_ns and time_ns % self._state_ns)

    def claim_records(self, wall_s: float) -> bool:
        """Whether a frame should carry records now: their period is over, on either clock."""
        time_ns = self._world.time_ns
        if not self.journal or (wall_s < self._records_due_s and time_ns < self._records_due_ns):
            return False
        self._records_due_s = wall_s + _RECORD_PERIOD_WALL_S
        self._records_due_ns = time_ns + _RECORD_PERIOD_NS
        return True

    def frame(self, with_records: bool = False) -> SimulationHostFrame:
        world = self._world
        has_state = self._state_ns != NEVER_NS and world.time_ns % self._state_ns == 0
        verdicts = tuple(self._verdicts[self._verdicts_framed :])
        self._verdicts_framed += len(verdicts)
        return SimulationHostFrame(
            world.time_ns,
            world.time_ns - world.episode_start_ns,
            self._episode.index,
            self.drain_device_outputs(),
            verdicts,
            self._physics.state() if has_state else None,
            self.journal.take() if with_records and self.journal else (),
        )

    def frame_with_state(self) -> SimulationHostFrame:
        """A frame that shows where things are, also between the ticks of the policy."""
        frame = self.frame(with_records=True)
        wanted = self._state_ns != NEVER_NS
        return structs.replace(frame, state=self._physics.state()) if wanted else frame

    def _whole_steps_ns(self, rate_hz: float) -> int:
        return max(1, period_ns(rate_hz) // self._timestep_ns) * self._timestep_ns
