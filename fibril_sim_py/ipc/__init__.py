"""Connects drivers to a running simulation over shared memory, or through virtual hardware."""

from .._lazy import public_names

__getattr__, __dir__ = public_names(__name__, __file__)
