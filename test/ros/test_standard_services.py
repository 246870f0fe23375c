"""Runs where the real `simulation_interfaces` is installed."""

import pytest
from pytest import approx

from support import CONFIG, MS, stamp_ns

srv = pytest.importorskip("simulation_interfaces.srv")
from geometry_msgs.msg import Vector3
from simulation_interfaces.msg import (
    Bounds,
    EntityFilters,
    Result,
    SimulationState,
    SimulatorFeatures,
    TagsFilter,
)


def set_state(graph, state):
    return graph.call(
        "set_simulation_state", srv.SetSimulationState, state=SimulationState(state=state)
    ).result.result


def rover(graph):
    return graph.call("get_entity_state", srv.GetEntityState, entity="rover").state


def test_state_step_and_reset(graph, start_node):
    node = start_node(CONFIG / "demo/simulation.yaml", start_paused=True)
    features = graph.call("get_simulator_features", srv.GetSimulatorFeatures).features.features
    assert SimulatorFeatures.STEP_SIMULATION_MULTIPLE in features
    assert SimulatorFeatures.SIMULATION_RESET_TIME not in features
    assert (
        set_state(graph, SimulationState.STATE_PAUSED)
        == srv.SetSimulationState.Response.ALREADY_IN_TARGET_STATE
    )
    assert (
        graph.call("step_simulation", srv.StepSimulation, steps=1000).result.result
        == Result.RESULT_OK
    )
    moving = rover(graph)
    assert (stamp_ns(moving), moving.header.frame_id) == (2000 * MS, "world")
    assert (moving.twist.linear.x**2 + moving.twist.linear.y**2) ** 0.5 == approx(0.4, rel=0.02)
    assert moving.acceleration.linear.z == approx(0, abs=0.01)

    request = srv.ResetSimulation.Request
    for scope, code in (
        (request.SCOPE_TIME, Result.RESULT_FEATURE_UNSUPPORTED),
        (0, Result.RESULT_OK),
    ):
        result = graph.call("reset_simulation", srv.ResetSimulation, scope=scope).result
        assert (result.result, "/clock runs on" in result.error_message) == (code, True)
        assert (rover(graph).pose.position.x == 0) == (code == Result.RESULT_OK)
    assert stamp_ns(rover(graph)) == 2000 * MS

    for state in (
        SimulationState.STATE_PLAYING,
        SimulationState.STATE_STOPPED,
        SimulationState.STATE_PLAYING,
    ):
        assert set_state(graph, state) == Result.RESULT_OK
        assert graph.call("get_simulation_state", srv.GetSimulationState).state.state == state
    assert (
        graph.call("step_simulation", srv.StepSimulation, steps=1).result.result
        == Result.RESULT_OPERATION_FAILED
    )
    assert set_state(graph, SimulationState.STATE_QUITTING) == Result.RESULT_OK
    node.finish()


def test_entities(graph, start_node):
    start_node(CONFIG / "demo/simulation.yaml", start_paused=True)

    def entities(**filters):
        return graph.call("get_entities", srv.GetEntities, filters=EntityFilters(**filters))

    assert {"rover", "sofa", "ball"} < set(entities().entities)
    assert entities(filter="^[[:alpha:]]+_table$").entities == ["coffee_table", "dining_table"]
    for bad in ("(", "a{99999999999}", "(?a)(?u)a", "^(.|.|.|.|.|.|.|.)*[0-9]"):
        assert entities(filter=bad).result.result == Result.RESULT_OPERATION_FAILED
    sphere = Bounds(type=Bounds.TYPE_SPHERE, points=[Vector3(y=-1.0), Vector3(x=0.3)])
    assert entities(bounds=sphere).entities == ["rover"]
    assert entities(tags=TagsFilter(tags=["a"])).result.result == Result.RESULT_FEATURE_UNSUPPORTED
    assert (
        graph.call("get_entity_state", srv.GetEntityState, entity="cat").result.result
        == Result.RESULT_NOT_FOUND
    )
    answer = graph.call(
        "get_entities_states", srv.GetEntitiesStates, filters=EntityFilters(filter="sofa")
    )
    assert (answer.entities, answer.states[0].pose.position.y) == (["sofa"], 2.25)


def test_a_long_step_request_blocks_no_other_service(graph, start_node):
    start_node(CONFIG / "demo/simulation.yaml", start_paused=True)
    client = graph.node.create_client(srv.StepSimulation, "step_simulation")
    graph.until(client.service_is_ready)
    steps = client.call_async(srv.StepSimulation.Request(steps=10_000_000))
    graph.until(lambda: stamp_ns(rover(graph)) > 0)
    assert not steps.done()
    assert graph.call("pause").success
    graph.until(steps.done)
    assert "interrupted" in steps.result().result.error_message
    assert graph.call("step").success
