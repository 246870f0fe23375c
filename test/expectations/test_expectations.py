import shutil

import pytest
from pytest import approx

from fibril_sim_py import BadInputError, load_plan

from support import CONFIG, FLOOR, MS, advance, cli, instance_of, slider


def expect(kind, **config):
    return [{"type": f"fibril_sim/{kind}", "config": config}]


def verdict(path, seconds):
    instance = instance_of(path)
    advance(instance, seconds)
    (decided,) = instance.verdicts
    return decided


@pytest.mark.parametrize(
    ("by_s", "met", "at_ms"), [(2, True, 901), (0.901, True, 901), (0.5, False, 500)]
)
def test_reaches(manifest, by_s, met, at_ms):
    goal = expect("reaches", frame="cart", xyz_m=[1, 0, 0], within_m=0.0995, by_s=by_s)
    decided = verdict(manifest(expect=goal, **slider()), 2)
    assert (decided.met, decided.episode_time_ns) == (met, at_ms * MS)
    assert met or "no nearer than 0.500 m" in decided.measured


def test_no_contact_counts_subtrees_and_fails_at_the_touch(manifest):
    world = (
        FLOOR
        + '<body name="a" pos="0 0 1.1"><freejoint/><geom size=".01"/><body pos="0 0 -.5"><geom size=".1"/></body></body>'
    )
    decided = verdict(manifest(world=world, expect=expect("no_contact", between=["world", "a"])), 1)
    assert (decided.met, decided.episode_time_ns / 1e9) == (
        False,
        approx((2 * 0.5 / 9.81) ** 0.5, abs=0.002),
    )


def test_no_contact_that_could_never_fail_is_a_load_error(manifest):
    path = manifest(
        world='<body name="a"/><body name="b" mocap="true"/>',
        expect=expect("no_contact", between=["a", "b"]),
    )
    with pytest.raises(BadInputError, match="neither body has a joint"):
        load_plan(path)


def test_run_and_the_node_report_a_miss_with_time_and_value(tmp_path, start_node):
    path = shutil.copytree(CONFIG / "joints", tmp_path / "joints") / "simulation.yaml"
    assert "joint_arrives) met at" in cli("run", path, "--duration", 2)
    assert "lasts only 1 s" in cli("run", path, "--duration", 1, status=2)
    path.write_text(path.read_text().replace("target: 0.25", "target: 0.1"))
    miss = "missed at 2 s: drawer_joint is at 0.2500"
    assert miss in cli("run", path, "--duration", 2, status=1)
    assert miss in start_node(path, duration_s=2, realtime_factor=".inf").finish(status=1)
