"""Defines the records of a trace, and computes the digests that a replay is checked against."""

import bisect
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from zlib import crc32

import numpy as np
from msgspec import Struct

from ..errors import MachineError
from .compiled import StateDigest
from .data.contracts import AdmittedInput, DeviceOutput, encode
from .physics.physics import Physics

INPUTS_LANE = "inputs"
STATE_LANE = "state"
OUTPUT_LANE = "output:"
_STATE_BYTES_PER_S = 4096  # The state is kept once a second; a larger one less often.


class Commit(Struct, frozen=True, omit_defaults=True):
    """Records an input that entered the simulation after `step` steps were complete.

    No digest covers an event's `id`.
    """

    step: int
    order: int
    device: str
    schema: str
    payload: bytes
    scripted: bool
    id: str = ""


class Reset(Struct, frozen=True):
    """Records a reset after `step` steps."""

    step: int


class LaneDigest(Struct, frozen=True):
    """Holds one lane's running CRC-32, and its low 16 bits after each new entry.

    `marks` has those bits for the entries since the last digest. `gaps` are the steps from each
    entry to the next, counted from the last digest's step. The state has an entry at every step,
    and so no gaps.
    """

    crc32: int
    marks: bytes
    gaps: tuple[int, ...] = ()


class Digest(Struct, frozen=True):
    """Records the checksums up to the end of `step` steps.

    There is a lane for the inputs, one for the state and one for each device's outputs.
    """

    step: int
    lanes: dict[str, LaneDigest]


class State(Struct, frozen=True):
    """Records the positions and velocities after `step` steps, as little-endian float64."""

    step: int
    qpos: bytes
    qvel: bytes
    mocap_pos: bytes
    mocap_quat: bytes


STATE_ARRAYS = State.__struct_fields__[1:]
Picker = Callable[[DeviceOutput], object]
Record = Commit | Reset | Digest | State


class Checksum:
    """Keeps the running CRC-32 of one lane, and its value after each entry."""

    def __init__(self) -> None:
        self.crc = self._sealed_crc = 0
        self.marks: list[int] = []  # Whole checksums, until they are sealed.
        self.steps: list[int] = []

    def add(self, data: bytes, step: int) -> None:
        crc = crc32(data, self.crc)
        self.crc = crc
        self.marks.append(crc)
        self.steps.append(step)

    def keep(self, count: int) -> None:
        """Forget all but the first `count` entries since the last seal."""
        del self.marks[count:]
        del self.steps[count:]
        self.crc = self.marks[-1] if self.marks else self._sealed_crc

    def seal(self, first_step: int) -> LaneDigest:
        """Give the digest of the entries since the last seal, and start a new list of entries."""
        gaps = tuple(map(operator.sub, self.steps, [first_step, *self.steps]))
        low_bits = np.array(self.marks, np.uint32).astype("<u2").tobytes()
        self.marks = []
        self.steps = []
        self._sealed_crc = self.crc
        return LaneDigest(self.crc, low_bits, gaps)


class TraceLog:
    """Records what a session does, until `take` collects the records.

    `digested` gives, by schema, the values of an output that its digest covers.
    """

    def __init__(self, physics: Physics, digested: Mapping[str, Picker]) -> None:
        self.step = self._sealed_step = 0
        self.has_fault = False
        self._lanes = {INPUTS_LANE: Checksum(), STATE_LANE: Checksum()}
        self._records: list[Record] = []
        self._state_lane = self._lanes[STATE_LANE]
        self._output_lanes: dict[str, Checksum] = {}
        self._physics = physics
        self._digested = digested
        self.state_digest = StateDigest()
        self._committed: list[bytes] = []  # These inputs belong to the coming step's digest.
        self._next_state_step = self._steps_between_states()

    def note_inputs(self, inputs: Sequence[AdmittedInput]) -> None:
        for item in inputs:
            order = len(self._committed)
            fields = (self.step, order, item.device, item.schema, item.data, item.scripted)
            self._records.append(Commit(*fields, item.id))
            self._committed.append(encode(fields))

    @property
    def steps_to_spare(self) -> int:
        return self._next_state_step - self.step - 1

    def note_coasted(self, steps: int) -> None:
        if self._committed:
            self._hash_inputs()
        self.step += steps

    def note_step(self, outputs: Sequence[DeviceOutput]) -> None:
        if self._committed:
            self._hash_inputs()
        self.state_digest.add(self._physics.stepper)
        step = self.step
        for output in outputs:
            if values_of := self._digested.get(output.schema):
                lane = self._output_lanes.get(output.device) or self._open_lane(output.device)
                lane.add(encode(values_of(output)), step)
        step += 1
        self.step = step
        if step == self._next_state_step:
            self._next_state_step += self._steps_between_states()
            self.note_state()

    def note_state(self) -> None:
        arrays = (getattr(self._physics.data, name).tobytes() for name in STATE_ARRAYS)
        self._records.append(State(self.step, *arrays))

    def note_fault(self, fault: BaseException) -> None:
        """Record a step that ended in an error.

        A step that fails is counted, since a replay has the same fault, but its state gets no
        checksum. A step that is interrupted from outside, as by Ctrl-C or a renderer, leaves no
        record.
        """
        self.has_fault = True
        self._take_state_marks()
        self._state_lane.keep(self.step - self._sealed_step)
        self.state_digest.crc = self._state_lane.crc
        if isinstance(fault, Exception) and not isinstance(fault, MachineError):
            self._hash_inputs()
            self.step += 1
            return
        self._committed.clear()
        for lane in (self._lanes[INPUTS_LANE], *self._output_lanes.values()):
            lane.keep(bisect.bisect_left(lane.steps, self.step))
        self._records = [record for record in self._records if record.step < self.step]

    def note_reset(self) -> None:
        self._records.append(Reset(self.step))

    def take(self) -> tuple[Record, ...]:
        """Take the records since the last call. A digest ends them if any step was made."""
        self._take_state_marks()
        records = self._records
        self._records = []
        if self.step > self._sealed_step:
            first = self._sealed_step
            self._sealed_step = self.step
            lanes = {name: lane.seal(first) for name, lane in self._lanes.items() if lane.marks}
            records.append(Digest(self.step, lanes))
        return tuple(records)

    def _steps_between_states(self) -> int:
        seconds = math.ceil((self._physics.digested_bytes or 1) / _STATE_BYTES_PER_S)
        return round(seconds / float(self._physics.model.opt.timestep))

    def _hash_inputs(self) -> None:
        for entry in self._committed:
            self._lanes[INPUTS_LANE].add(entry, self.step)
        self._committed.clear()

    def _take_state_marks(self) -> None:
        self._state_lane.crc = self.state_digest.crc
        self._state_lane.marks += memoryview(self.state_digest.take()).cast("I")

    def _open_lane(self, device: str) -> Checksum:
        lane = Checksum()
        self._lanes[OUTPUT_LANE + device] = lane
        self._output_lanes[device] = lane
        return lane
