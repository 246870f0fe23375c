"""Implements `fibril-sim trace info`, `diff`, `plot`, `report` and `video`."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from ..core.data.time import format_s
from ..errors import BadInputError, counted
from ..files.reading import user_path
from ..files.writing import check_is_free, whole_files
from ..manifest.parse.manifest import parse_manifest
from ..trace.diff import can_compare_outputs, first_difference, setup_differences
from ..trace.reader import Trace
from ..trace.summary import StackInfo, summarise, summarise_stack
from ..views.film import SUFFIXES, usual_suffix
from ..views.plot import plot
from ..views.report import links_beside, report_page
from ..views.video import VideoOptions, film
from .signals import FAILED
from .terminal import progress, say, warn

_MAX_LINES = 20


def _shortened(lines: list[str]) -> list[str]:
    return lines if len(lines) <= _MAX_LINES else [*lines[:_MAX_LINES], "..."]


def show_info(path: Path, as_json: bool) -> None:
    trace = Trace(path)
    info = summarise(trace)
    stack = summarise_stack(trace)
    if as_json:
        fields = msgspec.structs.asdict(info) | msgspec.structs.asdict(stack)
        return say(msgspec.json.format(msgspec.json.encode(fields)).decode())
    say(f"{path}: trace format {info.format_version}")
    say(
        f"{info.steps} steps of {format_s(info.timestep_ns)}: "
        f"{format_s(info.steps * info.timestep_ns)}"
    )
    end = "unknown: it is cut short"
    if info.end:
        end = f"{info.end.outcome} {info.end.message}".strip()
    say(f"outcome: {end}\nprovenance:")
    for key, value in msgspec.structs.asdict(info.provenance).items():
        say(f"  {key}: {'unknown' if value is None else value}")
    starts = ", ".join(_shortened([format_s(start) for start in info.episode_starts_ns]))
    say(f"episodes: {info.episodes}, starting at {starts}")
    say(f"inputs: {sum(entry.count for entry in info.inputs)}")
    for entry in info.inputs:
        say(
            f"  {entry.device}: {entry.count} {'scripted' if entry.scripted else 'live'} "
            f"({entry.schema})"
        )
    if info.events:
        say(f"events: {info.event_count}")
    for event in info.events:
        keys = msgspec.json.encode(event.keys).decode()
        origin = "" if event.scripted else ", live"
        say(f"  {event.number}. at {format_s(event.time_ns)}{origin}: {event.title} {keys}")
    return _show_stack(trace, stack)


def _show_stack(trace: Trace, stack: StackInfo) -> None:
    if stack.mission:
        say("mission:")
        steps = parse_manifest(trace.manifest()).mission
        labels = {index: step.label(index) for index, step in enumerate(steps)}
        for event in stack.mission:
            time = format_s(event.step * trace.timestep_ns)
            say(f"  at {time}: {labels.get(event.index)} {event.state}: {event.text}")
    if stack.topics:
        say("topics:")
    for entry in stack.topics:
        left_out = f", and {entry.left_out} left out" if entry.left_out else ""
        size = f"{entry.size_bytes / 1000:.0f} kB of {entry.type}"
        say(f"  {entry.topic}: {counted(entry.count, 'message')} ({size}){left_out}")


def show_difference(first_path: Path, second_path: Path) -> None:
    """Print how two traces differ, and exit with a failure if their runs do."""
    first = Trace(first_path)
    second = Trace(second_path)
    for change in _shortened(setup_differences(first, second)):
        say(change)
    if not can_compare_outputs(first, second):
        warn("their digests cover different fields, so only inputs and state are compared")
    if difference := first_difference(first, second):
        say(f"the runs first differ at {difference}")
        sys.exit(FAILED)
    say("the runs are identical")


@contextlib.contextmanager
def output_of(
    trace: Trace, out: Path | None, suffixes: Sequence[str], overwrite: bool
) -> Iterator[Path]:
    """Give the path to write the output at. The first suffix is the default."""
    path = user_path(out) if out else trace.path.with_suffix(suffixes[0])
    if path.suffix.lower() not in suffixes:
        *others, last = dict.fromkeys(suffixes)
        listed = f"{', '.join(others)} or {last}" if others else last
        raise BadInputError(f"--out must end in {listed}, and {path} does not")
    check_is_free(path, overwrite, [trace.path])
    with whole_files(path) as (draft,):
        yield draft
    say(f"wrote {path}")


def draw(path: Path, out: Path | None, overwrite: bool) -> None:
    """Replay a trace, and write its plot."""
    trace = Trace(path)
    with output_of(trace, out, (".png", ".svg", ".pdf"), overwrite) as picture:
        with progress("replaying") as show:
            divergence = plot(trace, picture, show)
        if divergence:
            warn(f"the picture is of the replay, and {divergence}")


def write_report(path: Path, out: Path | None, plugins: Sequence[Path], overwrite: bool) -> None:
    """Replay a trace, and write its HTML report."""
    trace = Trace(path)
    with output_of(trace, out, (".html",), overwrite) as file:
        with progress("replaying") as show:
            page = report_page(trace, plugins, show, links_beside(trace, file))
        file.write_bytes(page.html.encode())
        if page.divergence:
            warn(f"the report is of the replay, and {page.divergence}")


def write_video(
    path: Path,
    out: Path | None,
    manifest: Path | None,
    video_options: VideoOptions,
    overwrite: bool,
) -> None:
    """Replay a trace, and write its video."""
    if video_options.camera and video_options.follow:
        raise BadInputError("give --camera or --follow, not both")
    if not (video_options.fps > 0 and video_options.speed > 0):
        raise BadInputError("--fps and --speed must be numbers")
    trace = Trace(path)
    with output_of(trace, out, (usual_suffix(), *SUFFIXES), overwrite) as video:
        with progress("filming") as show:
            divergence = film(trace, manifest, video, video_options, show)
        if divergence:
            warn(f"the film is of the replay, and {divergence}")
