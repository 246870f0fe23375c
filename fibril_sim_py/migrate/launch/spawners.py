"""Notes what spawners ask of a controller manager, also before there is a simulation."""

import threading
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from ...core.session import Session
from ...messages.config import ControllerEntry
from ...ros.services.controller_manager import Controllers
from ...stack.stand_ins.requests import RequestFolder
from ..sources import Spawned


class SpawnedControllers(Controllers):
    """Accepts any controller, and passes each switch on to the session that it is attached to."""

    def __init__(self, folder: RequestFolder) -> None:
        super().__init__((), None)
        self.calls = 0
        self._folder = folder
        self._lock = threading.RLock()
        self._files: dict[str, Path] = {}  # Each name that a spawner gave has its lasting path.
        self._types: dict[str, str] = {}
        self._active: set[str] = set()

    def spawned(self) -> Spawned:
        with self._lock:
            return Spawned(tuple(self._files.values()), dict(self._types), frozenset(self._active))

    def attach(self, entries: Sequence[ControllerEntry], session: Session | None) -> None:
        """Let a session's devices follow from now on. They catch up with what was switched."""
        with self._lock:
            self.entries = {entry.name: entry for entry in entries}
            self.session = session
            if session:
                on = [name for name in self.entries if name in self._active]
                self.switch(on, [name for name in self.entries if name not in on])

    def is_active(self, name: str) -> bool:
        return name in self._active

    def load(self, name: str, parameters: dict[str, Any]) -> None:
        files = parameters.get("params_file") or []
        with self._lock:
            self.calls += 1
            for file in [files] if isinstance(files, str) else files:
                if file not in self._files:
                    self._files[file] = Path(self._folder.kept(Path(file)))
            if kind := parameters.get("type"):
                self._types[name] = kind
            self.loaded[name] = None

    def switch(self, activate: Collection[str], deactivate: Collection[str]) -> None:
        with self._lock:
            self.calls += 1
            if self.session:
                super().switch(
                    *([n for n in names if n in self.entries] for names in (activate, deactivate))
                )
            self._active = self._active.difference(deactivate).union(activate)
