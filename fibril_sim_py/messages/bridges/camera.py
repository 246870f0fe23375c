"""Converts a camera's samples to images, `camera_info` and a point cloud, under one name."""

import io
import json
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from ...core.data.config import Name
from ...core.data.contracts import DeviceOutput
from ...core.data.samples import CAMERA, COLORED_POINT, CameraSample
from ...core.math.rotations import Transform
from ...errors import BadInputError
from ..bridge import OutputBridge, OutputBridgeConfig, Stream
from ..cdr import Cdr, packed
from ..mounting import Mounting
from ..tf_tree import Place, TfTree
from .point_cloud import cloud

Topic = Literal[
    "image_raw",
    "image_raw/compressed",
    "camera_info",
    "depth/image_raw",
    "depth/camera_info",
    "segmentation",
    "segmentation/labels",
    "points",
]
_TO_OPTICAL = Transform(quat_wxyz=(0.5, -0.5, 0.5, -0.5))
_IMAGE = "sensor_msgs/msg/Image"


class CameraBridgeConfig(OutputBridgeConfig, frozen=True, kw_only=True):
    """Configures the topics of a camera.

    `topics` gives a single topic another name, or leaves it out if the name is null. With
    `points_frame_id`, the cloud is in that frame, which has X forwards and Z up.
    """

    topics: dict[Topic, Name | None] = {}
    points_frame_id: Name | None = None
    jpeg_quality: Annotated[int, Meta(ge=1, le=100)] = 90


class CameraMounting(Mounting):
    """Puts a camera's messages in an optical frame: Z forwards, X to the right and Y down."""

    def add_to(self, tree: TfTree, config: Any, tf_is_on: bool) -> dict[str, Any]:
        if self.device.config.optical:
            return super().add_to(tree, config, tf_is_on)
        mount, (body, offset) = self.named_place(tree, self.device, None)
        name = config.frame_id or f"{mount}_optical"
        sends = tf_is_on if config.publish_tf is None else config.publish_tf
        if sends:
            tree.add_frame(mount, Place(body, offset))
            place = Place(body, offset @ _TO_OPTICAL)
            if tree.is_name_taken(name, place):
                raise BadInputError(
                    f'the robot has a frame "{name}" of its own; mount the camera there, with '
                    f"frame: {name} and optical: true, or set publish_tf: false here",
                    "frame_id",
                )
            tree.add_frame(name, place, mount)
        return {"frame_id": name, "publish_tf": sends}


class CameraBridge(OutputBridge):
    """Publishes `camera_info`, and topics for each kind of image that the camera makes."""

    config_type = CameraBridgeConfig
    mounting_type = CameraMounting
    contract = CAMERA
    default_topic = ""
    _sent_labels: tuple[str, ...] = ()

    def streams(self) -> list[Stream]:
        info = "sensor_msgs/msg/CameraInfo"
        offered = [
            Stream("camera_info", info, self._info),
            Stream("image_raw", _IMAGE, self._color, "color"),
            Stream("image_raw/compressed", "sensor_msgs/msg/CompressedImage", self._jpeg, "color"),
            Stream("depth/image_raw", _IMAGE, self._depth, "depth"),
            Stream("segmentation", _IMAGE, self._segmentation, "segmentation"),
            Stream("points", "sensor_msgs/msg/PointCloud2", self._points, "points"),
        ]
        images = self.device_config.images
        offered = [stream for stream in offered if stream.needs in ("", *images)]
        if "depth" in images:  # image_transport looks for it beside the image.
            offered.append(Stream("depth/camera_info", info, self._info))
        if "segmentation" in images:
            table = Stream("segmentation/labels", "std_msgs/msg/String", self._labels)
            offered.append(table._replace(is_latched=True))
        names = self.config.topics
        streams = []
        for stream in offered:
            if name := names.get(stream.topic, stream.topic):
                streams.append(stream._replace(topic=name))
        return streams

    def _header(self, output: DeviceOutput) -> Cdr:
        return Cdr().header(self.stamp_ns(output), self.frame_id)

    def _info(self, sample: CameraSample, output: DeviceOutput) -> bytes:
        info = sample.info
        model = "plumb_bob" if len(info.d) == 5 else "rational_polynomial"
        cdr = self._header(output).count(info.height).count(info.width).string(model)
        cdr.count(len(info.d)).doubles(packed(*info.d, *info.k, *info.r, *info.p))
        return cdr.words(bytes(6 * 4)).octet(False).done()  # No binning, and the whole image.

    def _image(self, output: DeviceOutput, encoding: str, data: bytes) -> bytes | None:
        if not data:
            return None
        info = output.sample.info
        cdr = self._header(output).count(info.height).count(info.width).string(encoding)
        row_bytes = len(data) // info.height
        return cdr.octet(False).count(row_bytes).octets(data).done()

    def _color(self, sample: CameraSample, output: DeviceOutput) -> bytes | None:
        return self._image(output, "rgb8", sample.color_data)

    def _depth(self, sample: CameraSample, output: DeviceOutput) -> bytes | None:
        return self._image(output, "32FC1", sample.depth_data)

    def _segmentation(self, sample: CameraSample, output: DeviceOutput) -> bytes | None:
        return self._image(output, "mono16", sample.segmentation_data)

    def _labels(self, sample: CameraSample, output: DeviceOutput) -> bytes | None:
        """Encode the segmentation's labels as JSON, if they have changed since they were sent."""
        if sample.labels == self._sent_labels:
            return None
        self._sent_labels = sample.labels
        return Cdr().octets(json.dumps(sample.labels).encode() + b"\0").done()

    def _jpeg(self, sample: CameraSample, output: DeviceOutput) -> bytes | None:
        from PIL import Image

        color = sample.color
        if color is None:
            return None
        file = io.BytesIO()
        Image.fromarray(color).save(file, "JPEG", quality=self.config.jpeg_quality)
        cdr = self._header(output).string("rgb8; jpeg compressed bgr8")
        return cdr.octets(file.getvalue()).done()

    def _points(self, sample: CameraSample, output: DeviceOutput) -> bytes | None:
        if not sample.points_data:
            return None
        header = self._header(output)
        data = sample.points_data
        if frame_id := self.config.points_frame_id:
            header = Cdr().header(self.stamp_ns(output), frame_id)
            optical = np.frombuffer(data, COLORED_POINT)
            points = optical.copy()
            points["x"] = optical["z"]
            points["y"] = -optical["x"]
            points["z"] = -optical["y"]
            data = points.tobytes()
        return cloud(header, COLORED_POINT, data, sample.info.height, False)
