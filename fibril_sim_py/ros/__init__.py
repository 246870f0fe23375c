"""Holds what needs a live ROS 2 graph: the node, its dispatcher and services, and the doctor."""

from .._lazy import public_names

__getattr__, __dir__ = public_names(__name__, __file__)
