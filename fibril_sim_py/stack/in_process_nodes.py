"""Runs the nodes of a test's own process on a thread."""

import functools
import threading
from typing import TYPE_CHECKING

from ..errors import BadInputError

if TYPE_CHECKING:
    from rclpy.node import Node

_LONGEST_CALLBACK_S = 30


class InProcessNodes:
    """Spins a test's own nodes. It takes rclpy's default context, unless that is in use."""

    def __init__(self, domain_id: int) -> None:
        import rclpy
        from rclpy.executors import SingleThreadedExecutor
        from rclpy.signals import SignalHandlerOptions

        self._fault: BaseException | None = None
        own_context = rclpy.Context() if rclpy.ok() else None
        rclpy.init(
            args=[],
            context=own_context,
            domain_id=domain_id,
            signal_handler_options=SignalHandlerOptions.NO,
        )
        self.context = own_context or rclpy.get_default_context()
        self._shut_down = functools.partial(rclpy.try_shutdown, context=own_context)
        self._nodes: list[Node] = []
        self._executor = SingleThreadedExecutor(context=self.context)
        # rclpy keeps its nodes in a set, whose order differs from run to run.
        self._executor.get_nodes = self._nodes.copy
        self._closing = False
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()

    def add(self, node: "Node") -> None:
        """Put a node on simulated time, and start to spin it."""
        from rclpy.parameter import Parameter

        if node.context is not self.context:
            raise BadInputError(
                "this node is on another ROS domain; make it with context=sim.context"
            )
        node.set_parameters([Parameter("use_sim_time", value=True)])
        if node not in self._nodes:
            self._nodes.append(node)
        self._executor.add_node(node)

    def take_fault(self) -> BaseException | None:
        """Give what a callback has raised, once."""
        fault = self._fault
        self._fault = None
        return fault

    def close(self) -> None:
        self._closing = True
        self._executor.create_task(lambda: None)  # A mere wake() does not end spin_once().
        self._thread.join(_LONGEST_CALLBACK_S)
        if self._thread.is_alive():
            self._shut_down()
            raise AssertionError(f"a node's callback has not returned in {_LONGEST_CALLBACK_S} s")
        for node in self._executor.get_nodes():
            node.destroy_node()
        self._executor.shutdown()
        self._shut_down()

    def _spin(self) -> None:
        try:
            while not self._closing:
                self._executor.spin_once()
        except BaseException as fault:
            self._fault = fault
