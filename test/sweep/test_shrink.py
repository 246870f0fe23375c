"""`sweep --shrink`, and the results of a sweep."""

import csv
import math
import shlex
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fibril_sim_py.sweep.job import RunResult, SweepOptions
from fibril_sim_py.sweep.plan import plan_sweep
from fibril_sim_py.sweep.results import wilson_interval
from fibril_sim_py.sweep.shrink import Shrinker

from support import CONFIG, cli, device, read_yaml, sized, write_yaml

# It holds its speed through a knock, and through a blind spell, but not through both at once.
CONTROLLER = """
import random
from fibril_sim_py import JointCommand

class Cruise:
    last_s = 0

    def __call__(self, instance, output):
        if output.device == "joints":
            now_s, speed = output.nominal_time_ns / 1e9, output.sample.velocities[0]
            is_confused = now_s - self.last_s > 0.1 and speed > 0.5 and random.random() < {chance}
            self.last_s = now_s
            instance.enqueue("drive", JointCommand({{"x": 500 if is_confused else -20 * speed}}))
"""
CART = '<body name="cart"><joint name="x" type="slide" axis="1 0 0"/><geom size=".05" mass="1"/></body>'


def scenario(manifest):
    def at(verb, **keys):
        return {"at_s": {"uniform": [0.2, 2]}, verb: keys}

    events = [
        at("push", entity="ball", force_n=[{"uniform": [0, 1]}, 0, 0], for_s=0.1) for _ in range(18)
    ]
    events.insert(4, at("fault", device="joints", kind="drop", for_s=0.4))
    events.insert(13, at("push", entity="cart", force_n=[40, 0, 0], for_s=0.02))
    scattered = {
        "id": "post",
        "sphere_m": 0.1,
        "count": 3,
        "region": {"min_m": [5, 5], "max_m": [9, 9]},
    }
    return manifest(
        device("joints", "joint_state", rate_hz=50),
        device("drive", "joint_drive", joints=["x"], mode="effort"),
        world=CART + '<geom type="plane" size="0 0 1" pos="0 0 -1"/>',
        timestep_s=0.004,
        objects=[
            {"id": "ball", "sphere_m": 0.1, "mass_kg": 1, "pose": {"xyz_m": [0, 3, 0]}},
            scattered,
        ],
        events=events,
        expect=[
            {
                "type": "fibril_sim/stays_in",
                "config": {"frame": "cart", "region": {"min_m": [-1, -1], "max_m": [0.6, 1]}},
            }
        ],
    )


@pytest.mark.release
def test_a_bug_that_needs_two_of_twenty_events_is_found_and_shrunk_to_them(manifest, tmp_path):
    (tmp_path / "cruise.py").write_text(CONTROLLER.format(chance=1))
    out, controller = tmp_path / "deep/out", ("--controller", f"{tmp_path}/cruise.py:Cruise")
    options = "--duration", 4, "--seeds", 16, "--out", out, "--jobs", 1, *controller
    printed = cli("sweep", scenario(manifest), *options, "--shrink", status=1)
    rows = list(csv.DictReader((out / "results.csv").open()))
    for row in rows:  # The drawn values explain each outcome.
        wait_s = float(row["drawn events.push:cart.at_s"]) - float(
            row["drawn events.fault:joints.at_s"]
        )
        margin_m = float(row["expect[0] (fibril_sim/stays_in) margin"])
        assert (row["outcome"] == "failed") == (margin_m < 0)
        assert abs(wait_s - 0.19) < 0.23 or row["outcome"] == "passed"
        assert abs(wait_s - 0.19) > 0.17 or row["outcome"] == "failed"
    failures = sum(row["outcome"] == "failed" for row in rows)
    assert ": expect[0] (fibril_sim/stays_in) missed\n" in printed
    assert f"pass rate: {1 - failures / 16:.1%}" in printed
    assert "it needs 2 events and no objects, of the 24" in printed

    minimal = read_yaml(out / "minimal.yaml")
    assert [event.get("push", {}).get("entity") for event in minimal["events"]] == [None, "cart"]
    assert "uniform" not in (out / "minimal.yaml").read_text()
    again = printed.partition("run it with: fibril-sim ")[2].splitlines()[0]
    assert "stays_in) missed" in cli(*shlex.split(again), status=1)
    assert "the recorded run failed" in cli("replay", out / "minimal.mcap")
    assert 'href="minimal.html"' in (out / "index.html").read_text()


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    events = [
        {"at_s": i / 100, "push": {"entity": "cart", "force_n": [i, 0, 0], "for_s": 1}}
        for i in range(12)
    ]
    robot = {
        "id": "cart",
        "path": str(CONFIG / "joints/cart.xml"),
        "pose_spread": {"xyz_m": [1, 1, 0]},
    }
    keys = {"version": 1, "robots": [robot | {"base": "floating"}], "events": events}
    path = write_yaml(tmp_path_factory.mktemp("shrink") / "s.yaml", keys)
    return plan_sweep(path, 1, 1, {}, SweepOptions(), print)[0][0]


@settings(max_examples=sized(3, 8))
@given(
    st.sets(st.integers(0, 11), max_size=4),
    st.integers(1, 3),
    st.sampled_from([3, 300]),
    st.booleans(),
)
def test_the_search_finds_just_what_is_needed_within_its_budget(
    job, needed, width, budget, is_flaky
):
    made, tries = [], Counter()

    def row_of(job):
        made.append(job)
        tries[id(job.variant)] += 1
        present = {
            event["push"]["force_n"][0] for event in job.variant.manifest.data.get("events", ())
        }
        fails = needed <= present and not (
            is_flaky and tries[id(job.variant)] % 2 == 1 and len(made) > 1
        )
        return RunResult(
            job.run,
            "failed" if fails else "passed",
            "it broke",
            10**9,
            not_repeatable="why" * is_flaky,
        )

    first = RunResult(0, "failed", "it broke", 10**9, not_repeatable="why" * is_flaky)
    shrunk = Shrinker(job, first, lambda jobs: map(row_of, jobs), budget, width).shrink()
    left = {event["push"]["force_n"][0] for event in shrunk.manifest.get("events", ())}
    assert len(made) == shrunk.runs <= budget
    assert left == needed if shrunk.is_minimal else left >= needed
    assert shrunk.is_minimal or budget == 3
    assert "pose_spread" not in shrunk.manifest["robots"][0]
    if is_flaky and budget > 3:
        assert 0 < shrunk.failures < shrunk.tries == 5


@pytest.mark.parametrize(("passed", "runs"), [(0, 10), (7, 10), (81, 263), (50, 50)])
def test_the_ends_of_the_interval_are_where_the_score_test_rejects(passed, runs):
    for end in wilson_interval(passed, runs):
        assert abs(passed / runs - end) == pytest.approx(
            1.96 * math.sqrt(end * (1 - end) / runs), abs=2e-3
        )
