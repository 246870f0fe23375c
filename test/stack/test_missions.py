"""Missions, verdicts on what a real node says, and its side of a trace."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fibril_sim_py import BadInputError
from fibril_sim_py.trace import replay

from scenarios import box, rows, yard
from support import cli, device, lidar, read_bag, read_yaml, run_pytest, stamp_ns, write_yaml

pytest.importorskip("test_msgs")
pytest.importorskip("tf2_msgs")
PROGRAM = Path(__file__).with_name("programs") / "courier.py"
COURIER = shlex.join([sys.executable, str(PROGRAM), "--ros-args", "-p", "use_sim_time:=true"])
DEVICES = [
    device("base", "diff_drive", left=["l"], right=["r"]),
    device("wheels", "wheel_odometry", base="base", rate_hz=50),
    lidar(
        "base",
        pose={"xyz_m": [0.1, 0, 0.1]},
        rate_hz=10,
        beams=3,
        angle_min_deg=-1,
        angle_max_deg=1,
        range_max_m=10,
    ),
]
DRIVE = {"action": "/drive", "type": "test_msgs/action/Fibonacci"}
LAMP = {"call": "/lamp", "type": "std_srvs/srv/SetBool"}
MODE = {"publish": "/mode", "type": "std_msgs/msg/String"}
MISSION = [
    {"id": "out", **DRIVE, "goal": {"order": 10}, "within_s": 2.4},
    {**LAMP, "request": {"data": True}},
    {**MODE, "message": {"data": "done"}},
    {"id": "heard", "wait_for": {"topic": "status", "field": "data", "equals": "DONE"}},
    {"wait_s": 0.25},
    {"id": "back", **DRIVE, "goal": {"order": -5}, "result": {"sequence": [5]}},
    {**DRIVE, "goal": {"order": 0}, "result": "rejected"},
]


def rule(kind, name=None, after=None, **config):
    entry = {"type": f"fibril_sim/{kind}", "id": name, "after": after, "config": config}
    return {key: value for key, value in entry.items() if value is not None}


def scenario(folder, name="sim.yaml", **keys):
    usual = {
        "devices": DEVICES,
        "objects": [box("wall", 3.05)],
        "stack": {"map_pose": {"xyz_m": [-10, 0, 0]}},
        "expect": [],
    }
    return yard(folder, name, **usual | keys)


def launched(path, *options, status=0, seconds=10):
    run = "run", path, "--duration", seconds, "--launch", COURIER
    return cli(*run, *options, status=status)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mission")
    expect = [
        rule("topic", "speed", topic="/cmd_vel", field="linear.x", at_most=0.6),
        rule("topic_rate", "steady", "out", topic="/charge", longest_gap_s=0.08),
        rule("localized", "placed", frame="base", within_m=0.1),
        rule("no_log", "quiet"),
    ]
    nudge = {
        "id": "nudge",
        "after": "out",
        "at_s": 0.1,
        "fault": {"device": "lidar", "kind": "drop", "for_s": 0.1},
    }
    path = scenario(folder, mission=MISSION, expect=expect, events=[nudge], record=["/debug/*"])
    outputs = "--trace", folder / "run.mcap", "--bag", folder / "bag"
    return folder, launched(path, "--until-met", *outputs)


def judged(recorded, tmp_path, *expect, **keys):
    """Gives the status and the text of new expectations on the recorded run, with no stack."""
    folder, _ = recorded
    keys = read_yaml(folder / "sim.yaml") | {"expect": list(expect)} | keys
    return "replay", folder / "run.mcap", "--manifest", write_yaml(tmp_path / "new.yaml", keys)


def test_a_mission_runs_in_order_and_its_replay_gives_the_same_verdicts(recorded):
    folder, printed = recorded
    assert "the run is repeatable" in printed
    result = replay(folder / "run.mcap")
    assert result.identical
    out, lamp, mode, heard, pause, back, refused = result.verdicts
    assert all(verdict.met and str(verdict) in printed for verdict in result.verdicts)
    # A metre takes 2 s. The node is active only from 0.5 s, which is not charged to the step.
    assert dict(out.measures) == pytest.approx({"duration_s": 2.1, "path_m": 1.0}, abs=0.1)
    assert out.episode_time_ns / 1e9 - dict(out.measures)["duration_s"] >= 0.5
    assert out.margin == pytest.approx(2.4 - dict(out.measures)["duration_s"])
    assert dict(back.measures)["path_m"] == pytest.approx(0.5, abs=0.06)
    assert pause.episode_time_ns - heard.episode_time_ns == 250_000_000
    assert (lamp.expectation, mode.expectation) == ("mission[1] (call)", "mission[2] (publish)")
    assert "/drive rejected the goal" in refused.measured
    assert "speed held throughout: linear.x of /cmd_vel is 0.5; margin 0.1" in printed
    assert "steady held throughout: /charge had a gap of 0.05 s; margin 0.03 s" in printed
    info = json.loads(cli("trace", "info", folder / "run.mcap", "--json"))
    assert [(e["id"], e["time_ns"]) for e in info["events"]] == [
        ("nudge", out.episode_time_ns + 10**8)
    ]
    assert info["mission"][0]["fields"] == {"order": 10}
    assert info["mission"][1]["fields"] == {"sequence": [10]}


def test_a_trace_keeps_a_costmap_as_it_changes_and_counts_what_it_thins(recorded):
    folder, _ = recorded
    info = json.loads(cli("trace", "info", folder / "run.mcap", "--json"))
    topics = {entry["topic"]: (entry["count"], entry["left_out"]) for entry in info["topics"]}
    sent, _ = topics["/debug/inner"]
    length_s = info["steps"] * info["timestep_ns"] / 1e9
    assert sent == pytest.approx(20 * length_s, abs=2)
    assert topics["/costmap"] == (2, sent - 2)
    assert sum(topics["/plan"]) == sent
    assert topics["/plan"][0] == pytest.approx(10 + 2 * length_s, abs=1.5)
    assert topics["/map"] == (1, 0)
    assert "/name" not in topics


def test_the_bag_of_a_trace_stands_alone_and_its_tf_places_a_scan_on_the_map(recorded, tmp_path):
    folder, _ = recorded
    hidden = "import sys; sys.modules.update(rclpy=None, test_msgs=None, tf2_msgs=None)"
    replaying = f"{hidden}; from fibril_sim_py.cli.main import main; main()"
    words = "replay", folder / "run.mcap", "--bag", tmp_path / "bag"
    subprocess.run([sys.executable, "-c", replaying, *words], check=True)
    bag, live = read_bag(tmp_path / "bag"), read_bag(folder / "bag")
    assert {t: [m[:2] for m in bag[t]] for t in bag} == {t: [m[:2] for m in live[t]] for t in live}
    assert {"/map", "/plan", "/costmap", "/robot_description", "/drive/_action/status"} <= set(bag)
    counts = [message.int32_value for _, _, message in bag["/debug/inner"]]
    assert counts == list(range(counts[0], counts[-1] + 1))
    edges = [t for _, _, message in bag["/tf"] for t in message.transforms]
    assert len({(t.child_frame_id, stamp_ns(t)) for t in edges}) == len(edges)
    edges += [t for _, _, message in bag["/tf_static"] for t in message.transforms]
    _, _, scan = bag["/scan"][20]
    frame, x_m = scan.header.frame_id, float(scan.ranges[1])
    while frame != "map":
        ways = [t for t in edges if t.child_frame_id == frame]
        edge = min(ways, key=lambda t: abs(stamp_ns(t) - stamp_ns(scan)))
        frame, x_m = edge.header.frame_id, x_m + edge.transform.translation.x
    assert x_m == pytest.approx(13, abs=0.05)


@pytest.mark.parametrize(
    ("expectation", "said"),
    [
        (rule("topic", topic="/cmd_vel", field="linear.x", at_least=-0.2), "is -0.5, and not at least -0.2; margin -0.3"),
        (rule("topic", topic="/cmd_vell", field="linear.x", at_most=1), 'unknown topic "/cmd_vell"; did you mean "/cmd_vel"?'),
        (rule("topic", topic="/cmd_vel", field="liner.x", at_most=1), 'unknown field "liner.x"; did you mean "linear.x"?'),
        (rule("topic", topic="/cmd_vel", field="linear", at_most=1), "choose from linear.x, linear.y"),
        (rule("topic", topic="/status", field="data", equals="IDLE", by_s=4), 'at best data of /status is "DONE", and not "IDLE"'),
        (rule("topic", topic="/name", field="data", equals="courier"), "add it to record"),
        (rule("topic_rate", topic="/plan", longest_gap_s=5), "the trace holds only a part of /plan"),
        (rule("topic_rate", topic="/debug/inner", least_hz=25), "came at 20 Hz; margin -5 Hz"),
        (rule("localized", frame="base", tf_frame="bse", within_m=1), 'did you mean "base"?'),
    ],
)  # fmt: skip
def test_a_new_expectation_is_missed_on_an_old_trace(recorded, tmp_path, expectation, said):
    assert said in cli(*judged(recorded, tmp_path, expectation), status=1)


def test_new_expectations_are_met_on_an_old_trace_but_another_mission_is_refused(
    recorded, tmp_path
):
    expect = [
        rule("topic", topic="/charge", field="data", equals=0.1),
        rule("topic", after="back", topic="/map", field="data", at_least=100),
        rule("topic", "far", topic="/debug/inner", field="int32_value", at_least=20, by_s=2),
        rule("topic_rate", topic="/debug/inner", least_hz=19, most_hz=21),
        rule("no_log", level="warning"),
    ]
    assert "far met at" in cli(*judged(recorded, tmp_path, *expect))
    sooner = [MISSION[0] | {"within_s": 1}, *MISSION[1:]]
    assert "out missed" in cli(*judged(recorded, tmp_path, mission=sooner), status=1)
    other = [MISSION[0] | {"goal": {"order": 3}}]
    assert "add --launch" in cli(*judged(recorded, tmp_path, mission=other), status=2)


def test_a_users_own_expectation_reads_topics(recorded, tmp_path):
    (tmp_path / "own.py").write_text(
        """
from fibril_sim_py import Expectation, Margin

class FewReversals(Expectation):
    topics = ("cmd_vel",)
    last_mps = reversals = 0

    def receive(self, message):
        speed_mps = message.value.linear.x
        self.reversals += speed_mps * self.last_mps < 0
        self.last_mps = speed_mps or self.last_mps

    def observe(self, world):
        return (False, "it has reversed") if self.reversals else None
"""
    )
    words = (
        *judged(recorded, tmp_path, {"type": "local/FewReversals"}),
        "--plugin",
        tmp_path / "own.py",
    )
    assert "it has reversed" in cli(*words, status=1)


@pytest.mark.release(but=3)
@pytest.mark.slow(but=2)
@pytest.mark.parametrize(
    ("step", "said"),
    [
        ({**DRIVE, "goal": {"order": 30}, "within_s": 0.5}, "it had not ended within 0.5 s"),
        ({**LAMP, "request": {"data": False}}, 'message "the lamp is stuck"; but success is false'),
        ({**DRIVE, "action": "/driev"}, 'unknown action "/driev"; did you mean "/drive"?'),
        ({**LAMP, "type": "std_srvs/srv/Trigger"}, "/lamp has the type std_srvs/srv/SetBool, not"),
        ({**MODE, "publish": "/mood"}, 'did you mean "/mode"?'),
        ({**DRIVE, "goal": {"order": 1}, "result": "aborted"}, "but its result must be aborted"),
        ({"wait_for": {"topic": "/statuss"}}, 'did you mean "/status"?'),
    ],
)
def test_a_step_that_fails_says_why_and_ends_the_run(tmp_path, step, said):
    path = scenario(
        tmp_path, mission=[step, {"id": "next", "wait_s": 1}], stack={"server_timeout_s": 1}
    )
    printed = launched(path, "--until-met", status=1, seconds=600)
    assert said in printed.splitlines()[-1]
    assert "next is undecided: it comes after mission[0]" in printed


def test_a_late_goal_is_canceled_and_a_kidnapped_robot_is_not_localized(tmp_path):
    kidnap = {"at_s": 1.5, "set_pose": {"entity": "bot", "pose": {"xyz_m": [0.25, 1, 0.05]}}}
    path = scenario(
        tmp_path,
        mission=[{**DRIVE, "goal": {"order": 30}, "within_s": 0.5}],
        events=[kidnap],
        expect=[
            rule("localized", "placed", frame="base", within_m=0.3),
            rule("no_log", "quiet", level="warning"),
        ],
    )
    verdict = launched(path, status=1, seconds=2).splitlines()[-1]
    assert "quiet missed at 1." in verdict
    assert 'courier logged "the goal was canceled"' in verdict
    assert "placed missed at 1.5" in verdict
    assert "the estimate of base is 1.00" in verdict


@pytest.mark.parametrize(
    ("step", "said"),
    [
        (
            {**DRIVE, "type": "test_msgs/action/Fibonaci"},
            'did you mean "test_msgs/action/Fibonacci"?',
        ),
        ({**MODE, "type": "std_mgs/msg/String"}, 'did you mean "std_msgs/msg/String"?'),
        ({**MODE, "type": "std_srvs/srv/SetBool"}, "is no message; it goes with call"),
        ({**MODE, "type": "this/msg/Zen"}, "is its workspace sourced?"),
        ({**DRIVE, "goal": {"ordre": 1}}, 'goal: unknown field "ordre"; did you mean "order"?'),
        ({**DRIVE, "goal": {"order": 1.5}}, "goal.order is a int32, and cannot be 1.5"),
        ({**DRIVE, "goal": {"order": 2**40}}, "goal.order is a int32"),
        ({**DRIVE, "result": {"sequense": []}}, 'did you mean "sequence"?'),
        ({**DRIVE, "result": {"status": "abortd"}}, 'did you mean "aborted"?'),
        ({**MODE, "message": {"data": True}}, "put True in quotes"),
    ],
)
def test_a_misspelt_type_or_field_is_bad_input_before_anything_runs(tmp_path, step, said):
    from fibril_sim_py import load_plan
    from fibril_sim_py.stack.mission.requests import make_requests

    with pytest.raises(BadInputError, match=r"sim\.yaml:\d+: mission\[0\]: ") as error:
        make_requests(load_plan(scenario(tmp_path, mission=[step])))
    assert said in str(error.value)
    assert "this" not in sys.modules


@pytest.mark.release
def test_a_mission_needs_a_stack_and_its_types(tmp_path):
    path = scenario(tmp_path, mission=[{**DRIVE, "goal": {"ordre": 1}}])
    for command in (("run", path), ("sweep", path, "--seeds", 1, "--out", tmp_path / "out")):
        assert "start them by --launch" in cli(*command, "--duration", 1, status=2)
        assert "ordre" in cli(*command, "--duration", 1, "--launch", COURIER, status=2)


@pytest.mark.slow
def test_a_dropout_fails_with_the_stacks_reason_and_shrinks_to_that_event_and_step(tmp_path):
    def dropout(name, for_s):
        fault = {"device": "lidar", "kind": "drop", "for_s": for_s}
        return {"id": name, "at_s": 1, "fault": fault}

    far = {"id": "far", **DRIVE, "goal": {"order": {"choice": [15, 20]}}}
    mission = [{"id": "lamp", **LAMP, "request": {"data": True}}, far, {"wait_s": 1}]
    events = [dropout("short", 0.1) | {"after": "lamp"}, dropout("long", 2)]
    path = scenario(tmp_path, mission=mission, events=events, objects=[])
    sweep = "sweep", path, "--duration", 9, "--until-met", "--seeds", 1, "--shrink"
    printed = cli(*sweep, "--launch", COURIER, "--out", tmp_path / "out", status=1)
    assert "it needs 1 event, no objects and 1 step" in printed
    (row,) = rows(tmp_path / "out")
    assert "/drive aborted the goal" in row["message"]
    assert 'courier logged "the lidar is silent"' in row["message"]
    assert float(row["far path_m"]) == pytest.approx(0.5 * float(row["far duration_s"]), abs=0.06)
    minimal = read_yaml(tmp_path / "out/minimal.yaml")
    assert minimal["events"] == events[1:]
    assert minimal["mission"] == [
        far | {"goal": {"order": int(row["drawn mission.far.goal.order"])}}
    ]


@pytest.mark.slow
def test_a_test_runs_a_mission_and_a_reset_starts_it_again(tmp_path):
    scenario(tmp_path, mission=[{"id": "out", **DRIVE, "goal": {"order": 3}}])
    (tmp_path / "test_it.py").write_text(
        f"""
import pytest

def test_twice(fibril_sim):
    sim = fibril_sim.start_live("sim.yaml")
    sim.launch({COURIER!r})
    for _ in range(2):
        sim.run_mission(timeout_s=5)
        assert sim.pose("base").xyz_m[0] == pytest.approx(0.3, abs=0.06)
        sim.reset()

def test_too_short(fibril_sim):
    sim = fibril_sim.start_live("sim.yaml")
    sim.launch({COURIER!r})
    sim.run_mission(timeout_s=0.3)
"""
    )
    printed = run_pytest(tmp_path)
    assert "1 failed, 1 passed" in printed
    assert "out is undecided: the lifecycle node /courier is not active" in printed


@pytest.mark.slow
def test_the_node_runs_a_mission_beside_a_stack_that_it_did_not_start(
    tmp_path, start_node, processes
):
    path = scenario(tmp_path, mission=[{"id": "lamp", **LAMP, "request": {"data": False}}])
    node = start_node(path)
    processes.start(*shlex.split(COURIER))
    node.wait_for_output("the lamp is stuck")


def test_an_answer_that_says_it_has_failed_misses_its_step(tmp_path):
    unknown = {"parameters": [{"name": "absent", "value": {"type": 1}}]}
    step = {"call": "/courier/set_parameters", "type": "rcl_interfaces/srv/SetParameters"}
    path = scenario(tmp_path, mission=[step | {"request": unknown}])
    assert "but results is" in cli(
        "run", path, "--duration", 3, "--until-met", "--launch", COURIER, status=1
    )


def test_a_time_limit_cancels_a_goal_that_is_to_be_canceled(tmp_path):
    step = {**DRIVE, "goal": {"order": 20}, "within_s": 0.5, "result": "canceled"}
    path = scenario(tmp_path, mission=[step])
    assert "canceled the goal" in cli(
        "run", path, "--duration", 3, "--until-met", "--launch", COURIER
    )


def test_an_error_in_any_console_format_misses_no_log(tmp_path):
    say = "import rclpy.logging as l; l.get_logger('lib').error('broken')"
    both = shlex.join(["sh", "-c", f"({shlex.join([sys.executable, '-c', say])}) & exec {COURIER}"])
    path = scenario(tmp_path, expect=[rule("no_log")], stack={"expect_commands": False})
    launch = f"env 'RCUTILS_CONSOLE_OUTPUT_FORMAT=[{{severity}}] [{{name}}]: {{message}}' {both}"
    assert "broken" in cli("run", path, "--duration", 1, "--launch", launch, status=1)


def test_an_error_misses_no_log_if_another_process_logs_under_its_name_at_that_instant(tmp_path):
    lines = [f"[{level}] [1.000000000] [rclcpp]: it is {level}" for level in ("INFO", "ERROR")]
    script = f"printf '%s\\n' {shlex.join(lines)}; exec {COURIER}"
    path = scenario(tmp_path, expect=[rule("no_log")], stack={"expect_commands": False})
    launch = "--launch", shlex.join(["sh", "-c", script])
    assert 'rclcpp logged "it is ERROR"' in cli("run", path, "--duration", 0.2, *launch, status=1)


OWN_LOG_LAUNCH_FILE = """
import sys
from launch import LaunchDescription
from launch.actions import ExecuteProcess
say = "import rclpy.logging as l; l.get_logger('lib').error('broken')"
def generate_launch_description():
    return LaunchDescription([
        ExecuteProcess(cmd=[sys.executable, "-c", say], output="own_log"),
        ExecuteProcess(cmd={courier}),
    ])
"""


@pytest.mark.skipif(not shutil.which("ros2"), reason="ros2 is not installed")
def test_an_error_that_a_launch_file_keeps_off_the_screen_misses_no_log(tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path))
    file = tmp_path / "quiet.launch.py"
    file.write_text(OWN_LOG_LAUNCH_FILE.format(courier=shlex.split(COURIER)))
    path = scenario(tmp_path, expect=[rule("no_log")], stack={"expect_commands": False})
    launch = "--launch", shlex.join(["ros2", "launch", str(file)])
    assert 'lib logged "broken"' in cli("run", path, "--duration", 0.2, *launch, status=1)


def test_what_a_stack_said_is_not_judged_in_a_simulation_that_has_changed(tmp_path):
    rules = [rule("topic_rate", "steady", topic="/scan", longest_gap_s=0.2)]
    keys = {"expect": rules, "stack": {"expect_commands": False}}
    cli(
        "run",
        scenario(tmp_path, **keys),
        "--duration",
        1,
        "--launch",
        COURIER,
        "--trace",
        trace := tmp_path / "t.mcap",
    )
    assert "steady held throughout" in cli(
        "replay", trace, "--manifest", scenario(tmp_path, **keys)
    )
    dropout = {"at_s": 0.2, "fault": {"device": "lidar", "kind": "drop"}}
    changed = scenario(tmp_path, events=[dropout], **keys)
    assert "cannot answer for steady" in cli("replay", trace, "--manifest", changed, status=1)


def test_two_included_files_cannot_share_the_id_of_a_rule(tmp_path):
    for name in "ab":
        write_yaml(tmp_path / f"{name}.yaml", {"expect": [rule("no_collision", "safe")]})
    path = write_yaml(
        tmp_path / "both.yaml", {"include": [scenario(tmp_path).name, "a.yaml", "b.yaml"]}
    )
    assert 'a.yaml has the id "safe" too' in cli("run", path, "--duration", 1, status=2)
