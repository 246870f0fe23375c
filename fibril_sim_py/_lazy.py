"""Public names that are imported on first use, so that importing a package costs nothing."""

import importlib
import sys
from collections.abc import Callable, Mapping


def exports(package: str, modules: Mapping[str, str]) -> Callable[[str], object]:
    """A module's `__getattr__`, given the names (separated by spaces) that each submodule has."""
    homes = {name: module for module, names in modules.items() for name in names.split()}

    def lookup(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        try:
            value: object = getattr(importlib.import_module(homes[name], package), name)
        except ModuleNotFoundError as error:
            from ._requirements import complaint

            if advice := complaint():
                raise ModuleNotFoundError(advice, name=error.name) from None
            raise
        setattr(sys.modules[package], name, value)
        return value

    return lookup
