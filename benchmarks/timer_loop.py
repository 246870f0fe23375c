"""The arena as people bridge MuJoCo by hand: one rclpy timer that steps and publishes."""

import contextlib

import mujoco
import numpy as np
import rclpy
from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Imu, LaserScan
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from .harness import ARENA

ANGLES = np.radians(np.linspace(-135, 135, 1081))
BEAMS = np.column_stack([np.cos(ANGLES), np.sin(ANGLES), 0 * ANGLES])


class TimerLoop(Node):
    def __init__(self, period_s: float, paused: bool, seconds: float) -> None:
        super().__init__("fibril_simulation")
        self.model = mujoco.MjModel.from_xml_path(str(ARENA.with_name("arena.xml")))
        self.data, self.steps, self.last_step = mujoco.MjData(self.model), 0, seconds * 1000
        self.data.ctrl[:], self.random = (8, 10), np.random.default_rng(0)
        kinds = {
            "clock": Clock,
            "imu/data_raw": Imu,
            "odom": Odometry,
            "scan": LaserScan,
            "tf": TFMessage,
        }
        self.out = {
            topic: self.create_publisher(kind, topic, 1000) for topic, kind in kinds.items()
        }
        self.timer = self.create_timer(period_s, self.step, autostart=not paused)
        self.create_service(Trigger, "~/play", lambda _, response: self.timer.reset() or response)

    def step(self) -> None:
        mujoco.mj_step(self.model, self.data)
        self.steps += 1
        if self.steps >= self.last_step:
            self.timer.cancel()
        for period, publish in ((5, self.imu), (20, self.odometry), (25, self.scan)):
            if self.steps % period == 0:
                publish(Time(nanoseconds=self.steps * 1_000_000).to_msg())

    def imu(self, stamp: object) -> None:
        self.out["clock"].publish(Clock(clock=stamp))
        message = Imu()
        message.header.stamp, turn, push = (
            stamp,
            message.angular_velocity,
            message.linear_acceleration,
        )
        turn.x, turn.y, turn.z = self.data.qvel[3:6] + self.random.normal(0, 0.01, 3)
        push.x, push.y, push.z = self.data.qacc[:3] + self.random.normal((0, 0, 9.81), 0.05)
        self.out["imu/data_raw"].publish(message)

    def odometry(self, stamp: object) -> None:
        message, edge = (
            Odometry(child_frame_id="base_link"),
            TransformStamped(child_frame_id="base_link"),
        )
        message.header.stamp, message.header.frame_id = stamp, "odom"
        at, turn, shift = (
            message.pose.pose.position,
            message.pose.pose.orientation,
            edge.transform.translation,
        )
        at.x, at.y, at.z = shift.x, shift.y, shift.z = self.data.qpos[:3]
        turn.w, turn.x, turn.y, turn.z = self.data.qpos[3:7]
        edge.header, edge.transform.rotation = message.header, turn
        self.out["tf"].publish(TFMessage(transforms=[edge]))
        self.out["odom"].publish(message)

    def scan(self, stamp: object) -> None:
        site, geoms, ranges = self.data.site("laser"), np.empty(1081, np.int32), np.empty(1081)
        rays = (BEAMS @ site.xmat.reshape(3, 3).T).ravel()
        mujoco.mj_multiRay(
            self.model, self.data, site.xpos, rays, None, True, -1, geoms, ranges, None, 1081, 30
        )
        message = LaserScan(ranges=(ranges + self.random.normal(0, 0.01, 1081)).tolist())
        message.header.stamp = stamp
        self.out["scan"].publish(message)


def main(period_s: float, paused: bool, seconds: float) -> None:
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    with contextlib.suppress(KeyboardInterrupt):
        loop = TimerLoop(period_s, paused, seconds)
        loop.create_timer(0.5, lambda: None)  # Lets Python see a signal after the last step.
        rclpy.spin(loop)
