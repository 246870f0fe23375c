import os
import shutil
import subprocess

import pytest

from support import ARENA, cli, wait_until

pytest.importorskip("glfw")
NO_DISPLAY = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}


def test_with_no_display_it_says_what_to_do(tmp_path):
    cli("run", ARENA, "--duration", 0.1, "--trace", tmp_path / "t.mcap")
    assert "ssh -X" in cli("replay", tmp_path / "t.mcap", "--viewer", status=2, env=NO_DISPLAY)


def sees_a_spawn(graph):
    import numpy as np
    from std_msgs.msg import String

    def green_pixels():
        grab = f"ffmpeg -v error -f x11grab -i {os.environ['DISPLAY']} -frames 1 -pix_fmt rgb24 -f rawvideo -"
        red, green, _ = (
            np.frombuffer(subprocess.check_output(grab.split()), np.uint8).reshape(-1, 3).T
        )
        return np.count_nonzero((green > 60) & (red < 20))

    events, before = graph.publisher(String, "fibril_simulation/event"), green_pixels()
    graph.settle()
    events.publish(
        String(data="spawn: {id: a, sphere_m: 1, rgba: [0, 1, 0, 1], pose: {xyz_m: [0, 0, 3]}}")
    )
    wait_until(lambda: green_pixels() > before + 1000)
    events.publish(String(data="remove: {entity: a}"))
    wait_until(lambda: green_pixels() < before + 100)


@pytest.mark.skipif(
    not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs Xvfb and xdotool"
)
def test_a_window_opens_and_changes_nothing(processes, graph, start_node, tmp_path, monkeypatch):
    import signal

    from fibril_sim_py.trace import replay

    # By default the server starts afresh when xdotool leaves, and drops a window that is opening.
    options = ("-displayfd", 1, "-nolisten", "tcp", "-noreset")
    server = processes.start("Xvfb", *options, stderr=subprocess.DEVNULL)
    monkeypatch.setenv("DISPLAY", ":" + wait_until(lambda: server.output.strip()))
    node = start_node(ARENA, viewer=True, trace_path=tmp_path / "t.mcap")
    wait_until(
        lambda: (
            not subprocess.run(
                ["xdotool", "search", "--name", "MuJoCo"], capture_output=True
            ).returncode
        )
    )
    if shutil.which("ffmpeg"):
        sees_a_spawn(graph)
    node.finish(signal.SIGINT)
    assert replay(tmp_path / "t.mcap").identical
