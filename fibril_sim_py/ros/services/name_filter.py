"""Picks names by a client's POSIX regular expression."""

import math
import time
from collections.abc import Iterable

import regex

from ...errors import BadInputError

_MAX_CHARACTERS = 256
_MAX_REPEATS = 100_000
_TIMEOUT_S = 2


def names_matching(pattern: str, names: Iterable[str]) -> list[str]:
    """Give the names in which the pattern is found. A search that takes too long is bad input."""
    if len(pattern) > _MAX_CHARACTERS:
        raise BadInputError(f"it is longer than {_MAX_CHARACTERS} characters")
    # The compiler writes out each counted repeat, so nested ones could take all memory.
    counts = regex.findall(r"\{\s*([0-9]+)", pattern)
    if math.prod(max(int(count), 1) for count in counts) > _MAX_REPEATS:
        raise BadInputError(f"its counts multiply to more than {_MAX_REPEATS}")
    if "(?" in pattern:  # These extensions include recursion, and other ways to write a count.
        raise BadInputError('"(?" is no part of a POSIX expression')
    deadline_s = time.monotonic() + _TIMEOUT_S
    found = []
    try:
        expression = regex.compile(pattern)
        for name in names:
            left_s = max(deadline_s - time.monotonic(), 0)
            if expression.search(name, timeout=left_s, concurrent=True):
                found.append(name)
    except regex.error as error:
        raise BadInputError(str(error)) from None
    except TimeoutError:
        raise BadInputError(f"its search did not end within {_TIMEOUT_S} s") from None
    return found
