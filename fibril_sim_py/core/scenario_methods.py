"""Offers each kind of scenario event as methods."""

from typing import Any

from .session import Session


class ScenarioMethods:
    """Lets a program move, push, spawn and remove entities, switch devices, and inject faults.

    Each method takes the keys that its event has in a manifest, and the event has happened when it
    returns. It raises `BadInputError` for a bad key or file, and `InputRefusedError` if the state
    of the world does not allow the event, as for an entity that is not there.
    """

    _session: Session

    def set_pose(self, entity: str, pose: Any, **keys: Any) -> None:
        self._session.request_event("set_pose", {"entity": entity, "pose": pose, **keys})

    def push(self, entity: str, force_n: Any = (0, 0, 0), for_s: Any = None, **keys: Any) -> None:
        self._session.request_event(
            "push", {"entity": entity, "force_n": force_n, "for_s": for_s, **keys}
        )

    def spawn(self, id: str, **keys: Any) -> None:
        self._session.request_event("spawn", {"id": id, **keys})

    def remove(self, entity: str) -> None:
        self._session.request_event("remove", {"entity": entity})

    def switch(self, activate: Any = (), deactivate: Any = ()) -> None:
        self._session.request_event("switch", {"activate": activate, "deactivate": deactivate})

    def fault(self, device: str, kind: str, **keys: Any) -> None:
        self._session.request_event("fault", {"device": device, "kind": kind, **keys})
