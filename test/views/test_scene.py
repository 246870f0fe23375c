"""What the 3D scene sends to a browser, read from viser's own handles."""

import pytest

from fibril_sim_py import load_plan
from fibril_sim_py.core.physics.snapshot import SnapshotScene
from fibril_sim_py.views.landmarks import landmarks_of

from support import CONFIG, device

pytest.importorskip("viser")
BASE = device("base", "diff_drive", left=["left_wheel_joint"], right=["right_wheel_joint"])
SLAB = '<geom type="box" size="5 5 0.1" pos="0 0 0.2"/>'  # Its top is at 0.3 m.
ROVER = {"id": "rover", "path": str(CONFIG / "demo/rover.urdf"), "pose": {"xyz_m": [0, 0, 0.3]}}


@pytest.fixture
def show():
    """Shows the start of a manifest, and gives a function that finds a node by its name."""
    from fibril_sim_py.views.web.scene import Overlays, WebScene
    from fibril_sim_py.views.web.server import open_server

    with open_server("test") as (server, _):

        def nodes_of(path):
            plan = load_plan(path)
            world = SnapshotScene(plan.model, plan.initial_state)
            WebScene(server, landmarks_of(plan)).show(world, Overlays({}, [], {}))
            return server.scene.get_handle_by_name

        yield nodes_of


@pytest.mark.parametrize("devices", [[BASE], []], ids=["with a base", "with none, as on legs"])
def test_what_is_flat_lies_on_a_raised_floor(manifest, show, devices):
    def goal(*xyz_m):
        config = {"frame": "rover", "xyz_m": list(xyz_m), "within_m": 0.2, "by_s": 1}
        return {"type": "fibril_sim/reaches", "config": config}

    node = show(manifest(*devices, world=SLAB, robots=[ROVER], expect=[goal(2, 0), goal(2, 0, 1)]))
    assert node("/world/goals/0").points[..., 2] == pytest.approx(0.31)
    assert node("/world/goals/1").points[..., 2] == pytest.approx(1.01)
    for layer in ("plans", "costmaps", "estimates"):
        assert node(f"/world/{layer}").position[2] == pytest.approx(0.3)


def test_only_what_a_robot_touches_from_the_side_gets_a_box(manifest, show):
    touched = '<geom type="box" size="0.1 1 0.5" pos="0.19 0 0.8"/>'
    ball = '<body name="ball" pos="0 0 0.399"><freejoint/><geom size="0.1"/></body>'
    node = show(manifest(world=SLAB + touched + ball))
    corners = node("/world/contacts/1").points.reshape(-1, 3)
    assert [*corners.min(axis=0), *corners.max(axis=0)] == pytest.approx(
        [0.09, -1, 0.3, 0.29, 1, 1.3]
    )
