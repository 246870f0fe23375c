"""Many requests or commands at once are all taken, or their loss is told."""

import itertools
import signal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fibril_sim_py.ros.topics.lost_messages import LostMessageCounter

from support import ARENA, arena, write_yaml

pytest.importorskip("rclpy")
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist
from rclpy.qos import QoSProfile
from std_srvs.srv import Trigger


def test_thirty_resets_at_once_are_all_answered(graph, start_node):
    node = start_node(ARENA)
    # Each client's history takes in every client's answer, so that must have room for them all.
    name, qos = "fibril_simulation/reset", QoSProfile(depth=30)
    clients = [graph.node.create_client(Trigger, name, qos_profile=qos) for _ in range(30)]
    graph.until(lambda: all(client.service_is_ready() for client in clients))
    graph.settle()
    node.send_signal(signal.SIGSTOP)
    answers = [client.call_async(Trigger.Request()) for client in clients]
    node.send_signal(signal.SIGCONT)
    graph.until(lambda: all(answer.done() for answer in answers))
    assert all(answer.result().success for answer in answers)


@pytest.mark.release(but=1)
@pytest.mark.parametrize("depth", [None, 10])
def test_each_command_of_a_burst_arrives_or_is_counted(graph, start_node, tmp_path, depth):
    from fibril_sim_py.trace.reader import Trace
    from fibril_sim_py.trace.summary import summarise

    config = {"device": "base", "qos": {"depth": depth}}
    bridges = [{"id": "c", "type": "fibril_sim/twist_command", "config": config}]
    ros = write_yaml(tmp_path / "ros.yaml", {"version": 1, "bridges": bridges})
    node = start_node(
        arena(tmp_path, inputs=[]), ros_config_path=ros, trace_path=tmp_path / "t.mcap"
    )
    reports, publisher = (
        graph.listen(DiagnosticArray, "diagnostics"),
        graph.publisher(Twist, "cmd_vel"),
    )
    graph.settle()

    def send_and_wait(count):
        for _ in range(count):
            publisher.publish(Twist())
        seen = len(reports)
        graph.until(lambda: len(reports) > seen + 1)

    for count in (1, 3000, 1):  # A loss shows between two messages that arrive.
        send_and_wait(count)
    lost = int(next(v.value for v in reports[-1].status[0].values if v.key == "lost_inputs"))
    output = node.finish(signal.SIGINT)
    assert summarise(Trace(tmp_path / "t.mcap")).inputs[0].count + lost == 3002
    assert lost > 0 or depth is None
    assert ("DDS lost" in output) == (lost > 0)
    assert any("inputs were lost" in r.status[0].message for r in reports) == (lost > 0)


@given(st.lists(st.integers(1, 50), min_size=1))
def test_the_gaps_of_one_publisher_are_counted_exactly(strides):
    gaps = LostMessageCounter(lambda: {b"a"})
    lost = sum(gaps.lost_before(number) for number in itertools.accumulate(strides))
    assert lost == sum(stride - 1 for stride in strides[1:])


@given(st.lists(st.integers(1, 30), min_size=4, max_size=4), st.lists(st.integers(0, 3)))
def test_publishers_that_come_and_take_turns_are_no_loss(firsts, turns):
    present, numbers = set(), [itertools.count(first) for first in firsts]
    gaps = LostMessageCounter(lambda: set(present))
    for turn in turns:
        present.add(bytes([turn]))
        assert gaps.lost_before(next(numbers[turn])) == 0
