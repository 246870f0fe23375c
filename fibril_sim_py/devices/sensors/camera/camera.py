"""The `fibril_sim/camera` device gives colour, depth, segmentation and a cloud of one instant."""

import functools
import math
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from msgspec import Meta, structs
from numpy.typing import NDArray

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
from .view import USUAL_FAR_M, View

if TYPE_CHECKING:
    import mujoco

Image = Literal["color", "depth", "segmentation", "points"]
_LONGEST_USUAL_LATENCY_S = 0.05
_WINDOW_M = 0.05  # Only this near can a part in front of the camera be its housing.


class CameraConfig(SensorConfig, frozen=True, kw_only=True):
    """Sets a camera's optics, the images that it gives, and their noise and latency.

    Give `width`, `height` and a field of view, or a `calibration` file. The camera looks along +X
    of its frame, or along +Z with `optical`. `depth_noise_m` is the noise at 1 m, and grows with
    the square of the depth.
    """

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
    """Has the sensor worker render the images that are consumed, and gives them after a latency."""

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
        self._config = config
        self._context = context
        self._frame = context.frame
        self._empty_sample = CameraSample(context.declared)
        self._labelled_model: mujoco.MjModel | None = None
        self._update_labels(context.model)
        default_latency_s = min(1 / config.rate_hz, _LONGEST_USUAL_LATENCY_S)
        self._latency_ns = to_ns(
            default_latency_s if config.latency_s is None else config.latency_s
        )
        self._housing: list[int] | None = None

    def measure(self, world: WorldView) -> DeferredSample:
        wanted = {image for image in self._config.images if self._context.has_consumer(image)}
        if not wanted and "segmentation" not in self._config.images:  # Labels need the model.
            return DeferredSample(None, self._latency_ns, self._empty_sample)
        time_ns = world.nominal_time_ns - world.episode_start_ns
        return DeferredSample(functools.partial(self._render, wanted, time_ns), self._latency_ns)

    # What follows runs on the worker. Each image has noise of its own, whichever others are made.

    def _render(self, wanted: set[Image], time_ns: int, scene: WorkerScene) -> CameraSample:
        """Render the `wanted` images from the worker's copy of the scene."""
        self._update_labels(scene.physics.model)
        if not wanted:
            return self._empty_sample
        config = self._config
        data: dict[str, bytes] = {}
        wants_color = "color" in wanted or ("points" in wanted and "color" in config.images)
        wants_depth = bool(wanted & {"depth", "points"})
        view = self._view(scene)
        color, depth_m, geoms = scene.kept(Renderer).render(
            view, wants_color, wants_depth, "segmentation" in wanted
        )
        if wants_color and config.color_noise:
            noise = self._noise(f"color/{time_ns}", color.shape) * (255 * config.color_noise)
            color = (color + noise + 0.5).clip(0, 255).astype(np.uint8)
        if wants_depth:
            depth_m = self._within_range(depth_m, time_ns)
        if "color" in wanted:
            data["color_data"] = color.tobytes()
        if "depth" in wanted:
            data["depth_data"] = depth_m.tobytes()
        if "segmentation" in wanted:
            data["segmentation_data"] = self._label_of[geoms].tobytes()
        if "points" in wanted:
            data["points_data"] = _cloud(view, depth_m, color if wants_color else None)
        return structs.replace(self._empty_sample, **data)

    def _update_labels(self, model: "mujoco.MjModel") -> None:
        """Rebuild the table of segmentation labels if the model has been replaced."""
        if model is not self._labelled_model and "segmentation" in self._config.images:
            labels, self._label_of = label_table(model)
            self._empty_sample = CameraSample(self._empty_sample.info, labels)
            self._labelled_model = model

    def _view(self, scene: WorkerScene) -> View:
        """Give the camera's present pose, lens and options for the renderer."""
        config = self._config
        physics = scene.physics
        site = self._frame.site
        axes = physics.data.site_xmat[site].reshape(3, 3)
        if not config.optical:
            axes = np.column_stack([-axes[:, 1], -axes[:, 2], axes[:, 0]])
        origin = physics.data.site_xpos[site]
        lens = lens_of(self._empty_sample.info)
        if self._housing is None:
            self._housing = self._find_housing(physics, axes, lens)
        far_m = max(config.range_max_m, USUAL_FAR_M)
        return View(origin, axes, lens, self._housing, far_m, config.shadows, config.antialiasing)

    def _find_housing(self, physics: Physics, axes: NDArray[np.float64], lens: Lens) -> list[int]:
        """Give the geoms fixed to the camera that surround it or are nearer than it can measure."""
        model = physics.model
        body, site = self._frame
        nearest_m = self._config.range_min_m
        is_own = own_bodies(model, body) & (model.body_weldid == model.body_weldid[body])
        middle = tuple(slice(size // 4, None, max(1, size // 4)) for size in lens.x.shape)
        pairs = zip(lens.x[middle].flat, lens.y[middle].flat, strict=True)
        rays = [x * axes[:, 0] + y * axes[:, 1] + axes[:, 2] for x, y in pairs]
        window_m = min(nearest_m, _WINDOW_M)

        def is_housing(geom: int) -> bool:
            if encloses(physics, geom, site):
                return True
            return any(0 <= m < window_m for m in distances_to(physics, geom, site, rays))

        own_geoms = np.flatnonzero(is_own[model.geom_bodyid] & (body != 0)).tolist()
        return [geom for geom in own_geoms if is_housing(geom)]

    def _within_range(self, truth_m: NDArray[np.float32], time_ns: int) -> NDArray[np.float32]:
        """Add noise to true depths, and mark those too near with -inf and too far with +inf."""
        config = self._config
        depth_m = truth_m.clip(config.range_min_m, config.range_max_m)
        if config.depth_noise_m:
            noise = self._noise(f"depth/{time_ns}", depth_m.shape)
            depth_m += noise * config.depth_noise_m * depth_m * depth_m
            depth_m.clip(config.range_min_m, config.range_max_m, out=depth_m)
        depth_m[truth_m < config.range_min_m] = -np.inf
        depth_m[truth_m > config.range_max_m] = np.inf
        return depth_m

    def _noise(self, purpose: str, shape: tuple[int, ...]) -> NDArray[np.float32]:
        return self._context.random(purpose).standard_normal(shape, np.float32)


def _cloud(view: View, depth_m: NDArray[np.float32], color: NDArray[np.uint8] | None) -> bytes:
    """Pack a point for each pixel, in the optical frame. One with no depth is NaN."""
    points = np.zeros(depth_m.shape, COLORED_POINT)
    z = points["z"] = np.where(np.isfinite(depth_m), depth_m, np.float32(math.nan))
    points["x"] = view.lens.x * z
    points["y"] = view.lens.y * z
    if color is not None:
        # The bytes of `rgb` come after three floats, with blue first.
        points.view(np.uint8).reshape(*z.shape, -1)[..., 12:15] = color[..., ::-1]
    return points.tobytes()


def _from_its_keys(config: CameraConfig) -> CameraInfo:
    """Give the intrinsics of an ideal camera with the config's size and field of view."""
    if not (config.width and config.height and config.fov_horizontal_rad):
        raise BadInputError("give width, height and fov_horizontal_deg, or a calibration file")
    check_size(config.width, config.height)
    return ideal(config.width, config.height, config.fov_horizontal_rad)


def _calibrated(config: CameraConfig, builder: ModelBuilder) -> CameraInfo:
    """Give the intrinsics from the calibration file, scaled to the config's size if it has one."""
    try:
        info = read_calibration(builder.text_of(str(config.calibration)))
        lens_of(info)
    except BadInputError as error:
        raise BadInputError(f"{config.calibration}: {error}", "calibration") from None
    if config.fov_horizontal_rad:
        raise BadInputError("it gives the field of view; leave that key out", "calibration")
    if config.width:
        scale = config.width / info.width
    else:
        scale = (config.height or info.height) / info.height
    size = config.width or round(info.width * scale), config.height or round(info.height * scale)
    check_size(*size)
    return info if size == (info.width, info.height) else resized(info, *size)
