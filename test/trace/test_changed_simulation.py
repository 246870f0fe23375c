"""What a stack said counts only for the simulation that it saw."""

import pytest

from fibril_sim_py.trace import replay

from support import CONFIG, cli

ROVER = {"id": "rover", "path": str(CONFIG / "demo/rover.urdf")}
CRATE = {"id": "crate", "box_m": [0.2] * 3, "mass_kg": 1, "pose": {"xyz_m": [1, 0, 0.1]}}
POSTS = {"id": "post", "sphere_m": 0.1, "count": 2, "region": {"min_m": [2, 2], "max_m": [5, 5]}}
RULE = {"id": "quiet", "type": "fibril_sim/no_log"}


@pytest.mark.parametrize(
    ("of_the_rover", "of_the_crate"),
    [
        ({}, {"mass_kg": 50}),
        ({}, {"friction": 0.1}),
        ({}, {"absent": True}),
        ({"initial_joints": {"left_wheel_joint": 1}}, {}),
        ({"friction": {"left_wheel": 0.01}}, {}),
    ],
)
def test_a_changed_robot_or_object_voids_it(manifest, tmp_path, of_the_rover, of_the_crate):
    def write(rover, crate, **keys):
        spread = {"pose_spread": {"xyz_m": [0.1, 0, 0]}}
        return manifest(robots=[ROVER | spread | rover], objects=[CRATE | crate, POSTS], **keys)

    cli("run", write({}, {}), "--duration", 0.01, "--trace", trace := tmp_path / "t.mcap")
    same = write({}, {}, expect=[RULE])
    changed = write(of_the_rover, of_the_crate, expect=[RULE])
    assert "cannot answer for quiet" in cli("replay", trace, "--manifest", changed, status=1)
    assert replay(trace, manifest=same).warnings == ()
    assert "cannot answer for quiet" in replay(trace, manifest=changed).warnings[0]
