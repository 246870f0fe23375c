"""Folds a warning that many robots or devices share into one."""

import re
from collections import defaultdict
from collections.abc import Iterable

_OWNER = re.compile(r'(robot|device) ("[^"]+")')
_FEW = 3  # So many each keep a warning of their own.
_MAX_NAMED = 10


def folded(warnings: Iterable[str]) -> tuple[str, ...]:
    """Drop repeats, and merge many warnings that differ only in their robot or device."""
    owners: dict[tuple[str, str], list[str]] = defaultdict(list)
    for warning in dict.fromkeys(warnings):
        if match := _OWNER.match(warning):
            owners[f"{match[1]} ", warning[match.end() :]].append(match[2])
        else:
            owners["", warning].append("")
    result = []
    for (kind, text), ids in owners.items():
        if len(ids) <= _FEW:
            result += [kind + owner + text for owner in ids]
        else:
            more = f" and {len(ids) - _MAX_NAMED} more" if len(ids) > _MAX_NAMED else ""
            result.append(f"{kind}{ids[0]}{text} (also {', '.join(ids[1:_MAX_NAMED])}{more})")
    return tuple(result)
