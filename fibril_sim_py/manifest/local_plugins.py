"""Plugins from a Python file that is not installed. Only a command line or a program names one."""

import hashlib
import inspect
import os
import sys
import types
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import BadInputError
from ..files.reading import decode_text, read_bytes, user_path
from ..files.xml import MAX_XML_BYTES
from .plugins import LOCAL, local_classes


class PluginFile(NamedTuple):
    """Its text travels with a sweep's jobs."""

    path: str
    text: str

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "PluginFile":
        file = user_path(path).absolute()
        return cls(str(file), decode_text(read_bytes(file, MAX_XML_BYTES), file))

    def load(self) -> None:
        """Each class that it defines becomes `local/ItsName`. Modules beside it can be imported."""
        name = "fibril_sim_plugin_" + hashlib.sha256(repr(self).encode()).hexdigest()[:16]
        if not (module := _imported(self.path) or sys.modules.get(name)):
            module = sys.modules[name] = types.ModuleType(name)
            module.__file__ = self.path
            if (folder := os.path.dirname(self.path)) not in sys.path:
                sys.path.append(folder)
            try:
                exec(compile(self.text, self.path, "exec"), vars(module))
            except Exception as error:
                del sys.modules[name]
                raise BadInputError(f"the plugin {self.path} cannot be loaded: {error!r}") from None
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
            (file := PluginFile.read(plugin)).load()
            files.append(file.path)
    return list(dict.fromkeys(filter(None, files)))


def _add(kind: type) -> None:
    local_classes[LOCAL + kind.__name__] = kind


def _imported(path: str) -> types.ModuleType | None:
    """A test may have imported it for its contracts, and those must be the same objects."""
    module = sys.modules.get(Path(path).stem)
    return module if getattr(module, "__file__", None) == path else None
