"""A trace of a user's own instance or runtime."""

import os
from collections.abc import Callable, Sequence
from typing import Self, cast

from ..core.data.contracts import DeviceOutput
from ..core.instance import SimulationBase, session_of
from ..core.trace_records import TraceLog
from ..errors import BadInputError
from ..files.reading import user_path
from ..files.yaml_document import Document
from ..manifest.parse.schema import ROS_CONFIG, check_kind
from .tap import JournalTap
from .writer import TraceWriter


class _CallingJournal(TraceLog):
    after_step: Callable[[], None]
    after_fault: Callable[[BaseException], None]

    def note_step(self, outputs: Sequence[DeviceOutput]) -> None:
        super().note_step(outputs)
        self.after_step()

    def note_fault(self, fault: BaseException) -> None:
        super().note_fault(fault)
        self.after_fault(fault)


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
            check_kind(document := Document.read(user_path(ros_config_path)), ROS_CONFIG)
            ros_config = document.data

        def begin() -> None:
            if session.time_ns or session.episode.index or session.last_event_ns >= 0:
                raise BadInputError(
                    "a trace must hold the whole run; make the TraceRecorder before the first "
                    "step, event or reset"
                )
            self._writer = TraceWriter(user_path(path), session.plan, ros_config, overwrite)
            self._tap = JournalTap(session, _CallingJournal)
            trace_log = cast(_CallingJournal, self._tap.trace_log)
            trace_log.after_step, trace_log.after_fault = self._write_if_due, self._end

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
        self._writer.write(self._tap.finish())
        self._writer.close(self._session.outcome(fault))
