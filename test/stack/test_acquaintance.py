"""Two nodes that we both know may still be strangers to each other."""

import signal

import pytest

from fibril_sim_py.stack.acquaintance import have_all_met
from fibril_sim_py.stack.process.tree import ProcessTree
from fibril_sim_py.stack.sleepers import Sleepers

from support import wait_until

NODE = """
import contextlib, sys, rclpy
rclpy.init(args=[])
with contextlib.suppress(BaseException):
    rclpy.spin(rclpy.create_node(sys.argv[1]))
"""


def test_a_node_that_missed_a_newcomer_has_not_met_it(graph, processes):
    if "fastrtps" not in pytest.importorskip("rclpy").get_rmw_implementation_identifier():
        pytest.skip("only Fast DDS shows it")
    first = processes.python(NODE, "first")
    graph.until(lambda: "first" in graph.node.get_node_names())
    (process_tree := ProcessTree()).adopt(first.pid)
    Sleepers(process_tree).wait(
        10
    )  # So that it is not stopped with a lock of shared memory in hand.
    first.send_signal(signal.SIGSTOP)
    second = processes.python(NODE, "second")
    graph.until(lambda: "second" in graph.node.get_node_names())
    assert not have_all_met([first.pid, second.pid])
    first.send_signal(signal.SIGCONT)
    wait_until(lambda: have_all_met([first.pid, second.pid]))
