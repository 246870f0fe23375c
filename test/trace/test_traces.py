import base64
import json
import random
import shutil
import signal

import pytest
from mcap.reader import make_reader
from PIL import Image

from fibril_sim_py import BadInputError, load_plan
from fibril_sim_py.recording.recorder import RecordingPaths
from fibril_sim_py.runner.headless import HeadlessRun
from fibril_sim_py.trace import replay

from support import (
    ARENA,
    ARENA_ROS,
    CLI,
    CONFIG,
    MS,
    arena,
    cli,
    device,
    read_bag,
    read_yaml,
    sized,
    stamp_ns,
    wait_until,
)
from traces import commits, record, replacing, rewrite

TOPICS = ("/clock", "/cmd_vel", "/imu/data_raw", "/odom", "/scan", "/tf", "/tf_static")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    path = tmp_path_factory.mktemp("trace") / "run.mcap"
    return path, record(path)


def test_a_replay_gives_the_same_outputs_and_another_run_does_not(recorded, tmp_path):
    path, outputs = recorded
    again = []
    result = replay(path, on_frame=lambda frame: again.extend(frame.outputs))
    assert (result.identical, result.steps, result.outcome, result.cut_short) == (
        True,
        3000,
        "completed",
        False,
    )
    assert again == outputs != record(tmp_path / "other.mcap", commands_seed=2)


def test_any_mcap_reader_reads_it_against_its_schemas(recorded):
    import jsonschema

    with recorded[0].open("rb") as file:
        topics = set()
        for schema, channel, message in make_reader(file, validate_crcs=True).iter_messages():
            jsonschema.validate(json.loads(message.data), json.loads(schema.data))
            topics.add(channel.topic)
    assert topics == {"/commit", "/reset", "/digest", "/state", "/end"}


@pytest.mark.parametrize("seed", range(12))
def test_one_changed_bit_of_one_command_is_caught_at_its_step(recorded, tmp_path, seed):
    dice = random.Random(seed)
    victim = dice.choice(commits(recorded[0]))

    def flip(topic, data):
        if data == victim:
            payload = bytearray(base64.b64decode(data["payload"]))
            payload[dice.randrange(len(payload))] ^= 1 << dice.randrange(8)
            data["payload"] = base64.b64encode(payload).decode()
        return data

    changed = rewrite(recorded[0], tmp_path / "changed.mcap", flip)
    difference = replay(changed).difference
    assert (difference.step, "input" in difference.what) == (victim["step"], True)
    if seed == 0:
        assert f"diverged at step {victim['step']}" in cli("replay", changed, status=1)


@pytest.mark.parametrize(
    ("name", "old", "new", "step", "what"),
    [
        ("final.xml", b'mass="4"', b'mass="4.001"', 0, "state"),
        ("manifest.yaml", b"range_noise_m: 0.01", b"range_noise_m: 0.02", 43, 'device "lidar"'),
    ],
)
def test_a_difference_names_its_first_step_and_what_differs(
    recorded, tmp_path, name, old, new, step, what
):
    changed = rewrite(recorded[0], tmp_path / "c.mcap", archive=replacing(name, old, new))
    difference = replay(changed).difference
    assert (difference.step, what in difference.what) == (step, True)


@pytest.mark.slow
def test_a_trace_cut_anywhere_replays_as_far_as_it_goes(recorded, tmp_path):
    (path, outputs), cut, lengths = recorded, tmp_path / "cut.mcap", {}
    data = path.read_bytes()
    header_end = (
        data.index(b"PK\x05\x06") + 26
    )  # The end of the archive, and its record's checksum.
    for offset in random.Random(3).sample(range(len(data)), sized(40, 100)):
        cut.write_bytes(data[:offset])
        if offset < header_end:
            with pytest.raises(BadInputError, match="cut short inside its header"):
                replay(cut)
            continue
        again = []
        try:
            result = replay(cut, on_frame=lambda frame, again=again: again.extend(frame.outputs))
        except BadInputError as error:
            assert "holds no whole step" in str(error)
            lengths[offset] = 0
            continue
        assert result.identical
        assert result.cut_short == (result.outcome is None)
        assert again == [o for o in outputs if o.delivery_time_ns <= result.session_time_ns]
        lengths[offset] = result.steps
    assert [lengths[offset] for offset in sorted(lengths)] == sorted(lengths.values())
    assert len(set(lengths.values())) >= 5
    cut.write_bytes(data[: len(data) // 2])
    assert "cut short" in cli("replay", cut)


def test_a_damaged_trace_is_an_error_or_replays_whole_and_never_passes_for_another_run(
    recorded, tmp_path
):
    data, damaged, dice, errors = (
        recorded[0].read_bytes(),
        tmp_path / "damaged.mcap",
        random.Random(5),
        0,
    )
    for _ in range(40):
        at = dice.randrange(len(data))
        damaged.write_bytes(data[:at] + bytes([data[at] ^ 1 << dice.randrange(8)]) + data[at + 1 :])
        try:
            result = replay(damaged)
        except BadInputError as error:
            errors += str(damaged) in str(error)
        else:
            assert (result.identical, result.steps) == (True, 3000)
    assert errors > 10


def test_a_foreign_file_is_a_clear_error(recorded, tmp_path):
    cli("run", ARENA, "--duration", 0.1, "--bag", tmp_path / "bag")
    sonar = lambda files: (
        files | {"manifest.yaml": files["manifest.yaml"].replace(b"fibril_sim/imu", b"acme/sonar")}
    )
    include = lambda files: (
        files
        | {
            "model.json": files["model.json"].replace(
                b"<worldbody>", b'<include file=\\"/a.xml\\"/><worldbody>'
            )
        }
    )
    for path, message in (
        (ARENA, "not an MCAP file"),
        (tmp_path / "bag/bag_0.mcap", "is a ROS bag"),
        (rewrite(recorded[0], tmp_path / "new.mcap", metadata={"format_version": "99"}), "upgrade"),
        (rewrite(recorded[0], tmp_path / "plugin.mcap", archive=sonar), '"acme/sonar"'),
        (rewrite(recorded[0], tmp_path / "disk.mcap", archive=include), "does not hold"),
    ):
        with pytest.raises(BadInputError, match=message):
            replay(path)


def test_the_recorded_commands_drive_a_changed_manifest(recorded, tmp_path):
    path, manifest = recorded[0], read_yaml(ARENA)
    manifest["devices"][3]["config"] |= {"beams": 90, "range_noise_m": 0.5}
    changed = arena(tmp_path, **manifest)
    assert "the same trajectory: 3000 steps" in cli(
        "replay", path, "--manifest", changed, "--bag", tmp_path / "bag"
    )
    assert len(read_bag(tmp_path / "bag")["/scan"][0][2].ranges) == 90
    model = tmp_path / "arena.xml"
    model.write_text(
        model.read_text().replace(
            "<worldbody>", '<worldbody><geom type="box" size=".01 1 1" pos=".135 0 0"/>'
        )
    )
    assert replay(path, manifest=changed).difference.step > 50  # Not before it meets the wall.
    assert "first departs at step" in cli("replay", path, "--manifest", changed)


def test_info_diff_and_plot(recorded, tmp_path):
    path = recorded[0]
    assert "episodes: 2, starting at 0 s, 1.7 s" in cli("trace", "info", path)
    record(tmp_path / "same.mcap")
    record(tmp_path / "seed.mcap", seed=8)
    record(tmp_path / "commands.mcap", commands_seed=2)
    record(tmp_path / "short.mcap", seconds=2)
    assert "identical" in cli("trace", "diff", path, tmp_path / "same.mcap")
    text = cli("trace", "diff", path, tmp_path / "seed.mcap", status=1)
    assert "manifest.seed: 7 against 8" in text
    assert 'step 4 (0.004 s): the output of device "imu"' in text
    first = min(commits(p)[1]["step"] for p in (path, tmp_path / "commands.mcap"))
    assert f"step {first} " in cli("trace", "diff", path, tmp_path / "commands.mcap", status=1)
    assert "step 2000 (2 s): the second run ends" in cli(
        "trace", "diff", path, tmp_path / "short.mcap", status=1
    )
    pytest.importorskip("matplotlib")
    cli("trace", "plot", path, "--out", tmp_path / "plot.png")
    colours = {
        colour for _, colour in Image.open(tmp_path / "plot.png").convert("RGB").getcolors(1 << 24)
    }
    assert {(31, 119, 180), (77, 77, 77)} & colours


def test_nothing_is_overwritten_unasked_or_by_bad_input(recorded, tmp_path):
    trace = shutil.copy(recorded[0], tmp_path / "t.mcap")
    manifest, run = arena(tmp_path), ("run", ARENA, "--duration", 0.1)
    assert "--overwrite" in cli(*run, "--trace", trace, status=2)
    cli(*run, "--trace", trace, "--overwrite", "--input-bag", tmp_path / "absent", status=2)
    assert "not a trace" in cli(*run, "--trace", manifest, "--overwrite", status=2)
    assert "no part of a bag" in cli(*run, "--bag", tmp_path, "--overwrite", status=2)
    assert trace.read_bytes() == recorded[0].read_bytes()
    cli(*run, "--trace", trace, "--overwrite")
    assert replay(trace).steps == 100


def test_a_full_disk_stops_the_run_and_what_was_written_replays(tmp_path):
    text = cli(
        "run",
        ARENA,
        "--duration",
        100,
        "--trace",
        tmp_path / "t.mcap",
        status=1,
        disk_bytes=20_000,
    )
    assert "cannot write the trace" in text
    result = replay(tmp_path / "t.mcap")
    assert (result.identical, result.cut_short, result.steps > 1000) == (True, True, True)


def steer_at_random(graph, odometry, seconds):
    from geometry_msgs.msg import Twist

    publisher, dice = graph.publisher(Twist, "cmd_vel"), random.Random()
    end_ns = stamp_ns(graph.until(lambda: odometry)[-1]) + seconds * 10**9

    def send():
        if dice.random() < 0.3:
            command = Twist()
            command.linear.x, command.angular.z = dice.uniform(-1, 1), dice.uniform(-2, 2)
            publisher.publish(command)
        return stamp_ns(odometry[-1]) >= end_ns

    graph.until(send)
    graph.node.destroy_publisher(publisher)


@pytest.mark.release(but=1)
@pytest.mark.slow(but=1)
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["stopped", "killed"])
def test_a_live_run_replays_byte_for_byte_from_its_trace_alone(graph, start_node, tmp_path, ending):
    from nav_msgs.msg import Odometry

    from fibril_sim_py.bag.reader import Bag

    (home := tmp_path / "home").mkdir()
    config = shutil.copy(ARENA_ROS, home)
    node = start_node(
        arena(home), ros_config_path=config, trace_path=home / "t.mcap", bag_path=tmp_path / "live"
    )
    odometry = graph.listen(Odometry, "odom")
    steer_at_random(graph, odometry, 0.7)
    assert all(graph.call(name).success for name in ("pause", "step", "play"))
    steer_at_random(graph, odometry, 0.3)
    assert graph.call("reset").success
    steer_at_random(graph, odometry, 1.5)
    node.finish(ending, status=0 if ending == signal.SIGINT else -ending)
    trace = shutil.move(home / "t.mcap", tmp_path / "moved.mcap")
    shutil.rmtree(home)

    assert "identical" in cli("replay", trace, "--bag", tmp_path / "again")
    again = read_bag(tmp_path / "again")
    assert again["/clock"][-1][0] >= stamp_ns(odometry[-1]) - 1000 * MS
    for topic in TOPICS:
        live = [
            (message.time_ns, message.data) for message in Bag(tmp_path / "live").messages([topic])
        ]
        replayed = [(time_ns, data) for time_ns, data, _ in again[topic]]
        common = min(len(live), len(replayed)) if ending == signal.SIGKILL else None
        if common and topic == "/clock":
            common -= 1  # A run's last one is off the ticks.
        assert live[:common] == replayed[:common] != [], topic
    assert Bag(tmp_path / "live").contents()["/cmd_vel"][1] > 10


def test_the_node_plays_a_trace_onto_the_graph(graph, start_node, recorded):
    from nav_msgs.msg import Odometry

    node = start_node(replay_path=recorded[0], start_paused=True, realtime_factor=4)
    odometry = graph.listen(Odometry, "odom")
    graph.settle()
    assert not graph.call("reset").success
    graph.call("play")
    expected = [output.sample.position_m[0] for output in recorded[1] if output.device == "odom"]
    graph.until(lambda: len(odometry) == len(expected))
    assert [message.pose.pose.position.x for message in odometry] == expected
    node.finish()


def test_the_node_fast_forwards_a_trace_and_goes_live(graph, start_node, recorded, tmp_path):
    from nav_msgs.msg import Odometry

    node = start_node(
        replay_path=recorded[0],
        live_from_s=2.5,
        start_paused=True,
        trace_path=tmp_path / "fix.mcap",
    )
    odometry = graph.listen(Odometry, "odom")
    graph.settle()
    graph.call("play")
    steer_at_random(graph, odometry, 1)
    node.finish(signal.SIGINT)
    assert stamp_ns(odometry[0]) == 2520 * MS
    text = cli("trace", "diff", recorded[0], tmp_path / "fix.mcap", status=1)
    assert int(text.partition("differ at step ")[2].split()[0]) >= 2500
    assert replay(tmp_path / "fix.mcap").identical


def test_a_trace_and_a_bag_never_overwrite_each_other(recorded, tmp_path):
    run = ("run", ARENA, "--duration", 0.1, "--overwrite")
    (tmp_path / "runs").mkdir()
    shutil.copy(recorded[0], tmp_path / "runs/crash_1.mcap")
    assert "no part of a bag" in cli(*run, "--bag", tmp_path / "runs", status=2)
    assert "is in use" in cli(*run, "--bag", ".", status=2, cwd=tmp_path / "runs")
    cli(*run, "--bag", tmp_path / "bag")
    assert "not a trace" in cli(*run, "--trace", tmp_path / "bag/bag_0.mcap", status=2)


def test_a_run_stopped_before_it_begins_keeps_the_earlier_trace(recorded, tmp_path):
    import threading

    (stop := threading.Event()).set()
    trace = shutil.copy(recorded[0], tmp_path / "t.mcap")
    HeadlessRun(load_plan(ARENA), RecordingPaths(trace=trace, overwrite=True), stop=stop).close(
        stopped=True
    )
    assert trace.read_bytes() == recorded[0].read_bytes()


def test_a_hang_up_or_a_closed_pipe_spoils_nothing(processes, tmp_path):
    import subprocess

    trace = tmp_path / "t.mcap"
    process = processes.start(
        *CLI, "run", ARENA, "--duration", 1e5, "--trace", trace, stdout=subprocess.PIPE
    )
    process.stdout.close()
    wait_until(lambda: trace.exists() and trace.stat().st_size > 8000)
    process.finish(signal.SIGHUP, status=129)
    assert replay(trace).outcome == "stopped"


def test_a_changed_manifest_shows_an_actor_s_departure_and_checks_its_deadlines(manifest, tmp_path):
    def walk(speed_mps, **keys):
        return manifest(
            device("w", "waypoint_actor", waypoints_m=[[0, 0], [9, 0]], speed_mps=speed_mps), **keys
        )

    cli("run", walk(1), "--duration", 0.1, "--trace", tmp_path / "t.mcap")
    assert 'body "w"' in replay(tmp_path / "t.mcap", manifest=walk(2)).difference.what
    goal = {
        "type": "fibril_sim/reaches",
        "config": {"frame": "w", "xyz_m": [5, 0, 0], "within_m": 1, "by_s": 9},
    }
    with pytest.raises(BadInputError, match=r"lasts only 0\.1 s"):
        replay(tmp_path / "t.mcap", manifest=walk(1, expect=[goal]))


@pytest.mark.release
def test_the_node_repeats_a_failed_run_as_a_success_and_fails_one_that_is_changed(
    start_node, manifest, tmp_path
):
    def pushed(mass_kg):
        return manifest(
            device("d", "joint_drive", joints=["x"], mode="effort"),
            world=f'<body><joint name="x" type="slide"/><geom size=".1" mass="{mass_kg}"/></body>',
            inputs=[{"at_s": 0.05, "device": "d", "value": {"targets": {"x": 1e9}}}],
        )

    cli("run", pushed(0.01), "--duration", 1, "--trace", tmp_path / "t.mcap", status=1)
    assert (
        "the recorded run failed: the physics blew up"
        in start_node(replay_path=tmp_path / "t.mcap").finish()
    )
    assert "blew up" in start_node(pushed(0.02), replay_path=tmp_path / "t.mcap").finish(status=1)


def test_a_live_bag_with_pauses_off_the_ticks_is_the_regenerated_one(graph, start_node, tmp_path):
    from geometry_msgs.msg import Twist
    from nav_msgs.msg import Odometry

    recordings = {"trace_path": tmp_path / "t.mcap", "bag_path": tmp_path / "live"}
    node = start_node(CONFIG / "demo/simulation.yaml", start_paused=True, **recordings)
    odometry = graph.listen(Odometry, "odom")
    graph.settle()
    assert [graph.call("step").message for _ in range(7)][-1] == "stepped to 0.014 s"
    graph.publisher(Twist, "cmd_vel").publish(Twist())
    assert all(graph.call(name).success for name in ("reset", "step", "play"))
    steer_at_random(graph, odometry, 1.2)
    assert all(graph.call(name).success for name in ("pause", "step"))
    node.finish(signal.SIGINT)
    cli("replay", tmp_path / "t.mcap", "--bag", tmp_path / "again")
    live, again = (
        {
            topic: [entry[:2] for entry in entries]
            for topic, entries in read_bag(tmp_path / name).items()
        }
        for name in ("live", "again")
    )
    assert live == again
    assert all(live[topic] for topic in ("/clock", "/tf", "/cmd_vel", "/scan"))
    assert 14 * MS not in [time_ns for time_ns, _ in live["/clock"]]


@pytest.mark.parametrize(
    "change",
    [
        {"metadata": {"timestep_ns": "9" * 5000}},
        {"archive": replacing("manifest.yaml", b"rate_hz: 50.0", b"rate_hz: 1.0e+308")},
    ],
    ids=["a number of 5000 digits", "a rate that no step could serve"],
)
def test_an_absurd_number_in_a_trace_is_bad_input(recorded, tmp_path, change):
    with pytest.raises(BadInputError):
        replay(rewrite(recorded[0], tmp_path / "t.mcap", **change))
