"""Films a trace, from above or through one of its cameras."""

import contextlib
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np

from ..core.data.samples import CAMERA
from ..core.data.time import NS_PER_S
from ..core.frames import SimulationHostFrame
from ..core.loop import StepLoop
from ..core.physics.geometry import boxes, is_fixed
from ..core.physics.lookup import FREE, NameResolver, own_bodies, subtree
from ..core.physics.snapshot import Snapshot, SnapshotScene
from ..core.session import Connections, Session
from ..devices.sensors.camera.lens import Lens, ideal
from ..devices.sensors.camera.renderer import Renderer
from ..devices.sensors.camera.view import View
from ..errors import BadInputError, unknown
from ..trace.reader import Trace
from ..trace.replayer import Replay, ReplayPlan
from .film import check_film, playable_fps, write_film

_FOV_RAD = math.radians(60)
_LARGEST_ROOM_M = 25  # In a larger world a robot would be a speck, so the view follows it.
_MIN_CLOSE_UP_M = 0.9


def _looking_north(down_deg: float) -> np.ndarray:
    sin, cos = math.sin(math.radians(down_deg)), math.cos(math.radians(down_deg))
    return np.array([[1, 0, 0], [0, -sin, cos], [0, -cos, -sin]])


class VideoOptions(NamedTuple):
    """Says how a trace is filmed: through which camera, following what, how wide and how fast."""

    camera: str | None = None
    follow: str | None = None
    width: int = 960
    fps: float = 25.0
    speed: float = 1.0


class FromAbove:
    """Renders the whole scene, or one body, looking north and down."""

    def __init__(self, session: Session, video_options: VideoOptions) -> None:
        plan = session.plan
        self._session = session
        self._scene = SnapshotScene(plan.model, plan.initial_state)
        self._lens = Lens(ideal(video_options.width, video_options.width * 9 // 16, _FOV_RAD))
        self.pixels = self._lens.x.size
        model = plan.model
        self._body = None
        self._centre, size_m = self._bounds(set(range(model.nbody)))
        floating = model.jnt_bodyid[model.jnt_type == FREE].tolist()
        _, moving_size_m = self._bounds(set(np.flatnonzero(model.body_weldid)))
        has_scenery = size_m > 1.5 * moving_size_m
        if video_options.follow:
            self._body = NameResolver(model, plan.sole_robot).frame(video_options.follow).body
        elif floating and (size_m > _LARGEST_ROOM_M or not has_scenery):
            self._body = floating[0]
        if self._body is not None:
            size_m = 5 * self._bounds(subtree(model, self._body))[1]
        self._distance_m = 1.1 * size_m
        self._renderer = Renderer(self._scene)

    def picture(self, snapshot: Snapshot | None = None) -> Any:
        """Render a snapshot, or else the session's present state, as an RGB array."""
        model = self._scene.physics.model
        self._scene.show(snapshot or self._session.snapshot())
        if self._scene.physics.model is not model:
            self._renderer.close()
            self._renderer = Renderer(self._scene)
        axes = self._aim()
        origin = self._centre - self._distance_m * axes[:, 2]
        view = View(origin, axes, self._lens, far_m=10 * self._distance_m + 30, antialiasing=True)
        return self._renderer.render(view, True, False, False).color

    def close(self) -> None:
        self._renderer.close()

    def _aim(self) -> np.ndarray:
        """Set the centre and the distance for the present state, and give the camera's axes."""
        if self._body is not None:
            self._centre = self._scene.physics.data.xpos[self._body]
        return _looking_north(50)

    def _bounds(self, bodies: set[int]) -> tuple[np.ndarray, float]:
        """Give the centre and the diagonal of a box around these bodies' shapes."""
        model = self._scene.physics.model
        data = self._scene.physics.data
        geoms = np.isin(model.geom_bodyid, list(bodies))
        geoms &= model.geom_type != mujoco.mjtGeom.mjGEOM_PLANE
        if not geoms.any():
            return np.zeros(3), 1.0
        lows, highs = boxes(model, data, geoms)
        lowest = lows.min(axis=0)
        highest = highs.max(axis=0)
        return (lowest + highest) / 2, math.dist(lowest, highest)


class CloseUp(FromAbove):
    """Keeps all of one robot in the picture, from low enough to show its height and its tilt."""

    def __init__(self, session: Session, root: int | None, width: int) -> None:
        super().__init__(session, VideoOptions(width=width))
        self._own = (
            None
            if root is None
            else set(np.flatnonzero(own_bodies(session.plan.model, root)).tolist())
        )

    def _aim(self) -> np.ndarray:
        """Look from the lowest angle at which nothing fixed hides the robot."""
        if self._own is None:
            return super()._aim()
        self._centre, size_m = self._bounds(self._own)
        self._distance_m = max(2.2 * size_m, _MIN_CLOSE_UP_M)
        model, data = self._scene.world.shapes()
        others = np.flatnonzero(is_fixed(model) & ~np.isin(model.geom_bodyid, list(self._own)))
        lows, highs = boxes(model, data, others)
        for down_deg in (25, 45, 65, 85):
            axes = _looking_north(down_deg)
            way = (
                self._centre
                - np.linspace(0.1, 1, 30)[:, None, None] * self._distance_m * axes[:, 2]
            )
            is_inside = ((lows < way) & (way < highs)).all(axis=2)
            if not (is_inside.any(axis=0) & ~is_inside.all(axis=0)).any():
                break
        return axes


class _ThroughCamera:
    """Keeps the latest colour image of one of the run's own cameras."""

    def __init__(self, loop: StepLoop, device_id: str) -> None:
        plan = loop.session.plan
        cameras = {
            device.id: device.declared
            for device in plan.devices
            if CAMERA in device.kind.outputs and "color" in device.config.images
        }
        if device_id not in cameras:
            raise BadInputError(f"--camera: {unknown('colour camera', device_id, cameras)}")
        self.pixels = cameras[device_id].width * cameras[device_id].height
        self._image = None
        self._device_id = device_id
        loop.listeners.append(self._keep_image)

    def _keep_image(self, frame: SimulationHostFrame) -> None:
        for output in frame.outputs:
            if output.device == self._device_id:
                self._image = output.sample.color

    def picture(self) -> Any:
        return self._image

    def close(self) -> None:
        """Do nothing, because there is nothing to release."""


def film(
    trace: Trace,
    manifest: Path | None,
    out: Path,
    video_options: VideoOptions,
    on_progress: Callable[[float], None],
) -> str:
    """Replay a trace and film it to `out`. Give how the replay diverged, if it did."""
    video_options = video_options._replace(fps=playable_fps(out, video_options.fps))
    setup = ReplayPlan(trace, manifest)
    filmed = Connections(has_consumer=lambda *asked: asked == (video_options.camera, "color"))
    replay = Replay(setup, filmed)
    length_ns = setup.length_ns()
    loop = replay.loop
    session = replay.loop.session
    camera = (
        _ThroughCamera(loop, video_options.camera)
        if video_options.camera
        else FromAbove(session, video_options)
    )
    gap_ns = NS_PER_S * video_options.speed / video_options.fps
    count = int(length_ns / gap_ns) + 1

    def pictures() -> Iterator[Any]:
        for index in range(count):
            replay.play(until_ns=round(index * gap_ns))
            if (picture := camera.picture()) is not None:
                yield picture
            on_progress(index / count)
        replay.play()

    with contextlib.closing(camera):
        check_film(out, count * camera.pixels)
        write_film(pictures(), out, video_options.fps)
    replay.result()
    return replay.divergence
