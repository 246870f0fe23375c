"""Defines the iceoryx2 services of one server, and the packets that go through them."""

import contextlib
import ctypes
import threading
from collections.abc import Iterator

from msgspec import Raw, Struct

from ..core.data.samples import CAMERA, LIDAR_3D
from ..errors import BadInputError
from .directory import Address

try:
    import iceoryx2 as iox
except ModuleNotFoundError:
    raise BadInputError("IPC needs the ipc extra: pip install iceoryx2==0.10.0") from None

MAX_CONNECTIONS = 32
MAX_RECEIVERS = 8  # This is the limit for each output.
OUTPUT_BUFFER = 256
LARGE_OUTPUT_BUFFER = 4
_LARGE_SCHEMAS = (CAMERA.schema, LIDAR_3D.schema)
INPUT_BUFFER = 1024
_Service = tuple[iox.PortFactoryPublishSubscribe, iox.PortFactoryEvent]


class OutputPacket(Struct, frozen=True, array_like=True):
    """Carries one output. Its `number` counts up, so that a client can tell what it has missed."""

    number: int
    nominal_time_ns: int
    acquisition_time_ns: int
    delivery_time_ns: int
    payload: Raw


class InputPacket(Struct, frozen=True, array_like=True):
    """Carries one input. `port` is an index into the descriptor's inputs."""

    port: int
    payload: Raw


class Services:
    """Opens the services of one server. Both sides use the same names and the same sizes."""

    def __init__(self, address: Address, session: str) -> None:
        iox.set_log_level_from_env_or(iox.LogLevel.Fatal)
        config = iox.config.default()
        config.global_cfg.root_path = iox.Path.new(str(address.root(session)))
        config.global_cfg.prefix = iox.FileName.new(address.prefix(session))
        builder = iox.NodeBuilder.new().config(config)
        builder = builder.signal_handling_mode(iox.SignalHandlingMode.Disabled)
        self.node = builder.create(iox.ServiceType.Ipc)

    def output(self, index: int, schema: str) -> _Service:
        """Open the service of one output.

        A full buffer loses its oldest output, so that a slow client never slows the host.
        """
        buffer = LARGE_OUTPUT_BUFFER if schema in _LARGE_SCHEMAS else OUTPUT_BUFFER
        return self._data_and_event(f"output/{index}", 1, MAX_RECEIVERS, buffer, overflow=True)

    def inputs(self) -> _Service:
        """Open the service that all inputs share.

        A full buffer refuses the newest input, and its sender knows.
        """
        return self._data_and_event("inputs", MAX_CONNECTIONS, 1, INPUT_BUFFER, overflow=False)

    def presence(self, index: int) -> iox.PortFactoryEvent:
        """Open an event that carries nothing. Its notifiers show that an input has senders."""
        return self._event(f"sender/{index}", MAX_CONNECTIONS, 1)

    def _data_and_event(
        self, name: str, writers: int, readers: int, buffer: int, overflow: bool
    ) -> _Service:
        builder = self.node.service_builder(iox.ServiceName.new(name))
        data = builder.publish_subscribe(iox.Slice[ctypes.c_uint8])
        data = data.max_publishers(writers).max_subscribers(readers).max_nodes(MAX_CONNECTIONS + 1)
        data = data.subscriber_max_buffer_size(buffer).enable_safe_overflow(overflow)
        return data.history_size(0).open_or_create(), self._event(name, writers, readers)

    def _event(self, name: str, writers: int, readers: int) -> iox.PortFactoryEvent:
        event = self.node.service_builder(iox.ServiceName.new(name)).event()
        event = event.max_notifiers(writers).max_listeners(readers).max_nodes(MAX_CONNECTIONS + 1)
        return event.open_or_create()


class Writer:
    """Publishes bytes on a service, and wakes its readers."""

    def __init__(self, data: iox.PortFactoryPublishSubscribe, event: iox.PortFactoryEvent) -> None:
        builder = data.publisher_builder().initial_max_slice_len(512)
        builder = builder.allocation_strategy(iox.AllocationStrategy.PowerOfTwo)
        self._publisher = builder.backpressure_strategy(
            iox.BackpressureStrategy.DiscardData
        ).create()
        self._notifier = event.notifier_builder().create()
        self.notify = self._notifier.notify

    def write(self, data: bytes) -> bool:
        """Publish the bytes, and tell whether anyone got them."""
        sample = self._publisher.loan_slice_uninit(len(data))
        ctypes.memmove(sample.payload_ptr, data, len(data))
        receivers = sample.assume_init().send()
        self.notify()
        return bool(receivers)

    def close(self) -> None:
        self._publisher.delete()
        self._notifier.delete()


class Reader:
    """Receives bytes from a service.

    It holds a lock around each use, because iceoryx2 aborts the process if a port is used after, or
    during, its deletion.
    """

    def __init__(self, data: iox.PortFactoryPublishSubscribe, event: iox.PortFactoryEvent) -> None:
        self._listener = event.listener_builder().create()
        self._subscriber = data.subscriber_builder().create()
        self._lock = threading.Lock()
        self._closed = False

    def read(self) -> bytes | None:
        with self._using():
            if (sample := self._subscriber.receive()) is None:
                return None
            data = ctypes.string_at(sample.payload_ptr, sample.payload().len())
            sample.delete()
            return data

    def wait(self, timeout_s: float) -> None:
        """Sleep in the kernel, without the GIL, until a writer notifies or the time is up."""
        with self._using(), contextlib.suppress(iox.ListenerWaitError):  # A signal interrupts it.
            self._listener.timed_wait(iox.Duration.from_secs_f64(timeout_s))

    def close(self) -> None:
        self._closed = True
        with self._lock:
            self._subscriber.delete()
            self._listener.delete()

    @contextlib.contextmanager
    def _using(self) -> Iterator[None]:
        with self._lock:
            if self._closed:
                raise ConnectionError("the connection is closed")
            yield
