"""Records rosbag2 bags with their provenance, and reads bags as a source of inputs."""

from .._lazy import public_names

__getattr__, __dir__ = public_names(__name__, __file__)
