"""Shows a trace as one page of HTML, which needs no server and no network."""

import base64
import contextlib
import hashlib
import heapq
import io
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ..core.data.stack_records import Log
from ..core.data.time import NS_PER_S, format_s
from ..errors import BadInputError, SimulationError
from ..trace.command import replay_command
from ..trace.reader import Trace
from .pages import render
from .run_summary import RunSummary
from .video import FromAbove, VideoOptions

MAX_LOGS = 3000
MAX_LOG_CHARACTERS = 400
_MAX_EVENTS = 1000
_SCRIPT = Path(__file__).parent / "templates/report.js"
_PICTURE_WIDTH = 640
_SERIOUS = ("warning", "error", "fatal")


class Page(NamedTuple):
    """Holds a report's HTML, and how the replay diverged, which is empty if it did not."""

    html: str
    divergence: str


def report_page(
    trace: Trace, plugins: Sequence[object], on_progress: Callable[[float], None]
) -> Page:
    """Replay a trace, and make its report."""
    summary = RunSummary(trace, on_progress)
    script = _SCRIPT.read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # With no "<" in it, the data cannot end its element, whatever users' text it holds.
    data = msgspec.json.encode(_contents(trace, summary, plugins)).decode().replace("<", "\\u003c")
    text = render("report.html", name=_name(trace), data=data, script=script, script_digest=digest)
    return Page(text, summary.divergence)


def _name(trace: Trace) -> str:
    return trace.path.name.encode(errors="replace").decode()


def _contents(trace: Trace, summary: RunSummary, plugins: Sequence[object]) -> dict[str, Any]:
    """Give the data that the page's script draws."""
    result = summary.result
    plan = summary.session.plan
    logs, left_out = _logs(trace, summary)
    return {
        "name": _name(trace),
        "outcome": result.outcome or "cut short",
        "message": result.message,
        "warnings": [*result.warnings, *filter(None, [summary.divergence])],
        "command": replay_command(_name(trace), plugins),
        "facts": f"{format_s(result.session_time_ns)} of simulated time, with seed {plan.seed}",
        "length": summary.length_s,
        "failure": summary.failure_s,
        "view": summary.view,
        "fixtures": summary.scenery.fixtures,
        "movers": list(summary.scenery.movers.values()),
        "goals": summary.goals,
        "contacts": summary.contacts,
        "scans": [
            (t, lidar, (100 * hits).round().astype(int).ravel().tolist())
            for t, lidar, hits in summary.scans
        ],
        "curves": list(summary.curves.by_name.values()),
        "standings": [(v.expectation, v.met, v.account) for v in summary.session.standings()],
        "events": sorted(_events(summary), key=lambda event: event[0]),
        "logs": logs,
        "logs_left_out": left_out,
        "pictures": list(_pictures(summary)),
    }


def _events(summary: RunSummary) -> Iterator[tuple[float, str, str]]:
    """Yield the time, the kind and the text of each event, reset and verdict."""
    for event in summary.info.events[:_MAX_EVENTS]:
        keys = msgspec.json.encode(event.keys).decode()[:MAX_LOG_CHARACTERS]
        yield event.time_ns / NS_PER_S, "event", f"{event.title} {keys}"
    for start_ns in summary.info.episode_starts_ns[1:_MAX_EVENTS]:
        yield start_ns / NS_PER_S, "event", "reset"
    for time_s, verdict in summary.verdicts[:_MAX_EVENTS]:
        yield time_s, "met" if verdict.met else "error", str(verdict)


def _logs(trace: Trace, summary: RunSummary) -> tuple[list[tuple[float, str, str]], int]:
    """Give the log lines to show, and the number that are left out.

    If there are too many, the serious ones stay, and then those nearest the failure.
    """
    step_s = trace.timestep_ns / NS_PER_S
    focus_s = summary.failure_s or summary.length_s

    def distance(numbered: tuple[int, Log]) -> tuple[bool, float]:
        _, log = numbered
        return log.level not in _SERIOUS, abs(log.step * step_s - focus_s)

    kept = sorted(
        heapq.nsmallest(MAX_LOGS, enumerate(trace.logs()), distance), key=lambda pair: pair[0]
    )
    lines = [
        (
            round(log.step * step_s, 6),
            log.level,
            ": ".join(filter(None, (log.name, log.message)))[:MAX_LOG_CHARACTERS],
        )
        for _, log in kept
    ]
    return lines, sum(1 for _ in trace.logs()) - len(lines)


def _pictures(summary: RunSummary) -> Iterator[tuple[float, str, str]]:
    """Yield the time, the caption and a data URL of each snapshot that can be rendered."""
    from PIL import Image

    robots = [mover.name for mover in summary.scenery.movers.values() if mover.is_robot]
    follows_robot = len(robots) == 1 and not robots[0].startswith("body ")
    options = VideoOptions(follow=robots[0] if follows_robot else None, width=_PICTURE_WIDTH)
    with (
        contextlib.suppress(BadInputError, SimulationError),
        contextlib.closing(FromAbove(summary.session, options)) as camera,
    ):
        for caption, snapshot in summary.snapshots.items():
            file = io.BytesIO()
            Image.fromarray(camera.picture(snapshot)).save(file, "JPEG", quality=80)
            address = "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
            yield snapshot.time_ns / NS_PER_S, caption, address
