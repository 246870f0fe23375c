"""Shared-memory connections to a running simulation, and virtual hardware beyond them."""

from .._lazy import public_names

__getattr__, __dir__ = public_names(__name__, __file__)
