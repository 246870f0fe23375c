"""Converts a 3D lidar's scans to `sensor_msgs/PointCloud2`."""

from typing import Any

import numpy as np

from ...core.data.contracts import DeviceOutput
from ...core.data.samples import LIDAR_3D, POINT, Lidar3dSample
from ..bridge import OutputBridge
from ..cdr import Cdr

_UINT16 = 4
_FLOAT32 = 7


def cloud(header: Cdr, point: np.dtype[Any], data: bytes, height: int, is_dense: bool) -> bytes:
    """Encode a PointCloud2 after `header`, from packed points of the dtype `point`.

    A colour is declared as a float whose bits are red, green and blue, as PCL and RViz expect.
    """
    fields: Any = point.fields or {}
    width = len(data) // point.itemsize // height
    cdr = header.count(height).count(width).count(len(fields))
    for name, (kind, offset, *_) in fields.items():
        datatype = _UINT16 if kind.itemsize == 2 else _FLOAT32
        cdr.string(name).count(offset).octet(datatype).count(1)
    cdr.octet(False).count(point.itemsize).count(len(data) // height)
    return cdr.octets(data).octet(is_dense).done()


class Lidar3dBridge(OutputBridge):
    """Publishes each scan as a dense, unorganized point cloud."""

    contract = LIDAR_3D
    message_type = "sensor_msgs/msg/PointCloud2"
    default_topic = "points"

    def convert(self, sample: Lidar3dSample, output: DeviceOutput) -> bytes:
        header = Cdr().header(self.stamp_ns(output), self.frame_id)
        return cloud(header, POINT, sample.data, height=1, is_dense=True)
