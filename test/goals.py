"""Goals for a slide and a hinge, with what ros2_controllers 4.32 answers to each.

The tests of our device use these answers, and where the real controller is installed, a test checks
that it gives them too. The slide cannot pass 0.5 m, and the hinge is no faster than 2 rad/s.
"""

from rigs import WORLD, joint, link

JOINTS = ["slide", "hinge"]
URDF = (
    WORLD
    + link("slide", 2, 0.1)
    + link("hinge", 1, 0.1, centre=(0.1, 0, 0))
    + joint(
        "slide",
        "prismatic",
        "world",
        (0, 0, 1),
        (1, 0, 0),
        lower=-0.5,
        upper=0.5,
        effort=100,
        velocity=2,
    )
    + joint("hinge", "revolute", "slide", lower=-3, upper=3, effort=20, velocity=2)
)
REJECTED, SUCCEEDED = ("rejected", None), ("succeeded", 0)


def goal(*points, joints=JOINTS, **keys):
    """Each point is a time, then positions, and perhaps velocities, accelerations and efforts."""
    return {"points": points, "joints": joints, **keys}


GOALS = {
    "linear": (goal((1, [0.2, 0.5])), SUCCEEDED),
    "quintic, in another order": (
        goal((1, [0.5, -0.2], [0, 0], [0, 0]), joints=JOINTS[::-1], goal_tolerance={"slide": 0.01}),
        SUCCEEDED,
    ),
    "unknown joint": (goal((1, [0, 0]), joints=["slide", "elbow"]), REJECTED),
    "too few joints": (goal((1, [0]), joints=["slide"]), REJECTED),
    "too few positions": (goal((1, [0])), REJECTED),
    "no points": (goal(), REJECTED),
    "time goes back": (goal((1, [0, 0]), (0.5, [0.1, 0])), REJECTED),
    "ends in motion": (goal((1, [0.1, 0], [0.1, 0])), REJECTED),
    "efforts": (goal((1, [0.1, 0], [], [], [1, 1])), REJECTED),
    "in the past": (goal((0.001, [0.1, 0]), start_ns=1), REJECTED),
    "too fast for its path": (
        goal((0.2, [0, -2.5]), path_tolerance={"hinge": 0.3}),
        ("aborted", -4),
    ),
    "beyond the stop": (
        goal((1, [0.7, 0]), goal_tolerance={"slide": 0.05}, goal_time_tolerance_s=0.3),
        ("aborted", -5),
    ),
    "beyond the stop, with no tolerance": (goal((1, [0.7, 0])), SUCCEEDED),
    "late, with no limit on that": (goal((0.1, [0, 2]), goal_tolerance={"hinge": 0.02}), SUCCEEDED),
    "tolerance of an unknown joint": (
        goal((0.2, [0, -2]), path_tolerance={"hinge": 0.1, "elbow": 0.1}),
        SUCCEEDED,
    ),
}


def duration(seconds):
    from builtin_interfaces.msg import Duration

    sec, nanosec = divmod(round(seconds * 1e9), 10**9)
    return Duration(sec=sec, nanosec=nanosec)


def message(points, joints, start_ns=0):
    from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

    made, fields = (
        JointTrajectory(joint_names=joints),
        ("positions", "velocities", "accelerations", "effort"),
    )
    made.header.stamp.nanosec = start_ns
    for time_s, *rows in points:
        given = {field: list(map(float, row)) for field, row in zip(fields, rows, strict=False)}
        made.points.append(JointTrajectoryPoint(time_from_start=duration(time_s), **given))
    return made


def request(path_tolerance=(), goal_tolerance=(), goal_time_tolerance_s=0, **keys):
    from control_msgs.action import FollowJointTrajectory
    from control_msgs.msg import JointTolerance

    path, end = (
        [JointTolerance(name=name, position=most) for name, most in dict(given).items()]
        for given in (path_tolerance, goal_tolerance)
    )
    return FollowJointTrajectory.Goal(
        trajectory=message(**keys),
        path_tolerance=path,
        goal_tolerance=end,
        goal_time_tolerance=duration(goal_time_tolerance_s),
    )
