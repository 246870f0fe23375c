"""A ROS 2 simulator bridge on MuJoCo, whose live runs can be re-run bit for bit."""

from ._lazy import public_names

__getattr__, __dir__ = public_names(__name__, __file__)
