"""A small stack in one lifecycle node: it has a map, localizes on it, and drives on request.

Its map lies 10 m to the west of the odometry's origin. The action `drive` takes a Fibonacci goal,
whose order is the distance in decimetres. It aborts if the lidar falls silent for half a second.
"""

import contextlib

import rclpy
from geometry_msgs.msg import PoseStamped, TransformStamped, Twist
from nav_msgs.msg import OccupancyGrid, Odometry, Path
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import ExternalShutdownException
from rclpy.lifecycle import LifecycleNode
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rclpy.task import Future
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Float32, String
from std_srvs.srv import SetBool
from test_msgs.action import Fibonacci
from test_msgs.msg import BasicTypes
from tf2_msgs.msg import TFMessage

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Courier(LifecycleNode):
    def __init__(self):
        super().__init__("courier")
        self.speed_mps = self.declare_parameter("speed", 0.5).value
        self.active_at_s = self.declare_parameter("active_at_s", 0.5).value
        self.is_active, self.x_m, self.scan_s, self.ticks = False, 0.0, 0.0, 0
        self.goal = self.target_m = self.end = None
        self.commands = self.create_publisher(Twist, "cmd_vel", 10)
        self.status = self.create_publisher(String, "status", 10)
        self.charge = self.create_publisher(Float32, "charge", qos_profile_sensor_data)
        self.debug = self.create_publisher(BasicTypes, "debug/inner", 10)
        self.plan = self.create_publisher(Path, "plan", 10)
        self.costmap = self.create_publisher(OccupancyGrid, "costmap", 10)
        self.tf = self.create_publisher(TFMessage, "tf", 100)
        self.create_publisher(OccupancyGrid, "map", LATCHED).publish(self.grid(100))
        self.create_publisher(String, "name", LATCHED).publish(String(data="courier"))
        self.create_subscription(Odometry, "odom", self.on_odometry, 10)
        self.create_subscription(LaserScan, "scan", self.on_scan, 10)
        self.create_subscription(String, "mode", self.on_mode, 10)
        self.create_service(SetBool, "lamp", self.on_lamp)
        self.server = ActionServer(
            self,
            Fibonacci,
            "drive",
            self.drive,
            callback_group=ReentrantCallbackGroup(),
            goal_callback=self.on_goal,
            cancel_callback=lambda goal: CancelResponse.ACCEPT,
        )
        self.create_timer(0.05, self.tick)

    @property
    def now_s(self):
        return self.get_clock().now().nanoseconds / 1e9

    def grid(self, cost):
        grid = OccupancyGrid(data=[cost] * 400)
        grid.header.stamp, grid.header.frame_id = self.get_clock().now().to_msg(), "map"
        grid.info.width, grid.info.height, grid.info.resolution = 20, 20, 1.0
        return grid

    def on_odometry(self, message):
        self.x_m = message.pose.pose.position.x
        correction = TransformStamped(child_frame_id="odom")
        correction.header.stamp, correction.header.frame_id = message.header.stamp, "map"
        correction.transform.translation.x = 10.0
        self.tf.publish(TFMessage(transforms=[correction]))

    def on_scan(self, scan):
        self.scan_s = self.now_s

    def on_mode(self, message):
        self.status.publish(String(data=message.data.upper()))

    def on_lamp(self, request, response):
        response.success = request.data
        response.message = "" if request.data else "the lamp is stuck"
        return response

    def on_goal(self, goal):
        return GoalResponse.ACCEPT if self.is_active and goal.order else GoalResponse.REJECT

    async def drive(self, goal):
        self.goal, self.target_m, self.end = goal, self.x_m + goal.request.order / 10, Future()
        (await self.end)()
        return Fibonacci.Result(sequence=[round(10 * self.x_m)])

    def finish(self, how):
        self.goal = None
        self.end.set_result(how)
        self.executor.wake()

    def tick(self):
        self.ticks += 1
        if not self.is_active and self.now_s >= self.active_at_s:
            self.trigger_configure()
            self.trigger_activate()
            self.is_active = True
        self.charge.publish(Float32(data=0.1))
        self.debug.publish(BasicTypes(int32_value=self.ticks))
        self.costmap.publish(self.grid(int(self.now_s >= 2)))
        self.plan.publish(Path(poses=[PoseStamped()] * 3))
        command = Twist()
        if goal := self.goal:
            way = 1 if goal.request.order > 0 else -1
            if goal.is_cancel_requested:
                self.get_logger().warning("the goal was canceled")
                self.finish(goal.canceled)
            elif self.now_s - self.scan_s > 0.5:
                self.get_logger().error("the lidar is silent")
                self.finish(goal.abort)
            elif way * (self.target_m - self.x_m) <= 0:
                self.finish(goal.succeed)
            else:
                command.linear.x = way * self.speed_mps
        self.commands.publish(command)


rclpy.init()
with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
    rclpy.spin(Courier())
