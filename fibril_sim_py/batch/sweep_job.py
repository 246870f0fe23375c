"""One run of a sweep. A job holds all that it needs, so its worker needs no shared files."""

import hashlib
import importlib
import os
import sys
import threading
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from ..core.errors import BadInputError, WriteError
from ..core.source import ModelSource
from ..manifest.document import Document
from ..manifest.loader import build_plan, with_overrides
from ..model.files import decode_text, read_bytes, user_path
from ..model.xml_text import MOST_XML_BYTES
from ..runtime.recording import Paths
from .run import BatchRun, Controller


class ControllerSource(NamedTuple):
    """A function or class, in a file whose text travels with the job, or in an installed module."""

    origin: str
    name: str
    text: str | None

    @classmethod
    def read(cls, reference: str) -> "ControllerSource":
        origin, _, name = reference.rpartition(":")
        if not origin or not name.isidentifier():
            raise BadInputError(f'--controller is FILE.py:NAME or MODULE:NAME, not "{reference}"')
        file = user_path(origin if origin.endswith(".py") else origin.replace(".", os.sep) + ".py")
        is_file = origin.endswith(".py") or file.is_file()
        source = cls(
            origin, name, decode_text(read_bytes(file, MOST_XML_BYTES), file) if is_file else None
        )
        try:
            source.make()
        except BaseException as error:
            raise BadInputError(f"the controller {reference} cannot be loaded: {error!r}") from None
        return source

    def make(self) -> Controller:
        """A file is run anew each time, so that no run leaves state for the next."""
        if self.text is None:
            module = importlib.import_module(self.origin)
        else:
            module = sys.modules["fibril_sim_controller"] = types.ModuleType(
                "fibril_sim_controller"
            )
            exec(compile(self.text, self.origin, "exec"), module.__dict__)
        found = getattr(module, self.name)
        controller: Controller = found() if isinstance(found, type) else found
        if not callable(controller):
            raise TypeError(f"{self.name} cannot be called with (instance, output)")
        return controller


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
    world, time_ns = run.session.world, run.session.time_ns
    digest = hashlib.sha256(world.qpos.tobytes() + world.qvel.tobytes()).hexdigest()[:16]
    return Row(job.run, "passed" if outcome == "completed" else "failed", message, time_ns, digest)
