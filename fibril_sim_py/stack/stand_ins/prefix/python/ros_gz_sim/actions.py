"""Stands in for the launch actions of this package."""

from fibril_sim_stand_ins import GzServer, GzSpawnModel

__all__ = ["GzServer", "GzSpawnModel"]
