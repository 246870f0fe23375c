"""Starts a launch command once, in isolation, only to import what it asks for."""

import contextlib
import threading
from collections.abc import Sequence
from pathlib import Path

from ...core.plan import RuntimeSettings
from ...machine_time import world_held
from ...ros.env.private_domain import private_domain
from ...stack.stand_ins.requests import Simulator
from ...stack.virtual_time import VirtualTime
from ..importer import Imported, import_project
from ..sources import Sources
from .collector import Collector

QUIET_S = 15.0  # Launch files hold bridges and spawners back by up to ten seconds.


def import_launch(
    words: Sequence[str], base: Sources, out: Path, is_virtual: bool, stop: threading.Event
) -> Imported | Simulator | None:
    """Give the import, or the files of our own node, or None if no simulator was started."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(private_domain())
        time = None
        if is_virtual:
            time = stack.enter_context(contextlib.closing(VirtualTime(0, RuntimeSettings())))
        collector = Collector(words, base, False, time.prepare_launch if time else lambda: None)
        stack.callback(collector.close)
        if not collector.wait(QUIET_S, QUIET_S, stop):
            return None
        with world_held():  # The files that the launch has made last only while it runs.
            if collector.simulator:
                return collector.simulator
            imported = import_project(collector.sources(), out)
        if crash := collector.program.crash():
            imported.warnings.append(f"it may be incomplete, since {crash}")
        return imported
