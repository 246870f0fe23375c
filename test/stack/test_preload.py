"""The library of virtual time, on real programs and with no ROS."""

import json
import os
import secrets
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from fibril_sim_py.stack.preload import simulator_environment

from support import sized

SEEDS = range(sized(12, 300))


def in_world(*runs):
    """Each run is a command, a seed and the keys of `runtime`."""
    script = Path(__file__).with_name("programs") / "in_world.py"
    command = [sys.executable, script, json.dumps(runs)]
    printed = subprocess.check_output(command, env=simulator_environment(), timeout=100)
    return [SimpleNamespace(**result) for result in json.loads(printed)]


def python(code, seed=0, **runtime):
    return [sys.executable, "-S", "-c", code], seed, runtime


def test_the_machine_itself_passes_the_checks_of_posix(compiled):
    for seed in SEEDS[:4]:
        ended = subprocess.run([compiled("posix.c"), str(seed)], capture_output=True, text=True)
        assert ended.returncode == 0, ended.stdout


def test_locks_waits_and_time_outs_keep_to_posix_and_the_seed_orders_them(compiled):
    program = compiled("posix.c")
    runs = [([program, str(seed // 2), "virtual"], seed, {}) for seed in SEEDS]
    runs += [([program, str(seed)], seed, {"jitter_s": 0.001}) for seed in SEEDS[::3]]
    first = in_world(*runs)
    assert {(result.status, *result.reasons) for result in first} == {(0,)}, first
    orders = [result.output for result in first]
    assert [result.output for result in in_world(*reversed(runs))] == orders[::-1]
    assert len(set(orders)) == len(orders)


def test_every_source_of_chance_follows_the_seed_and_the_machine_does_not_show():
    code = """
import os, random, socket, time, uuid
print(random.random(), hash("text"), uuid.uuid4(), open("/dev/urandom", "rb").read(4), flush=True)
os.system("od -An -N4 -tx4 /dev/urandom; mktemp -u")
print(time.time(), time.monotonic(), os.cpu_count(), os.sched_getaffinity(0))
"""
    first, again, other = (
        r.output.splitlines() for r in in_world(*(python(code, s) for s in (1, 1, 2)))
    )
    assert first == again
    assert not {*" ".join(first[:3]).split()} & {*" ".join(other[:3]).split()}
    assert first[3].startswith("1735689600.0")
    assert first[3].endswith(" 4 {0, 1, 2, 3}")


def test_an_hour_passes_at_once_and_busy_loops_do_not_stop_time():
    spin = "import time\nend = time.time() + 2\nwhile time.time() < end: pass"
    rally = """
import threading, time
ping, pong = threading.Semaphore(), threading.Semaphore(0)
def play(mine, theirs):
    while mine.acquire(): theirs.release()
for pair in (ping, pong), (pong, ping): threading.Thread(target=play, args=pair, daemon=True).start()
time.sleep(0.03)
"""
    results = in_world((["sleep", "3600"], 0, {}), python(spin), python(rally))
    assert [r.time_s for r in results] == pytest.approx([3600, 2, 0.03], abs=0.02)
    assert [(r.status, r.reasons) for r in results] == [(0, [])] * 3


def test_jitter_makes_each_wake_up_late_by_up_to_its_value():
    code = """
import time
for _ in range(200):
    start = time.monotonic(); time.sleep(0.01); print(time.monotonic() - start - 0.01)
"""
    without, late = (
        [*map(float, result.output.split())]
        for result in in_world(python(code), python(code, jitter_s=0.005))
    )
    assert 0 <= min(without) <= max(without) < 0.0002
    assert 0 <= min(late) < 0.0005 < 0.0045 < max(late) < 0.0052
    assert sum(late) / len(late) == pytest.approx(0.0025, abs=0.0004)


@pytest.mark.parametrize(
    ("options", "way", "reason"),
    [
        (["-static"], "join", "stubborn ran on the machine's clock"),
        ([], "spin", "stubborn computed for longer than runtime.settle_timeout_s"),
        ([], "stdio", "stubborn waited in a way that virtual time cannot see"),
    ],
)
def test_a_program_that_escapes_is_named_and_hangs_nothing(compiled, options, way, reason):
    run = [compiled("stubborn.c", *options), way], 0, {"settle_timeout_s": 0.2}
    escaped, kept = in_world(run, ([compiled("stubborn.c"), "join"], 0, {}))
    assert (escaped.status, escaped.output) == (0, "done\n")
    assert [text[: len(reason)] for text in escaped.reasons] == [reason]
    assert (kept.output, kept.reasons) == ("done\n", [])


def test_a_cleared_environment_and_a_flood_of_output_stay_in_the_schedule():
    flood = "import time\nfor _ in range(3000): print(time.time(), 'x' * 100)"
    cleared, flooded = in_world((["env", "-i", "/bin/sleep", "500"], 0, {}), python(flood))
    assert (round(cleared.time_s), cleared.reasons) == (500, [])
    assert (len(flooded.output.splitlines()), flooded.reasons) == (3000, [])


def test_a_pipeline_of_the_shell_s_tools_stays_in_the_schedule():
    script = "(echo b; sleep 100; echo a) | sed -u s/^/x/ | sort | uniq | tr x y | head -n 2"
    (result,) = in_world((["sh", "-c", script], 0, {}))
    assert (result.output, result.reasons) == ("ya\nyb\n", [])


def test_a_large_burst_and_a_group_reach_every_socket_of_the_run():
    code = """
from socket import *
listeners = [socket(AF_INET, SOCK_DGRAM) for _ in range(2)]
for listener in listeners:
    listener.setsockopt(SOL_SOCKET, SO_REUSEADDR, 1)
    listener.bind(("", 7400))
    assert listener.getsockopt(SOL_SOCKET, SO_DOMAIN) == AF_UNIX  # Nothing is sent otherwise.
sender = socket(AF_INET, SOCK_DGRAM)
for number in range(200):
    sender.sendto(bytes([number]) * 60000, ("239.255.0.1", 7400))
print(all(each.recv(65536) == bytes([n]) * 60000 for n in range(200) for each in listeners))
"""
    (result,) = in_world(python(code))
    assert (result.output, result.refusals) == ("True\n", "")


def test_nothing_reaches_a_socket_outside_the_run_and_each_try_is_named(tmp_path):
    with (
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(socket.AF_UNIX) as local,
    ):
        udp.bind(("127.0.0.1", 0))
        local.bind(name := f"\0{secrets.token_hex(8)}")
        local.listen()
        code = f"""
from socket import *
socket(type=SOCK_DGRAM).sendto(b"go", {udp.getsockname()})
print(socket().connect_ex({tcp.getsockname()}), socket(AF_UNIX).connect_ex({name!r}))
"""
        (result,) = in_world(python(code))
        assert result.output == "111 111\n"  # ECONNREFUSED
        for port in (udp.getsockname()[1], tcp.getsockname()[1]):
            assert f"to 127.0.0.1 port {port}" in result.refusals
        assert f"to @{name[1:]}" in result.refusals
        takers = (lambda: udp.recv(9), tcp.accept, local.accept)
        for listener, take in zip((udp, tcp, local), takers, strict=True):
            listener.settimeout(0)
            with pytest.raises(BlockingIOError):
                take()
        assert subprocess.check_output(python(code)[0]) == b"0 0\n"  # Outside, all three arrive.
        udp.settimeout(60)
        assert udp.recv(9) == b"go"


def test_shared_memory_that_the_stack_has_made_is_removed_and_other_is_not():
    made, found = (f"fibril_test_{secrets.token_hex(8)}" for _ in range(2))
    Path("/dev/shm", found).touch()
    code = (
        f"import _posixshmem, os\nfor name in {made, found}: _posixshmem.shm_open(name, os.O_CREAT)"
    )
    try:
        assert in_world(python(code))[0].status == 0
        assert {made, found} & set(os.listdir("/dev/shm")) == {found}
    finally:
        Path("/dev/shm", found).unlink(missing_ok=True)


def test_no_segment_outlasts_its_run_and_one_too_many_is_refused():
    prefix = f"fibril_test_{secrets.token_hex(8)}"
    code = f"""
import _posixshmem as shm, os
for number in range(9100):
    try: os.close(shm.shm_open(f"{prefix}_{{number}}", os.O_CREAT))
    except OSError as error: print(number - 5000, error.strerror); break
    if number < 5000: shm.shm_unlink(f"{prefix}_{{number}}")
"""
    try:
        results = in_world(python(code), python(code))
        assert not list(Path("/dev/shm").glob(f"{prefix}*"))
        assert [result.output for result in results] == ["4096 No space left on device\n"] * 2
    finally:
        for path in Path("/dev/shm").glob(f"{prefix}*"):
            path.unlink()


def test_a_run_that_fills_the_notes_hides_nothing_of_the_next(compiled):
    code = """
import os
terminal, typist = os.openpty()
os.write(typist, bytes(300))
for number in range(300):
    with open("/proc/self/comm", "w") as name: name.write(f"reader{number}")
    os.read(terminal, 1)
"""
    spin = [compiled("stubborn.c"), "spin"], 0, {"settle_timeout_s": 0.2}
    full, escaped, kept = in_world(python(code), spin, python(""))
    assert full.reasons[0] == "reader0 read from a terminal or a device"
    assert [text.partition(" for ")[0] for text in escaped.reasons] == ["stubborn computed"]
    assert kept.reasons == []
