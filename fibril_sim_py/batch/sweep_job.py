"""One run of a sweep. A job holds all that it needs, so its worker needs no shared files."""

import hashlib
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from ..core.errors import BadInputError, WriteError
from ..core.source import ModelSource
from ..manifest.document import Document
from ..manifest.loader import build_plan, with_overrides
from ..manifest.local_plugins import PluginFile
from ..runtime.recording import Paths
from .controllers import ControllerSource
from .run import IDLE_CONTROLLER, BatchRun


class Variant(NamedTuple):
    """One point of the grid, with its model already read."""

    values: dict[str, Any]
    manifest: Document
    model: ModelSource
    revision: str | None


class Job(NamedTuple):
    run: int
    seed: int
    variant: Variant
    duration_ns: int
    controller: ControllerSource | None
    plugins: tuple[PluginFile, ...] = ()


class Row(Struct, frozen=True):
    """`error` means that the run itself could not be made or finished."""

    run: int
    outcome: Literal["passed", "failed", "error"]
    message: str = ""
    session_time_ns: int = 0
    state_digest: str = ""
    trace: bytes = b""


def run_job(job: Job, trace: Path, on_progress: Callable[[], None]) -> Row:
    """Raises `WriteError`, which is no result of the run."""
    variant = job.variant
    try:
        for file in job.plugins:
            file.load()
        manifest = with_overrides(variant.manifest, {"seed": job.seed})
        plan = build_plan(manifest, variant.model, variant.revision)
        on_progress()
        run = BatchRun(plan, Paths(trace=trace))
        run.loop.listeners.append(lambda _: on_progress())
        if job.controller:
            run.control_with(job.controller.make())
        outcome, message = run.run_to_end(job.duration_ns, threading.Event())
    except WriteError:
        raise
    except BaseException as error:  # A controller may raise anything, `CancelledError` too.
        return Row(
            job.run, "error", str(error) if isinstance(error, BadInputError) else repr(error)
        )
    if isinstance(run.fault, WriteError):
        raise run.fault
    if run.has_idle_controller and outcome == "completed":
        return Row(job.run, "error", IDLE_CONTROLLER)
    world, time_ns = run.session.world, run.session.time_ns
    digest = hashlib.sha256(world.qpos.tobytes() + world.qvel.tobytes()).hexdigest()[:16]
    return Row(job.run, "passed" if outcome == "completed" else "failed", message, time_ns, digest)
