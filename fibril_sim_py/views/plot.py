"""A picture of a trace: the paths from above with the lidar's hits, and the commands over time."""

import math
from collections import defaultdict, deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ..core.builder import mount_name
from ..core.errors import BadInputError
from ..core.events import WORLD
from ..core.journal import Commit, Reset
from ..core.loop import StepLoop
from ..core.names import FREE, is_mocap
from ..core.outputs import make_way
from ..core.samples import PLANAR_LIDAR, PlanarLidarSample
from ..core.session import Session
from ..core.time import NS_PER_S
from ..trace.reader import Trace
from ..trace.replayer import Replay, ReplayPlan
from ..trace.summary import summarise

MOST_SCANS, MOST_POINTS, MOST_BODIES = 150, 4000, 12
_HISTORY_STEPS = 2000


class _Survey:
    """Collects a bounded number of points while a trace is replayed."""

    def __init__(self, session: Session, steps: int) -> None:
        plan, model = session.plan, session.physics.model
        self.paths: dict[str, list[tuple[float, float]]] = defaultdict(list)
        self.hits: list[np.ndarray] = []
        self._session, self._stride = session, max(1, steps // MOST_POINTS)
        self._scan_gap_ns = steps * plan.timestep_ns // MOST_SCANS
        moving = [int(b) for b in model.jnt_bodyid[model.jnt_type == FREE]]
        moving += [
            b for b in range(model.nbody) if model.body_rootid[b] == b and is_mocap(model, b)
        ]
        self._bodies = {model.body(b).name or f"body {b}": b for b in moving[:MOST_BODIES]}
        lidars = [device.id for device in plan.devices if PLANAR_LIDAR in device.kind.outputs]
        self._sites = {name: model.site(mount_name(name)).id for name in lidars}
        self._next_scan_ns = dict.fromkeys(lidars, 0)
        self._history: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_HISTORY_STEPS)
        self._episode_start_ns = 0

    def observe(self) -> None:
        session, data = self._session, self._session.physics.data
        session.physics.update_poses()
        self._history.append((data.site_xpos.copy(), data.site_xmat.copy()))
        was_reset = session.world.episode_start_ns != self._episode_start_ns
        self._episode_start_ns = session.world.episode_start_ns
        if was_reset or session.time_ns // session.plan.timestep_ns % self._stride == 0:
            for name, body in self._bodies.items():
                if was_reset:
                    self.paths[name].append((math.nan, math.nan))  # A gap in the line.
                self.paths[name].append((data.xpos[body, 0], data.xpos[body, 1]))
        for output in session.delivered:
            if output.nominal_time_ns >= self._next_scan_ns.get(output.device, math.inf):
                self._next_scan_ns[output.device] += self._scan_gap_ns
                self._place(output.sample, self._sites[output.device], output.nominal_time_ns)

    def _place(self, scan: PlanarLidarSample, site: int, nominal_ns: int) -> None:
        """Each beam goes where the lidar was when it was cast."""
        beams = np.flatnonzero(np.isfinite(scan.ranges_m))
        age_ns = self._session.time_ns - nominal_ns - beams * scan.time_increment_s * NS_PER_S
        ages = np.clip(age_ns // self._session.plan.timestep_ns, 0, len(self._history) - 1)
        angles = scan.angle_min_rad + beams * scan.angle_increment_rad
        local = np.array([np.cos(angles), np.sin(angles)]).T * scan.ranges_m[beams, None]
        for age in np.unique(ages):
            position, axes = (part[site] for part in self._history[-1 - int(age)])
            self.hits.append(position[:2] + local[ages == age] @ axes.reshape(3, 3)[:2, :2].T)


def _commands(trace: Trace, steps: int) -> tuple[dict[str, dict[int, float]], list[float]]:
    """Each numeric field of each input by step, thinned to a bounded number; and the resets."""
    series: dict[str, dict[int, float]] = defaultdict(dict)
    stride, resets_s = max(1, steps // MOST_POINTS), []

    def add(name: str, value: Any, step: int) -> None:
        if isinstance(value, dict):
            for key, item in value.items():
                add(f"{name} {key}".replace(" targets", ""), item, step)
        elif isinstance(value, int | float) and (name in series or len(series) < MOST_BODIES * 3):
            series[name][step // stride * stride] = value

    for record in trace.records():
        if isinstance(record, Commit) and record.device != WORLD:
            add(record.device, msgspec.msgpack.decode(record.payload), record.step)
        elif isinstance(record, Reset):
            resets_s.append(record.step * trace.timestep_ns / NS_PER_S)
    return {name: values for name, values in series.items() if any(values.values())}, resets_s


def plot(trace: Trace, out: Path, on_progress: Callable[[float], None]) -> str:
    """Gives how the replay diverged, if it did."""
    try:
        from matplotlib import rc_context
        from matplotlib.figure import Figure
    except ModuleNotFoundError:
        raise BadInputError("plotting needs the plot extra: pip install matplotlib") from None
    setup, steps = ReplayPlan(trace), summarise(trace).steps
    session = Session(setup.plan)
    session.backstage.is_taken = lambda device, part: False
    loop, survey = StepLoop(session), _Survey(session, steps)
    replay = Replay(setup, loop)
    loop.step_watchers.append(survey.observe)
    loop.listeners.append(lambda f: on_progress(f.session_time_ns / trace.timestep_ns / steps))
    replay.play()
    verdicts = replay.result().verdicts
    with rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(9, 9), layout="constrained")
        above, timeline = figure.subplots(2, height_ratios=(3, 1))
        _draw_paths(above, survey, trace.path.name)
        _draw_commands(timeline, trace, steps)
        for verdict in (verdict for verdict in verdicts if not verdict.met):
            timeline.set_title(str(verdict), color="tab:red", fontsize="small")
        try:
            figure.savefig(make_way(out), dpi=100, format=out.suffix[1:].lower())
        except (OSError, ValueError) as error:
            raise BadInputError(f"cannot write {out}: {error}") from None
    return replay.divergence


def _draw_paths(axes: Any, survey: _Survey, title: str) -> None:
    if survey.hits:
        axes.plot(*np.concatenate(survey.hits).T, ",", color="0.3", rasterized=True)
    for name, points in survey.paths.items():
        (line,) = axes.plot(*np.array(points).T, label=name)
        axes.plot(*points[-1], "o", color=line.get_color())
    axes.set(title=title, xlabel="x (m)", ylabel="y (m)")
    axes.set_aspect("equal", adjustable="datalim")
    if survey.paths:
        axes.legend(loc="upper right", fontsize="small")


def _draw_commands(axes: Any, trace: Trace, steps: int) -> None:
    series, resets_s = _commands(trace, steps)
    step_s = trace.timestep_ns / NS_PER_S
    for name, values in series.items():
        times_s, levels = np.array([*values, steps]) * step_s, list(values.values())
        axes.step(times_s, levels + levels[-1:], where="post", label=name)
    for time_s in resets_s:
        axes.axvline(time_s, color="0.6", linestyle=":")
    axes.set(xlabel="SessionTime (s); dotted lines are resets", ylabel="last command")
    if series:
        axes.legend(loc="upper right", fontsize="small", ncols=3)
