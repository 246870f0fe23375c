"""Implements `fibril-sim view`."""

import threading
from pathlib import Path

from ..trace.reader import Trace
from ..views.live_view import check_web
from ..views.report import name_of
from .signals import loaded
from .terminal import progress, say, warn
from .traces import output_of


def write_page(path: Path, out: Path, overwrite: bool) -> None:
    check_web()
    from ..views.web.offline_page import offline_page

    trace = Trace(path)
    with output_of(trace, out, (".html",), overwrite) as file:
        with progress("replaying") as show:
            html, divergence = offline_page(trace, name_of(trace), show)
        file.write_bytes(html.encode())
        if divergence:
            warn(f"the page is of the replay, and {divergence}")


def serve_trace(path: Path, stop: threading.Event) -> None:
    check_web()
    from ..views.web.recorded_page import RecordedPage
    from ..views.web.recording import SERVED, Recording
    from ..views.web.server import open_server

    trace = Trace(path)
    with progress("replaying") as show:
        recording = Recording(trace, SERVED, show)
    if divergence := recording.summary.divergence:
        warn(f"the page is of the replay, and {divergence}")
    with open_server(name_of(trace)) as (server, address):
        page = RecordedPage(server, recording)
        loaded()
        say(f"see it in 3D at {address}\nCtrl-C ends it")
        page.run(stop)
