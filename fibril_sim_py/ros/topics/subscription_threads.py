"""Serves the node's subscriptions, at a cost for each message that does not grow with the topics.

rclpy's executor builds a wait set of everything on the node, twice for each message. Its
`EventsExecutor` does not, but takes over SIGINT and queues an event for each message of a flood.
"""

import contextlib
import threading
from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.subscription import Subscription

_TOPICS_FOR_A_THREAD = 16  # DDS visits all that a thread waits for, each time that it wakes.
_OnFault = Callable[[BaseException], None]


class _NotForTheExecutor(ReentrantCallbackGroup):  # type: ignore[misc]
    def can_execute(self, entity: Any) -> bool:
        return False


class _Waiter:
    """Waits for a few subscriptions on one thread, and gives each that has a message to `serve`."""

    def __init__(
        self, node: Node, serve: Callable[[Subscription], None], on_fault: _OnFault
    ) -> None:
        self.subscriptions: tuple[Subscription, ...] = ()
        self.thread = threading.Thread(target=self._run, name="fibril_sim_topics", daemon=True)
        self._context = node.context
        self._serve = serve
        self._on_fault = on_fault
        self._wake = rclpy_implementation.GuardCondition(node.context.handle)
        self._in_use: tuple[Subscription, ...] = ()
        self._released = threading.Condition()
        self._is_closed = False

    def add(self, subscription: Subscription) -> None:
        with self._released:
            self.subscriptions += (subscription,)
        self._wake.trigger_guard_condition()

    def remove(self, subscription: Subscription) -> None:
        with self._released:
            self.subscriptions = tuple(s for s in self.subscriptions if s is not subscription)
            self._wake.trigger_guard_condition()
            self._released.wait_for(lambda: subscription not in self._in_use)

    def close(self) -> None:
        self._is_closed = True
        self._wake.trigger_guard_condition()
        if self.thread.ident:
            self.thread.join()
        self._wake.destroy_when_not_in_use()

    def _run(self) -> None:
        while not self._is_closed:
            with self._released:
                self._in_use = self.subscriptions
            try:
                self._serve_until_changed()
            except BaseException as fault:
                self._on_fault(fault)
                return
            finally:
                with self._released:
                    self._in_use = ()
                    self._released.notify_all()

    def _serve_until_changed(self) -> None:
        handles = [subscription.handle for subscription in self._in_use]
        by_pointer = {s.handle.pointer: s for s in self._in_use}
        wait_set = rclpy_implementation.WaitSet(len(handles), 1, 0, 0, 0, 0, self._context.handle)
        with contextlib.ExitStack() as in_use:
            for handle in handles:
                in_use.enter_context(handle)
            in_use.callback(wait_set.destroy_when_not_in_use)
            while self._in_use is self.subscriptions and not self._is_closed:
                wait_set.clear_entities()
                wait_set.add_guard_condition(self._wake)
                for handle in handles:
                    wait_set.add_subscription(handle)
                wait_set.wait(-1)
                for pointer in wait_set.get_ready_entities("subscription"):
                    self._serve(by_pointer[pointer])


class SubscriptionThreads:
    """Calls the callbacks of subscriptions one at a time, each with a message and its info.

    A subscription must be made in `group`. `on_fault` takes what a callback or a wait has raised.
    """

    def __init__(self, node: Node, on_fault: _OnFault) -> None:
        self.group = _NotForTheExecutor()
        self._node = node
        self._on_fault = on_fault
        self._waiters: list[_Waiter] = []
        self._changing = threading.Lock()
        self._calling = threading.Lock()
        self._is_started = False

    def add(self, subscription: Subscription) -> None:
        with self._changing:
            if not self._waiters or len(self._waiters[-1].subscriptions) >= _TOPICS_FOR_A_THREAD:
                self._waiters.append(_Waiter(self._node, self._serve, self._on_fault))
                if self._is_started:
                    self._waiters[-1].thread.start()
            self._waiters[-1].add(subscription)

    def remove(self, subscription: Subscription) -> None:
        """Return once no thread uses a subscription. No callback may call this."""
        for waiter in tuple(self._waiters):
            if subscription in waiter.subscriptions:
                waiter.remove(subscription)

    def start(self) -> None:
        with self._changing:
            self._is_started = True
            for waiter in self._waiters:
                waiter.thread.start()

    def close(self) -> None:
        while self._waiters:
            self._waiters.pop().close()

    def _serve(self, subscription: Subscription) -> None:
        with self._calling:
            if taken := subscription.handle.take_message(subscription.msg_type, subscription.raw):
                subscription.callback(*taken)
