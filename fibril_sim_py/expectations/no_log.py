"""`fibril_sim/no_log` expects the stack to log nothing of a level, or above it."""

from typing import Literal

from ..core.data.config import Config, Name
from ..core.data.stack_records import ROSOUT, Log
from ..core.physics.lookup import NameResolver
from ..core.physics.world_view import WorldView
from ..core.plugin.expectation import ExpectationContext, Invariant, Margin
from ..core.plugin.stack_view import NO_STACK
from ..errors import counted

_LEVELS = ("warning", "error", "fatal")
_OUR_LOGGERS = ("fibril_sim", "fibril_simulation")
_MAX_SHOWN = 300


def is_at_least(log: Log, level: str) -> bool:
    """Tell whether a line is the stack's, and of this level or a higher one."""
    return log.level in _LEVELS[_LEVELS.index(level) :] and log.name not in _OUR_LOGGERS


def quoted(log: Log) -> str:
    return f'{log.name} logged "{" ".join(log.message.split())[:_MAX_SHOWN]}"'


class NoLogConfig(Config, frozen=True, kw_only=True):
    """Sets the level. A line is allowed if `LOGGER: MESSAGE` holds one of the texts to `ignore`."""

    level: Literal["warning", "error", "fatal"] = "error"
    ignore: tuple[Name, ...] = ()


class NoLog(Invariant):
    """Fails at the first such line, and counts them all."""

    config_type = NoLogConfig
    needs_stack = True

    def __init__(self, config: NoLogConfig, names: NameResolver) -> None:
        self._config = config
        self._margin = Margin(0, "lines")

    def begin(self, context: ExpectationContext) -> None:
        self._stack = context.stack

    def observe(self, world: WorldView) -> tuple[bool, str] | None:
        config = self._config
        lines = [
            log
            for log in self._stack.logs
            if is_at_least(log, config.level)
            and not any(text in f"{log.name}: {log.message}" for text in config.ignore)
        ]
        if not lines:
            return None
        count = len(lines) - int(self._margin.value)
        measured = quoted(lines[0])
        if self._margin.value:
            measured = f"{counted(count, 'line')} in all; in the last, {quoted(lines[-1])}"
        self._margin = Margin(-count, "lines", measured, (lines[0].name,))
        return False, ""

    def margin_so_far(self) -> Margin | None:
        return self._margin if self._stack.is_present else None

    def why_undecided(self) -> str:
        return self._stack.incomplete.get(ROSOUT, "") if self._stack.is_present else NO_STACK
