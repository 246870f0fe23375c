"""Generates `tf2_msgs` with rosidl, for the ROS wheels, which do not include it."""

import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from ...errors import BadInputError, SimulationError

_FILES = {
    "msg/TFMessage.msg": "geometry_msgs/TransformStamped[] transforms\n",
    "package.xml": """<?xml version="1.0"?>
<package format="3">
  <name>tf2_msgs</name>
  <version>0.0.0</version>
  <description>TFMessage alone, generated for the ROS wheels.</description>
  <maintainer email="nobody@example.invalid">fibril_sim_py</maintainer>
  <license>Apache-2.0</license>
  <depend>geometry_msgs</depend>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
""",
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.21)
project(tf2_msgs)
find_package(ament_cmake REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
rosidl_generate_interfaces(tf2_msgs msg/TFMessage.msg DEPENDENCIES geometry_msgs)

# The wheels name include folders of the machine that built them.
get_directory_property(imported IMPORTED_TARGETS)
foreach(target IN LISTS imported)
  get_target_property(folders ${target} INTERFACE_INCLUDE_DIRECTORIES)
  if(folders)
    foreach(folder IN LISTS folders)
      if(IS_ABSOLUTE "${folder}" AND NOT EXISTS "${folder}")
        list(REMOVE_ITEM folders "${folder}")
      endif()
    endforeach()
    set_target_properties(${target} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${folders}")
  endif()
endforeach()
ament_package()
""",
}


def generate_tf2_msgs() -> bool:
    """Build `tf2_msgs` and install it into this environment. Give False if it is there already."""
    if importlib.util.find_spec("tf2_msgs"):
        return False
    if not importlib.util.find_spec("ros_wheels_bootstrapper") or sys.prefix == sys.base_prefix:
        raise BadInputError(
            "this is for a virtual environment with the ros extra. With a ROS install, "
            "add its own package, such as: sudo apt install ros-jazzy-tf2-msgs"
        )
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    if missing := [tool for tool in ("cmake", "make", "c++") if not shutil.which(tool, path=path)]:
        raise BadInputError(
            f"generating tf2_msgs needs {' and '.join(missing)}: "
            "sudo apt install build-essential python3-dev"
        )
    environment = os.environ | {"PATH": path, "AMENT_PREFIX_PATH": sys.prefix}
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "tf2_msgs")
        build = str(Path(scratch, "build"))
        for name, text in _FILES.items():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            (source / name).write_text(text)
        options = {
            "CMAKE_PREFIX_PATH": sys.prefix,
            "CMAKE_INSTALL_PREFIX": sys.prefix,
            "Python3_EXECUTABLE": sys.executable,
            "BUILD_TESTING": "OFF",
        }
        definitions = [f"-D{key}={value}" for key, value in options.items()]
        configure = ["-S", str(source), "-B", build, *definitions]
        install = ["--build", build, "--parallel", str(os.cpu_count() or 1), "--target", "install"]
        for arguments in (configure, install):
            result = subprocess.run(
                ["cmake", *arguments],
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            if result.returncode:
                raise SimulationError(f"cmake could not build tf2_msgs:\n{result.stdout[-3000:]}")
    return True
