"""Records and replays traces. A trace is one MCAP file from which a run is repeated exactly."""

from .._lazy import public_names

__getattr__, __dir__ = public_names(__name__, __file__)
