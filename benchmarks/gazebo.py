"""The arena in Gazebo. Its discovery is multicast, so it gets a network with only loopback."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from .harness import ARENA, Figures, cpu_s, memory_mib, python, result_of, started

# A shell command that puts `gz` on the PATH, such as sourcing an environment, if it is not there.
SETUP = os.environ.get("GZ_SETUP", "true")


def is_installed() -> bool:
    has_gz = (
        subprocess.run(["bash", "-c", f"{SETUP}; command -v gz"], capture_output=True).returncode
        == 0
    )
    return has_gz and all(map(shutil.which, ("unshare", "ip")))


def measure_gazebo(seconds: float, with_lidar: bool, paced: bool) -> Figures:
    isolate = ["unshare", "--net", *["--map-root-user"] * (os.getuid() != 0)]
    with started([*isolate, *python("gazebo.inside", seconds, with_lidar, paced)]) as process:
        figures = result_of(process)
        process.wait()
        return figures


def _gz(*arguments: object) -> list[str]:
    script = f"unset LD_LIBRARY_PATH PYTHONPATH DISPLAY; {SETUP}; export GZ_IP=127.0.0.1"
    return ["bash", "-c", f"{script}; exec gz {shlex.join(map(str, arguments))}"]


def inside(seconds: float, with_lidar: bool, paced: bool) -> Figures:
    """Reads the world's own statistics between two moments after start-up."""
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    world = ARENA.with_name("arena.sdf").read_text()
    world = world.replace("<real_time_factor>0<", f"<real_time_factor>{int(paced)}<")
    if not with_lidar:
        world = re.sub(
            r'<sensor name="laser".*?</sensor>|<plugin filename="gz-sim-sensors.*?</plugin>',
            "",
            world,
            flags=re.DOTALL,
        )
    first_scan_s: list[float] = []
    quiet = {"stderr": subprocess.DEVNULL}
    with (
        tempfile.TemporaryDirectory() as home,
        started(_gz("topic", "-e", "-t", "/scan"), **quiet) as scans,
        started(_gz("topic", "-e", "-t", "/stats"), **quiet) as stats,
    ):
        assert stats.stdout

        def drain() -> None:
            assert scans.stdout
            os.read(scans.stdout.fileno(), 1)
            first_scan_s.append(time.monotonic())
            while os.read(scans.stdout.fileno(), 1 << 20):
                continue

        threading.Thread(target=drain, daemon=True).start()
        Path(home, "arena.sdf").write_text(world)
        time.sleep(1)  # As for our node, the subscriber is already waiting.
        launched_s, marks = time.monotonic(), []
        command = _gz("sim", "-s", "-r", "--headless-rendering", f"{home}/arena.sdf")
        with started(command, stdout=subprocess.DEVNULL, **quiet) as server:
            for line in stats.stdout:
                if line.startswith("iterations:") and (steps := int(line.split()[1])) > 1000:
                    marks += [(steps / 1000, time.monotonic(), cpu_s(server.pid))] * bool(
                        first_scan_s or not with_lidar
                    )
                    if marks and marks[-1][0] - marks[0][0] >= seconds:
                        break
            simulated_s, wall_s, used_s = (
                end - start for start, end in zip(marks[0], marks[-1], strict=True)
            )
            figures = {
                "speed": simulated_s / wall_s,
                "cpu": used_s / simulated_s,
                "mib": memory_mib(server.pid),
            }
            return figures | {"first_scan_s": first_scan_s[0] - launched_s if with_lidar else 0}
