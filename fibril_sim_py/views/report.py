"""Shows a trace as one page of HTML, which needs no server and no network."""

import base64
import contextlib
import hashlib
import heapq
import io
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec

from ..core.data.stack_records import Log
from ..core.data.time import NS_PER_S, format_s
from ..errors import BadInputError, SimulationError
from ..trace.command import replay_command
from ..trace.reader import Trace
from .pages import render
from .run_summary import RunSummary
from .video import CloseUp
from .wording import rounded

MAX_LOGS = 3000
MAX_LOG_CHARACTERS = 400
_MAX_ERRORS = 100  # This many of the stack's errors are events too.
_SCRIPTS = ("drawing", "map", "plots", "controls")
_PICTURE_WIDTH = 640
_SERIOUS = ("warning", "error", "fatal")


class Page(NamedTuple):
    """Holds a report's HTML, and how the replay diverged, which is empty if it did not."""

    html: str
    divergence: str


class Surroundings(NamedTuple):
    """Holds the files that a report links to, by their labels, and its run's values of a grid."""

    links: Mapping[str, str] = {}
    values: Mapping[str, str] = {}


def report_page(
    trace: Trace,
    plugins: Sequence[object],
    on_progress: Callable[[float], None],
    surroundings: Surroundings,
) -> Page:
    """Replay a trace, and make its report."""
    summary = RunSummary(trace, on_progress)
    script = "".join(render(f"report_{part}.js") for part in _SCRIPTS)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # With no "<" in it, the data cannot end its element, whatever users' text it holds.
    data = msgspec.json.encode(_contents(trace, summary)).decode().replace("<", "\\u003c")
    result = summary.result
    command = replay_command(name_of(trace), plugins)
    text = render(
        "report.html",
        name=name_of(trace),
        headline=summary.headline,
        has_passed=result.outcome == "completed",
        reasons=rounded(result.message),
        warnings=[*result.warnings, *filter(None, [summary.divergence])],
        length=format_s(result.session_time_ns),
        seed=summary.session.plan.seed,
        commands=(command, command.replace(" replay ", " view ", 1)),
        links={
            label: quote(file, errors="surrogateescape")
            for label, file in surroundings.links.items()
        },
        values=surroundings.values,
        standings=[(v.expectation, v.met, rounded(v.account)) for v in summary.session.standings()],
        data=data,
        script=script,
        script_digest=digest,
    )
    return Page(text, summary.divergence)


def name_of(trace: Trace) -> str:
    return trace.path.name.encode(errors="replace").decode()


def run_id(trace: Trace) -> str:
    """Give the mark by which a report knows the 3D page of its own trace."""
    with trace.path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def links_beside(trace: Trace, report: Path) -> Surroundings:
    """Find a report's trace, and a 3D page of that beside either of them."""
    links = {"its trace": os.path.relpath(trace.path.resolve(), report.parent)}
    mark = f'name="fibril-sim-run" content="{run_id(trace)}"'.encode()
    for page in (page for file in (trace.path, report) for page in file.parent.glob("*.html")):
        with contextlib.suppress(OSError):
            if page.is_file():
                with page.open("rb") as file:
                    if mark in file.read(1000):
                        links["in 3D"] = os.path.relpath(page.resolve(), report.parent)
    return Surroundings(links)


def _contents(trace: Trace, summary: RunSummary) -> dict[str, Any]:
    """Give the data that the page's script draws."""
    logs, left_out = _logs(trace, summary)
    echoes = tuple(f"{verdict.expectation} missed at " for _, verdict in summary.verdicts)
    errors = [
        (time_s, "error", text)
        for time_s, level, text in logs
        if level in _SERIOUS[1:] and not text.partition(": ")[2].startswith(echoes)
    ]
    stack = summary.stack
    measured = *summary.topic_curves.curves, *stack.error_curves, *summary.scenery.posture_curves()
    return {
        "length": summary.length_s,
        "failure": summary.failure_s,
        "view": summary.view,
        "fixtures": summary.scenery.fixtures,
        "movers": list(summary.scenery.movers.values()),
        "goals": summary.landmarks.goals,
        "contacts": summary.contacts,
        "hit": summary.hit_outlines,
        "scans": [
            (
                s.time_s,
                s.lidar,
                round(s.until_s, 4),
                (100 * s.hits[:, :2]).round().astype(int).ravel().tolist(),
            )
            for s in summary.scans
        ],
        "plans": stack.plans,
        "grids": stack.grids,
        "estimates": stack.estimates,
        "curves": [*measured, *summary.curves.shown()],
        "spans": list(summary.spans()),
        "events": sorted([*summary.events(), *errors[:_MAX_ERRORS]], key=lambda event: event[0]),
        "logs": logs,
        "logs_left_out": left_out,
        "pictures": list(_pictures(summary)),
    }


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

    robots = summary.landmarks.robots
    misses = " ".join(f"{v.measured} {' '.join(v.bodies)}" for v in summary.session.misses()[:1])
    subject = next((r for r in robots if f"{r.id}/" in misses), robots[0] if robots else None)
    with (
        contextlib.suppress(BadInputError, SimulationError),
        contextlib.closing(
            CloseUp(summary.session, subject.body if subject else None, _PICTURE_WIDTH)
        ) as camera,
    ):
        for caption, snapshot in summary.snapshots.items():
            file = io.BytesIO()
            Image.fromarray(camera.picture(snapshot)).save(file, "JPEG", quality=80)
            address = "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
            yield snapshot.time_ns / NS_PER_S, caption, address
