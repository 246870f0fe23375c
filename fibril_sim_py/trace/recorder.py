"""Records a trace of a user's own instance or runtime."""

import os
import sys
from collections.abc import Callable, Sequence
from typing import Self

from ..core.data.contracts import AdmittedInput, DeviceOutput
from ..core.instance import SimulationBase, session_of
from ..errors import BadInputError
from ..files.reading import user_path
from ..files.yaml_document import Document
from ..manifest.parse.schema import ROS_CONFIG, check_kind
from .tap import TraceTap
from .writer import TraceWriter


class _WriteAfterStep:
    """Writes the trace after each step.

    It observes the session after the tap does, so the tap has already noted the step.
    """

    state_digest = None
    steps_to_spare = sys.maxsize

    def __init__(self, write: Callable[[], None], end: Callable[[BaseException], None]) -> None:
        self._write = write
        self._end = end

    def note_step(self, outputs: Sequence[DeviceOutput]) -> None:
        self._write()

    def note_coasted(self, steps: int) -> None:
        """Such steps are written with the one that follows them."""

    def note_fault(self, fault: BaseException) -> None:
        self._end(fault)

    def note_inputs(self, inputs: Sequence[AdmittedInput]) -> None:
        """Inputs are written with the step that takes them."""

    def note_reset(self) -> None:
        """A reset is written with the step that follows it."""


class TraceRecorder:
    """Records an instance or a runtime from its first step, on whichever thread steps it.

    The trace ends at `close`, at the end of a `with` block, or with a step that fails.
    `ros_config_path` names the topics that `replay --bag` is to give.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        target: SimulationBase,
        *,
        ros_config_path: str | os.PathLike[str] | None = None,
        overwrite: bool = False,
    ) -> None:
        session = self._session = session_of(target)
        ros_config = None
        if ros_config_path:
            document = Document.read(user_path(ros_config_path))
            check_kind(document, ROS_CONFIG)
            ros_config = document.data

        def begin() -> None:
            if session.time_ns or session.episode.index or session.last_event_ns >= 0:
                raise BadInputError(
                    "a trace must hold the whole run; make the TraceRecorder before the first "
                    "step, event or reset"
                )
            self._writer = TraceWriter(user_path(path), session.plan, ros_config, overwrite)
            self._tap = TraceTap(session)
            self._observer = _WriteAfterStep(self._write_if_due, self._end)
            session.observers.append(self._observer)

        session.between_steps(begin)

    def close(self) -> None:
        self._session.between_steps(lambda: self._end(None))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._session.between_steps(lambda: self._end(error))

    def _write_if_due(self) -> None:
        self._writer.write(self._tap.take(at_once=False))

    def _end(self, fault: BaseException | None) -> None:
        if self._observer in self._session.observers:
            self._session.observers.remove(self._observer)
        self._writer.write(self._tap.finish())
        self._writer.close(self._session.outcome(fault))
