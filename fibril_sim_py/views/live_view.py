"""Shows a run while it goes on. Another process draws it, so that cannot disturb the run.

Nothing here has a thread, and no step waits for a slow display. In virtual time it all happens
with the world held, so the stack runs the same whatever the display does.
"""

import contextlib
import fcntl
import importlib.util
import math
import os
import select
import subprocess
import sys
from collections import deque
from collections.abc import Callable
from typing import Protocol

import msgspec
import mujoco
from msgspec import structs

from ..core.data.contracts import DeviceOutput
from ..core.data.samples import TwistCommand
from ..core.data.stack_records import TF_TYPE, HeardMessage, StackRecord
from ..core.data.time import NS_PER_S, to_ns
from ..core.frames import Displays, SimulationHostFrame
from ..core.physics.snapshot import Snapshot
from ..core.plugin.model_builder import mount_name
from ..core.session import Session
from ..errors import BadInputError, InputRefusedError, SimulationError
from ..machine_time import machine_time_s, world_held
from ..subprocesses import python_command
from . import live_messages as messages
from .beliefs import SHOWN_TYPES
from .camera_pictures import CameraPictures, as_jpeg
from .landmarks import landmarks_of
from .scans import local_hits, shown_lidars
from .wording import rounded

MAX_HITS = 5000
MAX_WAITING_TF = 2000
_MAX_VERDICTS = 20
_PERIOD_S = 1 / 30
_PICTURE_GAP_NS = 200_000_000
_PIPE_BYTES = 1 << 20
_CLOSING_S = 1.0


class Host(Protocol):
    """Pauses, steps and resets a run that has a thread of its own."""

    @property
    def paused(self) -> bool: ...

    def pause(self) -> None: ...

    def play(self) -> None: ...

    def reset(self) -> None: ...

    def begin_steps(self, count: int) -> object: ...


def check_web() -> None:
    if importlib.util.find_spec("viser") is None:
        raise BadInputError("the browser's view needs the web extra: pip install 'viser~=1.1.1'")


def _check_viewer() -> None:
    if importlib.util.find_spec("glfw") is None:
        raise BadInputError("the viewer needs the viewer extra: pip install mujoco")
    if not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise BadInputError(
            "the viewer needs a display, and DISPLAY is not set. Connect with ssh -X, or use --web"
        )


def open_views(
    displays: Displays,
    session: Session,
    stack: contextlib.ExitStack,
    is_stopped: Callable[[], bool],
    host: Host | None = None,
    may_change: bool = False,
) -> list["LiveView"]:
    """Start the displays, and print a browser's address. They close with `stack`."""
    modules = []
    if displays.viewer:
        _check_viewer()
        modules.append("viewer_window")
    if displays.web:
        check_web()
        modules.append("web.live_page")
    views = (LiveView(module, session, is_stopped, host, may_change) for module in modules)
    return [stack.enter_context(contextlib.closing(view)) for view in views]


class LiveView:
    """Starts a display's process, sends it the latest frame, and does what it asks.

    With no `host`, a pause holds the caller of `show`, for as long as somebody looks.
    """

    def __init__(
        self,
        module: str,
        session: Session,
        is_stopped: Callable[[], bool],
        host: Host | None,
        may_change: bool,
    ) -> None:
        plan = session.plan
        self._session = session
        self._is_stopped = is_stopped
        self._host = host
        self._may_change = may_change
        self._lidars = shown_lidars(plan)
        self._cameras = CameraPictures(plan, _PICTURE_GAP_NS)
        self._snapshot = session.snapshot()
        self._scans: dict[str, tuple[Snapshot, DeviceOutput]] = {}
        self._pictures: dict[str, DeviceOutput] = {}
        self._heard: dict[str, HeardMessage] = {}
        self._tf = deque[HeardMessage](maxlen=MAX_WAITING_TF)
        self._verdicts = deque[tuple[bool, str]](maxlen=_MAX_VERDICTS)
        self._sent_model: mujoco.MjModel | None = None
        self._unsent = memoryview(
            messages.framed(messages.Introduction(landmarks_of(plan), may_change))
        )
        self._unread = b""
        self._due_s = 0.0
        self._is_ready = False
        self._is_watched = False
        self._is_held = False
        self._has_gone = False
        self._has_ended = False
        with world_held():
            self._process = subprocess.Popen(
                python_command(f"{__package__}.{module}"),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
                start_new_session=True,  # Ctrl-C is for us; the display closes with its pipe.
            )
            assert self._process.stdin and self._process.stdout
            self._out, self._in = self._process.stdin.fileno(), self._process.stdout.fileno()
            with contextlib.suppress(OSError):
                fcntl.fcntl(self._out, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
            os.set_blocking(self._out, False)
            while not (self._is_ready or self._has_gone or is_stopped()):
                self._exchange(_PERIOD_S)
        if self._has_gone:
            self.close()
            raise BadInputError("the display could not start")

    def wants(self, device: str, part: str) -> bool:
        """Tell whether a camera is to make a picture for this display alone."""
        return self._is_watched and self._cameras.wants(device, part, self._session.time_ns)

    def note_heard(self, record: StackRecord) -> None:
        """Keep a message of the stack for the next update. Any thread may call this."""
        if isinstance(record, HeardMessage) and record.topic.type in SHOWN_TYPES:
            if record.topic.type == TF_TYPE:
                self._tf.append(record)
            else:
                self._heard[record.topic.name] = record

    def show(self, frame: SimulationHostFrame) -> None:
        """Offer a frame. A slow display misses frames."""
        self._snapshot = frame.snapshot or self._snapshot
        self._verdicts.extend((verdict.met, rounded(str(verdict))) for verdict in frame.verdicts)
        for output in frame.outputs:
            if output.device in self._lidars:
                self._scans[output.device] = self._snapshot, output
            elif self._cameras.has_picture(output):
                self._pictures[output.device] = output
        if machine_time_s() < self._due_s or self._has_gone:
            return
        with world_held() if not self._host else contextlib.nullcontext():
            self._exchange(0)
            while self._is_held and self._is_watched and not (self._has_gone or self._is_stopped()):
                self._exchange(_PERIOD_S)
            self._is_held = False

    def close(self) -> None:
        """Let a browser that is looking show how the run has ended, and end the display."""
        self._has_ended = True
        with world_held(), self._process:
            deadline_s = machine_time_s() + _CLOSING_S
            while self._is_watched and not self._has_gone and machine_time_s() < deadline_s:
                self._exchange(_PERIOD_S)
            assert self._process.stdin
            self._process.stdin.close()
            try:
                self._process.wait(_CLOSING_S)
            except subprocess.TimeoutExpired:
                self._process.kill()

    def _exchange(self, timeout_s: float) -> None:
        """Write as much as the pipe takes, and carry out the requests that have come."""
        if not self._unsent and machine_time_s() >= self._due_s:
            self._due_s = machine_time_s() + _PERIOD_S
            self._unsent = memoryview(messages.framed(self._update()))
        outs = [self._out] if self._unsent else []
        readable, writable, _ = select.select([self._in], outs, [], timeout_s)
        if writable:
            with contextlib.suppress(BrokenPipeError, BlockingIOError):
                self._unsent = self._unsent[os.write(self._out, self._unsent) :]
        if readable:
            data = os.read(self._in, 1 << 16)
            self._has_gone = not data
            *lines, self._unread = (self._unread + data).split(b"\n")
            for line in lines:
                # A request that no longer fits, such as a step after a play, is dropped.
                with contextlib.suppress(
                    BadInputError, InputRefusedError, SimulationError, RuntimeError
                ):
                    self._carry_out(msgspec.json.decode(line, type=messages.Request))

    def _update(self) -> messages.Update:
        snapshot = self._snapshot
        plan = self._session.plan
        model = snapshot.model or plan.model
        saved = b"" if model is self._sent_model else messages.saved_model(model)
        self._sent_model = model
        scans = {}
        for name, (then, output) in self._scans.items():
            age_s = (snapshot.time_ns - output.delivery_time_ns) / NS_PER_S
            if then.model is snapshot.model and age_s * plan.device(name).config.rate_hz < 1.5:
                hits = local_hits(output, MAX_HITS)[0].astype("f4").tobytes()
                scans[name] = messages.LocalScan(mount_name(name), then.state, hits)
        pictures = {name: as_jpeg(self._pictures.pop(name)) for name in list(self._pictures)}
        heard = [self._tf.popleft() for _ in range(len(self._tf))]
        heard += [self._heard.pop(name) for name in list(self._heard)]
        is_paused = self._host.paused if self._host else self._is_held
        bare = structs.replace(snapshot, model=None)
        verdicts = list(self._verdicts)
        return messages.Update(
            saved, bare, scans, pictures, heard, verdicts, is_paused, self._has_ended
        )

    def _carry_out(self, request: messages.Request) -> None:
        host = self._host
        match request:
            case _ if self._has_ended:
                pass
            case messages.Ready(address):
                self._is_ready = True
                if address:
                    print(f"see it in 3D at {address}", file=sys.stdout, flush=True)
            case messages.Watched(is_watched):
                self._is_watched = is_watched
            case messages.Pause(is_paused) if host:
                (host.pause if is_paused else host.play)()
            case messages.Pause(is_paused):
                self._is_held = is_paused
            case _ if host and self._may_change:
                self._change(request, host)

    def _change(self, request: messages.Request, host: Host) -> None:
        session = self._session
        match request:
            case messages.Step(seconds):
                host.pause()
                host.begin_steps(max(1, math.ceil(to_ns(seconds) / session.plan.timestep_ns)))
            case messages.Reset():
                host.reset()
            case messages.Drive(device, vx_mps, wz_radps):
                session.validator.enqueue(device, TwistCommand(vx_mps, 0.0, wz_radps))
            case messages.Teleport(entity, xyz_m, yaw_rad):
                pose = {"xyz_m": list(xyz_m), "rpy_rad": [0, 0, yaw_rad]}
                session.request_event("set_pose", {"entity": entity, "pose": pose})
