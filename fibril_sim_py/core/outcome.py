"""Decides how a run ended, for `run`, `sweep`, a replay, the node and pytest alike."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from .plugin.expectation import Verdict

Status = Literal["completed", "stopped", "failed"]


class Outcome(NamedTuple):
    """Says how a run ended. Only `completed` is a pass.

    `message` has all the reasons, and every output shows it.
    """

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
    """Decide whether a run passed, and list the likeliest cause of a failure first.

    A run passes if there is no reason to fail it. `fault` is the error that ended the run.
    `absences` say how the software under test took no part in it, and `untested` names what the run
    did not reach. A run that was `stopped` does not fail for those two.
    """
    if isinstance(fault, KeyboardInterrupt):
        fault = None
        stopped = True
    missed = [str(verdict) for verdict in misses]
    if fault:
        text = str(fault) or repr(fault)
        # The fault of a failed test may name its misses already, so those are not repeated.
        return Outcome("failed", "; ".join([text, *(m for m in missed if m not in text)]))
    if stopped:
        return Outcome("failed" if missed else "stopped", "; ".join([*missed, *untested]))
    reasons = [*absences, *missed, *untested]
    return Outcome("failed" if reasons else "completed", "; ".join(reasons))
