"""Whatever fault a seed plants, no front end passes, and each gives the reason."""

import itertools
import random
import shlex
import shutil
import sys
import xml.etree.ElementTree as ET

import pytest

from fibril_sim_py.trace import replay

from scenarios import AHEAD, NO_COLLISION, box, driver, rows, yard
from support import CLI, device, run_pytest, sized

pytest.importorskip("rclpy")
DURATION_S = 1.5
NODE_FAULTS = {
    "exits": "ended with status 1",
    "exits at once": "ended with status 3",
    "is killed": ("was killed by a signal", "ended with status -9"),
    "ends well": "the whole stack ended before the run did",
    "hangs": "node /driver hangs",
    "is silent": "the stack sent no command on /cmd_vel",
}
PARENT = "import subprocess as s, sys; [p.wait() for p in [s.Popen(c, shell=True) for c in sys.argv[1:]]]"


def under_ros2_launch(commands, folder):
    root = ET.Element("launch")
    for command in commands:
        ET.SubElement(root, "executable", cmd=command, output="screen")
    ET.ElementTree(root).write(folder / "stack.launch.xml")
    return ["ros2", "launch", str(folder / "stack.launch.xml")]


LAUNCHERS = {
    "itself": lambda commands, _: shlex.split(commands[0]),
    "a script": lambda commands, _: ["sh", "-c", " & ".join([*commands, "wait"])],
    "daemons": lambda commands, _: ["bash", "-c", "".join(f"setsid {c} & " for c in commands)],
    "a program": lambda commands, _: [sys.executable, "-c", PARENT, *commands],
    "ros2 launch": under_ros2_launch,
}


def through_run(path, command, folder, processes):
    launch = ["--launch", command] if command else []
    words = ["run", path, "--duration", DURATION_S, "--trace", folder / "run.mcap", *launch]
    status = (run := processes.start(*CLI, *words)).wait(200)
    message = replay(folder / "run.mcap").message
    assert not message or run.output.endswith(f"error: {message}\n")
    return status, message


def through_sweep(path, command, folder, processes):
    launch = ["--launch", command] if command else []
    words = ["sweep", path, "--duration", DURATION_S, "--seeds", 1, "--out", folder / "out"]
    status = (sweep := processes.start(*CLI, *words, *launch)).wait(200)
    (row,) = rows(folder / "out")
    failures = ET.parse(folder / "out/junit.xml").findall(".//failure")
    assert [failure.get("message") for failure in failures] == [row["message"]] * status
    assert row["message"] in sweep.output
    if status:
        assert replay(folder / "out" / row["trace"]).message == row["message"]
    return status, row["message"]


def through_pytest(path, command, folder, _):
    start = f"start_live({str(path)!r})\n    sim.launch({command!r})"
    start = start if command else f"start({str(path)!r})"
    test = f"def test(fibril_sim):\n    sim = fibril_sim.{start}\n    sim.run_for({DURATION_S})\n"
    (folder / "test_mine.py").write_text(test)
    report = run_pytest(folder, "test_mine.py")
    if "1 passed" in report:
        return 0, ""
    message = replay(next(folder.glob("fibril-sim-traces/*.mcap"))).message
    assert f"AssertionError: {message}" in report
    return 1, message


def through_the_node(path, _, folder, processes):
    given = {"manifest_path": path, "duration_s": DURATION_S, "realtime_factor": ".inf"}
    given["trace_path"] = folder / "run.mcap"
    words = [word for pair in given.items() for word in ("-p", "{}:={}".format(*pair))]
    node = processes.start(sys.executable, "-m", "fibril_sim_py.cli.node", "--ros-args", *words)
    status, message = node.wait(200), replay(folder / "run.mcap").message
    assert message in node.output
    return status, message


WITH_A_STACK = [through_run, through_sweep, through_pytest]


def draws(seed):
    """Each fault, each launcher and each front end comes in one round."""
    dice = random.Random(seed)
    kinds = [dice.sample(list(kind), len(kind)) for kind in (LAUNCHERS, WITH_A_STACK)]
    for fault, launcher, front_end in zip([*NODE_FAULTS, "none"], *map(itertools.cycle, kinds)):
        at_s = dice.choice([0.2, 0.5, 0.9])
        yield pytest.param(
            fault,
            launcher,
            front_end,
            at_s,
            id=f"{seed}, {fault}, {launcher}, {front_end.__name__}",
        )


ROUNDS = range(sized(1, 2))


@pytest.mark.release(but=3)
@pytest.mark.slow(but=2)
@pytest.mark.parametrize(
    ("fault", "launcher", "front_end", "at_s"), [draw for seed in ROUNDS for draw in draws(seed)]
)
def test_a_node_that_dies_hangs_or_is_silent(fault, launcher, front_end, at_s, tmp_path, processes):
    if launcher == "ros2 launch" and not shutil.which("ros2"):
        launcher = "a script"
    planted = "topic=cmd_vell" if fault == "is silent" else f"fault={fault}"
    commands = [driver(planted, f"at_s={at_s}")]
    if fault != "ends well":  # A node that lives on must hide nothing.
        commands.append(driver("name=other", "topic=unused"))
    command = shlex.join(LAUNCHERS[launcher](commands, tmp_path))
    path = yard(tmp_path, objects=[box("wall", 0.4)])
    status, message = front_end(path, command, tmp_path, processes)
    if fault == "none":
        assert (status, message) == (0, "")
    else:
        reasons = NODE_FAULTS[fault]
        assert status == 1
        assert any(r in message for r in ([reasons] if isinstance(reasons, str) else reasons)), (
            message
        )


def through_a_wall(dice, folder):
    """A ball whose masks match no wall's, so that MuJoCo gives it no contact."""
    shape = dice.choice(
        ['size=".1"', 'type="box" size=".1 .1 .1"', 'type="capsule" size=".05 .05"']
    )
    (folder / "ghost.xml").write_text(
        '<mujoco><worldbody><body name="base" pos="0 0 .2"><joint name="x" type="slide" '
        f'axis="1 0 0"/><geom {shape} mass="1" contype="0" conaffinity="2"/></body></worldbody></mujoco>'
    )
    rule = dice.choice(
        [NO_COLLISION, {"type": "fibril_sim/no_contact", "config": {"between": ["bot", "wall"]}}]
    )
    keys = {
        "robots": [{"id": "bot", "path": "ghost.xml"}],
        "devices": [device("drive", "joint_drive", joints=["x"], mode="velocity")],
        "inputs": [{"at_s": 0, "device": "drive", "value": {"targets": {"x": dice.uniform(1, 5)}}}],
        "objects": [box("wall", dice.uniform(0.4, 0.8), (dice.uniform(0.01, 0.3), 2, 0.5))],
        "expect": [rule],
    }
    return keys, "touches wall"


def an_event_that_never_fires(dice, _):
    region = {"min_m": [0, 1], "max_m": [9, 2]}
    when = dice.choice(
        [
            {"at_s": dice.uniform(DURATION_S, 9)},
            {"when": {"entity": "bot", "enters": region}},
            {"when": {"entity": "bot", "enters": region | {"min_m": [0, -1]}}, "after_s": 5},
        ]
    )
    event = when | {"fault": {"device": "odom", "kind": "drop"}}
    return {"inputs": AHEAD, "events": [event]}, "events[0] (fault) never happened"


@pytest.mark.release(but=3)
@pytest.mark.parametrize("plant", [through_a_wall, an_event_that_never_fires])
@pytest.mark.parametrize("front_end", [*WITH_A_STACK, through_the_node])
@pytest.mark.parametrize("seed", ROUNDS)
def test_a_scenario_that_is_broken_or_untested(plant, front_end, seed, tmp_path, processes, domain):
    keys, reason = plant(random.Random(f"{seed} {front_end.__name__}"), tmp_path)
    status, message = front_end(yard(tmp_path, **keys), "", tmp_path, processes)
    assert (status, reason in message) == (1, True), message
