from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]

def link_mujoco(addresses: bytes, fatal_error: type[Exception], /) -> None: ...
def are_due(fans: tuple[Fan, ...], time_ns: int, /) -> bool: ...
def cast_due(fans: tuple[Fan, ...], time_ns: int, stamp: int, /) -> None: ...

class ServoLaw:
    # Its other attributes are the numbers of the struct in servo.c.
    def __getattr__(self, name: str) -> Any: ...
    def __setattr__(self, name: str, value: Any) -> None: ...
    def write(self, controls: Any) -> None: ...

class Scene:
    stamp: int
    def __init__(
        self, model: int, data: int, ngeom: int, count: int, geoms: _Array, /, *arrays: _Array
    ) -> None: ...

class Fan:
    def bind(
        self,
        scene: Scene,
        is_seen: _Array,
        origin: _Array,
        axes: _Array,
        count: int,
        local: _Array,
        rays: _Array,
        distances: _Array,
        hits: _Array,
        cosines: _Array | None,
        range_m: float,
        far_m: float,
        /,
    ) -> None: ...
    def cast(self, stamp: int, start: int, stop: int, turns: bool, /) -> None: ...
    def begin_scan(self, start_ns: int, increment_ns: float, per_beam: int, /) -> None: ...
    def take_due(self, time_ns: int, /) -> tuple[int, int]: ...

class Coaster:
    made: int
    state_bytes: int
    def __init__(
        self,
        model: int,
        data: int,
        nv: int,
        qvel: _Array,
        warnings: memoryview,
        swinging_count: int,
        swinging: _Array,
        max_speed: float,
        state: tuple[memoryview, ...],
        /,
    ) -> None: ...
    def coast(
        self,
        steps: int,
        time_ns: int,
        step_ns: int,
        stamp: int,
        servos: tuple[ServoLaw, ...],
        fans: tuple[Fan, ...],
        states: memoryview | None,
        /,
    ) -> None: ...
