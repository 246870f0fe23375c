"""How a run ended. Every kind of run is judged here."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from .expectation import Verdict

Status = Literal["completed", "stopped", "failed"]


class Outcome(NamedTuple):
    status: Status
    message: str = ""


def misses(verdicts: Iterable[Verdict]) -> str:
    return "; ".join(str(verdict) for verdict in verdicts if not verdict.met)


def decide(
    verdicts: Iterable[Verdict],
    fault: BaseException | str | None = None,
    stopped: bool = False,
    undecided: str = "",
) -> Outcome:
    """`fault` ended the run or spoiled it; `stopped` means that it was asked to end early."""
    if isinstance(fault, KeyboardInterrupt):
        fault, stopped = None, True
    if fault:
        return Outcome("failed", str(fault) or repr(fault))
    if missed := misses(verdicts):
        return Outcome("failed", missed)
    if stopped:
        return Outcome("stopped", undecided)
    return Outcome("failed" if undecided else "completed", undecided)
