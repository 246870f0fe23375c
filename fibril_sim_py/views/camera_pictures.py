"""Asks cameras for pictures at a low rate, since those are costly to make."""

import io

import numpy as np

from ..core.data.contracts import DeviceOutput
from ..core.data.samples import CAMERA
from ..core.plan import SimulationPlan

MAX_CAMERAS = 4
_PICTURE_SIDE = 320


class CameraPictures:
    """Wants one picture of each camera in each `gap_ns`: in colour, or else of its depth."""

    def __init__(self, plan: SimulationPlan, gap_ns: int) -> None:
        self._gap_ns = gap_ns
        cameras = [device for device in plan.devices if CAMERA in device.kind.outputs]
        self._images = {
            device.id: "color" if "color" in device.config.images else "depth"
            for device in cameras[:MAX_CAMERAS]
        }
        self._due_ns = dict.fromkeys(self._images, 0)

    def wants(self, device: str, part: str, time_ns: int) -> bool:
        if self._images.get(device) != part or time_ns < self._due_ns[device]:
            return False
        self._due_ns[device] = time_ns + self._gap_ns
        return True

    def has_picture(self, output: DeviceOutput) -> bool:
        image = self._images.get(output.device)
        return bool(image and getattr(output.sample, f"{image}_data"))


def as_jpeg(output: DeviceOutput) -> bytes:
    """Give a camera's sample as a small picture. In a depth image, what is nearer is lighter."""
    from PIL import Image

    pixels = output.sample.color
    if pixels is None:
        pixels = (255 / (1 + np.nan_to_num(output.sample.depth_m).clip(0, 1e3) / 2)).astype("u1")
    stride = max(1, pixels.shape[1] // _PICTURE_SIDE)
    Image.fromarray(pixels[::stride, ::stride]).save(file := io.BytesIO(), "JPEG", quality=80)
    return file.getvalue()
