"""A trace as one page of HTML, which needs no server and no network."""

import base64
import contextlib
import hashlib
import heapq
import io
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ..core.data.time import NS_PER_S, format_s
from ..errors import BadInputError, SimulationError
from ..trace.command import replay_command
from ..trace.format import Log
from ..trace.reader import Trace
from .pages import render
from .run_summary import RunSummary
from .video import FromAbove, VideoOptions

MAX_LOGS, MAX_LOG_CHARACTERS, _MAX_EVENTS = 3000, 400, 1000
_SCRIPT = Path(__file__).parent / "templates/report.js"
_PICTURE_WIDTH = 640
_SERIOUS = ("warning", "error", "fatal")


class Page(NamedTuple):
    html: str
    divergence: str


def report_page(
    trace: Trace, plugins: Sequence[object], on_progress: Callable[[float], None]
) -> Page:
    survey = RunSummary(trace, on_progress)
    script = _SCRIPT.read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # With no "<" in it, the data cannot end its element, whatever users' text it holds.
    data = msgspec.json.encode(_contents(trace, survey, plugins)).decode().replace("<", "\\u003c")
    text = render("report.html", name=_name(trace), data=data, script=script, script_digest=digest)
    return Page(text, survey.divergence)


def _name(trace: Trace) -> str:
    return trace.path.name.encode(errors="replace").decode()


def _contents(trace: Trace, survey: RunSummary, plugins: Sequence[object]) -> dict[str, Any]:
    result, plan = survey.result, survey.session.plan
    logs, left_out = _logs(trace, survey)
    return {
        "name": _name(trace),
        "outcome": result.outcome or "cut short",
        "message": result.message,
        "warnings": [*result.warnings, *filter(None, [survey.divergence])],
        "command": replay_command(_name(trace), plugins),
        "facts": f"{format_s(result.session_time_ns)} of simulated time, with seed {plan.seed}",
        "length": survey.length_s,
        "failure": survey.failure_s,
        "view": survey.view,
        "fixtures": survey.scenery.fixtures,
        "movers": list(survey.scenery.movers.values()),
        "goals": survey.goals,
        "contacts": survey.contacts,
        "scans": [
            (t, lidar, (100 * hits).round().astype(int).ravel().tolist())
            for t, lidar, hits in survey.scans
        ],
        "curves": list(survey.curves.by_name.values()),
        "standings": [(v.expectation, v.met, v.account) for v in survey.session.standings()],
        "events": sorted(_events(survey), key=lambda event: event[0]),
        "logs": logs,
        "logs_left_out": left_out,
        "pictures": list(_pictures(survey)),
    }


def _events(survey: RunSummary) -> Iterator[tuple[float, str, str]]:
    for event in survey.info.events[:_MAX_EVENTS]:
        keys = msgspec.json.encode(event.keys).decode()[:MAX_LOG_CHARACTERS]
        yield event.time_ns / NS_PER_S, "event", f"{event.verb} {keys}"
    for start_ns in survey.info.episode_starts_ns[1:_MAX_EVENTS]:
        yield start_ns / NS_PER_S, "event", "reset"
    for time_s, verdict in survey.verdicts[:_MAX_EVENTS]:
        yield time_s, "met" if verdict.met else "error", str(verdict)


def _logs(trace: Trace, survey: RunSummary) -> tuple[list[tuple[float, str, str]], int]:
    """Of too many, the serious ones stay, and then those nearest the failure."""
    step_s, focus_s = trace.timestep_ns / NS_PER_S, survey.failure_s or survey.length_s

    def distance(numbered: tuple[int, Log]) -> tuple[bool, float]:
        return numbered[1].level not in _SERIOUS, abs(numbered[1].step * step_s - focus_s)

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


def _pictures(survey: RunSummary) -> Iterator[tuple[float, str, str]]:
    from PIL import Image

    robots = [mover.name for mover in survey.scenery.movers.values() if mover.is_robot]
    floats = len(robots) == 1 and not robots[0].startswith("body ")
    shooting = VideoOptions(follow=robots[0] if floats else None, width=_PICTURE_WIDTH)
    with (
        contextlib.suppress(BadInputError, SimulationError),
        contextlib.closing(FromAbove(survey.session, shooting)) as eye,
    ):
        for caption, snapshot in survey.snapshots.items():
            Image.fromarray(eye.picture(snapshot)).save(file := io.BytesIO(), "JPEG", quality=80)
            address = "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
            yield snapshot.time_ns / NS_PER_S, caption, address
