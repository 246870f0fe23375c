"""Folds a warning that many robots or devices share into one."""

import re
from collections import defaultdict
from collections.abc import Iterable

_OWNER = re.compile(r'(robot|device) "[^"]+"')
_FEW = 3  # So many each keep a warning of their own.


def folded(warnings: Iterable[str]) -> tuple[str, ...]:
    """Give each warning once, and the first and a count of many that differ only in their owner."""
    alike: dict[tuple[str, str], list[str]] = defaultdict(list)
    for warning in dict.fromkeys(warnings):
        owner = _OWNER.match(warning)
        alike[(owner[1], warning[owner.end() :]) if owner else ("", warning)].append(warning)
    result = []
    for (kind, _), same in alike.items():
        result += same if len(same) <= _FEW else [f"{same[0]} (and {len(same) - 1} more {kind}s)"]
    return tuple(result)
