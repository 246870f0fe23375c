"""Makes independent random streams, so that no use of randomness disturbs another."""

import hashlib
import json
from collections.abc import Callable, Iterator

import numpy as np

from .rotations import Vec3

_BLOCK = 256


def stream(seed: int, episode: int, owner: str, purpose: str) -> np.random.Generator:
    """Make a generator whose numbers depend on these four values alone."""
    key = hashlib.sha256(json.dumps([seed, episode, owner, purpose]).encode()).digest()
    return np.random.Generator(np.random.PCG64(int.from_bytes(key, "little")))


def normal_triples(random: np.random.Generator, deviation: float) -> Iterator[list[float]]:
    """Yield three-axis Gaussian noise without end.

    Drawing in blocks gives the same numbers as drawing one by one.
    """
    while True:
        yield from (deviation * random.standard_normal((_BLOCK, 3))).tolist()


def with_noise(random: np.random.Generator, deviation: float) -> Callable[[Vec3], Vec3]:
    """Give a function that adds fresh noise to each axis of a vector."""
    triples = normal_triples(random, deviation)

    def add(value: Vec3) -> Vec3:
        x, y, z = value
        dx, dy, dz = next(triples)
        return x + dx, y + dy, z + dz

    return add
