"""Hears from the preloaded library which nodes a command has started, and how they ended."""

import contextlib
import dataclasses
import os
import selectors
import socket
import struct

_MAX_PACKET_BYTES = 1024
_CREDENTIALS = struct.Struct("iII")  # A process id, a user id and a group id.
_TOOLS = ("_", "launch_ros_")


def is_a_tool(node_name: str) -> bool:
    """Tell the nodes of `ros2 launch`, `ros2 topic` and the like from those of the stack."""
    return node_name.rpartition("/")[2].startswith(_TOOLS)


@dataclasses.dataclass
class NodeProcess:
    """Describes a process that has made nodes, or a script's background `job` that has failed.

    If it has ended with no `status`, a signal killed it.
    """

    pid: int
    names: list[str] = dataclasses.field(default_factory=list)
    job: str = ""
    status: int | None = None
    has_ended: bool = False

    @property
    def death(self) -> str:
        """Say how it died. This is empty if it lives, has ended well, or is only a tool."""
        if not (self.names or self.job) or self.status == 0 or not (self.status or self.has_ended):
            return ""
        how = f"ended with status {self.status}" if self.status else "was killed by a signal"
        return f"node {self.names[0]} {how}" if self.names else f"{self.job} {how}"


class NodeReports:
    """Listens for the processes that have `mark` in their environment. Not thread-safe."""

    def __init__(self, mark: str) -> None:
        self.processes: list[NodeProcess] = []
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._listener.bind(f"\0fibril_sim_{mark}")
        self._listener.listen(socket.SOMAXCONN)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)
        self._connections: dict[int, socket.socket] = {}

    def read(self) -> None:
        """Take all that has been reported so far."""
        while ready := self._selector.select(0):
            for key, _ in ready:
                if key.fileobj is self._listener:
                    self._accept()
                else:
                    self._receive(self._connections[key.fd], key.data)

    def close(self) -> None:
        for connection in (self._listener, *self._connections.values()):
            connection.close()
        self._selector.close()

    def _accept(self) -> None:
        connection, _ = self._listener.accept()
        peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        pid, user, _ = _CREDENTIALS.unpack(peer)
        if os.geteuid() not in (user, 0):
            return connection.close()
        process = NodeProcess(pid)
        self.processes.append(process)
        self._connections[connection.fileno()] = connection
        self._selector.register(connection, selectors.EVENT_READ, process)

    def _receive(self, connection: socket.socket, process: NodeProcess) -> None:
        packet = b""
        with contextlib.suppress(ConnectionError):
            packet = connection.recv(_MAX_PACKET_BYTES)
        kind, _, value = packet.decode(errors="replace").partition(" ")
        if kind == "node" and not is_a_tool(value):
            process.names.append(value)
        elif kind == "job":
            process.job = value.replace("\0", " ").strip()
        elif kind == "exit" and value.isdecimal():
            process.status = int(value)
        elif not packet:
            process.has_ended = True
            self._selector.unregister(connection)
            self._connections.pop(connection.fileno()).close()
