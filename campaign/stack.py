"""Makes a seed's run twice with a stack in virtual time, the second time with its fault."""

import contextlib
import resource
import shlex
import subprocess
import sys
import time
from pathlib import Path

import psutil

from .checks import check_agree, check_no_gaps, replayed, require
from .draw import Draw

_NODE = Path(__file__).with_name("node.py")
_SIGN = "the time has come"  # The node prints this.
_LEAVING_S = 20


def run(drawn: Draw, folder: Path, plant: str) -> None:
    manifest = drawn.write(folder)
    dies = drawn.fault == "dead node"
    traces = folder / "first.mcap", folder / "second.mcap"
    status, printed = _run(drawn, manifest, traces[0], plant, "")
    require(status == dies, f"the run ended with status {status}: {printed[-500:]}")
    require(plant or "the run is repeatable" in printed, f"it does not repeat: {printed[-500:]}")
    first = replayed(traces[0], 0 if dies else drawn.duration_ns, True)[1]
    check_no_gaps(drawn, first)

    again, printed = _run(drawn, manifest, traces[1], plant, drawn.fault)
    is_whole = again == status
    is_expected = {"kill": again == -9, "full disk": "File too large" in printed}.get(drawn.fault)
    require(is_whole or is_expected, f"the second run ended with status {again}: {printed[-500:]}")
    seen_ns = drawn.fault_ns if drawn.fault == "kill" else 0
    if traces[1].exists() or is_whole or seen_ns > 10**9:
        second = replayed(traces[1], seen_ns, is_whole)[1]
        outputs = ([o for frame in frames for o in frame.outputs] for frames in (first, second))
        check_agree("the outputs of the two runs", next(outputs), next(outputs), is_whole)


def _run(drawn: Draw, manifest: Path, trace: Path, plant: str, fault: str) -> tuple[int, str]:
    """Gives the command's status and all that it printed, once nothing of its stack is left."""
    rovers = [robot["id"] for robot in drawn.manifest["robots"]]
    # A node that dies in the last steps may have been told to end before.
    sign_ns = min(drawn.fault_ns, drawn.duration_ns - 10**8)
    fate = "dies" if drawn.fault == "dead node" else str(manifest)  # That marks its process.
    launch = shlex.join([sys.executable, str(_NODE), str(sign_ns), fate, *rovers])
    command = [sys.executable, "-m", "fibril_sim_py.cli.main", "run", str(manifest)]
    command += [f"--duration={drawn.duration_ns / 1e9}", f"--trace={trace}", f"--launch={launch}"]
    command += ["--no-settle"] * (plant == "machine-clock")
    lines = []
    with contextlib.ExitStack() as stack:
        if fault == "busy machine":
            busy = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(busy.kill)
        process = stack.enter_context(
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        )
        assert process.stdout
        for line in process.stdout:
            lines.append(line)
            if _SIGN in line and fault == "kill":
                process.kill()
            elif _SIGN in line and fault == "full disk":
                with contextlib.suppress(ProcessLookupError):
                    limit = trace.stat().st_size if trace.exists() else 0
                    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (limit, limit))
    deadline_s = time.monotonic() + _LEAVING_S
    while any(str(manifest) in (p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"])):
        require(time.monotonic() < deadline_s, "a process of the stack is left")
        time.sleep(0.1)
    return process.returncode, "".join(lines)
