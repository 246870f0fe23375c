"""Implements `fibril-sim demo`: runs the shipped example, and prints its topics and status."""

import shlex
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.data.samples import OdometrySample
from ..core.data.time import NS_PER_S, duration_to_ns
from ..core.frames import Displays, SimulationHostFrame
from ..core.math.rotations import yaw_of
from ..errors import BadInputError
from ..manifest.includes import read_manifest
from ..manifest.loader import load_plan
from ..ros.parameters import NodeOptions
from .serving import run_node
from .terminal import say, write

if TYPE_CHECKING:
    from ..ros.diagnostics import Health
    from ..ros.node import SimulationNode
    from ..ros.supervision import Supervisor

_CAMERA = {
    "id": "camera",
    "type": "fibril_sim/camera",
    "config": {
        "frame": "base_link",
        "pose": {"xyz_m": [0.12, 0, 0.09]},
        "rate_hz": 10,
        "width": 640,
        "height": 360,
        "fov_horizontal_deg": 85,
        "images": ["color", "depth", "segmentation", "points"],
    },
}


def config_folder() -> Path:
    """Find the folder of the example files.

    In a source tree it is beside the package. Once installed, it is under the prefix's `share`.
    """
    package = Path(__file__).absolute().parents[1]
    shared = (prefix / "share/fibril_sim_py/config" for prefix in package.parents)
    for folder in (package.resolve().parent / "config", *shared):
        if (folder / "demo" / "rover.urdf").is_file():
            return folder
    raise BadInputError("the example files are not installed; reinstall fibril_sim_py")


class _StatusLine:
    """Prints the time, the real-time factor and the rover's latest odometry on one line."""

    def __init__(self) -> None:
        self._odometry: OdometrySample | None = None

    def note(self, frame: SimulationHostFrame) -> None:
        for output in frame.outputs:
            if isinstance(output.sample, OdometrySample):
                self._odometry = output.sample

    def show(self, health: "Health") -> None:
        line = f"t {health.session_time_ns / NS_PER_S:6.1f} s | "
        line += "paused" if health.host.paused else f"{health.realtime_factor:.2f} x real time"
        if odometry := self._odometry:
            x_m, y_m, _ = odometry.position_m
            yaw_rad = yaw_of(odometry.orientation_wxyz)
            line += f" | x {x_m:+.2f} m, y {y_m:+.2f} m, yaw {yaw_rad:+.2f}"
            line += f" | {odometry.linear_velocity_mps[0]:+.2f} m/s"
        write(sys.stdout, f"\r\x1b[K{line}" if sys.stdout.isatty() else f"{line}\n")


def _introduce(simulation: "SimulationNode[Supervisor]") -> None:
    """Print the topics and some commands to try, and start the status line."""
    wiring = simulation.wiring
    folder = config_folder() / "demo"
    say("A rover circles the coffee table, until you send it cmd_vel.\n")
    for channel in simulation.publishers.by_channel:
        device = wiring.sources.get(channel)
        rate = f"{simulation.session.plan.device(device).config.rate_hz:g} Hz" if device else ""
        say(f"  out  /{channel.topic.lstrip('/'):<28} {channel.type:<32} {rate}".rstrip())
    for ingress in wiring.ingress:
        say(f"  in   /{ingress.channel.topic:<28} {' or '.join(ingress.bridge.message_types)}")
    python = shlex.quote(sys.executable)
    program = shlex.quote(str(Path(sys.argv[0]).absolute()))
    say(f"""
Try, in another terminal:
  {python} {shlex.quote(str(folder / "drive.py"))} 0.3 0.0
  {program} doctor
With ROS installed:
  ros2 run teleop_twist_keyboard teleop_twist_keyboard
  rviz2 -d {shlex.quote(str(folder / "demo.rviz"))} --ros-args -p use_sim_time:=true
  ros2 service call /fibril_simulation/reset std_srvs/srv/Trigger
With --web it is in a browser, and with --viewer in a window. Or add --trace run.mcap, and then
replay it. Ctrl-C stops.
""")
    status = _StatusLine()
    simulation.dispatcher.on_frame.append(status.note)
    simulation.dispatcher.on_health.append(status.show)


def run_demo(
    duration_s: float | None,
    displays: Displays,
    camera: bool,
    trace: Path | None,
    overwrite: bool,
    stop: threading.Event,
) -> None:
    if duration_s is not None:
        duration_to_ns(duration_s, "--duration")
    folder = config_folder() / "demo"
    options = NodeOptions(
        ros_config_path="" if camera else str(folder / "ros.yaml"),
        duration_s=duration_s or 0.0,
        viewer=displays.viewer,
        web=displays.web,
        trace_path=str(trace or ""),
        overwrite=overwrite,
    )
    manifest = folder / "simulation.yaml"
    devices = read_manifest(manifest).data["devices"]
    plan = load_plan(manifest, overrides={"devices": [*devices, _CAMERA]} if camera else None)
    run_node([], options, stop, _introduce, plan)
    advice = f"; repeat it with: fibril-sim replay {shlex.quote(str(trace))}" if trace else ""
    say(f"\nstopped{advice}")
