"""The three ways in which things go wrong, and help with the wording of a message."""

import difflib
from collections.abc import Iterable

_MAX_NAMES_LISTED = 20


class BadInputError(ValueError):
    """A file, key or argument that cannot be used. Commands exit with status 2.

    A device names the `key` of its config that is at fault; the loader adds file and line.
    """

    def __init__(self, message: str, key: str | None = None) -> None:
        super().__init__(message)
        self.key = key


class InputRefusedError(ValueError):
    """A command that did not enter the mailbox. The run goes on without it."""


class SimulationError(RuntimeError):
    """A run that cannot go on. Commands exit with status 1."""


class MachineError(SimulationError):
    """A fault of this machine, such as a renderer's, which a replay need not meet."""


class WriteError(SimulationError):
    """A file cannot be written, as on a full disk. That says nothing about the robot."""


def unknown(what: str, name: object, valid: Iterable[str]) -> str:
    """Say that `name` is unknown, with the nearest valid name or else the list of them."""
    names, text = sorted(set(valid)), str(name)
    nearest = [n for n in names if text and n.startswith(f"{text}_")][:1]
    nearest = nearest or difflib.get_close_matches(text, names, n=1)
    if nearest:
        return f'unknown {what} "{text}"; did you mean "{nearest[0]}"?'
    if not names:
        return f'unknown {what} "{text}"; there are none'
    more = ", ..." if len(names) > _MAX_NAMES_LISTED else ""
    return f'unknown {what} "{text}"; choose from {", ".join(names[:_MAX_NAMES_LISTED])}{more}'


def counted(count: int, noun: str) -> str:
    """Such as `no problems`, `1 problem` or `2 problems`."""
    return f"1 {noun}" if count == 1 else f"{count or 'no'} {noun}s"


def explain_exhaustion(error: BaseException) -> str:
    """Put a lack of memory, or a fatal error of MuJoCo's, into words. Others give nothing."""
    is_mujoco_s = type(error).__name__ == "FatalError" and "mujoco" in type(error).__module__
    cause = str(error).partition("\n")[0]
    if isinstance(error, MemoryError) or (is_mujoco_s and ("memory" in cause or "alloc" in cause)):
        return (
            f"the world needs more memory than there is ({cause or 'none was left'}); "
            "use fewer objects that can move, or allow the process more"
        )
    return f"MuJoCo failed: {cause}" if is_mujoco_s else ""
