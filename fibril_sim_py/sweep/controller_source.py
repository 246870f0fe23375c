"""Loads a sweep's controller, in a form that can be sent to the workers."""

import contextlib
import hashlib
import importlib
import os
import signal
import site
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..errors import BadInputError
from ..files.python_file import PythonFile
from ..files.reading import user_path
from ..runner.headless import Controller


class ControllerSource(NamedTuple):
    """Refers to a controller's function or class.

    It is either in a file, whose code is sent with the job, or in an installed module.
    """

    origin: str
    name: str
    file: PythonFile | None
    imports: str = ""  # A hash of the user's modules that loading it imports.

    @classmethod
    def read(cls, reference: str, timeout_s: float) -> "ControllerSource":
        """Parse the value of `--controller`, and check that the controller loads.

        Call this on the main thread. Modules beside the controller's file can be imported, also by
        workers.
        """
        origin, _, name = reference.rpartition(":")
        if not origin or not name.isidentifier():
            raise BadInputError(f'--controller is FILE.py:NAME or MODULE:NAME, not "{reference}"')
        file = None
        module_path = user_path(origin.replace(".", os.sep) + ".py")
        if origin.endswith(".py"):
            file = PythonFile.read(origin)
        elif module_path.is_file():
            file = PythonFile.read(module_path)
            sys.path.append(os.getcwd())
        source = cls(origin, name, file)
        before = set(sys.modules)
        try:
            with _time_limit(timeout_s):
                source.make()
        except BaseException as error:
            raise BadInputError(f"the controller {reference} cannot be loaded: {error!r}") from None
        return source._replace(imports=_hash_user_modules(sys.modules.keys() - before))

    def make(self) -> Controller:
        """Make the controller.

        A file is run anew each time, so that no run leaves state for the next.
        """
        if self.file is None:
            module = importlib.import_module(self.origin)
        else:
            package = "" if self.origin.endswith(".py") else self.origin.rpartition(".")[0]
            module = self.file.run("fibril_sim_controller", package)
        found = getattr(module, self.name)
        controller: Controller = found() if isinstance(found, type) else found
        if not callable(controller):
            raise TypeError(f"{self.name} cannot be called with (instance, output)")
        return controller


@contextlib.contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """Raise `TimeoutError` in the block if it takes too long. This needs the main thread."""

    def give_up(*_: object) -> None:
        raise TimeoutError(f"it has taken {seconds:g} s; if it is slow, raise --timeout")

    before = signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, min(seconds, 1e6))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def _hash_user_modules(names: set[str]) -> str:
    """Hash the source files of those modules that are neither standard nor installed."""
    digest = hashlib.sha256()
    installed = (sysconfig.get_path("stdlib"), *site.getsitepackages())
    for name in sorted(names):
        file = str(getattr(sys.modules.get(name), "__file__", ""))
        if file.endswith(".py") and not any(map(Path(file).is_relative_to, installed)):
            with contextlib.suppress(OSError):
                digest.update(Path(file).read_bytes())
    return digest.hexdigest()
