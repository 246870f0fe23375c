"""The node's subscriptions on threads of their own, and its publishing through rcl."""

import threading

import pytest

from support import wait_until

pytest.importorskip("rclpy")


def test_many_topics_are_served_one_at_a_time_and_can_change_and_fail(graph, domain):
    from std_msgs.msg import Int32

    from fibril_sim_py.messages.channel import Channel
    from fibril_sim_py.ros.env.context import private_node
    from fibril_sim_py.ros.topics.graph_monitor import GraphMonitor
    from fibril_sim_py.ros.topics.publishers import qos_profile
    from fibril_sim_py.ros.topics.subscription_threads import SubscriptionThreads

    heard, faults, alone = [], [], threading.Lock()
    qos = qos_profile(Channel("", "", transient_local=True))

    def take(message, _):
        assert alone.acquire(blocking=False)
        threading.Event().wait(0.001)
        heard.append(100 // message.data and message.data)
        alone.release()

    publishers = [graph.node.create_publisher(Int32, f"t{n}", qos) for n in range(40)]
    for number, publisher in enumerate(publishers, start=1):
        publisher.publish(Int32(data=number))
    with private_node("served", [], domain) as node:
        threads = SubscriptionThreads(node, faults.append)
        monitor = GraphMonitor(node, threads)
        made = [monitor.subscription(Int32, f"t{n}", take, qos) for n in range(20)]
        threads.start()
        try:
            made += [monitor.subscription(Int32, f"t{n}", take, qos) for n in range(20, 40)]
            wait_until(lambda: len(heard) == 40 or faults)
            assert sorted(heard) == list(range(1, 41))
            monitor.destroy(made[0])
            wait_until(lambda: not publishers[0].get_subscription_count())
            publishers[1].publish(Int32(data=0))
            wait_until(lambda: faults)
        finally:
            threads.close()
    assert [type(fault) for fault in faults] == [ZeroDivisionError]


def test_publishing_after_the_shutdown_says_why(domain):
    from rclpy.impl.implementation_singleton import rclpy_implementation
    from std_msgs.msg import Int32

    from fibril_sim_py.ros.env.context import private_node
    from fibril_sim_py.ros.topics.serialized import sender

    with private_node("late", [], domain) as node:
        send = sender(node.create_publisher(Int32, "number", 1))
        node.context.shutdown()
        with pytest.raises(rclpy_implementation.RCLError, match="context is invalid"):
            send(b"\0\1\0\0\7\0\0\0")
