from .recorder import TraceRecorder as TraceRecorder
from .replayer import ReplayResult as ReplayResult
from .replayer import replay as replay
