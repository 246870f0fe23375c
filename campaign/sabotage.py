"""What is broken inside the simulator's own process: its renderer, or by request our own code."""

import itertools
from collections.abc import Callable
from typing import Any

from fibril_sim_py.core.step.mailbox import Mailbox
from fibril_sim_py.core.trace_records import TraceLog
from fibril_sim_py.core.transport import DeliveryQueue
from fibril_sim_py.devices.sensors.camera.renderer import Renderer
from fibril_sim_py.runtime.frame_queue import FrameQueue
from fibril_sim_py.trace import tap

DEAD_RENDERER = "the renderer was killed"


def _on_call(owner: type, name: str, number: int, instead: Callable[..., Any]) -> None:
    whole, calls = getattr(owner, name), itertools.count(1)

    def method(*given: Any) -> Any:
        return (instead if next(calls) == number else whole)(*given)

    setattr(owner, name, method)


def kill_the_renderer(at_ns: int) -> None:
    """It stays dead, since a reset may drop the first picture that fails."""

    def die(*_: Any) -> None:
        Renderer.render = die  # type: ignore[method-assign, assignment]
        raise RuntimeError(DEAD_RENDERER)

    _on_call(Renderer, "render", 1 + at_ns // 400_000_000, die)


def _hoard_digests() -> None:
    tap._PERIOD_NS, tap._PERIOD_WALL_S = 10**12, 1000.0
    whole = tap.TraceTap.take
    tap.TraceTap.take = lambda self, at_once: whole(self, False)  # type: ignore[method-assign]


def _lose_frames() -> None:
    whole = FrameQueue.put
    FrameQueue.put = lambda self, frame: (  # type: ignore[method-assign]
        None if frame.outputs and 2e8 < frame.session_time_ns < 4e8 else whole(self, frame)
    )


# Bugs that the campaign must notice. Each is met by another of its checks.
PLANTS: dict[str, Callable[[], None]] = {
    "unrecorded-input": lambda: _on_call(TraceLog, "note_inputs", 1, lambda *_: None),
    "late-digests": _hoard_digests,
    "lost-frames": _lose_frames,
    "lost-command": lambda: _on_call(Mailbox, "put", 1, lambda *_: None),
    "lost-sample": lambda: _on_call(DeliveryQueue, "add", 3, lambda *_: None),
    "machine-clock": lambda: None,  # With --stack, its runs are made outside virtual time.
}
