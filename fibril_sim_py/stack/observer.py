"""Gives the session and the recorder what the stack says, and sends it the mission."""

from ..core.data.stack_records import Log, StackRecord
from ..messages.channel import Channel
from ..ros.supervision import NodeParts, Supervisor
from .log_capture import LogCapture
from .mission.runner import MissionRunner
from .topic_listener import TopicListener


class StackObserver(Supervisor):
    """Listens to nodes that somebody else has started. See `TopicListener` for the option."""

    def __init__(self, parts: NodeParts, records_usual_topics: bool = False) -> None:
        self._session = parts.host.session
        self._recorder = parts.recorder
        self._show = parts.show_heard
        records_usual_topics |= bool(self._show)
        plan = self._session.plan
        self._is_read = plan.reads_stack
        self._mission = MissionRunner(parts, self._report) if plan.mission else None
        self._logs = LogCapture(parts.graph, self._note_log)
        is_listening = records_usual_topics or self._is_read or plan.recorded_topics
        self._topics = (
            TopicListener(parts, self._report, records_usual_topics) if is_listening else None
        )

    def watch(self) -> None:
        if self._topics:
            self._topics.watch()
        if self._mission:
            self._mission.watch()

    def note_command(self, channel: Channel, data: bytes) -> None:
        if self._topics:
            self._topics.note_command(channel, data)

    def _note_log(self, level: str, name: str, text: str) -> None:
        self._report(Log(self._session.steps, level, name, text))

    def _report(self, record: StackRecord) -> None:
        """Pass a record on. While a trace is played, its own records are the ones that count."""
        if not self._session.is_replaying:
            if self._is_read:
                self._session.stack.put(record)
            self._recorder.note_heard(record)
            if self._show:
                self._show(record)
