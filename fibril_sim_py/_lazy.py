"""Imports a package's public names on first use. They are listed in its `__init__.pyi`."""

from collections.abc import Callable


def public_names(
    package: str, init_file: str
) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """Give a package's `__getattr__` and `__dir__`.

    Even `lazy_loader` is imported only when they are called, so that a command can say which
    library is missing.
    """

    def find(name: str) -> object:
        try:
            import lazy_loader

            find_in_stub, _, names = lazy_loader.attach_stub(package, init_file)
            return names if name == "__all__" else find_in_stub(name)
        except ModuleNotFoundError as error:
            from ._requirements import complaint

            if advice := complaint():
                raise ModuleNotFoundError(advice, name=error.name) from None
            raise

    def get_attribute(name: str) -> object:
        if name.startswith("_") and name != "__all__":
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return find(name)

    return get_attribute, lambda: find("__all__")  # type: ignore[return-value]
