"""Subscribes to the topics that expectations read, and to those that show the stack's side.

It does so whether or not there is a trace, since the stack can see its subscribers.
"""

import fnmatch
from collections.abc import Callable
from typing import Any, NamedTuple

from ..core.data.stack_records import TF_TYPE, Discovery, HeardMessage, HeardTopic
from ..errors import BadInputError
from ..messages.channel import Channel
from ..messages.definitions import definition
from ..messages.interfaces import interface_class
from ..recording.thinning import THINNED_TYPES
from ..ros.supervision import NodeParts
from ..ros.topics.graph_monitor import owner
from ..ros.topics.publishers import qos_profile

MAX_TOPICS = 500  # Those that an expectation reads are heard beyond this.
_USUAL_TYPES = {TF_TYPE, "action_msgs/msg/GoalStatusArray", *THINNED_TYPES}
_DEPTH = 1000


class _Subscribed(NamedTuple):
    """Holds a subscription, and the channel that has its QoS."""

    channel: Channel
    subscription: Any


class TopicListener:
    """Follows the graph. Call `watch` now and then; `report` takes each record, from any thread.

    Without `records_usual_topics`, it takes only the topics that the manifest names.
    """

    def __init__(
        self,
        parts: NodeParts,
        report: Callable[[Discovery | HeardMessage], None],
        records_usual_topics: bool,
    ) -> None:
        self._parts = parts
        self._node = parts.node
        self._session = parts.host.session
        self._report = report
        self._records_usual_topics = records_usual_topics
        self._read = self._session.plan.topics
        self._publisher_counts: dict[str, int] = {}
        self._subscribed: dict[str, _Subscribed] = {}
        self._of_the_stack: set[str] = set()  # These topics have a publisher that is not ours.
        self._commands: dict[Channel, HeardTopic | None] = {}

    def watch(self) -> None:
        """Look at each topic whose publishers have changed."""
        reasons = {}
        for name, _ in self._node.get_topic_names_and_types():
            count = self._node.count_publishers(name)
            if count != self._publisher_counts.get(name, 0):
                self._publisher_counts[name] = count
                if ends := self._node.get_publishers_info_by_topic(name):
                    reasons[name] = self._follow(name, ends)
        if reasons:
            heard = tuple(name for name, reason in reasons.items() if not reason)
            unheard = {name: reason for name, reason in reasons.items() if reason}
            self._report(Discovery(self._session.steps, heard, unheard))

    def note_command(self, channel: Channel, data: bytes) -> None:
        """Take a message of a command topic. A second subscription would pin that topic's type."""
        if channel not in self._commands:
            name = self._node.resolve_topic_name(channel.topic)
            is_read = name in self._read
            topic = HeardTopic(name, channel.type, *definition(channel.type)) if is_read else None
            self._commands[channel] = topic
        if topic := self._commands[channel]:
            self._report(HeardMessage(self._session.steps, topic, data, is_ours=True))

    def _follow(self, name: str, ends: list[Any]) -> str:
        """Subscribe to a topic if it is wanted, or else say why it is not heard."""
        if name in self._parts.command_topics():
            return ""
        theirs = [end for end in ends if owner(end) != self._node.get_fully_qualified_name()]
        if theirs:
            self._of_the_stack.add(name)
        old = self._subscribed.get(name)
        type_name = old.channel.type if old else (theirs or ends)[0].topic_type
        if not (old or self._is_wanted(name, type_name, bool(theirs))):
            return f"the trace does not hold {name}; add it to record, and run again"
        # The weakest publisher decides the QoS, so that all of them are heard.
        channel = Channel(
            name,
            type_name,
            all(end.qos_profile.reliability.name == "RELIABLE" for end in ends),
            all(end.qos_profile.durability.name == "TRANSIENT_LOCAL" for end in ends),
            _DEPTH,
        )
        if old:
            channel = channel._replace(
                reliable=channel.reliable and old.channel.reliable,
                transient_local=channel.transient_local and old.channel.transient_local,
            )
        if not old or channel != old.channel:
            try:
                self._subscribed[name] = _Subscribed(channel, self._subscribe(channel))
            except BadInputError as error:
                return f"{name} cannot be heard: {error}"
            if old:
                self._parts.graph.destroy(old.subscription)
        return ""

    def _is_wanted(self, name: str, type_name: str, is_theirs: bool) -> bool:
        if name in self._read:
            return True
        if len(self._subscribed) >= MAX_TOPICS:
            return False
        if any(fnmatch.fnmatchcase(name, p) for p in self._session.plan.recorded_topics):
            return True
        is_usual = type_name in _USUAL_TYPES or name.endswith("/robot_description")
        # Our own static transforms cost nothing, and a later `localized` needs them.
        return (
            self._records_usual_topics and is_usual and (is_theirs or name.endswith("/tf_static"))
        )

    def _subscribe(self, channel: Channel) -> Any:
        name = channel.topic
        kind = interface_class(channel.type, "msg")
        topic = HeardTopic(name, channel.type, *definition(channel.type), channel.transient_local)
        publishers = self._parts.publishers

        def on_message(data: bytes, _: object) -> None:
            is_ours = publishers.has_sent(name, data, is_alone=name not in self._of_the_stack)
            self._report(HeardMessage(self._session.steps, topic, data, is_ours))

        qos = qos_profile(channel)
        return self._parts.graph.subscription(kind, name, on_message, qos, raw=True)
