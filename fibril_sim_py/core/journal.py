"""The records of a trace, and the digests that let a replay prove itself."""

import operator
from collections.abc import Sequence
from zlib import crc32

import numpy as np
from msgspec import Struct

from .contracts import AdmittedInput, DeviceOutput, encode
from .physics import Physics

INPUTS_LANE, STATE_LANE, OUTPUT_LANE = "inputs", "state", "output:"


class Commit(Struct, frozen=True):
    """An input that entered the simulation after `step` steps were complete."""

    step: int
    order: int
    device: str
    schema: str
    payload: bytes
    scripted: bool


class Reset(Struct, frozen=True):
    """A reset after `step` steps."""

    step: int


class LaneDigest(Struct, frozen=True):
    """A running CRC-32, and its low 16 bits after each entry since the last digest.

    `gaps` are the steps from each entry to the next, counted from the last digest's step.
    The state has an entry at every step, and so no gaps.
    """

    crc32: int
    marks: bytes
    gaps: tuple[int, ...] = ()


class Digest(Struct, frozen=True):
    """Checksums up to the end of `step` steps, by lane: inputs, state and each device's outputs."""

    step: int
    lanes: dict[str, LaneDigest]


Record = Commit | Reset | Digest


class Lane:
    def __init__(self) -> None:
        self.crc = 0
        self.marks: list[int] = []  # Whole checksums, until they are sealed.
        self.steps: list[int] = []

    def add(self, data: bytes, step: int) -> None:
        self.crc = crc = crc32(data, self.crc)
        self.marks.append(crc)
        self.steps.append(step)

    def seal(self, first_step: int) -> LaneDigest:
        gaps = tuple(map(operator.sub, self.steps, [first_step, *self.steps]))
        marks, self.marks, self.steps = np.array(self.marks, np.uint32).astype("<u2"), [], []
        return LaneDigest(self.crc, marks.tobytes(), gaps)


class Journal:
    """Notes what an instance does, until `take` collects the records."""

    def __init__(self, physics: Physics) -> None:
        self.step = self._sealed_step = 0
        self.lanes = {INPUTS_LANE: Lane(), STATE_LANE: Lane()}
        self.records: list[Record] = []
        data = physics.data
        arrays = (data.qpos, data.qvel, data.act, data.mocap_pos, data.mocap_quat)
        self._state = [memoryview(values) for values in arrays if values.size]
        self._state_lane = self.lanes[STATE_LANE]
        self._output_lanes: dict[str, Lane] = {}

    def note_inputs(self, inputs: Sequence[AdmittedInput]) -> None:
        for order, item in enumerate(inputs):
            fields = (self.step, order, item.device, item.schema, item.data, item.scripted)
            self.records.append(Commit(*fields))
            self.lanes[INPUTS_LANE].add(encode(fields), self.step)

    def note_step(self, outputs: Sequence[DeviceOutput]) -> None:
        lane = self._state_lane
        crc = lane.crc
        for values in self._state:
            crc = crc32(values, crc)
        lane.crc = crc
        lane.marks.append(crc)
        for output in outputs:
            lane = self._output_lanes.get(output.device) or self._open_lane(output.device)
            lane.add(encode(output), self.step)
        self.step += 1

    def note_fault(self) -> None:
        """A step that raised counts as a step, and leaves no mark of its state."""
        self.step += 1

    def note_reset(self) -> None:
        self.records.append(Reset(self.step))

    def take(self) -> tuple[Record, ...]:
        """The records since the last call, closed by a digest if any step was made."""
        records, self.records = self.records, []
        if self.step > self._sealed_step:
            first, self._sealed_step = self._sealed_step, self.step
            lanes = {name: lane.seal(first) for name, lane in self.lanes.items() if lane.marks}
            records.append(Digest(self.step, lanes))
        return tuple(records)

    def _open_lane(self, device: str) -> Lane:
        lane = self.lanes[OUTPUT_LANE + device] = self._output_lanes[device] = Lane()
        return lane
