"""Waits until the controllers of `runtime.lockstep` are connected, before time may run."""

from collections.abc import Sequence

from rclpy.node import Node

from ..core.plan import Lockstep
from ..errors import BadInputError
from ..messages.wiring import Wiring
from ..runtime.host import HostThread
from .discovery import DiscoveryProbe
from .topics.publishers import Publishers
from .topics.subscriptions import CommandSubscription


class LockstepPeers:
    """Checks that each lockstep device has a peer: a node on its topic, or a driver over IPC.

    `subscriptions` pairs each command subscription with the id of its device.
    """

    def __init__(
        self,
        entries: Sequence[Lockstep],
        node: Node,
        host: HostThread,
        wiring: Wiring,
        publishers: Publishers,
        subscriptions: Sequence[tuple[str, CommandSubscription]],
    ) -> None:
        self._entries = entries
        self._node = node
        self._server = host.server
        self._sources = wiring.sources
        self._publishers = publishers
        self._subscriptions = subscriptions
        self._probe: DiscoveryProbe | None = None
        bridged = {*wiring.sources.values(), *(device for device, _ in subscriptions)}
        for entry in entries:
            unbridged = {entry.after, entry.wait_for} - bridged
            if unbridged and not host.server:
                raise BadInputError(
                    f'runtime.lockstep: device "{min(unbridged)}" has no bridge; add one'
                )
            node.get_logger().info(
                f'lockstep: waiting for a controller that reads "{entry.after}" and '
                f'answers "{entry.wait_for}"'
            )

    def are_ready(self) -> bool:
        """Tell whether each topic has a peer, and each peer knows our end of it."""
        if not self._entries:
            return True
        if not all(
            self._has_reader(e.after) and self._has_sender(e.wait_for) for e in self._entries
        ):
            self._close_probe()
            return False
        self._probe = self._probe or DiscoveryProbe(self._node, self._topics())
        is_done = self._probe.is_done()
        if is_done:
            self._close_probe()
        return is_done

    def _has_reader(self, device: str) -> bool:
        if self._server and self._server.has_peer(device, False):
            return True
        channels = [channel for channel, name in self._sources.items() if name == device]
        return any(map(self._publishers.subscribers, channels))

    def _has_sender(self, device: str) -> bool:
        if self._server and self._server.has_peer(device, True):
            return True
        return any(s.has_peer() for name, s in self._subscriptions if name == device)

    def _topics(self) -> list[str]:
        """List the resolved topics of the lockstep devices."""
        devices = {device for e in self._entries for device in (e.after, e.wait_for)}
        sent = [channel.topic for channel, name in self._sources.items() if name in devices]
        received = [s.topic for name, s in self._subscriptions if name in devices]
        return [*map(self._node.resolve_topic_name, sent), *received]

    def _close_probe(self) -> None:
        if self._probe:
            self._probe.close()
        self._probe = None
