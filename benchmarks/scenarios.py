"""What a scenario costs: a spawn, many of them, and a hall full of objects."""

import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from fibril_sim_py import load_plan
from fibril_sim_py.recording.recorder import RecordingPaths
from fibril_sim_py.runner.headless import HeadlessRun

from .harness import FLAT, ROOT, Figures, Row, job, measure, medians, memory_mib
from .headless import stepper, take_turns

WAREHOUSE = ROOT / "config/warehouse/simulation.yaml"
_DRIVING = [{"at_s": 0, "device": f"base{n}", "value": {"wz_radps": 0.5}} for n in (1, 2)]


def spawning(folder: str, count: int) -> Figures:
    """A solid and a URDF model take turns. Each is spawned, falls for a while and is removed."""
    run = HeadlessRun(
        load_plan(WAREHOUSE), RecordingPaths(trace=Path(folder, "t.mcap"), overwrite=True)
    )
    kinds = [{"box_m": [0.4] * 3, "mass_kg": 5}, {"path": "../joints/cart.urdf", "mass_kg": 5}]
    times_s, advance = [], stepper(run)
    for number in range(count):
        if number == count // 10:
            early_mib = memory_mib()
        started_s = time.perf_counter()
        run.instance.spawn(f"n{number}", pose={"xyz_m": [0, 0, 3]}, **kinds[number % 2])
        run.loop.step()
        times_s.append(time.perf_counter() - started_s)
        advance(0.02)
        run.instance.remove(f"n{number}")
    run.close()
    figures = {"solid_s": median(times_s[::2]), "model_s": median(times_s[1::2])}
    return figures | {"slowest_s": max(times_s), "early_mib": early_mib, "mib": memory_mib()}


def crowded() -> Figures:
    hall = {"min_m": [-9, -6], "max_m": [9, 6]}
    posts = {
        "id": "post",
        "cylinder_m": [0.05, 1],
        "count": 200,
        "region": hall,
        "clearance_m": 0.3,
    }
    plans = {
        name: load_plan(WAREHOUSE, overrides={"inputs": _DRIVING, "objects": objects})
        for name, objects in (("empty", []), ("crowded", [posts]))
    }
    return take_turns(
        60,
        {name: (stepper(HeadlessRun(plan, RecordingPaths())), 0.2) for name, plan in plans.items()},
    )


def scenarios(folder: Path, repeats: int) -> Iterator[Row]:
    found = measure("scenarios.spawning", folder, 1000)
    solid_ms, model_ms, slowest_ms = (1e3 * found[f"{k}_s"] for k in ("solid", "model", "slowest"))
    detail = f"a solid {solid_ms:.1f} ms, a URDF {model_ms:.1f} ms, the slowest {slowest_ms:.1f} ms"
    yield Row("a spawn in the warehouse / 50 ms", detail, max(solid_ms, model_ms) / 50, 1, False)
    detail = f"{found['mib']:.0f} against {found['early_mib']:.0f} MiB"
    ratio = found["mib"] / found["early_mib"]
    yield Row("memory after 1,000 spawns and removals / 100", detail, ratio, FLAT, False)
    (cost,) = medians(repeats, job("scenarios.crowded"))
    detail = f"{1 / cost['crowded']:.1f} against {1 / cost['empty']:.1f} times real time"
    yield Row("speed among 200 fixed objects / none", detail, cost["empty"] / cost["crowded"], 0.75)
