"""A run does not pass on a scenario that it has not been through, or on a stale result."""

import json
import shutil
import signal

import msgspec
import pytest

from fibril_sim_py import BadInputError, Expectation, Margin, load_plan
from fibril_sim_py.sweep.job import RunResult
from fibril_sim_py.trace import TraceRecorder, replay

from scenarios import AHEAD, NO_COLLISION, box, reaches, rows, yard
from support import CLI, SECOND_RELEASE, THIRD_RELEASE, advance, cli, instance_of, read_yaml

DROP = {"fault": {"device": "odom", "kind": "drop"}}
NEVER = {"when": {"entity": "bot", "enters": {"min_m": [0, 1], "max_m": [1, 2]}}, **DROP}


def end_s(text):
    return float(text.partition(" at ")[2].split()[0])


@pytest.mark.parametrize("x_m", [2, 3])
def test_until_met_sees_what_a_later_event_leads_to(tmp_path, x_m):
    crate = {"at_s": 3, "spawn": box("crate", x_m, (0.4, 0.4, 0.4))}
    path = yard(tmp_path, inputs=AHEAD, events=[crate], expect=[reaches(1, 5), NO_COLLISION])
    assert "touches crate" in cli("run", path, "--duration", 7, "--until-met", status=1)


@pytest.mark.parametrize(
    ("event", "rules", "expected_s"),
    [
        ({"at_s": 1, **DROP}, [NO_COLLISION], 1.85),
        (NEVER | {"optional": True}, [NO_COLLISION], 1.85),
        ({"at_s": 3, **DROP}, [], 3),
        ({"at_s": 3, **DROP}, [NO_COLLISION], 5),
    ],
    ids=["before the goal", "optional", "nothing left to break", "a rule left to break"],
)
def test_when_until_met_ends_a_run(tmp_path, event, rules, expected_s):
    path = yard(tmp_path, inputs=AHEAD, events=[event], expect=[reaches(1, 5), *rules])
    text = cli("run", path, "--duration", 5, "--until-met")
    assert end_s(text) == pytest.approx(expected_s, abs=0.02)


def test_an_event_is_asked_for_unless_it_is_optional_or_nothing_is_expected(tmp_path):
    late = {"at_s": 1, **DROP}
    assert "due at 1 s" in cli("run", yard(tmp_path, events=[late]), "--duration", 1, status=1)
    cli("run", yard(tmp_path, events=[late]), "--duration", 1.002)
    cli("run", yard(tmp_path, events=[late | {"optional": True}]), "--duration", 1)
    path = yard(tmp_path, events=[NEVER], expect=[])
    assert "warning: events[0] (fault) never" in cli("run", path, "--duration", 0.1)
    cli("sweep", path, "--duration", 0.1, "--seeds", 1, "--out", tmp_path / "out")
    assert "never happened" in rows(tmp_path / "out")[0]["warning"]
    assert "never happened" in (tmp_path / "out/junit.xml").read_text()


def test_an_event_of_an_earlier_episode_has_happened(tmp_path):
    instance = instance_of(yard(tmp_path, events=[{"at_s": 0.2, **DROP}]))
    with TraceRecorder(tmp_path / "t.mcap", instance):
        advance(instance, 0.3)
        instance.reset()
        advance(instance, 0.1)
    assert replay(tmp_path / "t.mcap").outcome == "completed"


def test_a_goal_that_holds_at_the_start_needs_a_hold(tmp_path):
    with pytest.raises(BadInputError, match=r"expect\[1\]: this goal holds at the start"):
        load_plan(yard(tmp_path, expect=[reaches(1, 5), reaches(0, 9)]))
    load_plan(yard(tmp_path, expect=[reaches(0, 9, hold_s=1)]))
    goal = {"type": "fibril_sim/joint_arrives", "config": {"joint": "l", "target": 0, "by_s": 1}}
    with pytest.raises(BadInputError, match="holds at the start"):
        load_plan(yard(tmp_path, expect=[goal]))
    goal["config"]["hold_s"] = 0.5
    load_plan(yard(tmp_path, expect=[goal]))


def test_no_contact_with_what_never_comes_is_undecided(tmp_path):
    rule = {"type": "fibril_sim/no_contact", "config": {"between": ["bot", "wall"]}}
    path = yard(tmp_path, objects=[box("wall", 1) | {"absent": True}], expect=[rule])
    assert "wall was never there" in cli("run", path, "--duration", 0.1, status=1)


class Wishful(Expectation):
    def observe(self, world):
        return None

    def margin_so_far(self):
        return Margin(-0.25, "m", "it is inside")


def test_a_user_s_rule_with_a_negative_margin_is_missed(tmp_path):
    instance = instance_of(yard(tmp_path, expect=[{"type": "local/Wishful"}]), plugins=[Wishful])
    with TraceRecorder(tmp_path / "t.mcap", instance):
        advance(instance, 0.1)
    assert not instance.standings[0].met
    result = replay(tmp_path / "t.mcap")
    assert result.outcome == "failed"
    assert result.message.endswith("missed at 0.1 s: it is inside; margin -0.25 m")


def test_a_tumble_gives_its_first_miss_and_its_worst_in_one_unit(manifest):
    """It turns at 1 rad/s, so it passes 30 degrees at 0.524 s, and is upside down at 3.142 s."""
    path = manifest(
        world='<body name="dog"><joint axis="1 0 0"/><geom size=".1"/></body>',
        mjcf='<keyframe><key name="k" qvel="1"/></keyframe>',
        model={"keyframe": "k"},
        expect=[{"type": "fibril_sim/upright", "config": {"frame": "dog"}}],
    )
    assert cli("run", path, "--duration", 4, status=1).endswith(
        "missed at 0.524 s: dog leaned by 30.0 deg; margin -0.023 deg (the first miss); "
        "the worst at 3.142 s: dog leaned by 180.0 deg; margin -150 deg\n"
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_replay_that_is_stopped_does_not_pass(tmp_path, processes, number):
    """An expectation that takes its time keeps the replay going until the signal comes."""
    (tmp_path / "slow.py").write_text(
        "import os, time\nfrom fibril_sim_py import Expectation\nclass Slow(Expectation):\n"
        "    def observe(self, world):\n"
        "        if os.environ.get('SLOW'): print('stepping', flush=True); time.sleep(0.01)\n"
    )
    plugin, trace = ("--plugin", tmp_path / "slow.py"), tmp_path / "t.mcap"
    path = yard(tmp_path, expect=[{"type": "local/Slow"}])
    cli("run", path, "--duration", 10, "--trace", trace, *plugin)
    process = processes.start("env", "SLOW=1", *CLI, "replay", trace, *plugin)
    process.wait_for_output("stepping")
    assert "stopped after" in process.finish(number, status=128 + number)


def test_runs_that_are_all_the_same_give_no_interval(tmp_path):
    words = ["--duration", 0.2, "--seeds", 5, "--jobs", 1, "--out", tmp_path / "out", "--overwrite"]
    text = cli("sweep", yard(tmp_path, inputs=AHEAD), *words)
    assert "every seed gave the same run" in text
    assert "confidence" not in text + (tmp_path / "out/index.html").read_text()
    drawn = [{"at_s": 0, "device": "base", "value": {"vx_mps": {"uniform": [0, 1]}}}]
    assert "between 56.6% and 100.0%" in cli("sweep", yard(tmp_path, inputs=drawn), *words)


def test_a_changed_choice_makes_another_sweep_even_if_the_first_seed_draws_the_same(tmp_path):
    def write(choices):
        return yard(tmp_path, inputs=[AHEAD[0] | {"value": {"vx_mps": {"choice": choices}}}])

    words = ["--duration", 0.1, "--seeds", 1, "--out", tmp_path / "out"]
    cli("sweep", write([0.1, 0.2]), *words)
    assert "is complete" in cli("sweep", write([0.1, 0.2]), *words, status=2)
    (drawn,) = load_plan(write([0.1, 0.2])).drawn.values()
    others = [speed if speed == drawn else 5.0 for speed in (0.1, 0.2)]
    assert "holds another sweep" in cli("sweep", write(others), *words, status=2)


@pytest.mark.release
def test_a_shrunk_scenario_ends_at_the_same_body(tmp_path):
    objects = [box("crate", 1, (0.3, 0.6, 0.3)), box("door", 0.5), box("far", 9)]
    events = [{"at_s": 0.1, "remove": {"entity": "door"}}]
    path = yard(tmp_path, inputs=AHEAD, objects=objects, events=events)
    words = ["--duration", 8, "--seeds", 1, "--jobs", 1, "--shrink", "--out", tmp_path / "out"]
    assert "it needs 1 event and 2 objects" in cli("sweep", path, *words, status=1)
    assert [o["id"] for o in read_yaml(tmp_path / "out/minimal.yaml")["objects"]] == [
        "crate",
        "door",
    ]
    assert "touches crate" in replay(tmp_path / "out/minimal.mcap").message

    text = cli("sweep", path, *words, "--shrink-runs", 2, status=1)
    assert (
        "it still fails with 1 event and 3 objects, of the 4 that it had, and fails at 1.548 s"
        in text
    )
    assert "needs" not in text
    assert replay(tmp_path / "out/minimal.mcap").session_time_ns == 2_100_000_000


def test_a_sweep_of_the_third_release_can_be_compared_and_its_failure_run(tmp_path):
    results = shutil.copytree(THIRD_RELEASE / "sweep", tmp_path / "sweep") / "results"
    assert [cells["outcome"] for cells in rows(results)] == ["passed", "failed"]
    cli("compare", results, results)
    assert "touches crate" in cli("run", results / "minimal.yaml", "--duration", 1, status=1)


def test_a_released_sweep_folder_opens_whole_and_stands_in_for_no_run(tmp_path):
    folder = shutil.copytree(SECOND_RELEASE / "sweep", tmp_path / "sweep")
    results = folder / "results"
    before = {file.name: file.read_bytes() for file in results.iterdir()}
    for line, cells in zip(before["progress.jsonl"].splitlines()[1:], rows(results), strict=True):
        row = msgspec.json.decode(line, type=RunResult)
        assert (row.outcome, row.message) == (cells["outcome"], cells["message"])
        assert row.standings[0].margin == json.loads(line)["standings"][0]["margin"]
    assert row.cause == "expect[0] (fibril_sim/no_collision) missed"
    assert "touches crate" in cli("run", results / "minimal.yaml", "--duration", 1, status=1)
    words = ["--duration", 1, "--seeds", 1, "--grid", "inputs.0.value.vx_mps=0.1,0.6", "--resume"]
    text = cli("sweep", folder / "simulation.yaml", *words, "--out", results, status=2)
    assert "another release" in text
    assert {file.name: file.read_bytes() for file in results.iterdir()} == before
