"""Two public Gazebo projects: how long they take to import, and their speed here and there."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import xacro

from fibril_sim_py import load_plan
from fibril_sim_py.messages.config import read_ros_config
from fibril_sim_py.messages.wiring import CLOCK, Wiring

from . import gazebo
from .harness import ROOT, Figures, Row, job, medians, node_command

_FILES = Path(os.environ.get("FIBRIL_SIM_CORPUS", ROOT.parent / "shared/corpus"), "gazebo")
_TB3 = _FILES / "nav2_turtlebots/nav2_minimal_tb3_sim"
_ROBOT = _TB3 / "urdf/gz_waffle.sdf.xacro"
# With where the robot starts, and the most seconds for a first import and for a later one.
_WORLDS = {
    "sandbox": (_TB3 / "worlds/tb3_sandbox.sdf.xacro", (-2, -0.5, 0.01), 5, 5),
    "warehouse": (_FILES / "small_warehouse/worlds/small_warehouse.world", (0, 0, 0.1), 30, 3),
}
_SYSTEM = '<plugin filename="gz-sim-{}-system" name="gz::sim::systems::{}"/>'
_SCAN_HZ = 5


def _import_twice(world: Path, place: tuple[float, ...], out: Path) -> Figures:
    command = [sys.executable, "-m", "fibril_sim_py.cli.main", "import", world, "--robot", _ROBOT]
    command += ["--pose", *map(str, place), "0", "--out", out, "--overwrite"]
    times_s = {}
    with tempfile.TemporaryDirectory() as cache:
        for name in ("first", "later"):
            start_s, environment = time.monotonic(), os.environ | {"XDG_CACHE_HOME": cache}
            subprocess.run(
                list(map(str, command)), env=environment, capture_output=True, check=True
            )
            times_s[name] = time.monotonic() - start_s
    return times_s


def _for_gazebo(world: Path, place: tuple[float, ...], folder: Path, renders: bool) -> Path:
    """The robot is put in, the pace is taken off, and the systems are the same in both worlds."""
    text, robot = (xacro.process_file(str(path)).toxml() for path in (world, _ROBOT))
    robot = robot[robot.index("<model") : robot.rindex("</sdf>")]
    robot = re.sub("<pose>.*?</pose>", "<pose>{} {} {} 0 0 0</pose>".format(*place), robot, count=1)
    text = re.sub(r"<plugin[^>]*?(/>|>.*?</plugin>)", "", text, flags=re.DOTALL)
    text = re.sub(r"<(real_time_factor|real_time_update_rate)>[^<]*", r"<\1>0", text)
    systems = (_SYSTEM.format(n.lower(), n) for n in ("Physics", "Imu", *["Sensors"] * renders))
    (path := folder / f"{world.stem}_{renders}.sdf").write_text(
        text.replace("</world>", "".join([*systems, robot, "</world>"]))
    )
    return path


def _lay_out_models(folder: Path) -> None:
    """Gazebo refuses the inertias of the warehouse's floor and roof, though they are fixed."""
    models = shutil.copytree(
        _FILES / "small_warehouse/models", folder / "models", copy_function=shutil.copyfile
    )
    for path in (*models.glob("*GroundB*/model.sdf"), *models.glob("*RoofB*/model.sdf")):
        path.write_text(re.sub(r"<(ixx|iyy|izz)>[^<]*", r"<\1>1e6", path.read_text()))
    folders = folder, models, _TB3 / "models", _TB3.parent
    os.environ["GZ_SIM_RESOURCE_PATH"] = os.pathsep.join(map(str, folders))


def _other_topics(project: Path, with_camera: bool) -> dict[str, str]:
    """The type of each topic that is sent again and again, but for the scan."""
    wiring = Wiring(load_plan(project / "simulation.yaml"), read_ros_config(project / "ros.yaml"))
    cameras = {device for device, _ in wiring.needs.values()}
    return {
        channel.topic: channel.type
        for channel in (CLOCK, *wiring.channels)
        if not channel.transient_local and channel.topic != "scan"
        if with_camera or wiring.sources.get(channel) not in cameras
    }


def projects(folder: Path, repeats: int) -> Iterator[Row]:
    if not _FILES.is_dir():
        yield Row("imported projects", "the public files are absent", None)
        return
    for name, (world, place, *most_s) in _WORLDS.items():
        (times_s,) = medians(repeats, partial(_import_twice, world, place, folder / name))
        for (when, time_s), target_s in zip(times_s.items(), most_s, strict=True):
            yield Row(
                f"seconds to import the {name}, {when}", "with start-up", time_s, target_s, False
            )
    _lay_out_models(folder)
    for name, (world, place, *_) in _WORLDS.items():
        command = node_command(
            manifest_path=folder / name / "simulation.yaml",
            ros_config_path=folder / name / "ros.yaml",
            realtime_factor=".inf",
        )
        take = partial(job, "sensors.take_all", command, {"scan": "LaserScan"}, _SCAN_HZ)
        workloads = [
            take(60, _other_topics(folder / name, with_camera=False)),
            take(20, _other_topics(folder / name, with_camera=True)),
        ]
        if gazebo.is_installed():
            with_lidar, without = (_for_gazebo(world, place, folder, r) for r in (True, False))
            workloads.append(partial(gazebo.measure_gazebo, with_lidar, 5, "/scan"))
            workloads.append(partial(gazebo.measure_gazebo, without, 10, "/odom"))
        ours, with_camera, *peers = medians(repeats, *workloads)
        yield gazebo.beside(f"{name}, over DDS / Gazebo with lidar", ours, peers[:1], 10)
        yield gazebo.beside(f"{name}, over DDS / Gazebo without lidar", ours, peers[1:], 1)
        measure = f"{name} with our camera too / Gazebo with lidar"
        yield gazebo.beside(measure, with_camera, peers[:1], None)
    del os.environ["GZ_SIM_RESOURCE_PATH"]
