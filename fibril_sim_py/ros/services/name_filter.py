"""Picks names by a client's regular expression.

A search can take for ever, and Python cannot interrupt one, so it runs in a process of its own.
"""

import functools
import json
import re
import subprocess
import sys

from ...errors import BadInputError

_LONGEST = 256
_PATIENCE_S = 2
_POSIX_CLASSES = {
    "alpha": "A-Za-z",
    "digit": "0-9",
    "alnum": "A-Za-z0-9",
    "upper": "A-Z",
    "lower": "a-z",
}
_SEARCH = """
import json, re, sys
pattern, names = json.load(sys.stdin)
json.dump([name for name in names if re.search(pattern, name)], sys.stdout)
"""


@functools.lru_cache(16)  # Clients poll, with the same filter.
def names_matching(pattern: str, names: tuple[str, ...]) -> tuple[str, ...]:
    if len(pattern) > _LONGEST:
        raise BadInputError(f"it is longer than {_LONGEST} characters")
    for name, characters in _POSIX_CLASSES.items():
        pattern = pattern.replace(f"[:{name}:]", characters)
    if re.escape(pattern) == pattern:
        return tuple(name for name in names if pattern in name)
    try:
        re.compile(pattern)
        found = subprocess.run(
            [sys.executable, "-I", "-S", "-c", _SEARCH],
            input=json.dumps([pattern, names]).encode(),
            capture_output=True,
            timeout=_PATIENCE_S,
            check=True,
        )
    except (re.error, OverflowError, ValueError) as error:
        raise BadInputError(str(error)) from None
    except subprocess.SubprocessError:
        raise BadInputError(f"its search did not end within {_PATIENCE_S} s") from None
    return tuple(json.loads(found.stdout))
