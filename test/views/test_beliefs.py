"""Plans, costmaps and estimates are placed in the world by the stack's own tf."""

import io
import math

import numpy as np
import pytest
from PIL import Image

from fibril_sim_py.core.data.config import Pose, StackSettings
from fibril_sim_py.core.data.stack_records import HeardMessage, HeardTopic
from fibril_sim_py.views.beliefs import Beliefs
from fibril_sim_py.views.landmarks import Landmarks, Robot

pytest.importorskip("tf2_msgs")


def heard(topic, message):
    from rclpy.serialization import serialize_message

    from fibril_sim_py.messages.definitions import definition

    kind = f"{type(message).__module__.split('.')[0]}/msg/{type(message).__name__}"
    return HeardMessage(0, HeardTopic(topic, kind, *definition(kind)), serialize_message(message))


def test_what_is_in_odom_is_moved_by_the_localizer_and_by_the_maps_pose():
    from geometry_msgs.msg import PoseStamped, TransformStamped
    from nav_msgs.msg import OccupancyGrid, Path
    from tf2_msgs.msg import TFMessage

    stack = StackSettings(map_pose=Pose(xyz_m=(10, 0, 0)))
    beliefs = Beliefs(Landmarks([Robot("rover", 1, "base", "r1", "")], [], stack))
    path, grid = Path(poses=[PoseStamped()]), OccupancyGrid(data=[0, 0, 100, -1, 0, 0])
    path.poses[0].pose.position.x = 1.0
    path.header.frame_id = grid.header.frame_id = "odom"
    grid.info.width, grid.info.height, grid.info.resolution = 3, 2, 0.5
    assert beliefs.take(heard("/r1/plan", path), 0) is None

    turned, ahead = TransformStamped(child_frame_id="odom"), TransformStamped(child_frame_id="base")
    turned.header.frame_id, ahead.header.frame_id = "map", "odom"
    turned.transform.rotation.z = turned.transform.rotation.w = math.sqrt(0.5)
    ahead.transform.translation.x = 2.0
    beliefs.take(heard("/r1/tf", TFMessage(transforms=[turned, ahead])), 0)

    assert beliefs.take(heard("/r1/plan", path), 0).points[0] == [10, 1]
    assert dict(beliefs.estimates(0))["rover"].xyz_m == pytest.approx((10, 2, 0))
    shown = beliefs.take(heard("/r1/costmap", grid), 0)
    assert (*shown.corner, *shown.size_m) == pytest.approx((10, 0, math.pi / 2, 1.5, 1))
    opacity = np.array(Image.open(io.BytesIO(shown.png)).convert("RGBA"))[..., 3]
    assert np.argwhere(opacity).tolist() == [[0, 2]]
    grid.info.width = 4
    assert beliefs.take(heard("/r1/costmap", grid), 0) is None
