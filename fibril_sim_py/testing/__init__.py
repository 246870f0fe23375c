"""Exports the classes that the `fibril_sim` fixture of pytest gives a test."""

from .._lazy import public_names

__getattr__, __dir__ = public_names(__name__, __file__)
