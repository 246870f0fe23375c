"""Writes a trace as one page in 3D, which needs no server and no network."""

from collections.abc import Callable

from ...trace.reader import Trace
from ..report import run_id
from .recording import OFFLINE, Recording
from .scene import WebScene
from .server import dressed, open_server

MAX_FRAMES = 4000
MAX_POSES = 150_000
_FRAME_S = 0.04
_CLOSE_S = 2.0  # No frame is left out this near to the failure.
_LINGER_S = 0.2  # The player starts again at its very end, so that is a little later.


def offline_page(trace: Trace, title: str, on_progress: Callable[[float], None]) -> tuple[str, str]:
    """Replay a trace. Give its page, and how the replay diverged, if it did."""
    recording = Recording(trace, OFFLINE, on_progress)
    summary = recording.summary
    failure_s = summary.failure_s
    frames = min(MAX_FRAMES, MAX_POSES / summary.session.plan.model.nbody)
    gap_s = max(_FRAME_S, summary.length_s / frames)
    with open_server(title) as (server, _):
        scene = WebScene(server, summary.landmarks)
        recording.show(scene, 0)
        recording.look(scene)
        serializer = server.get_scene_serializer()
        shown_s = 0.0
        for time_s in recording.times_s[1:]:
            is_close = failure_s is not None and abs(time_s - failure_s) < _CLOSE_S
            if is_close or time_s >= shown_s + gap_s - 1e-9 or time_s == recording.times_s[-1]:
                serializer.insert_sleep(time_s - shown_s)
                recording.show(scene, time_s)
                shown_s = time_s
        serializer.insert_sleep(_LINGER_S)
        html = serializer.as_html()
    start_s = "" if failure_s is None else f"{failure_s + 1e-4:.4f}"
    about = {"run": run_id(trace), "headline": summary.headline, "start_s": start_s}
    return dressed(html, title, recording=about), summary.divergence
