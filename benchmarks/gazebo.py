"""A world in Gazebo. Its discovery is multicast, so it gets a network with only loopback."""

import contextlib
import itertools
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .harness import ARENA, Figures, Row, cpu_s, memory_mib, python, result_of, started

# A shell command that puts `gz` on the PATH, such as sourcing an environment, if it is not there.
SETUP = os.environ.get("GZ_SETUP", "true")
NO_GAZEBO = "Gazebo is not installed"


def is_installed() -> bool:
    has_gz = (
        subprocess.run(["bash", "-c", f"{SETUP}; command -v gz"], capture_output=True).returncode
        == 0
    )
    return has_gz and all(map(shutil.which, ("unshare", "ip")))


def arena(folder: Path, sensor: str | None = None, paced: bool = False) -> Path:
    """`sensor` takes the place of the lidar. An empty one leaves Gazebo with nothing to render."""
    world = ARENA.with_name("arena.sdf").read_text()
    world = world.replace("<real_time_factor>0<", f"<real_time_factor>{int(paced)}<")
    if sensor is not None:
        world = re.sub(r'<sensor name="laser".*?</sensor>', sensor, world, flags=re.DOTALL)
    if sensor == "":
        world = re.sub(r'<plugin filename="gz-sim-sensors.*?</plugin>', "", world)
    (path := Path(tempfile.mkdtemp(dir=folder), "arena.sdf")).write_text(world)
    return path


def measure_gazebo(world: Path, seconds: float, *topics: str) -> Figures:
    """Each topic gets a subscriber, since Gazebo's sensors rest without one.

    Its clock runs while it still loads the models, so timing starts once each topic is heard.
    """
    isolate = ["unshare", "--net", *["--map-root-user"] * (os.getuid() != 0)]
    with started([*isolate, *python("gazebo.inside", world, seconds, topics)]) as process:
        figures = result_of(process)
        process.wait()
        return figures


def _gz(*arguments: object) -> list[str]:
    script = f"unset LD_LIBRARY_PATH PYTHONPATH DISPLAY; {SETUP}; export GZ_IP=127.0.0.1"
    return ["bash", "-c", f"{script}; exec gz {shlex.join(map(str, arguments))}"]


def inside(world: str, seconds: float, topics: list[str]) -> Figures:
    """Reads the world's own statistics between two moments after start-up."""
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    first_heard_s: list[float] = []

    def drain(pipe: Any) -> None:
        os.read(pipe.fileno(), 1)
        first_heard_s.append(time.monotonic())
        while os.read(pipe.fileno(), 1 << 20):
            continue

    with contextlib.ExitStack() as stack:

        def start(*arguments: str, **options: Any) -> Any:
            command = _gz(*arguments)
            return stack.enter_context(started(command, stderr=subprocess.DEVNULL, **options))

        for topic in topics:  # To print a large message would cost more than to make it.
            pipe = start("topic", "-e" if topic == "/scan" else "-f", "-t", topic).stdout
            threading.Thread(target=drain, args=(pipe,), daemon=True).start()
        stats = start("topic", "-e", "-t", "/stats")
        time.sleep(1)  # As for our node, the subscribers are already waiting.
        launched_s, marks = time.monotonic(), []
        server = start("sim", "-s", "-r", "--headless-rendering", world, stdout=subprocess.DEVNULL)
        for time_s in _simulated_times_s(stats.stdout):
            if time_s > 1 and len(first_heard_s) == len(topics):
                marks.append((time_s, time.monotonic(), cpu_s(server.pid)))
                if time_s - marks[0][0] >= seconds:
                    break
        simulated_s, wall_s, used_s = (b - a for a, b in zip(marks[0], marks[-1], strict=True))
        return {
            "speed": simulated_s / wall_s,
            "cpu": used_s / simulated_s,
            "mib": memory_mib(server.pid),
            "first_scan_s": min(first_heard_s, default=launched_s) - launched_s,
        }


def _simulated_times_s(lines: Iterator[str]) -> Iterator[float]:
    for line in lines:
        if line.startswith("sim_time"):
            fields = dict(map(str.split, itertools.takewhile(lambda text: ":" in text, lines)))
            yield int(fields.get("sec:", 0)) + int(fields.get("nsec:", 0)) / 1e9


def beside(measure: str, ours: Figures, theirs: Sequence[Figures], target: float | None) -> Row:
    """`theirs` is empty where Gazebo is not installed."""
    if not theirs:
        return Row(measure, NO_GAZEBO, None, target)
    detail = f"{ours['speed']:.3g} against {theirs[0]['speed']:.3g} times real time"
    return Row(measure, detail, ours["speed"] / theirs[0]["speed"], target)
