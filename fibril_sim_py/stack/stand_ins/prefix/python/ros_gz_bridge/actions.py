"""Stands in for the launch actions of this package."""

from fibril_sim_stand_ins import RosGzBridge

__all__ = ["RosGzBridge"]
