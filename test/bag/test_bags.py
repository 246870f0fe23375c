import json
import signal
import subprocess
import sys

import pytest
from pytest import approx

from fibril_sim_py import TWIST_COMMAND, BadInputError, RunProvenance, TwistCommand, load_plan
from fibril_sim_py.bag import (
    Rosbag2Recorder,
    enqueue_rosbag2_external_inputs,
    read_rosbag2_run_provenance,
)
from fibril_sim_py.bag.reader import Bag
from fibril_sim_py.core.trace_records import Commit
from fibril_sim_py.messages.cdr import Cdr, packed
from fibril_sim_py.trace.reader import Trace

from support import (
    ARENA,
    CORPUS,
    MS,
    ROOT,
    advance,
    arena,
    cli,
    instance_of,
    needs_corpus,
    read_bag,
    read_yaml,
    samples,
    with_a_full_disk,
    write_yaml,
)

TWIST = "geometry_msgs/msg/Twist"
FACTS = json.loads((CORPUS / "expected.json").read_text())["bags"] if CORPUS.is_dir() else {}
PROVENANCE = RunProvenance(model_hash="12e34", manifest_hash="007", seed=7, platform="no: 'x'")
WRITE_FOR_EVER = """
import itertools, sys, time
from fibril_sim_py import RunProvenance
from fibril_sim_py.bag import Rosbag2Recorder
with Rosbag2Recorder(sys.argv[1], RunProvenance(seed=3)) as recorder:
    recorder.add_topic("/text", "std_msgs/msg/String")
    for index in itertools.count():
        recorder.write("/text", b"\\0\\1\\0\\0" + (1000).to_bytes(4, "little") + b"x" * 999 + b"\\0", index)
        time.sleep(0.0005)
        if index == 2500:
            print("written")
"""


def twist(speed_mps):
    return Cdr().doubles(packed(speed_mps, 0, 0, 0, 0, 0)).done()


def test_an_independent_reader_gets_messages_definitions_hashes_and_qos(tmp_path):
    from rosbags.rosbag2 import Reader

    with Rosbag2Recorder(tmp_path / "my bag", PROVENANCE) as recorder:
        recorder.add_topic("cmd_vel", TWIST, reliable=False, transient_local=True, depth=3)
        recorder.add_topic("/silent", "tf2_msgs/msg/TFMessage")
        for index in range(100):
            recorder.write("cmd_vel", twist(index), index * MS)
    messages = read_bag(tmp_path / "my bag")["/cmd_vel"]
    assert [(time_ns, message.linear.x) for time_ns, _, message in messages] == [
        (i * MS, i) for i in range(100)
    ]
    with Reader(tmp_path / "my bag") as reader:
        command, silent = sorted(reader.connections, key=lambda connection: connection.topic)
        assert (
            command.digest
            == "RIHS01_9c45bf16fe0983d80e3cfe750d6835843d265a9a6c46bd2e609fcddde6fb8d2a"
        )
        assert silent.digest.startswith("RIHS01_e369d0f0")
        assert "MSG: geometry_msgs/Vector3" in command.msgdef.data
        (qos,) = command.ext.offered_qos_profiles
        assert (qos.reliability.name, qos.durability.name, qos.depth) == (
            "BEST_EFFORT",
            "TRANSIENT_LOCAL",
            3,
        )
    assert [path.name for path in sorted((tmp_path / "my bag").iterdir())] == [
        "metadata.yaml",
        "my bag_0.mcap",
    ]
    custom = read_yaml(tmp_path / "my bag/metadata.yaml")["rosbag2_bagfile_information"][
        "custom_data"
    ]
    assert custom["fibril_sim.platform"] == PROVENANCE.platform


def test_provenance_comes_back_as_it_was_and_is_never_invented(tmp_path):
    for name, provenance in (("with", PROVENANCE), ("without", None)):
        Rosbag2Recorder(tmp_path / name, provenance).close()
        assert read_rosbag2_run_provenance(tmp_path / name) == provenance
        assert read_rosbag2_run_provenance(tmp_path / name / f"{name}_0.mcap") == provenance


def test_typed_messages_of_any_installed_package(tmp_path):
    message = pytest.importorskip("std_msgs.msg").String(data="héllo")
    with Rosbag2Recorder(tmp_path / "bag") as recorder:
        recorder.write("/text", message, 5)
        with pytest.raises(TypeError, match="holds std_msgs/msg/String"):
            recorder.add_topic("/text", TWIST)
    assert read_bag(tmp_path / "bag")["/text"][0][2].data == "héllo"
    with pytest.raises(BadInputError, match="overwrite"):
        Rosbag2Recorder(tmp_path / "bag")


def test_a_type_that_rosbags_does_not_know_gets_its_true_hash():
    pytest.importorskip("rcl_interfaces")
    from fibril_sim_py.messages import definitions

    name = "rcl_interfaces/msg/ParameterDescriptor"  # It has bounded sequences of nested types.
    known = definitions.definition(name)[1]
    for table in (definitions._store().types, definitions._store().fielddefs):
        del table[name]
    assert definitions.definition(name)[1] == known


def test_a_killed_recorder_leaves_a_bag_that_we_read(processes, tmp_path):
    process = processes.python(WRITE_FOR_EVER, tmp_path / "bag")
    process.wait_for_output("written")
    process.finish(signal.SIGKILL, status=-signal.SIGKILL)
    warnings = []
    times = [message.time_ns for message in Bag(tmp_path / "bag", warnings.append).messages()]
    assert times == list(range(len(times)))
    assert len(times) > 1000
    assert ["cut short" in warning for warning in warnings] == [True]
    assert read_rosbag2_run_provenance(tmp_path / "bag").seed == 3


def test_a_full_disk_is_an_error_and_leaves_a_bag_that_we_read(tmp_path):
    command = [sys.executable, "-c", WRITE_FOR_EVER, tmp_path / "bag"]
    result = subprocess.run(
        command, capture_output=True, text=True, **with_a_full_disk(300_000), timeout=60
    )
    assert "WriteError: cannot write the bag" in result.stderr
    assert 100 < Bag(tmp_path / "bag").contents()["/text"][1] < 300


@pytest.mark.parametrize(
    "path", sorted((ROOT / "test/fixtures").glob("bag_v*")), ids=lambda p: p.name
)
def test_each_released_bag_still_opens_whole(path):
    counts = {topic: count for topic, (_, count) in Bag(path).contents().items()}
    assert counts == {
        "/clock": 12,
        "/imu/data_raw": 10,
        "/odom": 2,
        "/scan": 1,
        "/tf": 2,
        "/tf_static": 1,
    }
    assert read_rosbag2_run_provenance(path).seed == 7


@needs_corpus
@pytest.mark.parametrize("name", FACTS)
def test_public_bags_give_their_counts(name):
    path, scan = CORPUS / "bags" / name, FACTS[name]["storage_scan"]
    counts = {topic: count for topic, (_, count) in Bag(path).contents().items() if count}
    assert counts == {"/" + topic.lstrip("/"): count for topic, count in scan["counts"].items()}
    times = [message.time_ns for message in Bag(path).messages()]
    assert (len(times), min(times), max(times)) == (
        FACTS[name]["message_count"],
        scan["first_recv_ns"],
        scan["last_recv_ns"],
    )
    assert read_rosbag2_run_provenance(path) is None


@pytest.mark.release
@needs_corpus
def test_a_public_bag_drives_the_robot_at_its_recorded_times(tmp_path):
    bridge = {
        "id": "c",
        "type": "fibril_sim/twist_command",
        "config": {"device": "base", "topic": "/turtle1/cmd_vel"},
    }
    config = write_yaml(tmp_path / "ros.yaml", {"version": 1, "bridges": [bridge]})
    arguments = (
        "run",
        arena(tmp_path, inputs=[]),
        "--duration",
        17,
        "--input-bag",
        CORPUS / "bags/v9_mcap_jazzy_twist",
    )
    cli(*arguments, "--ros-config", config, "--trace", tmp_path / "t.mcap")
    commits = [
        record for record in Trace(tmp_path / "t.mcap").records() if isinstance(record, Commit)
    ]
    rows = FACTS["v9_mcap_jazzy_twist"]["twist"]["rows"]
    assert [(c.step, TWIST_COMMAND.decode(c.payload)) for c in commits] == [
        (-(-t // MS), TwistCommand(*v)) for t, *v in rows
    ]
    assert "/turtle1/cmd_vel (geometry_msgs/msg/Twist, 15)" in cli(*arguments, status=2)


@needs_corpus
def test_a_bag_whose_command_topic_is_empty_is_a_clear_error():
    text = cli(
        "run", ARENA, "--duration", 1, "--input-bag", CORPUS / "bags/v5_db3_cmd_vel_empty", status=2
    )
    assert "has no message on /cmd_vel" in text
    assert "/rosout (rcl_interfaces/msg/Log, 19)" in text


def commands_bag(path, storage="SQLITE3", compression=None, count=3000):
    """Written by `rosbags`: other chatter first, then 0.001 m/s more every millisecond."""
    from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
    from rosbags.typesys import Stores, get_typestore

    writer, store = (
        Writer(path, version=9, storage_plugin=StoragePlugin[storage]),
        get_typestore(Stores.ROS2_JAZZY),
    )
    if compression:
        writer.set_compression(CompressionMode[compression], CompressionFormat.ZSTD)
    with writer:
        writer.write(writer.add_connection("/other", TWIST, typestore=store), 10**18, twist(9))
        connection = writer.add_connection("/cmd_vel", TWIST, typestore=store)
        for index in range(count):
            writer.write(connection, 10**18 + (5000 + index) * MS, twist(index / 1000))
    return path


def speeds(path):
    messages = list(Bag(path, lambda _: None).messages(["/cmd_vel"]))
    assert [message.data for message in messages] == [twist(i / 1000) for i in range(len(messages))]
    return len(messages)


@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
@pytest.mark.parametrize("compression", [None, "FILE", "MESSAGE"])
def test_bags_as_users_have_them(tmp_path, storage, compression):
    folder = commands_bag(tmp_path / "bag", storage, compression)
    (file,) = (path for path in folder.iterdir() if path.name != "metadata.yaml")
    assert speeds(folder) == speeds(file) == speeds(folder / "metadata.yaml") == 3000
    (folder / "metadata.yaml").write_text(
        "rosbag2_bagfile_information:\n  version: 4\n  relative_f"
    )
    assert speeds(folder) == 3000
    (folder / "metadata.yaml").unlink()
    assert speeds(folder) == 3000
    if compression != "FILE":
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
        assert 300 < speeds(folder) < 2700


def test_a_missing_part_a_wrong_type_and_a_foreign_file_are_errors(tmp_path):
    folder = commands_bag(tmp_path / "bag", count=3)
    with pytest.raises(
        BadInputError, match="holds geometry_msgs/msg/Twist, not std_msgs/msg/Float64"
    ):
        enqueue_rosbag2_external_inputs(
            folder,
            "std_msgs/msg/Float64",
            "cmd_vel",
            instance_of(ARENA),
            "base",
            TWIST_COMMAND,
            float,
        )
    metadata = read_yaml(folder / "metadata.yaml")
    metadata["rosbag2_bagfile_information"]["relative_file_paths"].append("bag_1.db3")
    write_yaml(folder / "metadata.yaml", metadata)
    for path, message in (
        (folder, "lacks bag_1.db3"),
        (ARENA, "neither an MCAP nor"),
        (tmp_path, "not a bag"),
    ):
        with pytest.raises(BadInputError, match=message):
            Bag(path).contents()


def test_a_bag_is_fed_lazily_from_the_present_and_through_a_reset(tmp_path):
    instance, converted = instance_of(ARENA, overrides={"inputs": []}), []

    def convert(message):
        converted.append(message.linear.x)
        return TwistCommand(message.linear.x)

    advance(instance, 1)
    enqueue_rosbag2_external_inputs(
        commands_bag(tmp_path / "bag"), TWIST, "/cmd_vel", instance, "base", TWIST_COMMAND, convert
    )
    advance(instance, 0.2)
    assert converted[-1] == 0.2
    instance.reset()
    assert samples(advance(instance, 0.6), "odom")[-1].linear_velocity_mps[0] == approx(
        0.8, abs=0.04
    )


def test_a_run_s_bag_holds_its_commands_and_can_feed_the_next_run(tmp_path, start_node):
    run = ("run", ARENA, "--duration", 0.5)
    cli(
        *run,
        "--input-bag",
        commands_bag(tmp_path / "input", count=300),
        "--bag",
        tmp_path / "first",
    )
    start_node(
        ARENA, input_bag_path=tmp_path / "first", bag_path=tmp_path / "second", duration_s=0.5
    ).finish()
    first, second = read_bag(tmp_path / "first"), read_bag(tmp_path / "second")
    assert [time_ns for time_ns, _, _ in first["/cmd_vel"]] == [index * MS for index in range(300)]
    assert first.keys() == second.keys()
    for topic in first:
        assert [entry[:2] for entry in first[topic]] == [entry[:2] for entry in second[topic]], (
            topic
        )
    assert read_rosbag2_run_provenance(tmp_path / "second") == load_plan(ARENA).provenance
    assert "is an input" in cli(
        *run,
        "--input-bag",
        tmp_path / "first",
        "--bag",
        tmp_path / "first",
        "--overwrite",
        status=2,
    )


def test_a_bag_s_file_may_be_named_as_rosbag2_names_it_since_lyrical(tmp_path):
    name = "0_bag_2026_05_22-10_30_00.mcap"
    for _ in range(2):
        with Rosbag2Recorder(tmp_path / "bag", overwrite=True) as recorder:
            recorder.add_topic("/text", "std_msgs/msg/String")
            recorder.write("/text", b"\0\1\0\0\1\0\0\0\0", 5)
        next((tmp_path / "bag").glob("*.mcap")).rename(tmp_path / "bag" / name)
        assert Bag(tmp_path / "bag").contents() == {"/text": ("std_msgs/msg/String", 1)}
