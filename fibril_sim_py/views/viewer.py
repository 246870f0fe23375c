"""Shows a run in a window. Another process draws copies, so it cannot disturb the run."""

import contextlib
import importlib.util
import os
import subprocess
import sys
import threading

import mujoco
import numpy as np
from msgspec import structs

from ..core.data.contracts import encode
from ..core.data.samples import PlanarLidarSample
from ..core.frames import SimulationHostFrame
from ..core.physics.snapshot import Snapshot
from ..core.plan import SimulationPlan
from ..core.plugin.model_builder import mount_name
from ..errors import BadInputError
from ..machine_time import world_held
from ..subprocesses import python_command

_CLOSING_S = 1.0


def check_viewer() -> None:
    """Raise `BadInputError` if a window cannot be opened here."""
    if importlib.util.find_spec("glfw") is None:
        raise BadInputError("the viewer needs the viewer extra: pip install mujoco")
    if sys.platform == "linux" and not (
        os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    ):
        raise BadInputError(
            "the viewer needs a display, and DISPLAY is not set. Connect with ssh -X, or record "
            "a trace here and look at it with fibril-sim trace plot, or replay --viewer elsewhere"
        )


class Viewer:
    """Starts the window's process, and sends it the latest snapshot and scans from a thread."""

    def __init__(self, plan: SimulationPlan) -> None:
        check_viewer()
        self._plan = plan
        self._snapshot: Snapshot | None = None
        self._scans: dict[str, tuple[Snapshot, PlanarLidarSample]] = {}
        self._has_new_frame = threading.Event()
        self._closing = False
        with world_held():
            self._process = subprocess.Popen(
                python_command(f"{__package__}.viewer_window", os.getpid()),
                stdin=subprocess.PIPE,
                start_new_session=True,  # Ctrl-C is for us; the window closes with its pipe.
            )
        self._feeder = threading.Thread(target=self._feed, name="fibril_sim_viewer", daemon=True)
        self._feeder.start()

    def show(self, frame: SimulationHostFrame) -> None:
        """Offer a frame to the window. This never blocks: a slow window misses frames."""
        if frame.snapshot:
            self._snapshot = frame.snapshot
            self._has_new_frame.set()
        for output in frame.outputs:
            if isinstance(output.sample, PlanarLidarSample) and self._snapshot:
                self._scans[mount_name(output.device)] = self._snapshot, output.sample

    def close(self) -> None:
        self._closing = True
        self._has_new_frame.set()
        self._feeder.join(_CLOSING_S)
        with world_held():
            try:
                self._process.wait(_CLOSING_S)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()

    def _feed(self) -> None:
        pipe = self._process.stdin
        sent_model = None
        assert pipe
        message = encode((_serialise(self._plan.model), self._plan.initial_state))
        with contextlib.suppress(BrokenPipeError), pipe:  # The user has closed the window.
            while not self._closing:
                pipe.write(len(message).to_bytes(8, "little") + message)
                pipe.flush()
                self._has_new_frame.wait()
                self._has_new_frame.clear()
                if snapshot := self._snapshot:
                    message = self._message(snapshot, sent_model)
                    sent_model = snapshot.model

    def _message(self, snapshot: Snapshot, sent_model: mujoco.MjModel | None) -> bytes:
        """Encode a snapshot with its scans, after its model if that was not the last one sent."""
        model = (
            b"" if snapshot.model is sent_model else _serialise(snapshot.model or self._plan.model)
        )
        scans = {
            site: (structs.replace(scan_snapshot, model=None), scan)
            for site, (scan_snapshot, scan) in self._scans.copy().items()
            if scan_snapshot.model is snapshot.model
        }
        return encode((model, encode((structs.replace(snapshot, model=None), scans))))


def _serialise(model: mujoco.MjModel) -> bytes:
    saved = np.empty(mujoco.mj_sizeModel(model), dtype=np.uint8)
    mujoco.mj_saveModel(model, None, saved)
    return saved.tobytes()
