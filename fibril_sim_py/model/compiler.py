"""Wraps MuJoCo's parser and compiler, to read assets from memory and raise our own errors."""

import contextlib
import re
import warnings
from collections.abc import Iterator, Mapping

import mujoco

from ..errors import BadInputError

_INTEGRATORS = "set physics.integrator to discrete, or to euler"


class Compiler:
    """Parses and compiles MJCF whose files are all in `assets`."""

    def __init__(self, assets: Mapping[str, bytes]) -> None:
        self.warnings: list[str] = []
        self._vfs = mujoco.MjVfs()
        for name, data in assets.items():
            self._vfs[name] = data
        # Left alone, MuJoCo drops a log file into the working directory at its first warning.
        log = mujoco.MjLogConfig.get()
        log.logto_file = False
        log.set()

    def __enter__(self) -> "Compiler":
        return self

    def __exit__(self, *_: object) -> None:
        self._vfs.close()

    def add(self, name: str, data: bytes) -> None:
        self._vfs[name] = data

    def drop(self, name: str) -> None:
        with contextlib.suppress(KeyError):
            del self._vfs[name]

    def parse(self, mjcf: str) -> mujoco.MjSpec:
        with self.reporting():
            return mujoco.MjSpec.from_string(mjcf, vfs=self._vfs)

    def compile(self, spec: mujoco.MjSpec) -> mujoco.MjModel:
        with self.reporting():
            return spec.compile(vfs=self._vfs)

    def discard_visual(self, spec: mujoco.MjSpec) -> None:
        with self.reporting():
            spec.discard_visual(vfs=self._vfs)

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        """Turn MuJoCo's errors into `BadInputError`, and collect its warnings in `warnings`."""
        with warnings.catch_warnings(record=True) as caught, _console_off():
            warnings.simplefilter("always")
            try:
                yield
            except (ValueError, mujoco.FatalError) as error:
                # Its line numbers count in the expanded text, which the user has never seen.
                cause = re.sub(r",? line \d+|(XML )?Error: ", "", str(error))
                cause = cause.replace("set integrator='discrete', or 'Euler'", _INTEGRATORS)
                raise BadInputError("MuJoCo refuses it: " + "; ".join(cause.splitlines())) from None
        self.warnings += [f"MuJoCo: {warning.message}" for warning in caught]


@contextlib.contextmanager
def _console_off() -> Iterator[None]:
    """Keep MuJoCo from also printing the warnings that it gives to Python."""
    before, quiet = mujoco.MjLogConfig.get(), mujoco.MjLogConfig.get()
    quiet.logto_console = False
    quiet.set()
    try:
        yield
    finally:
        before.set()
