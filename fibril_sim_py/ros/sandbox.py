"""A ROS domain that nobody else on this machine uses, and a thread for the nodes in it."""

import contextlib
import functools
import itertools
import os
import socket
import threading
from collections.abc import Iterator
from typing import Any

from ..core.errors import BadInputError

_DOMAINS = range(32, 102)  # Above those that people pick, and below Linux's ephemeral ports.
# Going round keeps a domain that was just left, and may still echo, from being used at once.
_next_domains = itertools.islice(itertools.cycle(_DOMAINS), os.getpid() % len(_DOMAINS), None)


@contextlib.contextmanager
def private_domain() -> Iterator[int]:
    """Sets the environment for it, with discovery kept to this machine, and then restores that."""
    with socket.socket(socket.AF_UNIX) as lease:
        for domain_id in itertools.islice(_next_domains, len(_DOMAINS)):
            with contextlib.suppress(OSError):
                lease.bind(f"\0fibril_sim_domain_{domain_id}")  # The kernel frees it with us.
                break
        else:
            raise BadInputError(f"all {len(_DOMAINS)} private ROS domains are in use")
        settings = {"ROS_DOMAIN_ID": str(domain_id), "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
        before = {name: os.environ.get(name) for name in settings}
        os.environ.update(settings)
        try:
            yield domain_id
        finally:
            for name, value in before.items():
                if value is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = value


class UserNodes:
    """Spins a test's own nodes. It takes rclpy's default context, unless that is in use."""

    def __init__(self, domain_id: int) -> None:
        import rclpy
        from rclpy.executors import SingleThreadedExecutor
        from rclpy.signals import SignalHandlerOptions

        self.fault: BaseException | None = None
        own = rclpy.Context() if rclpy.ok() else None
        rclpy.init(
            args=[],
            context=own,
            domain_id=domain_id,
            signal_handler_options=SignalHandlerOptions.NO,
        )
        self.context = own or rclpy.get_default_context()
        self._shut_down = functools.partial(rclpy.try_shutdown, context=own)
        self._executor, self._closing = SingleThreadedExecutor(context=self.context), False
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()

    def add(self, node: Any) -> None:
        from rclpy.parameter import Parameter

        if node.context is not self.context:
            raise BadInputError(
                "this node is on another ROS domain; make it with context=sim.context"
            )
        node.set_parameters([Parameter("use_sim_time", value=True)])
        self._executor.add_node(node)

    def close(self) -> None:
        self._closing = True
        self._executor.create_task(lambda: None)  # A mere wake() does not end spin_once().
        self._thread.join()
        for node in self._executor.get_nodes():
            node.destroy_node()
        self._executor.shutdown()
        self._shut_down()

    def _spin(self) -> None:
        try:
            while not self._closing:
                self._executor.spin_once()
        except BaseException as fault:
            self.fault = fault
