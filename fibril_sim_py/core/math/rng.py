"""Makes independent random streams, so that no use of randomness disturbs another."""

import hashlib
import itertools
import json
import struct
from collections.abc import Callable, Iterator

import numpy as np

from .rotations import Vec3

_BLOCK = 256
_TRIPLE = struct.Struct("3d")


def stream(seed: int, episode: int, owner: str, purpose: str) -> np.random.Generator:
    """Make a generator whose numbers depend on these four values alone."""
    key = hashlib.sha256(json.dumps([seed, episode, owner, purpose]).encode()).digest()
    return np.random.Generator(np.random.PCG64(int.from_bytes(key, "little")))


def normal_triples(random: np.random.Generator, deviation: float) -> Iterator[Vec3]:
    """Give three-axis Gaussian noise without end.

    Drawing in blocks gives the same numbers as drawing one by one. A block stays packed, since a
    fleet's many waiting floats would not fit the CPU's cache.
    """
    # These are bytes, since CPython crashes when it collects an iterator over a memoryview.
    blocks = ((deviation * random.standard_normal(3 * _BLOCK)).tobytes() for _ in itertools.count())
    return itertools.chain.from_iterable(map(_TRIPLE.iter_unpack, blocks))


def with_noise(random: np.random.Generator, deviation: float) -> Callable[[Vec3], Vec3]:
    """Give a function that adds fresh noise to each axis of a vector."""
    triples = normal_triples(random, deviation)

    def add(value: Vec3) -> Vec3:
        x, y, z = value
        dx, dy, dz = next(triples)
        return x + dx, y + dy, z + dz

    return add
