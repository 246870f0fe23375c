"""Serves a trace to browsers, with a timeline."""

import functools
import threading
import time

import viser

from .panel import Panel, as_html
from .recording import Recording
from .scene import WebScene

_PERIOD_S = 1 / 30
_SHORT_S, _LONG_S = 0.02, 1.0
_MAX_LABEL = 80


class RecordedPage:
    """Opens at the failure, or else at the start."""

    def __init__(self, server: viser.ViserServer, recording: Recording) -> None:
        summary = recording.summary
        self._recording = recording
        self._scene = WebScene(server, summary.landmarks)
        self._panel = panel = Panel(server, self._scene, summary.landmarks.robots)
        self._length_s = summary.length_s
        self._time_s = 0.0
        self._played_s: float | None = None  # This is the clock's time at the last move, in play.
        gui = panel.gui
        outcome = {"completed": True, "failed": False}.get(summary.result.outcome or "")
        gui.add_html(as_html([(outcome, summary.headline)]))
        failure_s = summary.failure_s
        marks = ((failure_s, "failure"),) if failure_s else ()
        self._slider = gui.add_slider("Time (s)", 0.0, summary.length_s, 0.001, 0.0, marks=marks)
        self._slider.on_update(self._on_slide)
        self._play = panel.button("Play", "P", self._toggle_play)
        if failure_s is not None:
            panel.button("Failure", "X", lambda: self.seek(failure_s))
        for label, key, sign in (("Back", "J", -1), ("Forwards", "L", 1)):
            panel.button(label, key, functools.partial(self._skip, sign * _SHORT_S))
            panel.key(
                f"{label} by 1 s", key, functools.partial(self._skip, sign * _LONG_S), "shift"
            )
        if events := {f"{t:.2f} s: {text}"[:_MAX_LABEL]: t for t, _, text in summary.events()}:
            chosen = gui.add_dropdown("Go to", ["an event", *events])
            chosen.on_update(panel.later(lambda: self.seek(events.get(chosen.value, self._time_s))))
        panel.add_view_controls(self._look)
        self.seek(failure_s or 0.0)
        self._look()

    def seek(self, time_s: float) -> None:
        self._time_s = min(max(time_s, 0.0), self._length_s)
        self._recording.show(self._scene, self._time_s)
        for picture in self._recording.pictures(self._time_s):
            self._panel.show_picture(picture.camera, picture.jpeg)
        self._slider.value = round(self._time_s, 3)

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self._panel.serve(_PERIOD_S)
            if self._played_s is not None:
                last_s, self._played_s = self._played_s, time.monotonic()
                self._skip(self._played_s - last_s)
                if self._time_s >= self._length_s:
                    self._toggle_play()

    def _skip(self, by_s: float) -> None:
        self.seek(self._time_s + by_s)

    def _on_slide(self, event: viser.GuiEvent[viser.GuiSliderHandle[float]]) -> None:
        if event.client:
            time_s = event.target.value
            self._panel.later(lambda: self.seek(time_s))(event)

    def _toggle_play(self) -> None:
        self._played_s = time.monotonic() if self._played_s is None else None
        self._play.label = "Play (P)" if self._played_s is None else "Pause (P)"
        if self._played_s and self._time_s >= self._length_s:
            self._time_s = 0.0

    def _look(self) -> None:
        self.seek(self._time_s)
        self._recording.look(self._scene)
