"""Plugins from a Python file that is not installed. Only a command line or a program names one."""

import hashlib
import inspect
import os
import sys
import types
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..errors import BadInputError
from ..files.python_file import PythonFile
from .plugins import LOCAL, local_classes


def load_plugin_file(file: PythonFile) -> None:
    """Register each class that a file defines as `local/ItsName`. The same code is run once."""
    name = "fibril_sim_plugin_" + hashlib.sha256(repr(file).encode()).hexdigest()[:16]
    try:
        module = _imported(file.path) or sys.modules.get(name) or file.run(name)
    except Exception as error:
        raise BadInputError(f"the plugin {file.path} cannot be loaded: {error!r}") from None
    for kind in vars(module).values():
        if isinstance(kind, type) and kind.__module__ == module.__name__:
            _add(kind)


def add_plugins(plugins: Iterable[Any]) -> list[str]:
    """Each is a file or a class. Gives their files."""
    files = []
    for plugin in [plugins] if isinstance(plugins, str | os.PathLike | type) else plugins:
        if isinstance(plugin, type):
            _add(plugin)
            files.append(getattr(inspect.getmodule(plugin), "__file__", ""))
        else:
            file = PythonFile.read(plugin)
            load_plugin_file(file)
            files.append(file.path)
    return list(dict.fromkeys(filter(None, files)))


def _add(kind: type) -> None:
    local_classes[LOCAL + kind.__name__] = kind


def _imported(path: str) -> types.ModuleType | None:
    """A test may have imported it for its contracts, and those must be the same objects."""
    module = sys.modules.get(Path(path).stem)
    return module if getattr(module, "__file__", None) == path else None
