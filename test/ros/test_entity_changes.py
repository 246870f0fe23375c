"""Changing the world from the graph. The services need the real `simulation_interfaces`."""

import signal

import pytest
import trimesh
from pytest import approx

from support import CONFIG, cli, read_yaml, write_yaml

pytest.importorskip("rclpy")
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from std_msgs.msg import String

MASS = '<inertial><mass value="1"/><inertia ixx=".1" iyy=".1" izz=".1"/></inertial>'


def urdf(geometry='<box size=".4 .4 .4"/>', extra=""):
    return f'<robot name="parcel" {extra}><link name="l">{MASS}<collision><geometry>{geometry}</geometry></collision></link></robot>'


@pytest.fixture
def project(tmp_path):
    """A manifest in a folder of its own, with a mesh inside that and one outside."""
    (folder := tmp_path / "project").mkdir()
    for place in (folder, tmp_path):
        trimesh.creation.box([0.4] * 3).export(place / "m.stl")
    (folder / "link.stl").symlink_to(tmp_path / "m.stl")
    (folder / "m.urdf").write_text(urdf('<mesh filename="m.stl"/>'))
    data = read_yaml(CONFIG / "demo/simulation.yaml")
    data |= {
        "model": {},
        "inputs": [],
        "named_poses": {"dock": {"xyz_m": [1, 2, 0], "rpy_deg": [0, 0, 180]}},
    }
    data["robots"] = [{"id": "rover", "path": str(CONFIG / "demo/rover.urdf")}]
    data["objects"] = [{"id": "shelf", "box_m": [1, 1, 1], "pose": {"xyz_m": [-5, 0, 0.5]}}]
    return write_yaml(folder / "simulation.yaml", data)


def test_rviz_can_teleport_a_robot_and_a_bad_event_is_logged(graph, start_node, project):
    node = start_node(project)
    odometry, message = graph.listen(Odometry, "odom"), PoseWithCovarianceStamped()
    message.header.frame_id, message.pose.pose.position.x = "map", 3.0
    graph.keep_sending(
        graph.publisher(PoseWithCovarianceStamped, "teleport"),
        message,
        lambda: odometry and odometry[-1].pose.pose.position.x > 2.99,
    )
    assert odometry[-1].pose.pose.position.z == approx(0, abs=1e-3)
    events = graph.publisher(String, "fibril_simulation/event")
    graph.keep_sending(
        events,
        String(data="spawn: {id: a, path: ../m.stl}"),
        lambda: "is outside the folder" in node.output,
    )
    for name in ("crat", "crut"):  # Neither hides the other.
        events.publish(String(data=f"remove: {{entity: {name}}}"))
    node.wait_for_output('"crat"')
    node.wait_for_output('"crut"')
    node.finish(signal.SIGINT)


@pytest.fixture
def services(graph, start_node, project, tmp_path):
    srv = pytest.importorskip("simulation_interfaces.srv")

    class Services:
        node = start_node(project, start_paused=True, trace_path=tmp_path / "t.mcap")

        def __call__(self, name, /, **fields):
            return graph.call(name, getattr(srv, name.title().replace("_", "")), **fields)

        def set_state(self, entity, state, **flags):
            """The flags came with version 2.1."""
            if hasattr(srv.SetEntityState.Request, "set_pose"):
                flags = {"set_pose": True, "set_twist": True} | flags
            return self("set_entity_state", entity=entity, state=state, **flags)

        def spawn(self, z=0.0, frame="", **fields):
            if hasattr(srv.SpawnEntity.Request, "entity_resource"):  # From version 2 on.
                from simulation_interfaces.msg import Resource

                keys = {key: fields.pop(key, "") for key in ("uri", "resource_string")}
                fields["entity_resource"] = Resource(**keys)
            pose = PoseStamped()
            pose.header.frame_id, pose.pose.position.x, pose.pose.position.z = frame, 2.0, z
            return self("spawn_entity", initial_pose=pose, **fields)

        def place(self, name):
            point = self("get_entity_state", entity=name).state.pose.position
            return point.x, point.y, point.z

    return Services()


def test_spawn_move_and_delete(services, project, tmp_path):
    from simulation_interfaces.msg import EntityState, Result

    assert services.spawn(3.0, resource_string=urdf()).entity_name == "parcel"
    assert services.place("parcel") == (2, 0, 3)
    again = services.spawn(
        9.0, "shelf", name="parcel", uri=f"file://{project.parent}/m.urdf", allow_renaming=True
    )
    assert services.place(again.entity_name) == (-3, 0, 9.5)
    services("step_simulation", steps=250)
    assert services.place("parcel")[2] == approx(3 - 9.81 / 8, abs=0.01)

    state = EntityState()
    state.pose.position.y, state.pose.position.z, state.twist.linear.x = 7.0, 9.0, 2.0
    assert services.set_state("parcel", state).result.result == Result.RESULT_OK
    services("step_simulation", steps=250)
    assert services.place("parcel")[:2] == approx((1, 7))
    for name, code in (
        ("shelf", Result.RESULT_OPERATION_FAILED),
        ("nobody", Result.RESULT_NOT_FOUND),
    ):
        assert services.set_state(name, state).result.result == code
    state.pose.orientation.w = 0.0
    answer = services.set_state("rover", state)
    assert answer.result.result == getattr(answer, "INVALID_POSE", Result.RESULT_OPERATION_FAILED)

    for code in (Result.RESULT_OK, Result.RESULT_NOT_FOUND):
        assert services("delete_entity", entity="rover").result.result == code
    assert services("get_entities").entities == ["shelf", "parcel", "parcel_1"]
    assert services.spawn(name="rover").entity_name == "rover"
    services("reset_simulation", scope=4)
    assert services("get_entities").entities == ["rover", "shelf"]
    (dock,) = services("get_named_poses").poses
    assert (dock.name, dock.pose.position.y, dock.pose.orientation.z) == ("dock", 2, 1)
    services("step_simulation", steps=10)
    services.node.finish(signal.SIGINT)
    (project.parent / "m.stl").unlink()
    assert "identical: 510 steps" in cli("replay", tmp_path / "t.mcap")


def test_what_a_request_does_not_set_stays(services):
    from simulation_interfaces.msg import EntityState
    from simulation_interfaces.srv import SetEntityState

    if not hasattr(SetEntityState.Request, "set_pose"):
        pytest.skip("this version of simulation_interfaces always sets both")
    services.spawn(3.0, resource_string=urdf())
    state = EntityState()
    state.pose.position.z, state.twist.linear.x = 9.0, 2.0
    services.set_state("parcel", state, set_pose=False)
    assert services.place("parcel") == (2, 0, 3)
    state.twist.linear.x = 7.0
    services.set_state("parcel", state, set_twist=False)
    now = services("get_entity_state", entity="parcel").state
    assert (now.pose.position.z, now.twist.linear.x) == (9, approx(2))


def test_each_refusal_has_its_code_and_no_file_outside_is_read(services, tmp_path):
    xacro = urdf('<box size="${1} 1 1"/>', 'xmlns:xacro="http://www.ros.org/wiki/xacro"')
    include = f'<mujoco><include file="{tmp_path}/m.stl"/></mujoco>'
    for fields, code in (
        ({}, "NO_RESOURCE"),
        ({"name": "shelf", "resource_string": urdf()}, "NAME_NOT_UNIQUE"),
        ({"name": "a/b", "resource_string": urdf()}, "NAME_INVALID"),
        ({"resource_string": urdf(), "entity_namespace": "no space"}, "NAMESPACE_INVALID"),
        ({"resource_string": urdf(), "z": float("nan")}, "INVALID_POSE"),
        ({"resource_string": "<robot"}, "RESOURCE_PARSE_ERROR"),
        ({"resource_string": "<svg/>"}, "UNSUPPORTED_FORMAT"),
        ({"resource_string": xacro}, "UNSUPPORTED_FORMAT"),
        ({"resource_string": "#usda 1.0"}, "UNSUPPORTED_FORMAT"),
        ({"resource_string": urdf('<mesh filename="absent.stl"/>')}, "MISSING_ASSETS"),
        *[
            ({"resource_string": urdf(f'<mesh filename="{file}"/>')}, "MISSING_ASSETS")
            for file in (
                "../m.stl",
                f"{tmp_path}/m.stl",
                "link.stl",
                f"package://{tmp_path.name}/m.stl",
            )
        ],
    ):
        answer = services.spawn(**{"name": "new"} | fields)
        assert answer.result.result == getattr(answer, code), (fields, answer)
    for fields in ({"uri": f"{tmp_path}/m.stl"}, {"resource_string": include}):
        assert "outside the folder" in services.spawn(name="new", **fields).result.error_message
    assert services("get_entities").entities == ["rover", "shelf"]
