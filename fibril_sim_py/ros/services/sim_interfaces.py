"""Serves the services of `simulation_interfaces`, where that package is installed."""

from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.executors import await_or_execute
from rclpy.node import Node
from simulation_interfaces import srv
from simulation_interfaces.msg import Result, SimulationState, SimulatorFeatures

from ...core.scenario.entity_manager import UnknownEntityError
from ...errors import BadInputError, InputRefusedError
from ...runtime.host import HostThread
from .control import SERVICE_QOS, Stepper
from .entity_changes import EntityChanges
from .entity_queries import Entities, RequestError

MAX_STEPS = 10_000_000
_FEATURES = (
    "ENTITY_STATE_GETTING",
    "ENTITY_STATE_SETTING",
    "SPAWNING",
    "SPAWNING_RESOURCE_STRING",
    "DELETING",
    "NAMED_POSES",
    "SIMULATION_RESET",
    "SIMULATION_RESET_SPAWNED",
    "SIMULATION_RESET_STATE",
    "SIMULATION_STATE_GETTING",
    "SIMULATION_STATE_SETTING",
    "SIMULATION_STATE_PAUSE",
    "STEP_SIMULATION_SINGLE",
    "STEP_SIMULATION_MULTIPLE",
)
_CLOCK_RUNS_ON = "time never goes back here: a reset restarts the episode, and /clock runs on"


class StandardServices:
    """Adds the standard services for the simulation's state and its entities to a node."""

    def __init__(
        self, node: Node, host: HostThread, stepper: Stepper, quit_node: Callable[[], None]
    ) -> None:
        self._node = node
        self._host = host
        self._stepper = stepper
        self._entities = Entities(host.session)
        self._quit = quit_node
        self._stopped_at_ns: int | None = None
        node.create_service(
            srv.GetSimulatorFeatures,
            "get_simulator_features",
            self._features,
            qos_profile=SERVICE_QOS,
        )
        self._add(srv.GetSimulationState, "get_simulation_state", self._get_state)
        self._add(srv.SetSimulationState, "set_simulation_state", self._set_state)
        self._add(srv.StepSimulation, "step_simulation", self._step, stepper.group)
        self._add(srv.ResetSimulation, "reset_simulation", self._reset)
        self._add(srv.GetEntities, "get_entities", self._get_entities)
        self._add(srv.GetEntityState, "get_entity_state", self._get_entity_state)
        self._add(srv.GetEntitiesStates, "get_entities_states", self._get_entities_states)
        changes = EntityChanges(host.session)
        self._changes = changes
        self._add(srv.SetEntityState, "set_entity_state", changes.set_state)
        self._add(srv.SpawnEntity, "spawn_entity", changes.spawn)
        self._add(srv.DeleteEntity, "delete_entity", changes.delete)
        self._add(srv.GetNamedPoses, "get_named_poses", changes.named_poses)

    def _add(
        self,
        kind: type,
        name: str,
        handle: Callable[[Any, Any], Any],
        group: CallbackGroup | None = None,
    ) -> None:
        """Add a service whose handler fills in the response. Its errors become result codes."""

        async def answer(request: Any, response: Any) -> Any:
            try:
                await await_or_execute(handle, request, response)
                response.result.result = Result.RESULT_OK
            except (RequestError, RuntimeError, BadInputError, InputRefusedError) as error:
                is_unknown = isinstance(error, UnknownEntityError)
                default = Result.RESULT_NOT_FOUND if is_unknown else Result.RESULT_OPERATION_FAILED
                response.result.result = getattr(error, "code", default)
                response.result.error_message = str(error)
            return response

        self._node.create_service(kind, name, answer, qos_profile=SERVICE_QOS, callback_group=group)

    def _features(self, _: Any, response: Any) -> Any:
        response.features.features = [getattr(SimulatorFeatures, name) for name in _FEATURES]
        response.features.spawn_formats = ["urdf", "sdf", "mjcf"]
        response.features.custom_info = f"fibril_sim_py; {_CLOCK_RUNS_ON}"
        return response

    def _state(self) -> Any:
        """Give the simulation's state. It counts as stopped until time advances or it plays."""
        if not self._host.paused:
            return SimulationState.STATE_PLAYING
        is_stopped = self._stopped_at_ns == self._host.session.time_ns
        return SimulationState.STATE_STOPPED if is_stopped else SimulationState.STATE_PAUSED

    def _get_state(self, _: Any, response: Any) -> None:
        response.state.state = self._state()

    def _set_state(self, request: Any, _: Any) -> None:
        wanted = request.state.state
        codes = srv.SetSimulationState.Response
        if wanted == self._state():
            raise RequestError(codes.ALREADY_IN_TARGET_STATE, "the simulation is in that state")
        if wanted == SimulationState.STATE_PLAYING:
            self._stopped_at_ns = None
            self._host.play()
        elif wanted == SimulationState.STATE_PAUSED:
            if self._state() == SimulationState.STATE_STOPPED:
                raise RequestError(
                    codes.INCORRECT_TRANSITION, "a stopped simulation cannot be paused"
                )
            self._host.pause()
        elif wanted == SimulationState.STATE_STOPPED:
            self._host.pause()
            self._host.reset()
            self._stopped_at_ns = self._host.session.time_ns
        elif wanted == SimulationState.STATE_QUITTING:
            self._quit()
        else:
            raise RequestError(codes.INCORRECT_TRANSITION, f"state {wanted} cannot be set")

    async def _step(self, request: Any, _: Any) -> None:
        if not self._host.paused:
            raise RuntimeError("the simulation is running; pause it first")
        if request.steps > MAX_STEPS:
            raise RuntimeError(f"one call makes at most {MAX_STEPS} steps")
        await self._stepper.step(request.steps)

    def _reset(self, request: Any, response: Any) -> None:
        scope = request.scope or request.SCOPE_ALL
        if scope & request.SCOPE_STATE:
            self._host.reset()
        elif scope & request.SCOPE_SPAWNED:
            self._changes.remove_spawned()
        else:
            raise RequestError(Result.RESULT_FEATURE_UNSUPPORTED, _CLOCK_RUNS_ON)
        if scope & request.SCOPE_TIME:
            response.result.error_message = _CLOCK_RUNS_ON

    def _get_entities(self, request: Any, response: Any) -> None:
        response.entities = self._host.call(lambda: self._entities.matching(request.filters))

    def _get_entity_state(self, request: Any, response: Any) -> None:
        response.state = self._host.call(lambda: self._entities.state(request.entity))

    def _get_entities_states(self, request: Any, response: Any) -> None:
        def read() -> None:
            response.entities = self._entities.matching(request.filters)
            response.states = [self._entities.state(name) for name in response.entities]

        self._host.call(read)
