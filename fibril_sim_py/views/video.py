"""A film of a trace: from above, or through one of its cameras."""

import contextlib
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np

from ..core.data.samples import CAMERA
from ..core.data.time import NS_PER_S
from ..core.loop import StepLoop
from ..core.physics.geometry import boxes
from ..core.physics.lookup import FREE, NameResolver, subtree
from ..core.physics.snapshot import Snapshot, SnapshotScene
from ..core.session import Connections, Session
from ..devices.sensors.camera.lens import Lens, ideal
from ..devices.sensors.camera.renderer import Renderer
from ..devices.sensors.camera.view import View
from ..errors import BadInputError, unknown
from ..trace.reader import Trace
from ..trace.replayer import Replay, ReplayPlan
from .film import check_film, playable_fps, write_film

_FOV_RAD, _DOWN_RAD = math.radians(60), math.radians(50)
_LARGEST_ROOM_M = 25  # In a larger world a robot would be a speck, so the view follows it.
_AXES = np.array(
    [
        [1, 0, 0],
        [0, -math.sin(_DOWN_RAD), math.cos(_DOWN_RAD)],
        [0, -math.cos(_DOWN_RAD), -math.sin(_DOWN_RAD)],
    ]
)


class VideoOptions(NamedTuple):
    camera: str | None = None
    follow: str | None = None
    width: int = 960
    fps: float = 25.0
    speed: float = 1.0


class FromAbove:
    """Looks north and down, at the whole scene or at one body."""

    def __init__(self, session: Session, shooting: VideoOptions) -> None:
        plan, self._session = session.plan, session
        self._mirror = SnapshotScene(plan.model, plan.initial_state)
        self._lens = Lens(ideal(shooting.width, shooting.width * 9 // 16, _FOV_RAD))
        self.pixels = self._lens.x.size
        model, self._body = plan.model, None
        self._centre, size_m = self._bounds(set(range(model.nbody)))
        floating = model.jnt_bodyid[model.jnt_type == FREE].tolist()
        has_scenery = size_m > 1.5 * self._bounds(set(np.flatnonzero(model.body_weldid)))[1]
        if shooting.follow:
            self._body = NameResolver(model, plan.sole_robot).frame(shooting.follow).body
        elif floating and (size_m > _LARGEST_ROOM_M or not has_scenery):
            self._body = floating[0]
        if self._body is not None:
            size_m = 5 * self._bounds(subtree(model, self._body))[1]
        self._distance_m = 1.1 * size_m
        self._renderer = Renderer(self._mirror)

    def picture(self, snapshot: Snapshot | None = None) -> Any:
        model = self._mirror.physics.model
        self._mirror.show(snapshot or self._session.snapshot())
        if self._mirror.physics.model is not model:
            self._renderer.close()
            self._renderer = Renderer(self._mirror)
        if self._body is not None:
            self._centre = self._mirror.physics.data.xpos[self._body]
        origin = self._centre - self._distance_m * _AXES[:, 2]
        view = View(origin, _AXES, self._lens, far_m=10 * self._distance_m, antialiasing=True)
        return self._renderer.render(view, True, False, False).color

    def close(self) -> None:
        self._renderer.close()

    def _bounds(self, bodies: set[int]) -> tuple[Any, float]:
        """The middle and the diagonal of a box around their shapes."""
        model, data = self._mirror.physics.model, self._mirror.physics.data
        geoms = np.isin(model.geom_bodyid, list(bodies))
        geoms &= model.geom_type != mujoco.mjtGeom.mjGEOM_PLANE
        if not geoms.any():
            return np.zeros(3), 1.0
        lows, highs = boxes(model, data, geoms)
        least, most = lows.min(axis=0), highs.max(axis=0)
        return (least + most) / 2, math.dist(least, most)


class _ThroughCamera:
    def __init__(self, loop: StepLoop, device_id: str) -> None:
        plan = loop.session.plan
        cameras = {
            device.id: device.declared
            for device in plan.devices
            if CAMERA in device.kind.outputs and "color" in device.config.images
        }
        if device_id not in cameras:
            raise BadInputError(f"--camera: {unknown('colour camera', device_id, cameras)}")
        self.pixels, self._image = cameras[device_id].width * cameras[device_id].height, None
        self._device_id = device_id
        loop.listeners.append(self._note)

    def _note(self, frame: Any) -> None:
        for output in frame.outputs:
            if output.device == self._device_id:
                self._image = output.sample.color

    def picture(self) -> Any:
        return self._image

    def close(self) -> None:
        """It holds nothing."""


def film(
    trace: Trace,
    manifest: Path | None,
    out: Path,
    shooting: VideoOptions,
    on_progress: Callable[[float], None],
) -> str:
    """Gives how the replay diverged, if it did."""
    shooting = shooting._replace(fps=playable_fps(out, shooting.fps))
    setup = ReplayPlan(trace, manifest)
    filmed = Connections(has_consumer=lambda *asked: asked == (shooting.camera, "color"))
    replay, length_ns = Replay(setup, filmed), setup.length_ns()
    loop, session = replay.loop, replay.loop.session
    eye = _ThroughCamera(loop, shooting.camera) if shooting.camera else FromAbove(session, shooting)
    gap_ns = NS_PER_S * shooting.speed / shooting.fps
    count = int(length_ns / gap_ns) + 1

    def pictures() -> Iterator[Any]:
        for index in range(count):
            replay.play(until_ns=round(index * gap_ns))
            if (picture := eye.picture()) is not None:
                yield picture
            on_progress(index / count)
        replay.play()

    with contextlib.closing(eye):
        check_film(out, count * eye.pixels)
        write_film(pictures(), out, shooting.fps)
    replay.result()
    return replay.divergence
