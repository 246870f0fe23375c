"""Shows a run that has no host thread, and so keeps it to real time."""

import contextlib
import threading
from typing import TYPE_CHECKING

from msgspec import structs

from ..core.data.stack_records import StackRecord
from ..core.frames import Displays, SimulationHostFrame
from ..core.loop import StepLoop
from ..runtime.pacing import Pacer

if TYPE_CHECKING:
    from ..views.live_view import LiveView


class RealTimeDisplay:
    """Does nothing unless one of the `displays` is asked for."""

    def __init__(self, displays: Displays) -> None:
        self._displays = displays
        self._views: list[LiveView] = []

    def wants(self, device: str, part: str) -> bool:
        return any(view.wants(device, part) for view in self._views)

    def note_heard(self, record: StackRecord) -> None:
        for view in self._views:
            view.note_heard(record)

    def open(self, loop: StepLoop, stack: contextlib.ExitStack, stop: threading.Event) -> None:
        if not any(self._displays):
            return
        from ..views.live_view import open_views

        def on_frame(frame: SimulationHostFrame) -> None:
            while not pacer.wait(frame.session_time_ns):
                continue
            for view in self._views:
                view.show(frame)

        self._views = open_views(self._displays, loop.session, stack, stop.is_set)
        pacer = Pacer(loop.session.plan.runtime.pace(default=1.0))
        pacer.anchor(0)
        loop.set_policy(structs.replace(loop.policy, for_viewer=True))
        loop.listeners.append(on_frame)
