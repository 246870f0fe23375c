"""Registers plugins from Python files that are not installed.

Only a command line or a program can name such a file.
"""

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
        module = _already_imported(file.path) or sys.modules.get(name) or file.run(name)
    except Exception as error:
        raise BadInputError(f"the plugin {file.path} cannot be loaded: {error!r}") from None
    for kind in vars(module).values():
        if isinstance(kind, type) and kind.__module__ == module.__name__:
            _register(kind)


def add_plugins(plugins: Iterable[Any]) -> list[str]:
    """Register plugins, each of which is a file or a class, and give the paths of their files."""
    if isinstance(plugins, str | os.PathLike | type):
        plugins = [plugins]
    files = []
    for plugin in plugins:
        if isinstance(plugin, type):
            _register(plugin)
            files.append(getattr(inspect.getmodule(plugin), "__file__", ""))
        else:
            file = PythonFile.read(plugin)
            load_plugin_file(file)
            files.append(file.path)
    return list(dict.fromkeys(filter(None, files)))


def _register(kind: type) -> None:
    local_classes[LOCAL + kind.__name__] = kind


def _already_imported(path: str) -> types.ModuleType | None:
    """Give the module of a file if it has been imported already.

    A test may have imported it for its contracts, and those must be the same objects.
    """
    module = sys.modules.get(Path(path).stem)
    return module if getattr(module, "__file__", None) == path else None
