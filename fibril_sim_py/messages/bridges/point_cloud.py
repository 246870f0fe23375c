"""A 3D lidar's scans as `sensor_msgs/PointCloud2`."""

from typing import Any

import numpy as np

from ...core.data.contracts import DeviceOutput
from ...core.data.samples import LIDAR_3D, POINT, Lidar3dSample
from ..bridge import OutputBridge
from ..cdr import Cdr

_UINT16, _FLOAT32 = 4, 7


def cloud(header: Cdr, point: np.dtype[Any], data: bytes, height: int, is_dense: bool) -> bytes:
    """PCL and RViz want a colour declared as a float, whose bits are red, green and blue."""
    fields: Any = point.fields or {}
    cdr = header.count(height).count(len(data) // point.itemsize // height).count(len(fields))
    for name, (kind, offset, *_) in fields.items():
        cdr.string(name).count(offset).octet(_UINT16 if kind.itemsize == 2 else _FLOAT32).count(1)
    cdr.octet(False).count(point.itemsize).count(len(data) // height)
    return cdr.octets(data).octet(is_dense).done()


class Lidar3dBridge(OutputBridge):
    contract = LIDAR_3D
    message_type = "sensor_msgs/msg/PointCloud2"
    default_topic = "points"

    def convert(self, sample: Lidar3dSample, output: DeviceOutput) -> bytes:
        return cloud(
            Cdr().header(self.stamp_ns(output), self.frame_id), POINT, sample.data, 1, True
        )
