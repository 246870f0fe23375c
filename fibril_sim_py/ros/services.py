"""`~/pause`, `~/play`, `~/step` and `~/reset`, each answering once it is done."""

from collections.abc import Callable
from typing import Any

from std_srvs.srv import Trigger

from ..core.time import format_s
from ..runtime.runtime import SimulationRuntime


def add_trigger_services(node: Any, runtime: SimulationRuntime) -> None:
    def add(name: str, action: Callable[[], None], done: str) -> None:
        def answer(_: Any, response: Any) -> Any:
            try:
                action()
            except RuntimeError as error:
                response.message = str(error)
            else:
                response.success = True
                response.message = f"{done} {format_s(runtime.session_time_ns)}"
            return response

        node.create_service(Trigger, f"~/{name}", answer)

    add("pause", runtime.host.pause, "paused at")
    add("play", runtime.host.play, "playing from")
    add("step", runtime.host.step, "stepped to")
    add("reset", runtime.host.reset, "a new episode has begun; /clock runs on from")
