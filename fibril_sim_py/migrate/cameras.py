"""Converts Gazebo's colour, depth, RGB-D, segmentation and stereo cameras."""

import json
import math
import posixpath

from ..model.sdf.nodes import Node
from .draft import Keys, Lost
from .item import Topic, valid_topic
from .mounted import FRAME_TAGS, Mounted
from .noise import deviation
from .tags import Tags

_USUAL_HZ = 30
_IMAGES = {"image_raw": "color", "depth/image_raw": "depth"}
# Each kind has the end of its default topic in Gazebo, and a mapping from each of our topics to
# the suffix that Gazebo adds for it.
_GZ_TOPICS = {
    "camera": ("/image", {"image_raw": ""}),
    "depth": ("/depth_image", {"depth/image_raw": "", "points": "/points"}),
    "rgbd": ("", {"image_raw": "/image", "depth/image_raw": "/depth_image", "points": "/points"}),
    "segmentation": ("/segmentation", {"segmentation": "/labels_map"}),
}
_ROS1_TAGS = {
    "image_raw": "image_topic_name",
    "camera_info": "camera_info_topic_name",
    "depth/image_raw": "depth_image_topic_name",
    "depth/camera_info": "depth_image_camera_info_topic_name",
    "points": "point_cloud_topic_name",
}


def convert_camera(mounted: Mounted) -> None:
    kind = mounted.node.attribute("type").removesuffix("_camera")
    cameras = mounted.node.children("camera") or [mounted.node.part("camera")]
    if mounted.node.flag("camera/triggered") or (mounted.tags and mounted.tags.flag("triggered")):
        mounted.item.note("it runs at its rate, and needs no trigger")
    for index, camera in enumerate(cameras if kind == "multicamera" else cameras[:1]):
        name = f"{mounted.name}/{camera.name}" if kind == "multicamera" else mounted.name
        if mounted.tags:
            topics = _classic_topics(mounted, mounted.tags, kind, name.removeprefix(mounted.name))
        else:
            topics = _gz_topics(mounted, kind if kind in _GZ_TOPICS else "camera", camera)
        _add(mounted, camera, name, topics, takes_baseline=index > 0 or kind != "multicamera")


def _gz_topics(mounted: Mounted, kind: str, camera: Node) -> dict[str, Topic]:
    """Map each of our camera topics to the ROS topic that it had with new Gazebo."""
    usual, endings = _GZ_TOPICS[kind]
    topics = {
        ours: mounted.gz_topic(usual, "PointCloud2" if ours == "points" else "Image", ending)
        for ours, ending in endings.items()
    }
    is_a_folder = all(endings.values())
    above = mounted.given_topic if is_a_folder else posixpath.dirname(mounted.given_topic)
    info = camera.text("camera_info_topic") or (mounted.given_topic and f"{above}/camera_info")
    pattern = mounted.scoped(f"{usual}/camera_info" if is_a_folder else "/camera_info")
    if kind == "segmentation":
        mounted.item.note("its labels are ours, in a mono16 image, with their names beside it")
    topic = mounted.item.gz_topic(info, pattern, "CameraInfo")
    taken = mounted.item.draft.camera_infos
    if topic.name and topic.name in taken:
        topic = topic._replace(name=valid_topic(f"{mounted.given_topic}/camera_info"))
        mounted.item.note(f"it shared its camera_info with another camera, and gets /{topic.name}")
    taken.add(topic.name)
    return topics | {"camera_info": topic}


def _classic_topics(mounted: Mounted, tags: Tags, kind: str, side: str) -> dict[str, Topic]:
    """Map each of our camera topics to the ROS topic that it had with Gazebo Classic."""
    above = (tags.text("camera_name") or mounted.name) + side
    topics = {}
    our_topics = list(_ROS1_TAGS) if kind == "depth" else ["image_raw", "camera_info"]
    for ours in our_topics:
        name = (tags.is_ros1 and tags.text(_ROS1_TAGS[ours])) or ours
        full_name = name if name.startswith("/") else f"{above}/{name}"
        topics[ours] = Topic(mounted.item.classic_topic(tags, full_name))
    return topics


def _add(
    mounted: Mounted, camera: Node, name: str, topics: dict[str, Topic], takes_baseline: bool
) -> None:
    """Add the device and the bridge for one `<camera>`."""
    item = mounted.item
    tags = mounted.tags
    images = [_IMAGES.get(ours, ours) for ours in topics if not ours.endswith("camera_info")]
    pose = mounted.sensor.pose @ camera.pose()[0] if name != mounted.name else None
    config = mounted.config(_USUAL_HZ, pose) | _lens(mounted, camera, item.draft.free_id(name))
    config["images"] = None if images == ["color"] else images
    if "depth" in images:
        config |= _ranges(mounted, camera)
    if "color" in images:
        config["color_noise"] = deviation(item, camera.part("noise"))
    elif camera.number("noise/stddev"):
        item.note("left out: its noise; depth_noise_m grows with the square of the depth")
    if tags and takes_baseline:
        config["stereo_baseline_m"] = tags.number("hack_baseline") or None
    pixel_format = camera.text("image/format")
    if "color" in images and pixel_format not in ("", "R8G8B8", "RGB_INT8"):
        item.note(f"its images are rgb8 here, not {pixel_format}")
    optical = "" if tags else camera.text("optical_frame_id")
    own = mounted.node.text(*FRAME_TAGS)
    frame_id = topics["camera_info"].frame_id or optical or mounted.frame_id()
    bridge: Keys = {"topic": _common_namespace(topics), "frame_id": frame_id}
    if "points" in images and not tags:
        bridge["points_frame_id"] = (
            topics["points"].frame_id or own or _points_frame(mounted, frame_id)
        )
    if any(topic.name for topic in topics.values()):
        bridge["topics"] = _renamed(topics, bridge["topic"], "depth" in images)
    item.add(name, "camera", config, **bridge)


def _points_frame(mounted: Mounted, frame_id: str) -> str:
    """Give the frame of a point cloud.

    Gazebo's clouds have X forwards, which does not suit an optical frame.
    """
    return mounted.frame_id() if mounted.node.text("camera/optical_frame_id") else frame_id


def _common_namespace(topics: dict[str, Topic]) -> str:
    names = [topic.name for topic in topics.values() if topic.name]
    return posixpath.commonpath([posixpath.dirname(name) for name in names] or [""])


def _renamed(topics: dict[str, Topic], above: str, has_depth: bool) -> Keys | None:
    """Give the bridge's `topics` key: the names below `above` that differ from our defaults."""
    names: Keys = {"depth/camera_info": None} if has_depth else {}
    for ours, topic in topics.items():
        if above:
            below = topic.name.removeprefix(f"{above}/")
        else:
            below = f"/{topic.name}" if topic.name else ""
        names[ours] = below or ours
    image = names.get("image_raw")
    if image and image != "image_raw":
        names["image_raw/compressed"] = f"{image}/compressed"
    return {ours: name for ours, name in names.items() if name != ours} or None


def _ranges(mounted: Mounted, camera: Node) -> Keys:
    """Give the range limits of a depth camera."""
    near_m = camera.number("clip/near", 0.1)
    far_m = camera.number("clip/far", 100.0)
    if tags := mounted.tags:
        near_m = max(near_m, tags.number("min_depth", "point_cloud_cutoff", default=0.4))
        far_m = min(far_m, tags.number("max_depth", "point_cloud_cutoff_max", default=far_m))
    elif mounted.node.attribute("type").startswith("rgbd"):
        near_m = max(near_m, camera.number("depth_camera/clip/near"))
        far_m = min(far_m, camera.number("depth_camera/clip/far", far_m))
    elif camera.child("depth_camera/clip"):
        camera.ignore("depth_camera/clip")
        mounted.item.note("as in Gazebo, <depth_camera><clip> has no effect on this type")
    return {"range_min_m": near_m, "range_max_m": far_m}


def _lens(mounted: Mounted, camera: Node, device_id: str) -> Keys:
    """Give the keys of a camera's image size and lens.

    A camera that has intrinsics, distortion or a shifted projection gets a calibration file in the
    draft.
    """
    width = round(camera.number("image/width", 320))
    height = round(camera.number("image/height", 240))
    fov_rad = camera.number("horizontal_fov", 1.047)
    intrinsics = camera.part("lens/intrinsics")
    if not 0 < fov_rad < math.pi:
        raise Lost(f"a field of view of {fov_rad:g} rad needs a fisheye lens, which we lack")
    focal = width / 2 / math.tan(fov_rad / 2)
    fx = intrinsics.number("fx", focal)
    fy = intrinsics.number("fy", focal)
    cx = intrinsics.number("cx", (width - 1) / 2)
    cy = intrinsics.number("cy", (height - 1) / 2)
    projection = camera.part("lens/projection")  # Gazebo renders with this, where it is given.
    fx, fy, cx, cy = (
        projection.number(f"p_{tag}", value)
        for tag, value in (("fx", fx), ("fy", fy), ("cx", cx), ("cy", cy))
    )
    distortion = [camera.number(f"distortion/{tag}") for tag in ("k1", "k2", "p1", "p2", "k3")]
    shift = camera.number("lens/projection/tx")
    if not (any(distortion) or shift or intrinsics.children() or projection.children()):
        return {"width": width, "height": height, "fov_horizontal_rad": fov_rad}
    fx = round(fx, 6)
    fy = round(fy, 6)
    values = {
        "camera_matrix": [fx, 0, cx, 0, fy, cy, 0, 0, 1],
        "distortion_coefficients": distortion,
        "projection_matrix": [fx, 0, cx, shift, 0, fy, cy, 0, 0, 0, 1, 0],
    }
    lines = [f"image_width: {width}", f"image_height: {height}"]
    lines += [f"{key}: {{data: {json.dumps(data)}}}" for key, data in values.items()]
    name = f"{device_id}.calibration.yaml"
    mounted.item.draft.files[name] = "\n".join(lines) + "\n"
    return {"calibration": name}
