"""`make soak`: an hour of simulated time with a camera, a bag and a trace, under much trouble.

The node is reset, flooded with commands, and watched by subscribers that stall, die and come back.
"""

import argparse
import contextlib
import hashlib
import itertools
import random
import select
import signal
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from fibril_sim_py.bag.reader import Bag
from fibril_sim_py.ros.env.context import private_node
from fibril_sim_py.ros.env.private_domain import private_domain
from fibril_sim_py.trace.reader import Trace
from fibril_sim_py.trace.summary import summarise

from .harness import ARENA, ARENA_ROS, FLAT, memory_mib, node_command, python, started
from .live import RATES_HZ, Subscriber

_TROUBLE_PERIOD_S = 2.0
_CAMERA = {"frame": "laser", "rate_hz": 5, "width": 96, "height": 72, "fov_horizontal_rad": 1.2}
_IMAGES = ("eye/image_raw", "eye/depth/image_raw")
_RATES_HZ = RATES_HZ | dict.fromkeys(_IMAGES, 5)
# How long after its nominal time a sample is sent. A reset drops one that is on its way.
_LAGS_MS = {"scan": 19} | dict.fromkeys(_IMAGES, 50)


def _arena_with_a_camera(folder: Path) -> tuple[Path, Path]:
    yaml, paths = YAML(typ="safe"), (folder / "simulation.yaml", folder / "ros.yaml")
    manifest = yaml.load(ARENA) | {"model": {"path": str(ARENA.with_suffix(".xml"))}}
    config = _CAMERA | {"images": ["color", "depth"]}
    manifest["devices"].append({"id": "eye", "type": "fibril_sim/camera", "config": config})
    yaml.dump(manifest, paths[0])
    yaml.dump(yaml.load(ARENA_ROS) | {"default_bridges": True}, paths[1])
    return paths


def flood() -> None:
    """Sends commands as fast as it can for a second, then rests for about two.

    DDS drops a request that comes in a flood, and offers it again every three seconds. Floods of
    just that period would meet it each time.
    """
    from geometry_msgs.msg import Twist

    from fibril_sim_py.messages.cdr import Cdr, packed

    with private_node("flood", []) as node, contextlib.suppress(KeyboardInterrupt):
        publisher = node.create_publisher(Twist, "cmd_vel", 10)
        while True:
            end_s = time.monotonic() + 1
            while time.monotonic() < end_s:
                publisher.publish(
                    Cdr().doubles(packed(0.45, 0, 0, 0, 0, random.uniform(0, 0.8))).done()
                )
            time.sleep(random.uniform(1, 3))


def watch() -> None:
    with private_node("watcher", []) as node, contextlib.suppress(KeyboardInterrupt):
        subscriber = Subscriber(node, _IMAGES)
        subscriber.until(lambda: subscriber.counts["odom"], 1e6)
        print("watching", flush=True)
        subscriber.until(lambda: False, 1e6)


def _start_watcher(node: Any, subscriber: Subscriber, stack: contextlib.ExitStack) -> Any:
    """Waits for its first message. Stopped while Fast DDS makes its ports, it halts all peers."""
    watcher = stack.enter_context(started(python("soak.watch")))
    is_up = subscriber.until(
        lambda: select.select([watcher.stdout], [], [], 0)[0] or node.poll() is not None
    )
    assert is_up and watcher.poll() is None, "a new subscriber got no message"
    return watcher


def _torment(
    node: Any, subscriber: Subscriber, stack: contextlib.ExitStack, seconds: float
) -> list[float]:
    """Until the node ends. Gives its resident memory at each round."""
    memory, troubles = (
        [],
        itertools.cycle((signal.SIGSTOP, signal.SIGCONT, signal.SIGSTOP, signal.SIGKILL)),
    )
    watcher = _start_watcher(node, subscriber, stack)
    for turn in itertools.count():
        if subscriber.until(lambda: node.poll() is not None, _TROUBLE_PERIOD_S):
            break
        if subscriber.counts["odom"] > 0.97 * 50 * seconds:
            continue
        memory.append(memory_mib(node.pid, "VmRSS"))
        watcher.send_signal(trouble := next(troubles))
        if trouble == signal.SIGKILL:
            watcher = _start_watcher(node, subscriber, stack)
        if turn % 4 == 0:
            subscriber.call("reset")
            print(f"{subscriber.counts['odom'] / 50:6.0f} s, {memory[-1]:.0f} MiB", flush=True)
    watcher.kill()
    return memory


def _digests(bag: Path) -> tuple[Counter[str], dict[str, str]]:
    counts, hashes = Counter[str](), defaultdict(hashlib.sha256)
    for message in Bag(bag).messages([f"/{topic}" for topic in _RATES_HZ]):
        counts[message.topic[1:]] += 1
        hashes[message.topic].update(message.data)
    return counts, {topic: digest.hexdigest() for topic, digest in hashes.items()}


def soak(folder: Path, seconds: float, factor: float) -> dict[str, bool]:
    bag, trace = folder / "bag", folder / "run.mcap"
    manifest, ros_config = _arena_with_a_camera(folder)
    command = node_command(
        manifest_path=manifest, ros_config_path=ros_config, bag_path=bag, trace_path=trace,
        duration_s=seconds, realtime_factor=factor, start_paused=True,
    )  # fmt: skip
    with contextlib.ExitStack() as stack:
        subscriber = Subscriber(stack.enter_context(private_node("subscriber", [])), _IMAGES)
        node = stack.enter_context(started(command))
        stack.enter_context(started(python("soak.flood")))
        subscriber.call("play")
        memory = _torment(node, subscriber, stack, seconds)
        subscriber.until(lambda: False, 1)
    info, (counts, hashes) = summarise(Trace(trace)), _digests(bag)
    replay = [
        sys.executable,
        "-m",
        "fibril_sim_py.cli.main",
        "replay",
        trace,
        "--bag",
        folder / "again",
    ]
    with started(replay, stdout=None) as replaying:
        replaying.wait()
    episodes_ms = [
        (b - a) // 10**6 for a, b in itertools.pairwise([*info.episode_starts_ns, seconds * 10**9])
    ]
    due = {
        topic: sum(max(0, ms - _LAGS_MS.get(topic, 0)) * hz // 1000 for ms in episodes_ms)
        for topic, hz in _RATES_HZ.items()
    }
    half = len(memory) // 2
    early, late, commands = (
        max(memory[:half]),
        max(memory[half:]),
        sum(i.count for i in info.inputs),
    )
    heard = {topic: subscriber.counts[topic] for topic in _RATES_HZ}
    return {
        f"the node ended well: {info.episodes} episodes, {commands} commands": node.returncode == 0,
        f"the bag holds every sample: {counts.total()} of {sum(due.values()):.0f}": counts == due,
        f"a steady subscriber got every one: {heard}": heard == due,
        f"memory is flat: at most {early:.0f} MiB in the first half, {late:.0f} in the second": late
        <= FLAT * early,
        "the trace replays": replaying.returncode == 0,
        "its bag has the same bytes": _digests(folder / "again")[1] == hashes,
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="make soak ARGS=", description=__doc__)
    parser.add_argument("--seconds", type=int, default=3600, help="of simulated time")
    parser.add_argument("--factor", type=float, default=10, help="the real-time factor to ask for")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, private_domain():
        checks = soak(Path(folder), arguments.seconds, arguments.factor)
    for check, holds in checks.items():
        print("passed:" if holds else "FAILED:", check)
    sys.exit(not all(checks.values()))


if __name__ == "__main__":
    main()
