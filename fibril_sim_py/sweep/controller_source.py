"""A sweep's controller, as it travels to the workers."""

import contextlib
import hashlib
import importlib
import os
import signal
import site
import sys
import sysconfig
import types
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..errors import BadInputError
from ..files.reading import decode_text, read_bytes, user_path
from ..files.xml import MAX_XML_BYTES
from ..runner.headless import Controller


class ControllerSource(NamedTuple):
    """A function or class, in a file whose text travels with the job, or in an installed module."""

    origin: str
    name: str
    text: str | None
    imports: str = ""  # A hash of the user's modules that loading it imports.

    @classmethod
    def read(cls, reference: str, timeout_s: float) -> "ControllerSource":
        """Call on the main thread. Modules beside its file can be imported, also by workers."""
        origin, _, name = reference.rpartition(":")
        if not origin or not name.isidentifier():
            raise BadInputError(f'--controller is FILE.py:NAME or MODULE:NAME, not "{reference}"')
        file = user_path(origin if origin.endswith(".py") else origin.replace(".", os.sep) + ".py")
        text = None
        if origin.endswith(".py") or file.is_file():
            text = decode_text(read_bytes(file, MAX_XML_BYTES), file)
            sys.path.append(str(file.absolute().parent))
            if not origin.endswith(".py"):
                sys.path.append(os.getcwd())
        source, before = cls(origin, name, text), set(sys.modules)
        try:
            with _time_limit(timeout_s):
                source.make()
        except BaseException as error:
            raise BadInputError(f"the controller {reference} cannot be loaded: {error!r}") from None
        return source._replace(imports=_hash_of_own(sys.modules.keys() - before))

    def make(self) -> Controller:
        """A file is run anew each time, so that no run leaves state for the next."""
        if self.text is None:
            module = importlib.import_module(self.origin)
        else:
            module = sys.modules["fibril_sim_controller"] = types.ModuleType(
                "fibril_sim_controller"
            )
            if not self.origin.endswith(".py"):
                module.__package__ = self.origin.rpartition(".")[0]
            exec(compile(self.text, self.origin, "exec"), module.__dict__)
        found = getattr(module, self.name)
        controller: Controller = found() if isinstance(found, type) else found
        if not callable(controller):
            raise TypeError(f"{self.name} cannot be called with (instance, output)")
        return controller


@contextlib.contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    def give_up(*_: object) -> None:
        raise TimeoutError(f"it has taken {seconds:g} s; if it is slow, raise --timeout")

    before = signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, min(seconds, 1e6))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def _hash_of_own(names: set[str]) -> str:
    digest, installed = hashlib.sha256(), (sysconfig.get_path("stdlib"), *site.getsitepackages())
    for name in sorted(names):
        file = str(getattr(sys.modules.get(name), "__file__", ""))
        if file.endswith(".py") and not any(map(Path(file).is_relative_to, installed)):
            with contextlib.suppress(OSError):
                digest.update(Path(file).read_bytes())
    return digest.hexdigest()
