"""Decides how a run ended, for `run`, `sweep`, a replay, the node and pytest alike."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from .plugin.expectation import Verdict

Status = Literal["completed", "stopped", "failed"]


class Outcome(NamedTuple):
    """Only `completed` is a pass. `message` has all the reasons, and every output shows it."""

    status: Status
    message: str = ""


def decide_outcome(
    *,
    fault: BaseException | str | None = None,
    absences: Sequence[str] = (),
    misses: Sequence[Verdict] = (),
    untested: Sequence[str] = (),
    stopped: bool = False,
) -> Outcome:
    """A run passes if nothing speaks against it. The likeliest cause of a failure comes first.

    `fault` ended the run. `absences` say how the software under test took no part in it, and
    `untested` what the run did not come to. A run that was `stopped` is not failed for those two.
    """
    if isinstance(fault, KeyboardInterrupt):
        fault, stopped = None, True
    missed = [str(verdict) for verdict in misses]
    if fault:
        text = str(fault) or repr(fault)
        # A failed test has been told its misses already, and they are then its fault.
        return Outcome("failed", "; ".join([text, *(m for m in missed if m not in text)]))
    if stopped:
        return Outcome("failed" if missed else "stopped", "; ".join([*missed, *untested]))
    reasons = [*absences, *missed, *untested]
    return Outcome("failed" if reasons else "completed", "; ".join(reasons))
