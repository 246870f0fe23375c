"""`fibril-sim trace info`, `diff` and `plot`."""

import contextlib
import sys
from pathlib import Path

import msgspec

from ..core.errors import BadInputError
from ..core.outputs import Claim, check_is_no_input, check_writable
from ..core.time import format_s
from ..model.files import user_path
from ..trace.diff import can_compare_outputs, first_difference, setup_differences
from ..trace.reader import Trace
from ..trace.summary import summarise
from ..views.plot import plot
from .terminal import FAILED, progress, say, warn

_MOST_LINES = 20


def _shortened(lines: list[str]) -> list[str]:
    return lines if len(lines) <= _MOST_LINES else [*lines[:_MOST_LINES], "..."]


def show_info(path: Path, as_json: bool) -> None:
    info = summarise(Trace(path))
    if as_json:
        return say(msgspec.json.format(msgspec.json.encode(info)).decode())
    say(f"{path}: trace format {info.format_version}")
    say(
        f"{info.steps} steps of {format_s(info.timestep_ns)}: "
        f"{format_s(info.steps * info.timestep_ns)}"
    )
    end = (
        f"{info.end.outcome} {info.end.message}".strip() if info.end else "unknown: it is cut short"
    )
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
    return None


def show_difference(first_path: Path, second_path: Path) -> None:
    first, second = Trace(first_path), Trace(second_path)
    for change in _shortened(setup_differences(first, second)):
        say(change)
    if not can_compare_outputs(first, second):
        warn("their digests cover different fields, so only inputs and state are compared")
    if difference := first_difference(first, second):
        say(f"the runs first differ at {difference}")
        sys.exit(FAILED)
    say("the runs are identical")


def draw(path: Path, out: Path | None, overwrite: bool) -> None:
    trace = Trace(path)
    picture = user_path(out) if out else trace.path.with_suffix(".png")
    if picture.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise BadInputError(f"--out must end in .png, .svg or .pdf, and {picture} does not")
    check_writable(picture)
    check_is_no_input(picture, [trace.path])
    if picture.exists() and not overwrite:
        raise BadInputError(f"{picture} exists; choose another with --out, or pass --overwrite")
    if picture.exists() and not picture.is_file():
        raise BadInputError(f"{picture} is not a file; choose another with --out")
    with contextlib.closing(Claim(picture)), progress("replaying") as show:
        divergence = plot(trace, picture, show)
    if divergence:
        warn(f"the picture is of the replay, and {divergence}")
    say(f"wrote {picture}")
