"""Plots a trace: the paths from above with the lidar's hits, and the commands over time."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.data.time import NS_PER_S
from ..errors import BadInputError
from ..trace.reader import Trace
from .run_summary import RunSummary
from .scenery import Mover

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_NAMED = 12


def plot(trace: Trace, out: Path, on_progress: Callable[[float], None]) -> str:
    """Replay a trace and plot it to `out`. Give how the replay diverged, if it did."""
    try:
        from matplotlib import rc_context
        from matplotlib.figure import Figure
    except ModuleNotFoundError:
        raise BadInputError("plotting needs the plot extra: pip install matplotlib") from None
    summary = RunSummary(trace, on_progress)
    with rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(9, 9), layout="constrained")
        above, timeline = figure.subplots(2, height_ratios=(3, 1))
        _draw_world(above, summary)
        above.set(title=trace.path.name, xlabel="x (m)", ylabel="y (m)")
        _draw_commands(timeline, summary)
        try:
            figure.savefig(out, dpi=100)
        except ValueError as error:
            raise BadInputError(f"cannot draw {trace.path}: {error}") from None
    return summary.divergence


def _draw_world(axes: "Axes", summary: RunSummary) -> None:
    """Draw the world from above, as it was at the failure, or else at the end."""
    from matplotlib.collections import LineCollection
    from matplotlib.patches import Circle, Rectangle

    time_s = summary.length_s if summary.failure_s is None else summary.failure_s
    standing = [f for f in summary.scenery.fixtures if f.from_s <= time_s < (f.to_s or math.inf)]
    axes.add_collection(
        LineCollection([line for f in standing for line in f.lines if line], colors="0.2")
    )
    if summary.scans:
        hits = np.concatenate([scan.hits[:, :2] for scan in summary.scans])
        axes.plot(*hits.T, ",", color="tab:orange", rasterized=True)
    for index, mover in enumerate(summary.scenery.movers.values()):
        _draw_mover(axes, mover, time_s, mover.name if index < _MAX_NAMED else None)
    style: Any = {"fill": False, "color": "tab:green", "linestyle": "--"}
    for _, (x, y, _), radius_m, corner in summary.landmarks.goals:
        axes.add_patch(
            Rectangle((x, y), corner[0] - x, corner[1] - y, **style)
            if corner
            else Circle((x, y), radius_m, **style)
        )
    if summary.contacts:
        axes.plot(
            *np.transpose(summary.contacts), "x", color="tab:red", markersize=12, label="contact"
        )
    left, bottom, right, top = summary.view
    half_m = max((right - left) / 2, (top - bottom) / 2 * 4 / 3)
    x, y = (left + right) / 2, (bottom + top) / 2
    axes.set(
        xlim=(x - half_m, x + half_m), ylim=(y - 0.75 * half_m, y + 0.75 * half_m), aspect="equal"
    )
    if summary.scenery.movers:
        axes.legend(loc="upper right", fontsize="small")


def _draw_mover(axes: "Axes", mover: Mover, time_s: float, label: str | None) -> None:
    """Draw a mover's whole path, and its outline at `time_s`."""
    # A pose that is only a time is padded with NaN, which breaks the line there.
    padded = [(*pose, math.nan, math.nan, math.nan)[:4] for pose in mover.poses]
    poses = np.array(padded).reshape(-1, 4)
    (line,) = axes.plot(poses[:, 1], poses[:, 2], label=label)
    poses_so_far = poses[poses[:, 0] <= time_s]
    if mover.outline and len(poses_so_far):
        _, x, y, yaw = poses_so_far[-1]
        corners = (np.array(mover.outline) @ (1, 1j)) * np.exp(1j * yaw) + complex(x, y)
        axes.fill(corners.real, corners.imag, color=line.get_color(), alpha=0.4)


def _draw_commands(axes: "Axes", summary: RunSummary) -> None:
    for curve in summary.curves.shown():
        times_s = [*curve.commands[::2], summary.length_s]
        levels = curve.commands[1::2]
        (line,) = axes.step(times_s, levels + levels[-1:], where="post", label=curve.name)
        axes.plot(curve.motion[::2], curve.motion[1::2], color=line.get_color(), linewidth=0.6)
    for time_ns in (*summary.info.episode_starts_ns[1:], *(e.time_ns for e in summary.info.events)):
        axes.axvline(time_ns / NS_PER_S, color="0.6", linestyle=":")
    if summary.failure_s is not None:
        axes.axvline(summary.failure_s, color="tab:red")
    unmet = [verdict for _, verdict in summary.verdicts if not verdict.met]
    if unmet:
        axes.set_title(str(unmet[0]), color="tab:red", fontsize="small")
    axes.set(
        xlabel="SessionTime (s); dotted lines are events and resets", ylabel="command; thin: motion"
    )
    if summary.curves.by_name:
        axes.legend(loc="upper right", fontsize="small", ncols=3)
