"""Resolves a plan and a ROS configuration to topics, and makes the messages of each frame."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import structs

from ..core.data.config import PeriodicConfig
from ..core.data.contracts import DeviceOutput
from ..core.data.time import period_ns, to_ns
from ..core.frames import FramePolicy, SimulationHostFrame
from ..core.physics.snapshot import Snapshot
from ..core.plan import PlannedDevice, SimulationPlan
from ..errors import BadInputError
from ..files.yaml_document import Document, KeyPath
from ..manifest.parse.validate import convert
from .bridge import BridgeConfig, InputBridge, OutputBridge, OutputBridgeConfig, Qos
from .cdr import Cdr, StampedTransforms, clock_message, tf_message
from .channel import Channel, Message
from .config import BRIDGES, BridgeEntry, default_bridges, parse_ros_config
from .definitions import serialize
from .mounting import Mounting, TfSource
from .namespaces import ros_name, separate_namespaces
from .startup_repeater import StartupRepeater
from .transforms import Transforms, tf_channel, tf_channel_called

CLOCK = Channel("/clock", "rosgraph_msgs/msg/Clock")
_Converter = tuple[Channel, Callable[[Any, DeviceOutput], Any]]
_TOPIC = re.compile(r"(~?/)?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", re.ASCII)


class CommandRoute(NamedTuple):
    """Connects a command topic to a device, through a bridge."""

    device: str
    bridge: InputBridge
    channel: Channel


def full_name(topic: str) -> str:
    """Give the name that a topic has when the node has no namespace and no remapping."""
    return "/" + topic.replace("~", "fibril_simulation").lstrip("/")


def _check_topic(topic: str, key: str) -> None:
    if not _TOPIC.fullmatch(topic):
        raise BadInputError(f'"{topic}" is not a topic name; use letters, digits, "_" and "/"', key)


class Wiring:
    """Makes the bridges of a simulation, assigns their topics, and turns outputs into messages.

    `ingress` lists the command topics, and `latched` the messages that are published once and kept.
    """

    def __init__(
        self,
        plan: SimulationPlan,
        document: Document,
        has_consumer: Callable[[Channel], bool] = lambda channel: True,
        subscribers: Callable[[Channel], int] = lambda channel: 0,
    ) -> None:
        """Resolve the ROS configuration in `document` against the plan.

        `has_consumer` tells whether anything reads a topic, and `subscribers` counts its
        subscribers.
        """
        config = parse_ros_config(document)
        self.config = config
        self.ingress: list[CommandRoute] = []
        self.latched: list[Message] = []
        self.sources: dict[Channel, str] = {}  # The device behind each topic of outputs.
        # Each topic that is costly to make, with its device and the part of a sample it needs.
        self.needs: dict[Channel, tuple[str, str]] = {}
        self._has_consumer = has_consumer
        self._subscribers = subscribers
        self._plan = plan
        self._document = document
        self._episode = 0
        # These channels have had no consumer so far, and their messages may be left unmade.
        self._unwanted = {CLOCK}
        self._recently_checked: set[Channel] = set()
        self._repeaters: dict[Channel, StartupRepeater] = {}
        self._has_defaults = config.default_bridges or (
            config.default_bridges is None and config.bridges is None
        )
        default_topics = {device.id: None for device in plan.devices if self._has_defaults}
        listed_topics = {
            str(entry.config.get("device")): entry.config.get("topic")
            for entry in config.bridges or ()
        }
        self._topics_by_device = default_topics | listed_topics
        self._topic_owners = dict.fromkeys(
            ("/clock", "/diagnostics", "/tf", "/tf_static"), "the node"
        )
        self._tf_converters: dict[tuple[str, str], list[_Converter]] = defaultdict(list)
        self._converters: dict[tuple[str, str], list[_Converter]] = defaultdict(list)
        self._transforms = Transforms(plan, config.publish_tf)
        self._last_tf_ns = -1
        self.namespaces, self.warnings = separate_namespaces(plan, config)
        with document.at():
            self._transforms.add_robots(self.namespaces)
            if config.publish_description:
                self._add_descriptions()
        listed = tuple(self._add(entry, index) for index, entry in enumerate(config.bridges or ()))
        self._add_defaults(listed)
        self._check_controllers()
        resolved = config if config.bridges is None else structs.replace(config, bridges=listed)
        self.resolved = msgspec.to_builtins(resolved)
        self._transforms.finish()
        self.latched += self._transforms.static
        self._unwanted.update(c for c in self._transforms.channels if not c.transient_local)
        self.policy = FramePolicy(config.clock_rate_hz, self._transforms.needs_snapshots)

    @property
    def channels(self) -> list[Channel]:
        """List every channel that is published, except `/clock`."""
        tf = [channel for converters in self._tf_converters.values() for channel, _ in converters]
        latched = [channel for channel, _ in self.latched]
        return list(dict.fromkeys([*tf, *self._transforms.channels, *latched, *self.sources]))

    def takes(self, device: str, part: str) -> bool:
        """Tell whether a topic that has a consumer needs this part of a device's samples."""
        return any(
            self._has_consumer(channel)
            for channel, needs in self.needs.items()
            if needs == (device, part)
        )

    def is_wanted(self, channel: Channel) -> bool:
        """Tell whether to make a channel's messages.

        Some channels are unwanted until they first have a consumer. An answer of False holds until
        `recheck_consumers` is called.
        """
        if channel in self._recently_checked:
            return False
        if channel in self._unwanted:
            if not self._has_consumer(channel):
                self._recently_checked.add(channel)
                return False
            self._unwanted.remove(channel)
        return True

    def recheck_consumers(self) -> None:
        """Let `is_wanted` look for consumers again.

        Call it after taking frames, so that a new subscriber misses no frame made after it came.
        """
        self._recently_checked.clear()

    def frame_messages(self, frame: SimulationHostFrame) -> list[Message]:
        """Make the messages of a frame: first `/clock`, then tf, then the rest."""
        clock = (CLOCK, clock_message(frame.session_time_ns))
        self._episode = frame.episode
        return [clock, *self.messages(frame.outputs, frame.snapshot)]

    def messages(self, outputs: Iterable[DeviceOutput], snapshot: Snapshot | None) -> list[Message]:
        """Make the messages of some outputs and of a snapshot's links, with tf first.

        Each tf topic gets one message, since every message wakes every listener.
        """
        transforms: dict[Channel, list[StampedTransforms]] = {}
        rest = []
        # tf2 warns about a second transform with the same stamp.
        if snapshot and snapshot.time_ns > self._last_tf_ns and self._transforms.needs_snapshots:
            for channel, group in self._transforms.moving(snapshot, self.is_wanted):
                transforms.setdefault(channel, []).append(group)
            self._last_tf_ns = snapshot.time_ns
        for output in outputs:
            address = output.device, output.schema
            for channel, to_message in self._tf_converters.get(address, ()):
                if (message := to_message(output.sample, output)) is not None:
                    transforms.setdefault(channel, []).append(message)
            for channel, to_message in self._converters.get(address, ()):
                if self._unwanted and not self.is_wanted(channel):
                    continue
                if channel in self.needs and not self._has_consumer(channel):
                    continue
                if self._repeaters and not self._is_due(channel, output):
                    continue
                if (message := to_message(output.sample, output)) is not None:
                    rest.append((channel, serialize(message)))
        return [(channel, tf_message(*groups)) for channel, groups in transforms.items()] + rest

    def _is_due(self, channel: Channel, output: DeviceOutput) -> bool:
        """Tell whether to send a message now. Only a channel with a repeater ever waits."""
        repeater = self._repeaters.get(channel)
        time_ns = output.nominal_time_ns
        return not repeater or repeater.is_due(time_ns, self._episode, self._subscribers(channel))

    def _check_controllers(self) -> None:
        for index, manager in enumerate(self.config.controller_managers):
            for number, controller in enumerate(manager.controllers):
                with self._document.at("controller_managers", index, "controllers", number):
                    for name in controller.devices:
                        if self._plan.device(name, "devices").active is None:
                            raise BadInputError(f'give device "{name}" the key active', "devices")

    def _add_descriptions(self) -> None:
        for robot_id, namespace in self.namespaces.items():
            if urdf := self._plan.source.robots[robot_id].urdf:
                topic = f"{namespace}/robot_description".lstrip("/")
                self._reserve_topic(
                    topic, f'robot "{robot_id}"', "give each robot its own namespace"
                )
                channel = Channel(topic, "std_msgs/msg/String", transient_local=True, depth=1)
                self.latched.append((channel, Cdr().string(urdf).done()))

    def _add_defaults(self, listed: Sequence[BridgeEntry]) -> None:
        """Add the default bridges that `listed` leaves out, or warn that they are missing."""
        config = self.config
        served = {(entry.config["device"], BRIDGES.load(entry.type).contract) for entry in listed}
        unserved = [
            entry
            for entry in default_bridges(self._plan)
            if (entry.id, BRIDGES.load(entry.type).contract) not in served
        ]
        if self._has_defaults:
            for entry in unserved:
                self._add(entry, None)
        elif unserved and config.default_bridges is None:
            names = ", ".join(dict.fromkeys(f'"{entry.id}"' for entry in unserved))
            self.warnings.append(
                f"{self._document.name} lists no bridge for {names}, so they have no topics; set "
                "default_bridges: true to give them the default ones, or false if that is meant"
            )

    def _add(self, entry: BridgeEntry, index: int | None) -> BridgeEntry:
        """Make a bridge and its topics, and give its entry with the configuration as parsed.

        `index` is the position of a listed bridge, and None for a default one. A default bridge
        gives way in a conflict, and never fails a run.
        """
        document = self._document
        is_listed = index is not None
        path: KeyPath = () if index is None else ("bridges", index)
        with document.at(*path):
            kind = BRIDGES.load(entry.type)
        if is_listed:
            path += ("config",)
        given = convert(document, path, entry.config, kind.config_type)
        with document.at(*path):
            device = self._plan.device(given.device, "device")
            if kind.contract not in (*device.kind.inputs, *device.kind.outputs):
                raise BadInputError(
                    f'"{device.id}" is a {device.type_name}, which {entry.type} cannot serve',
                    "device",
                )
            namespace = self.namespaces.get(device.robot or "", "")
            config = self._with_defaults(kind, device, given)
            template = kind.default_topic or "{id}"
            topic = config.topic or template.replace("{id}", ros_name(device.id))
            _check_topic(topic, "topic")
            if namespace and topic[0] not in "/~":
                topic = f"{namespace}/{topic}"
            if not is_listed and kind.default_topic:
                topic = self._unused_topic(topic, device)
            config = structs.replace(config, topic=topic)
            if issubclass(kind, InputBridge):
                self._add_input(entry, device, kind(config, device.config))
            elif issubclass(kind, OutputBridge):
                mounting = kind.mounting_type(self._plan, device)
                config = self._mount(mounting, config, namespace, is_listed)
                bridge = kind(config, device.config)
                self._add_output(entry, device, bridge)
                for source in mounting.tf_sources(config):
                    self._add_transform(source, bridge, namespace)
        return structs.replace(entry, config=msgspec.to_builtins(given))

    def _with_defaults(self, kind: type, device: PlannedDevice, given: Any) -> Any:
        if not issubclass(kind, OutputBridge):
            return given
        defaults = kind.mounting_type(self._plan, device).defaults(given, self._topics_by_device)
        filled = {key: getattr(given, key) or default for key, default in defaults.items()}
        return structs.replace(given, **filled)

    def _unused_topic(self, topic: str, device: PlannedDevice) -> str:
        """Give the topic, with the device's name put before it until no other owner has it."""
        namespace = self.namespaces.get(device.robot or "", "")
        free = topic
        rest = topic.removeprefix(namespace).lstrip("/~")
        while full_name(free) in self._topic_owners:
            rest = f"{ros_name(device.id)}/{rest}"
            free = f"{namespace}/{rest}" if namespace else rest
        if free != topic:
            owner = self._topic_owners[full_name(topic)]
            self.warnings.append(
                f'{owner} has {full_name(topic)}, so device "{device.id}" '
                f"gets {full_name(free)}; to choose, list its bridge in the ROS configuration"
            )
        return free

    def _mount(self, mounting: Mounting, config: Any, namespace: str, is_listed: bool) -> Any:
        """Add a bridge's frames to tf, and give its configuration with their names filled in.

        If the frames of a default bridge conflict with others, it is left out of tf with a warning.
        """
        try:
            return structs.replace(config, **self._transforms.add(mounting, config, namespace))
        except BadInputError as error:
            if is_listed:
                raise
            self.warnings.append(f'device "{mounting.device.id}" is left out of tf, since {error}')
        return self._mount(mounting, structs.replace(config, publish_tf=False), namespace, True)

    def _add_input(self, entry: BridgeEntry, device: PlannedDevice, bridge: InputBridge) -> None:
        in_lockstep = any(step.wait_for == device.id for step in self._plan.runtime.lockstep)
        channel = self._reserve_channel(
            entry, bridge.config, bridge.message_types[0], bridge.is_reliable
        )
        channel = channel._replace(reliable=channel.reliable or in_lockstep)
        self.ingress.append(CommandRoute(device.id, bridge, channel))
        kind = bridge.answer
        if kind and kind.contract in device.kind.outputs:
            topic = f"{channel.topic}/{kind.default_topic}"
            qos = Qos(durability="transient_local", depth=100)
            answer = kind(OutputBridgeConfig(device=device.id, topic=topic, qos=qos), device.config)
            self._add_output(entry, device, answer)

    def _add_transform(self, source: TfSource, bridge: OutputBridge, namespace: str) -> None:
        channel = tf_channel(namespace)
        if topic := source.topic:
            _check_topic(topic, "topic")
            if topic[0] not in "/~" and topic != bridge.config.topic:  # That has its namespace.
                topic = f"{namespace}/{topic}"
            channel = tf_channel_called(full_name(topic))

        def to_message(sample: Any, output: DeviceOutput) -> StampedTransforms | None:
            transforms = source.transforms(output)
            if transforms and self.is_wanted(channel):
                return bridge.stamp_ns(output), transforms
            return None

        self._unwanted.add(channel)
        self._tf_converters[source.device, source.schema].append((channel, to_message))

    def _add_output(self, entry: BridgeEntry, device: PlannedDevice, bridge: OutputBridge) -> None:
        for stream in bridge.streams():
            config = bridge.config
            if stream.topic:
                _check_topic(stream.topic, "topics")
                namespace = self.namespaces.get(device.robot or "", "")
                prefix = namespace if stream.is_greeting else config.topic
                needs_prefix = prefix and stream.topic[0] not in "/~"
                topic = f"{prefix}/{stream.topic}" if needs_prefix else stream.topic
                config = structs.replace(config, topic=topic)
            if stream.is_latched:
                config = structs.replace(config, qos=Qos(durability="transient_local", depth=1))
            channel = self._reserve_channel(entry, config, stream.message_type, True)
            self.sources[channel] = device.id
            if stream.is_greeting:
                self._repeaters[channel] = StartupRepeater()
            elif bridge.has_no_memory:
                self._unwanted.add(channel)
            if stream.needs:
                self.needs[channel] = device.id, stream.needs
            self._converters[device.id, bridge.contract.schema].append((channel, stream.convert))
        grid_s = bridge.config.header_stamp_quantization_s or 0
        sensor = device.config
        if isinstance(sensor, PeriodicConfig) and to_ns(grid_s) > period_ns(sensor.rate_hz):
            self.warnings.append(
                f'bridge "{entry.id}": header_stamp_quantization_s, {grid_s:g} s, is longer than '
                "the sensor's period, so stamps will repeat"
            )

    def _reserve_channel(
        self, entry: BridgeEntry, config: BridgeConfig, kind: str, reliable: bool
    ) -> Channel:
        """Reserve a bridge's topic and give its channel. The QoS may override `reliable`."""
        topic = str(config.topic)
        qos = config.qos
        prefix = ros_name(config.device)
        fix = (
            "give each robot its own namespace, or this bridge another topic in the ROS "
            "configuration, "
            f"as in: bridges: [{{id: {entry.id}, type: {entry.type}, "
            f"config: {{device: {config.device}, topic: {prefix}/{topic.lstrip('/~')}}}}}, ...]"
        )
        self._reserve_topic(topic, f'bridge "{entry.id}"', fix)
        if qos.reliability is not None:
            reliable = qos.reliability == "reliable"
        return Channel(topic, kind, reliable, qos.durability == "transient_local", qos.depth)

    def _reserve_topic(self, topic: str, owner: str, fix: str) -> None:
        """Record a topic's owner. If it has one already, raise an error that suggests `fix`."""
        name = full_name(topic)
        if name in self._topic_owners:
            raise BadInputError(f"{self._topic_owners[name]} and {owner} both use {name}; {fix}")
        self._topic_owners[name] = owner
