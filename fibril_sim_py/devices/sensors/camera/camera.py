"""`fibril_sim/camera`: colour, depth, segmentation and a cloud, all of one instant."""

import functools
import math
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, structs

from ....core.data.config import Name, NonNegative, SensorConfig
from ....core.data.samples import CAMERA, COLORED_POINT, CameraInfo, CameraSample
from ....core.data.time import to_ns
from ....core.physics.lookup import own_bodies
from ....core.physics.physics import Physics
from ....core.physics.world_view import WorldView
from ....core.plugin.device import Device, DeviceContext
from ....core.plugin.model_builder import ModelBuilder
from ....core.raycast.ray_fan import distances_to, encloses
from ....core.step.sensor_worker import DeferredSample, WorkerScene
from ....errors import BadInputError
from ..range_noise import check_range
from .calibration import read_calibration
from .lens import Lens, check_size, ideal, lens_of, resized
from .renderer import Renderer
from .segmentation import label_table
from .view import View

Image = Literal["color", "depth", "segmentation", "points"]
_LONGEST_USUAL_LATENCY_S = 0.05
_WINDOW_M = 0.05


class CameraConfig(SensorConfig, frozen=True, kw_only=True):
    width: Annotated[int, Meta(ge=1)] | None = None
    height: Annotated[int, Meta(ge=1)] | None = None
    fov_horizontal_rad: Annotated[float, Meta(ge=1e-3, le=3)] | None = None
    calibration: Name | None = None
    stereo_baseline_m: NonNegative | None = None
    images: Annotated[tuple[Image, ...], Meta(min_length=1)] = ("color",)
    optical: bool = False
    range_min_m: NonNegative = 0.05
    range_max_m: Annotated[float, Meta(gt=0, le=1e6)] = 100.0
    depth_noise_m: NonNegative = 0.0
    color_noise: Annotated[float, Meta(ge=0, le=1)] = 0.0
    latency_s: Annotated[float, Meta(ge=0, le=1)] | None = None
    shadows: bool = False
    antialiasing: bool = False


class Camera(Device):
    config_type = CameraConfig
    declared_type = CameraInfo
    outputs = (CAMERA,)
    file_keys = ("calibration",)

    @classmethod
    def declare(cls, config: CameraConfig, builder: ModelBuilder) -> CameraInfo:
        check_range(config.range_min_m, config.range_max_m)
        if "optical" in config.frame and not (config.optical or config.pose):
            builder.note(f'it looks along +X of "{config.frame}"; for +Z, set optical: true')
        info = _calibrated(config, builder) if config.calibration else _from_its_keys(config)
        if config.stereo_baseline_m is None:
            return info
        shift = -info.p[0] * config.stereo_baseline_m
        return structs.replace(info, p=(*info.p[:3], shift, *info.p[4:]))

    def __init__(self, config: CameraConfig, context: DeviceContext) -> None:
        check_size(context.declared.width, context.declared.height)
        self._config, self._context, self._frame = config, context, context.frame
        self._empty, self._labelled = CameraSample(context.declared), None
        self._label(context.model)
        usual_s = min(1 / config.rate_hz, _LONGEST_USUAL_LATENCY_S)
        self._latency_ns = to_ns(usual_s if config.latency_s is None else config.latency_s)
        self._housing: list[int] | None = None

    def measure(self, world: WorldView) -> DeferredSample:
        taken = {image for image in self._config.images if self._context.has_consumer(image)}
        if not taken and "segmentation" not in self._config.images:  # Labels need the model.
            return DeferredSample(None, self._latency_ns, self._empty)
        time_ns = world.nominal_time_ns - world.episode_start_ns
        return DeferredSample(functools.partial(self._develop, taken, time_ns), self._latency_ns)

    # What follows runs on the worker. Each image has noise of its own, whichever others are made.

    def _develop(self, taken: set[Image], time_ns: int, stage: WorkerScene) -> CameraSample:
        self._label(stage.physics.model)
        if not taken:
            return self._empty
        config, data = self._config, dict[str, bytes]()
        wants_color = "color" in taken or ("points" in taken and "color" in config.images)
        wants_depth = bool(taken & {"depth", "points"})
        view = self._view(stage)
        color, depth_m, geoms = stage.kept(Renderer).render(
            view, wants_color, wants_depth, "segmentation" in taken
        )
        if wants_color and config.color_noise:
            noise = self._noise(f"color/{time_ns}", color.shape) * (255 * config.color_noise)
            color = (color + noise + 0.5).clip(0, 255).astype(np.uint8)
        if wants_depth:
            depth_m = self._within_range(depth_m, time_ns)
        if "color" in taken:
            data["color_data"] = color.tobytes()
        if "depth" in taken:
            data["depth_data"] = depth_m.tobytes()
        if "segmentation" in taken:
            data["segmentation_data"] = self._label_of[geoms].tobytes()
        if "points" in taken:
            data["points_data"] = _cloud(view, depth_m, color if wants_color else None)
        return structs.replace(self._empty, **data)

    def _label(self, model: Any) -> None:
        if model is not self._labelled and "segmentation" in self._config.images:
            labels, self._label_of = label_table(model)
            self._empty, self._labelled = CameraSample(self._empty.info, labels), model

    def _view(self, stage: WorkerScene) -> View:
        config, physics, site = self._config, stage.physics, self._frame.site
        axes = physics.data.site_xmat[site].reshape(3, 3)
        if not config.optical:
            axes = np.column_stack([-axes[:, 1], -axes[:, 2], axes[:, 0]])
        origin, lens = physics.data.site_xpos[site], lens_of(self._empty.info)
        if self._housing is None:
            self._housing = self._find_housing(physics, axes, lens)
        far_m = max(config.range_max_m, View._field_defaults["far_m"])
        return View(origin, axes, lens, self._housing, far_m, config.shadows, config.antialiasing)

    def _find_housing(self, physics: Physics, axes: Any, lens: Lens) -> list[int]:
        """What is fixed to the camera, and surrounds it or is nearer than it can measure."""
        model, (body, site), nearest_m = physics.model, self._frame, self._config.range_min_m
        is_own = own_bodies(model, body) & (model.body_weldid == model.body_weldid[body])
        middle = tuple(slice(size // 4, None, max(1, size // 4)) for size in lens.x.shape)
        pairs = zip(lens.x[middle].flat, lens.y[middle].flat, strict=True)
        rays = [x * axes[:, 0] + y * axes[:, 1] + axes[:, 2] for x, y in pairs]
        return [
            geom
            for geom in np.flatnonzero(is_own[model.geom_bodyid] & (body != 0)).tolist()
            if encloses(physics, geom, site)
            or any(
                0 <= m < min(nearest_m, _WINDOW_M) for m in distances_to(physics, geom, site, rays)
            )
        ]

    def _within_range(self, truth_m: Any, time_ns: int) -> Any:
        config = self._config
        depth_m = truth_m.clip(config.range_min_m, config.range_max_m)
        if config.depth_noise_m:
            noise = self._noise(f"depth/{time_ns}", depth_m.shape)
            depth_m += noise * config.depth_noise_m * depth_m * depth_m
            depth_m.clip(config.range_min_m, config.range_max_m, out=depth_m)
        depth_m[truth_m < config.range_min_m] = -np.inf
        depth_m[truth_m > config.range_max_m] = np.inf
        return depth_m

    def _noise(self, purpose: str, shape: tuple[int, ...]) -> Any:
        return self._context.random(purpose).standard_normal(shape, np.float32)


def _cloud(view: View, depth_m: Any, color: Any) -> bytes:
    points = np.zeros(depth_m.shape, COLORED_POINT)
    z = points["z"] = np.where(np.isfinite(depth_m), depth_m, np.float32(math.nan))
    points["x"], points["y"] = view.lens.x * z, view.lens.y * z
    if color is not None:
        points.view(np.uint8).reshape(*z.shape, -1)[..., 12:15] = color[..., ::-1]
    return points.tobytes()


def _from_its_keys(config: CameraConfig) -> CameraInfo:
    if not (config.width and config.height and config.fov_horizontal_rad):
        raise BadInputError("give width, height and fov_horizontal_deg, or a calibration file")
    check_size(config.width, config.height)
    return ideal(config.width, config.height, config.fov_horizontal_rad)


def _calibrated(config: CameraConfig, builder: ModelBuilder) -> CameraInfo:
    try:
        info = read_calibration(builder.text_of(str(config.calibration)))
        lens_of(info)
    except BadInputError as error:
        raise BadInputError(f"{config.calibration}: {error}", "calibration") from None
    if config.fov_horizontal_rad:
        raise BadInputError("it gives the field of view; leave that key out", "calibration")
    scale = (
        config.width / info.width if config.width else (config.height or info.height) / info.height
    )
    size = config.width or round(info.width * scale), config.height or round(info.height * scale)
    check_size(*size)
    return info if size == (info.width, info.height) else resized(info, *size)
