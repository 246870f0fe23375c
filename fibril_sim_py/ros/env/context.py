"""Makes an rclpy node in a context of its own, which leaves the handling of signals to us."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ...errors import BadInputError

if TYPE_CHECKING:
    from rclpy.node import Node

NO_ROS = (
    "ROS 2 is not available here. Source your ROS install; or, without one, install this package "
    "with its ros extra, as `make demo` does"
)


@contextlib.contextmanager
def private_node(
    name: str, arguments: Sequence[str], domain_id: int | None = None, **options: bool
) -> Iterator["Node"]:
    """Start ROS in a new context and yield a node in it. Both are shut down on exit."""
    try:
        import rclpy
        from rclpy.signals import SignalHandlerOptions
    except ImportError as error:
        raise BadInputError(f"{NO_ROS} ({error})") from None
    context = rclpy.Context()
    try:
        try:
            rclpy.init(
                args=list(arguments),
                context=context,
                domain_id=domain_id,
                signal_handler_options=SignalHandlerOptions.NO,
            )
            node = rclpy.create_node(name, context=context, **options)
        except RuntimeError as error:
            raise BadInputError(
                f"ROS could not start: {str(error).partition(', at ')[0]}"
            ) from None
        try:
            yield node
        finally:
            node.destroy_node()
    finally:
        context.try_shutdown()


@contextlib.contextmanager
def spinning(node: "Node") -> Iterator[None]:
    """Run a node's callbacks in a thread of their own."""
    from rclpy.executors import SingleThreadedExecutor

    def spin() -> None:
        while not ends.is_set():
            executor.spin_once(0.2)

    executor = SingleThreadedExecutor(context=node.context)
    executor.add_node(node)
    ends = threading.Event()
    thread = threading.Thread(target=spin, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ends.set()
        thread.join()
