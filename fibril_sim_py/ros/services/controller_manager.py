"""Answers the services of a `controller_manager`, so that spawners and MoveIt work."""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any

from controller_manager_msgs import msg, srv
from rcl_interfaces import srv as rcl
from rcl_interfaces.msg import ParameterDescriptor, ParameterValue, SetParametersResult

from ...core.data.events import Switch
from ...core.session import Session
from ...errors import InputRefusedError, unknown
from ...messages.config import ControllerEntry

if TYPE_CHECKING:
    from rclpy.node import Node


class Controllers:
    """Holds the controllers of one manager, whose devices are in a session.

    All of them start as loaded. A method that cannot do its job raises `InputRefusedError`.
    """

    def __init__(self, entries: Sequence[ControllerEntry], session: Session | None) -> None:
        self.entries = {entry.name: entry for entry in entries}
        self.session = session
        self.loaded = dict.fromkeys(self.entries)

    def is_active(self, name: str) -> bool:
        assert self.session
        return self.session.event_runner.switchboard.inactive.isdisjoint(self.entries[name].devices)

    def load(self, name: str, parameters: dict[str, Any]) -> None:
        """Load a controller. Its parameters are those that it was imported with."""
        if name not in self.entries:
            raise InputRefusedError(unknown("controller", name, self.entries))
        self.loaded[name] = None

    def switch(self, activate: Collection[str], deactivate: Collection[str]) -> None:
        session = self.session
        assert session
        on, off = (
            tuple(device for name in names for device in self.entries[name].devices)
            for names in (activate, deactivate)
        )
        if on or off:
            session.between_steps(lambda: session.commit_live(Switch(activate=on, deactivate=off)))


class ControllerManager:
    """Offers the services under the manager's `name`."""

    def __init__(self, node: "Node", name: str, controllers: Controllers) -> None:
        self._node = node
        self._controllers = controllers
        self._parameters: dict[str, ParameterValue] = {}
        services: dict[str, tuple[type, Callable[[Any, Any], object]]] = {
            "list_controllers": (srv.ListControllers, self._list),
            "list_controller_types": (srv.ListControllerTypes, self._list_types),
            "list_hardware_interfaces": (srv.ListHardwareInterfaces, self._list_interfaces),
            "list_hardware_components": (srv.ListHardwareComponents, lambda *_: None),
            "load_controller": (srv.LoadController, self._load),
            "configure_controller": (srv.ConfigureController, self._configure),
            "unload_controller": (srv.UnloadController, self._unload),
            "switch_controller": (srv.SwitchController, self._switch),
            # A spawner sets parameters only once all of these are there.
            "set_parameters": (rcl.SetParameters, self._set_parameters),
            "set_parameters_atomically": (rcl.SetParametersAtomically, self._set_parameters),
            "get_parameters": (rcl.GetParameters, self._get_parameters),
            "get_parameter_types": (rcl.GetParameterTypes, self._get_types),
            "describe_parameters": (rcl.DescribeParameters, self._describe_parameters),
            "list_parameters": (rcl.ListParameters, self._list_parameters),
        }
        for service, (kind, serve) in services.items():
            node.create_service(kind, f"{name}/{service}", functools.partial(self._answer, serve))

    def _answer(self, serve: Callable[[Any, Any], object], request: Any, response: Any) -> Any:
        try:
            serve(request, response)
            if hasattr(response, "ok"):
                response.ok = True
        except InputRefusedError as error:
            self._node.get_logger().error(f"controller_manager: {error}")
            if hasattr(response, "message"):
                response.message = str(error)
        return response

    def _entry(self, name: str) -> ControllerEntry:
        return self._controllers.entries.get(name) or ControllerEntry(
            name=name, type="", devices=()
        )

    def _list(self, request: Any, response: Any) -> None:
        for entry in map(self._entry, list(self._controllers.loaded)):
            is_active = self._controllers.is_active(entry.name)
            state = msg.ControllerState(
                name=entry.name,
                type=entry.type,
                state="active" if is_active else "inactive",
                claimed_interfaces=entry.interfaces if is_active else [],
                required_command_interfaces=entry.interfaces,
            )
            response.controller.append(state)

    def _list_types(self, request: Any, response: Any) -> None:
        response.types = sorted({entry.type for entry in self._controllers.entries.values()})
        response.base_classes = ["controller_interface::ControllerInterface"] * len(response.types)

    def _list_interfaces(self, request: Any, response: Any) -> None:
        entries = self._controllers.entries.values()
        active = [entry for entry in entries if self._controllers.is_active(entry.name)]
        for name in sorted({name for entry in entries for name in entry.interfaces}):
            is_claimed = any(name in entry.interfaces for entry in active)
            interface = msg.HardwareInterface(name=name, is_available=True, is_claimed=is_claimed)
            response.command_interfaces.append(interface)

    def _load(self, request: Any, response: Any) -> None:
        from rclpy.parameter import parameter_value_to_python

        prefix = f"{request.name}."
        own = {
            key.removeprefix(prefix): parameter_value_to_python(value)
            for key, value in self._parameters.items()
            if key.startswith(prefix)
        }
        self._controllers.load(request.name, own)

    def _configure(self, request: Any, response: Any) -> None:
        self._check_is_loaded(request.name)

    def _unload(self, request: Any, response: Any) -> None:
        self._check_is_loaded(request.name)
        if self._controllers.is_active(request.name):
            raise InputRefusedError(f'"{request.name}" is active; deactivate it first')
        del self._controllers.loaded[request.name]

    def _switch(self, request: Any, response: Any) -> None:
        """Switch at once. To activate what is active, as a spawner may, changes nothing."""
        controllers = self._controllers
        names = request.activate_controllers, request.deactivate_controllers
        if request.strictness == request.STRICT:
            for name in (*names[0], *names[1]):
                self._check_is_loaded(name)
        on, off = ([name for name in each if name in controllers.loaded] for each in names)
        off = [name for name in off if controllers.is_active(name)]
        controllers.switch(
            [name for name in on if name in off or not controllers.is_active(name)], off
        )

    def _check_is_loaded(self, name: str) -> None:
        if name not in self._controllers.loaded:
            raise InputRefusedError(unknown("loaded controller", name, self._controllers.loaded))

    def _set_parameters(self, request: Any, response: Any) -> None:
        self._parameters |= {given.name: given.value for given in request.parameters}
        if hasattr(response, "result"):
            response.result.successful = True
        else:
            response.results = [SetParametersResult(successful=True) for _ in request.parameters]

    def _value(self, name: str) -> ParameterValue:
        return self._parameters.get(name, ParameterValue())

    def _get_parameters(self, request: Any, response: Any) -> None:
        response.values = list(map(self._value, request.names))

    def _get_types(self, request: Any, response: Any) -> None:
        response.types = [self._value(name).type for name in request.names]

    def _describe_parameters(self, request: Any, response: Any) -> None:
        response.descriptors = [
            ParameterDescriptor(name=name, type=self._value(name).type) for name in request.names
        ]

    def _list_parameters(self, request: Any, response: Any) -> None:
        prefixes = tuple(request.prefixes) or ("",)
        response.result.names = sorted(n for n in self._parameters if n.startswith(prefixes))
