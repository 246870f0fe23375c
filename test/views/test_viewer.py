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


@pytest.mark.skipif(
    not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs Xvfb and xdotool"
)
def test_a_window_opens_and_changes_nothing(processes, start_node, tmp_path, monkeypatch):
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
    node.finish(signal.SIGINT)
    assert replay(tmp_path / "t.mcap").identical
