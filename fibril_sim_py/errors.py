"""Defines the package's exceptions, and helps to word error messages."""

import difflib
from collections.abc import Iterable

_MAX_NAMES_LISTED = 20


class BadInputError(ValueError):
    """Raised for a file, key or argument that cannot be used. Commands exit with status 2.

    A device names the `key` of its config that is at fault, and the loader adds the file and line.
    """

    def __init__(self, message: str, key: str | None = None) -> None:
        super().__init__(message)
        self.key = key


class InputRefusedError(ValueError):
    """Raised for a command that did not enter the mailbox. The run goes on without it."""


class SimulationError(RuntimeError):
    """Raised when a run cannot go on. Commands exit with status 1."""


class MachineError(SimulationError):
    """Raised for a fault of this machine, such as a renderer's, which a replay may not have."""


class WriteError(SimulationError):
    """Raised when a file cannot be written, as on a full disk. The robot is not at fault."""


def unknown(what: str, name: object, valid: Iterable[str]) -> str:
    """Say that `name` is unknown, and suggest the nearest valid name or else list them."""
    names = sorted(set(valid))
    text = str(name)
    with_suffix = [n for n in names if text and n.startswith(f"{text}_")]
    nearest = with_suffix[:1] or difflib.get_close_matches(text, names, n=1)
    if nearest:
        return f'unknown {what} "{text}"; did you mean "{nearest[0]}"?'
    if not names:
        return f'unknown {what} "{text}"; there are none'
    more = ", ..." if len(names) > _MAX_NAMES_LISTED else ""
    return f'unknown {what} "{text}"; choose from {", ".join(names[:_MAX_NAMES_LISTED])}{more}'


def counted(count: int, noun: str) -> str:
    """Give a count with its noun, such as `no problems`, `1 problem` or `2 problems`."""
    return f"1 {noun}" if count == 1 else f"{count or 'no'} {noun}s"


def explain_exhaustion(error: BaseException) -> str:
    """Explain a lack of memory or a fatal MuJoCo error. Give "" for any other error."""
    is_from_mujoco = type(error).__name__ == "FatalError" and "mujoco" in type(error).__module__
    cause = str(error).partition("\n")[0]
    is_about_memory = "memory" in cause or "alloc" in cause
    if isinstance(error, MemoryError) or (is_from_mujoco and is_about_memory):
        return (
            f"the world needs more memory than there is ({cause or 'none was left'}); "
            "use fewer objects that can move, or allow the process more"
        )
    return f"MuJoCo failed: {cause}" if is_from_mujoco else ""
