"""Puts a run's outcome and its events into words for reading."""

import re
from collections.abc import Sequence
from typing import Any

from ..core.plugin.expectation import Verdict
from ..errors import counted

_MAX_CHARACTERS = 400
_DECIMAL = re.compile(r"(?<![\w./])\d+\.\d+(e[-+]?\d+)?(?![\w/]|\.\d)")


def rounded(text: str) -> str:
    """Round each decimal number in a text to three digits, or to a tenth if it is large."""

    def shorter(match: re.Match[str]) -> str:
        value = float(match[0])
        return f"{value:.3g}" if not 100 <= value < 1e9 else f"{value:.1f}"

    return _DECIMAL.sub(shorter, text)


def headline(outcome: str, message: str, verdicts: Sequence[Verdict], length_s: float) -> str:
    """Say in one sentence what has failed first, or that nothing has."""
    if outcome == "failed":
        first = next((v for v in verdicts if not v.met and message.startswith(v.expectation)), None)
        if first:
            miss = first.first or first
            when = f'"{first.expectation}" failed at {miss.episode_time_ns / 1e9:.2f} s'
            return rounded(f"{when}: {miss.measured.partition('; ')[0]}"[:_MAX_CHARACTERS]) + "."
        reason = message.partition("; ")[0][:_MAX_CHARACTERS]
        return rounded(f"The run failed at {length_s:.2f} s: {reason}.")
    if outcome != "completed":
        return rounded(f"The run was {outcome} at {length_s:.2f} s, with no verdict.")
    judged = f"met {counted(len(verdicts), 'expectation')}" if verdicts else "had no expectations"
    return rounded(f"The run {judged}, and ended at {length_s:.2f} s.")


def keys_in_words(keys: Any) -> str:
    """Show an event's keys with no brackets or quotes, and leave out those that are unset."""
    if isinstance(keys, dict):
        pairs = ((name, keys_in_words(value)) for name, value in keys.items() if _is_set(value))
        return ", ".join(f"{name} {text}" for name, text in pairs)[:_MAX_CHARACTERS]
    if isinstance(keys, list | tuple):
        return f"({', '.join(map(keys_in_words, keys))})"
    return rounded(f"{keys + 0.0:.6g}") if isinstance(keys, float) else str(keys)


def _is_set(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_is_set, value.values()))
    return any(value) if isinstance(value, list | tuple) else value is not None and value != ""
