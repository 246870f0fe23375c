"""Ids, `after`, and goals with a yaw."""

import pytest

from fibril_sim_py import BadInputError, load_plan

from scenarios import NO_COLLISION, reaches, rows, yard
from support import advance, cli, instance_of

THERE_AND_BACK = [
    {"at_s": 0, "device": "base", "value": {"vx_mps": 0.5}},
    {"at_s": 2, "device": "base", "value": {"vx_mps": -0.5}},
]
OUT = reaches(1, 3) | {"id": "out"}
BACK = reaches(0, 2.5) | {"id": "back", "after": "out"}
PUSH = {"push": {"entity": "bot", "force_n": [0, 0.1, 0], "for_s": 0.1}}


def test_out_and_back_ends_when_the_robot_is_back(tmp_path):
    path = yard(tmp_path, inputs=THERE_AND_BACK, expect=[BACK, OUT, NO_COLLISION])
    printed = cli("run", path, "--duration", 9, "--until-met")
    assert "out met at 1.8" in printed
    assert "back met at 3.8" in printed
    assert "completed at 3.8" in printed


def test_times_count_from_the_goal_before_and_ids_name_every_output(tmp_path):
    late = reaches(0, 1.5) | {"id": "back", "after": "out"}
    event = {"id": "shove", "after": "out", "at_s": 0.5, **PUSH}
    path = yard(tmp_path, inputs=THERE_AND_BACK, expect=[OUT, late], events=[event])
    cli("sweep", path, "--duration", 5, "--seeds", 1, "--out", tmp_path / "out", status=1)
    (row,) = rows(tmp_path / "out")
    out_s = float(row["out time_s"])
    assert float(row["back time_s"]) == pytest.approx(out_s + 1.5)
    assert row["message"].startswith("back missed")
    trace = tmp_path / "out" / row["trace"]
    assert f"at {out_s + 0.5:g} s: shove (push)" in cli("trace", "info", trace)
    assert "back missed" in (tmp_path / "out/junit.xml").read_text()
    longer = yard(tmp_path, inputs=THERE_AND_BACK, expect=[OUT, BACK], events=[event])
    assert "with this change, it passes" in cli("replay", trace, "--manifest", longer)


def test_what_comes_after_a_missed_goal_is_not_met_and_adds_no_reason(tmp_path):
    path = yard(tmp_path, expect=[OUT, BACK], events=[{"after": "back", **PUSH}])
    printed = cli("run", path, "--duration", 4, status=1)
    assert "back is undecided: it comes after out, which was not met" in printed
    assert ";" not in printed.splitlines()[-1].partition("; margin")[0]
    assert "back" not in printed.splitlines()[-1]


def test_a_rule_after_the_last_goal_keeps_the_run_going(tmp_path):
    config = {"frame": "base", "region": {"min_m": [0.5, -1], "max_m": [2, 1]}}
    stays = {"id": "stays", "after": "out", "type": "fibril_sim/stays_in", "config": config}
    path = yard(tmp_path, inputs=THERE_AND_BACK, expect=[OUT, stays])
    assert "stays missed at 3.0" in cli("run", path, "--duration", 4, "--until-met", status=1)


def test_an_event_that_is_due_after_the_end_is_named_by_its_id(tmp_path):
    event = {"id": "shove", "after": "out", "at_s": 5, **PUSH}
    path = yard(tmp_path, inputs=THERE_AND_BACK, expect=[OUT], events=[event])
    assert "shove never happened: it is due at 6.8" in cli("run", path, "--duration", 3, status=1)


@pytest.mark.parametrize(("yaw_deg", "is_met"), [(90, True), (-90, False), (450, True)])
def test_a_goal_may_have_a_yaw_and_no_height(tmp_path, yaw_deg, is_met):
    turn = [{"at_s": 0, "device": "base", "value": {"wz_radps": 1}}]
    goal = reaches(0, 2, xyz_m=[0, 0], within_m=0.03, yaw_deg=yaw_deg, within_deg=5)
    instance = instance_of(yard(tmp_path, inputs=turn, expect=[goal]))
    advance(instance, 2)
    (verdict,) = instance.verdicts
    assert verdict.met == is_met
    if is_met:
        assert verdict.episode_time_ns / 1e9 == pytest.approx(1.484, abs=0.1)
    else:
        assert "faced 90.0 deg off at best" in verdict.measured


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"expect": [OUT, BACK | {"after": "outt"}]}, 'expect[1].after: unknown step or expectation "outt"; did you mean "out"?'),
        ({"expect": [OUT | {"after": "back"}, BACK]}, "a cycle: back after out after back"),
        ({"expect": [NO_COLLISION | {"id": "out"}, BACK]}, "nothing can come after it"),
        ({"expect": [BACK], "events": [{"id": "out", "at_s": 1, **PUSH}]}, '"out" is an event'),
        ({"expect": [OUT], "mission": [{"id": "out", "wait_s": 1}]}, 'duplicate id "out"; mission[0]'),
        ({"mission": [{"wait_s": 1, "call": "/a"}]}, "exactly one of"),
        ({"mission": [{"call": "/a"}]}, "type goes together with"),
        ({"mission": [{"call": "/a b", "type": "a/b"}]}, '"/a b" is not a ROS name'),
        ({"mission": [{"call": "/a", "type": "a/b", "goal": {"x": 1}}]}, "goal goes together with action"),
        ({"mission": [{"wait_for": {"topic": "a", "field": "b"}}]}, "field goes together with"),
    ],
)  # fmt: skip
def test_an_order_that_cannot_be_is_bad_input(tmp_path, keys, said):
    with pytest.raises(BadInputError, match=r"sim\.yaml:\d+") as error:
        load_plan(yard(tmp_path, **keys))
    assert said in str(error.value)
