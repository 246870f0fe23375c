from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]
_Vec3 = tuple[float, float, float]

def link_mujoco(addresses: bytes, fatal_error: type[Exception], /) -> None: ...

class ServoLaw:
    # Its other attributes are the numbers of the struct in servo.c.
    def __getattr__(self, name: str) -> Any: ...
    def __setattr__(self, name: str, value: Any) -> None: ...
    def bind(self, controls: Any) -> None: ...
    def write(self, controls: Any) -> None: ...

class Scene:
    stamp: int
    def __init__(
        self, model: int, data: int, ngeom: int, count: int, fixed: int, /, *arrays: _Array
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

class StateDigest:
    crc: int
    def add(self, stepper: Stepper, /) -> None: ...
    def take(self) -> bytes: ...

class Stepper:
    coasted: int
    level: int
    stamp: int
    is_held: bool
    leaves_poses: bool
    def __init__(
        self,
        model_address: int,
        data_address: int,
        data: Any,
        step_s: float,
        state_kind: int,
        state_size: int,
        before: _Array,
        after: _Array,
        warnings: memoryview,
        swinging_count: int,
        swinging: _Array,
        max_speed: float,
        digested: tuple[_Array, ...],
        of_devices: tuple[_Array, ...],
        present: tuple[_Array, ...],
        /,
    ) -> None: ...
    def advance(
        self,
        steps: int,
        time_ns: int,
        step_ns: int,
        servos: tuple[ServoLaw, ...],
        fans: tuple[Fan, ...],
        digests: tuple[StateDigest, ...],
        /,
    ) -> int: ...
    def prepare(self, servos: tuple[ServoLaw, ...], /) -> None: ...
    def integrate(self) -> int: ...
    def sync_devices(self) -> None: ...
    def cast_due(self, fans: tuple[Fan, ...], time_ns: int, /) -> None: ...
    def derive(self, level: int, /) -> None: ...
    def hold(self) -> None: ...
    def swap_held(self) -> None: ...
    def pose(
        self, frame: tuple[int, int], /
    ) -> tuple[_Vec3, tuple[float, float, float, float]]: ...
    def velocity(self, frame: tuple[int, int], /) -> tuple[_Vec3, _Vec3]: ...
    def acceleration(self, frame: tuple[int, int], /) -> tuple[_Vec3, _Vec3]: ...
