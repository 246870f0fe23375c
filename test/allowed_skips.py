"""The reasons for which a test may skip in CI. Each names something that pip cannot install."""

ALLOWED_SKIPS = {
    # These come only with a ROS install.
    "ros2 is not installed",
    "is not in a sourced workspace",
    "could not import 'control_msgs",
    "could not import 'launch_ros",
    "could not import 'rosbag2_py",
    "could not import 'simulation_interfaces",
    "this version of simulation_interfaces always sets both",
    # These files are others', and so are not in this repository.
    "the public test files are absent",
    # These programs are optional on a user's machine too.
    "there is no ffmpeg",
    "there is no gdb",
    "needs Xvfb and xdotool",
    # These depend on the machine itself.
    "there is no spare core",
    "this kernel allows no ptrace",
    "the same bits are promised with AVX2 and FMA",
}
