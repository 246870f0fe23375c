"""Events are inputs: a trace holds them, with their files."""

import json
import random
import signal

import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from fibril_sim_py import BadInputError, InputRefusedError, TwistCommand
from fibril_sim_py.trace import TraceRecorder, replay

from support import CONFIG, advance, cli, instance_of, read_yaml, sized, stamp_ns, write_yaml
from traces import rewrite

SCENARIO = CONFIG / "scenario/simulation.yaml"


def any_event(dice):
    name, pose = (
        dice.choice(["rover", "box", "shelf", "post_1", "post", "a", "b"]),
        {"xyz_m": [dice.uniform(-9, 9), dice.uniform(3, 9), 0.5]},
    )
    shape = dice.choice(
        [{"sphere_m": 0.2, "mass_kg": 1}, {"box_m": [0.3] * 3}, {"path": "m.stl", "mass_kg": 2}, {}]
    )
    fault = dice.choice(
        [
            {"device": "lidar", "kind": "noise", "by": {"ranges_m": 0.1}},
            {"device": "lidar", "kind": "freeze"},
            {"device": "base", "kind": "limp"},
            {"device": "base", "kind": "drop"},
        ]
    )
    return dice.choice(
        [
            ("set_pose", {"entity": name, "pose": pose}),
            ("push", {"entity": name, "force_n": [9, 3, 0], "for_s": dice.uniform(0.001, 0.1)}),
            *[("spawn", {"id": name, "pose": pose, **shape})] * 3,
            ("remove", {"entity": name}),
            ("fault", fault | {"for_s": 0.1}),
        ]
    )


def own_copy(folder, **changes):
    trimesh.creation.icosphere(1, 0.2).export(folder / "m.stl")
    robots = [{"id": "rover", "path": str(CONFIG / "demo/rover.urdf")}]
    return write_yaml(
        folder / "s.yaml", read_yaml(SCENARIO) | {"robots": robots, "expect": []} | changes
    )


@settings(max_examples=sized(3, 15))
@given(st.integers(0, 10**6))
def test_any_mix_of_events_commands_and_resets_replays(tmp_path, seed):
    instance, dice, outputs = instance_of(own_copy(tmp_path), seed=seed), random.Random(seed), []
    with TraceRecorder(tmp_path / "t.mcap", instance, overwrite=True):
        outputs += advance(instance, 0.002)
        for _ in range(40):
            outputs += advance(instance, dice.choice([0, 0, 0.002, 0.05, 0.15]))
            instance.enqueue("base", TwistCommand(dice.random()))
            if dice.random() < 0.1:
                instance.reset()
            verb, keys = any_event(dice)
            try:
                getattr(instance, verb)(**keys)
            except InputRefusedError:
                continue
    (tmp_path / "m.stl").unlink()
    again = []
    result = replay(tmp_path / "t.mcap", on_frame=lambda frame: again.extend(frame.outputs))
    assert (result.difference, result.drift_m) == (None, 0)
    assert again == outputs


@pytest.mark.release(but=1)
@pytest.mark.slow(but=1)
@pytest.mark.parametrize("end", [signal.SIGINT, signal.SIGKILL])
def test_a_live_run_with_events_from_another_process_replays(graph, start_node, tmp_path, end):
    from rosgraph_msgs.msg import Clock
    from std_msgs.msg import String

    trace, dice = tmp_path / "t.mcap", random.Random(5)
    node = start_node(own_copy(tmp_path, events=[]), trace_path=trace, realtime_factor=3)
    clock, events = graph.listen(Clock, "clock"), graph.publisher(String, "fibril_simulation/event")
    graph.settle()

    def pass_time(seconds):
        until_ns = stamp_ns(graph.until(lambda: clock)[-1]) + seconds * 1e9
        graph.until(lambda: stamp_ns(clock[-1]) >= until_ns)

    for number in range(80):
        events.publish(String(data=json.dumps(dict([any_event(dice)]))))
        pass_time(dice.uniform(0, 0.05))
        if number % 25 == 24:
            graph.call("reset")
    pass_time(2)
    node.finish(end, status=0 if end == signal.SIGINT else -end)
    for file in ("m.stl", "s.yaml"):
        (tmp_path / file).unlink()
    assert "identical" in cli("replay", trace)
    info = json.loads(cli("trace", "info", trace, "--json"))
    assert {event["verb"] for event in info["events"]} == {
        "set_pose",
        "push",
        "spawn",
        "remove",
        "fault",
    }
    assert info["episodes"] == 4


@pytest.mark.release
def test_info_lists_the_events_and_a_replay_can_leave_some_out(tmp_path):
    instance, trace = instance_of(path := own_copy(tmp_path)), tmp_path / "t.mcap"
    with TraceRecorder(trace, instance):
        advance(instance, 0.5)
        instance.spawn("m", path="m.stl", pose={"xyz_m": [0, 5, 0]})
        instance.set_pose("box", {"xyz_m": [5, 5, 1]})
        advance(instance, 0.1)
    text = cli("trace", "info", trace)
    assert '1. at 0.1 s: push {"entity":"box","force_n":[30.0,0.0,0.0],"for_s":0.2}' in text
    assert '"path":"m.stl"' in text
    assert '5. at 0.5 s, live: set_pose {"entity":"box"' in text
    assert replay(trace, manifest=path).identical
    assert replay(trace, manifest=path, skip_events=[1]).difference.step == 50
    assert replay(trace, skip_events=[1]).difference.step == 50
    assert "departs at step 250" in cli("replay", trace, "--skip-event", 5)
    assert (
        replay(
            trace, manifest=own_copy(tmp_path, events=read_yaml(SCENARIO)["events"][1:])
        ).difference.step
        == 50
    )
    with pytest.raises(BadInputError, match="leave it out with --skip-event 5"):
        replay(trace, manifest=own_copy(tmp_path, events=[], objects=[]))
    assert "the trace has 5 events" in cli("replay", trace, "--skip-event", 6, status=2)


def test_a_spawn_in_a_trace_reads_no_file(tmp_path):
    import base64

    import msgspec

    instance = instance_of(own_copy(tmp_path))
    with TraceRecorder(tmp_path / "t.mcap", instance):
        instance.spawn("m", path="m.stl", pose={"xyz_m": [0, 5, 0]})
        advance(instance, 0.01)

    def with_a_path(topic, data):
        if topic == "/commit" and "spawn" in data["schema"]:
            spawn = msgspec.msgpack.decode(base64.b64decode(data["payload"]))
            (name,) = spawn.pop("files")
            spawn["thing"]["mjcf"] = spawn["thing"]["mjcf"].replace(name, str(tmp_path / "m.stl"))
            data["payload"] = base64.b64encode(msgspec.msgpack.encode(spawn)).decode()
        return data

    result = replay(rewrite(tmp_path / "t.mcap", tmp_path / "u.mcap", with_a_path))
    assert "which it does not hold" in result.difference.what
