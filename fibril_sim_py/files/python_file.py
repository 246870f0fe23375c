"""Reads and runs a user's Python file, such as a plugin or a sweep's controller."""

import os
import sys
import types
from typing import NamedTuple

from .reading import read_bytes, user_path

_MAX_BYTES = 64 << 20


class PythonFile(NamedTuple):
    """Holds a file's code, so that it can travel to a worker that does not have the file."""

    path: str
    code: bytes

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "PythonFile":
        file = user_path(path).absolute()
        return cls(str(file), read_bytes(file, _MAX_BYTES))

    def run(self, module_name: str, package: str = "") -> types.ModuleType:
        """Run the code as a new module. The modules beside its file can be imported."""
        module = types.ModuleType(module_name)
        module.__file__ = self.path
        module.__package__ = package
        folder = os.path.dirname(self.path)
        if folder not in sys.path:
            sys.path.append(folder)
        sys.modules[module_name] = module
        try:
            exec(compile(self.code, self.path, "exec"), vars(module))
        except BaseException:
            del sys.modules[module_name]
            raise
        return module
