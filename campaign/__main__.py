"""Runs each seed in a process of its own, and says how to repeat those that fail."""

import argparse
import gc
import importlib
import multiprocessing
import multiprocessing.connection
import os
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path
from typing import Any

os.environ |= {"OPENBLAS_NUM_THREADS": "1", "FIBRIL_SIM_RENDERER": "rays", "MUJOCO_GL": "disable"}
# Under a full disk, Python would leave cut-off bytecode behind.
os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
_LONGEST_S = 300


def _try(seed: int, mode: str, plant: str) -> None:
    from . import headless, live, stack
    from .checks import BrokenError
    from .draw import draw
    from .sabotage import PLANTS

    os.setsid()
    drawn, folder = draw(seed, mode), Path(tempfile.mkdtemp(prefix=f"campaign_{seed}_"))
    try:
        if plant:  # Before the simulator's process is forked, so that the replay has the bug too.
            PLANTS[plant]()
        if mode:
            {"live": live, "stack": stack}[mode].run(drawn, folder, plant)
        else:
            headless.run(drawn, folder)
    except Exception as error:
        why = error if isinstance(error, BrokenError) else traceback.format_exc()
        print(
            f"seed {seed} FAILED: {why}\n  it drew {drawn}\n  its files are in {folder}", flush=True
        )
        sys.exit(1)
    shutil.rmtree(folder)


def _warm_up() -> None:
    """What each seed would import or build for itself."""
    from fibril_sim_py import load_plan
    from fibril_sim_py.messages.config import read_ros_config
    from fibril_sim_py.messages.definitions import definition
    from fibril_sim_py.messages.wiring import Wiring

    for name in ("bag.recorder", "bag.writer", "trace.writer", "trace.replayer"):
        importlib.import_module(f"fibril_sim_py.{name}")
    from . import headless, live, stack  # noqa: F401

    for example in ("sensors", "warehouse"):
        plan = load_plan(Path(__file__).parents[1] / f"config/{example}/simulation.yaml")
    definition("sensor_msgs/msg/Imu")
    Wiring(plan, read_ros_config(None))
    sys.dont_write_bytecode = True
    gc.freeze()


def _campaign(seeds: range, mode: str, plant: str, jobs: int) -> list[int]:
    """Gives the seeds that failed."""
    forking, waiting, failed = multiprocessing.get_context("fork"), iter(seeds), []
    running: dict[Any, tuple[int, float]] = {}
    try:
        while True:
            while len(running) < jobs and (seed := next(waiting, None)) is not None:
                (process := forking.Process(target=_try, args=(seed, mode, plant))).start()
                running[process] = seed, time.monotonic() + _LONGEST_S
            if not running:
                return failed
            multiprocessing.connection.wait([process.sentinel for process in running], 1)
            for process, (seed, deadline_s) in list(running.items()):
                if process.is_alive() and time.monotonic() > deadline_s:
                    print(f"seed {seed} FAILED: it did not end within {_LONGEST_S} s", flush=True)
                    os.killpg(process.pid, signal.SIGKILL)
                    process.join()
                if not process.is_alive():
                    del running[process]
                    failed += [seed] * bool(process.exitcode)
                    if (seed - seeds.start) % 500 == 499:
                        print(f"at seed {seed}, {len(failed)} have failed", flush=True)
    finally:
        for process in running:
            os.killpg(process.pid, signal.SIGKILL)


def main() -> None:
    from .draw import draw
    from .sabotage import PLANTS

    parser = argparse.ArgumentParser(prog="make campaign ARGS=", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=200, help="how many")
    for mode, words in (("live", "the node, over DDS"), ("stack", "a stack in virtual time")):
        parser.add_argument(
            f"--{mode}",
            action="store_const",
            dest="mode",
            const=mode,
            default="",
            help=f"with {words}",
        )
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1)
    parser.add_argument("--plant", choices=PLANTS, action="append", help="a bug, to see it found")
    given = parser.parse_args()
    if min(given.seeds, given.jobs) < 1:
        parser.error("--seeds and --jobs must be at least 1")
    _warm_up()
    seeds = range(given.first, given.first + given.seeds)
    failed = {
        seed: plant
        for plant in given.plant or [""]
        for seed in _campaign(seeds, given.mode, plant, given.jobs)
    }
    faults = Counter(draw(seed, given.mode).fault for seed in seeds)
    tally = ", ".join(f"{fault} {count}" for fault, count in faults.most_common())
    print(f"{len(seeds) - len(failed)} of {len(seeds)} seeds passed. Faults: {tally}")
    if failed:
        plant = failed[min(failed)]
        flags = f" --{given.mode}" * bool(given.mode) + f" --plant {plant}" * bool(plant)
        sys.exit(f'to repeat one: make campaign ARGS="--first {min(failed)} --seeds 1{flags}"')


main()
