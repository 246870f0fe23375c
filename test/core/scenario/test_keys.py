"""Objects, draws and events as a manifest gives them."""

import itertools
import math

import mujoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from fibril_sim_py import BadInputError, Config, Device, load_plan
from fibril_sim_py.core.physics.snapshot import SnapshotScene
from fibril_sim_py.trace.reader import Trace

from rigs import truth
from support import CONFIG, FLOOR, cli, device, installed, lidar, run, sized, slider

WAREHOUSE = CONFIG / "warehouse/simulation.yaml"
HALL = {"min_m": [-9, -6], "max_m": [9, 6]}
BALL = {"id": "ball", "sphere_m": 0.1, "mass_kg": 1}


def geoms(plan, prefix):
    data = SnapshotScene(plan.model, plan.initial_state).physics.data
    names = [
        plan.model.geom(g).name or plan.model.body(plan.model.geom_bodyid[g]).name
        for g in range(plan.model.ngeom)
    ]
    return data, [g for g, name in enumerate(names) if name.startswith(prefix)]


@settings(max_examples=sized(4, 12))
@given(st.integers(0, 10**6), st.floats(0, 0.5))
def test_scattered_objects_keep_clear_of_walls_robots_and_each_other(seed, clearance_m):
    keys = {"count": 15, "region": HALL, "clearance_m": clearance_m}
    gap = {"min_m": [0, -9], "max_m": [2, 9]}
    objects = [
        {"id": "o_post", "cylinder_m": [{"uniform": [0.05, 0.3]}, 1], "keep_out": [gap], **keys},
        {"id": "o_box", "box_m": [0.6, 0.2, 0.3], "mass_kg": 2, **keys},
    ]
    plan = load_plan(WAREHOUSE, seed=seed, overrides={"objects": objects})
    model, (data, own) = plan.model, geoms(plan, "o_")
    walker, floor = model.body("walker").geomadr[0], model.geom("floor").id
    others = [g for g in range(model.ngeom) if model.geom_contype[g] and g not in (walker, floor)]
    assert len(own) == 30
    for first, second in itertools.product(own, others):
        if first != second:
            assert mujoco.mj_geomDistance(model, data, first, second, 1, None) >= clearance_m - 1e-6
    assert [mujoco.mj_geomDistance(model, data, g, floor, 1, None) for g in own] == approx(
        [0] * 30, abs=1e-9
    )
    posts = geoms(plan, "o_post")[1]
    assert len(set(model.geom_size[posts, 0])) == 15
    assert (np.abs(data.geom_xpos[posts, 0] - 1) >= 1 + model.geom_size[posts, 0]).all()


def test_with_no_room_the_load_fails_saying_why(manifest):
    posts = {"id": "post", "cylinder_m": [0.1, 1], "count": 50, "clearance_m": 0.6}
    path = manifest(objects=[posts | {"region": {"min_m": [0, 0], "max_m": [2, 2]}}])
    with pytest.raises(
        BadInputError, match=r"objects\[0\]: there is no room .* \d+ of 50 were placed"
    ):
        load_plan(path)


def test_an_id_names_a_frame_and_a_body_also_of_what_is_yet_to_be_spawned(manifest):
    objects = [{"id": "post", "cylinder_m": [0.1, 1], "count": 3, "region": HALL}]
    spawn = {"at_s": 0.1, "spawn": BALL | {"pose": {"xyz_m": [0, 0, 9]}}}
    sensors = truth("ball", 10), lidar("post_1")
    expect = [{"type": "fibril_sim/no_contact", "config": {"between": ["ball", "post"]}}]
    outputs = run(manifest(*sensors, objects=objects, events=[spawn], expect=expect), 0.3)
    heights = [o.sample.position_m[2] for o in outputs if o.device == "truth"]
    assert heights == approx([9 - 9.81 / 2 * t * t for t in (0.1, 0.2)], abs=2e-3)


def test_a_member_of_a_group_is_a_frame_as_any_other_object_is(manifest):
    pose = {"xyz_m": [1, 2, 3], "rpy_deg": [0, 0, 90]}
    objects = [{"id": "sign", "box_m": [1, 1, 1], "group": "street", "pose": pose}]
    seen = run(manifest(truth("sign"), objects=objects), 0.1)[-1].sample
    assert seen.position_m == approx((1, 2, 3))
    assert seen.orientation_wxyz == approx((0.5**0.5, 0, 0, 0.5**0.5))
    with pytest.raises(BadInputError, match=r'"sing".*"sign"'):
        load_plan(manifest(truth("sing"), objects=objects))
    with pytest.raises(BadInputError, match="site or body"):
        load_plan(manifest(truth("rock"), world='<geom name="rock" size="1"/>'))


def test_an_object_that_is_in_the_floor_is_lifted_and_a_keyframe_still_holds(manifest):
    keys = slider(FLOOR)
    outputs = run(
        manifest(
            truth("ball"),
            truth("cart") | {"id": "c"},
            objects=[BALL | {"pose": {"xyz_m": [0, 1, 0]}}],
            **keys,
        ),
        0.5,
    )
    ball, cart = (output.sample for output in outputs[-2:])
    assert (*ball.position_m, cart.position_m[0]) == approx((0, 1, 0.1, 0.5), abs=1e-3)


def drawn(path, seed, **overrides):
    return dict(load_plan(path, seed=seed, overrides=overrides).drawn)


def test_each_draw_has_a_stream_of_its_own(manifest):
    one = BALL | {"mass_kg": {"uniform": [1, 2]}, "sphere_m": {"uniform": [1, 2]}}
    other = {"id": "other", "box_m": {"choice": [[1, 1, 1], [2, 2, 2]]}}
    push = {
        "at_s": {"uniform": [6, 8]},
        "push": {"entity": "ball", "force_n": [1, 0, 0], "for_s": 1},
    }
    path = manifest(lidar("world", beams={"uniform": [3, 5]}), objects=[one], events=[push])
    draws = [drawn(path, seed) for seed in range(60)]
    masses = [values["objects.ball.mass_kg"] for values in draws]
    assert (min(masses), np.mean(masses), max(masses)) == approx((1, 1.5, 2), abs=0.1)
    assert (
        abs(np.corrcoef(masses, [values["objects.ball.sphere_m"] for values in draws])[0, 1]) < 0.35
    )
    assert {values["devices.lidar.config.beams"] for values in draws} == {3, 4, 5}
    more = drawn(
        path, 7, objects=[other, one], events=[{"at_s": 9, "remove": {"entity": "other"}}, push]
    )
    assert more.items() > draws[7].items()


def test_the_trace_holds_what_was_drawn(manifest, tmp_path):
    robot = {
        "id": "r",
        "path": str(CONFIG / "demo/rover.urdf"),
        "pose": {"rpy_deg": [0, 0, {"uniform": [10, 20]}]},
    }
    base = device("base", "diff_drive", left=["left_wheel_joint"], right=["right_wheel_joint"])
    inputs = [{"at_s": 0, "device": "base", "value": {"vx_mps": {"uniform": [0, 1]}}}]
    objects = [BALL | {"count": {"choice": [2]}, "region": HALL}]
    path = manifest(base, robots=[robot], objects=objects, inputs=inputs)
    cli("run", path, "--duration", 0.1, "--seed", 4, "--trace", tmp_path / "t.mcap")
    trace, values = Trace(tmp_path / "t.mcap"), drawn(path, 4)
    assert not {"uniform", "choice", "min_m"} & set(
        trace.archive.manifest_yaml.replace(":", " ").split()
    )
    data = trace.manifest().data
    assert data["robots"][0]["pose"]["rpy_rad"][2] == math.radians(
        values["robots.r.pose.rpy_deg.2"]
    )
    assert data["inputs"][0]["value"]["vx_mps"] == values["inputs.base.value.vx_mps"]
    assert [entry["id"] for entry in data["objects"]] == ["ball_0", "ball_1"]


def test_a_plugin_s_own_key_called_uniform_is_left_to_it(manifest):
    class Spread(Config, frozen=True):
        uniform: tuple[float, float]

    class OwnConfig(Config, frozen=True):
        spread: Spread
        table: dict[str, list[float]]

    with installed(own=type("Own", (Device,), {"config_type": OwnConfig})):
        plan = load_plan(
            manifest(device("o", "test/own", spread={"uniform": [0, 1]}, table={"choice": [2]}))
        )
    assert plan.devices[0].config == OwnConfig(Spread((0, 1)), {"choice": [2]})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"objects": [{"id": "a"}]}, "give one of box_m"),
        ({"objects": [BALL | {"box_m": [1, 1, 1]}]}, "only one of"),
        ({"objects": [BALL, BALL]}, r'objects\[1\]: another object is called "ball"'),
        ({"objects": [BALL | {"count": 3}]}, "need a region"),
        ({"objects": [BALL | {"count": 10**6, "region": HALL}]}, "<= 5000"),
        ({"objects": [{"id": "a", "path": "absent.stl"}]}, r"objects\[0\]\.path: .*does not exist"),
        ({"objects": [BALL | {"mass_kg": {"uniform": [2, 1]}}]}, "the least number and the most"),
        ({"objects": [BALL | {"mass_kg": {"choice": []}}]}, "a list of finite numbers"),
        ({"objects": [BALL | {"mass_kg": {"choice": [-1]}}]}, "mass_kg: expected a number >="),
        ({"objects": "ball"}, "expected a list"),
        ({"runtime": {"realtime_factor": {"uniform": [1, 2]}}}, "use a --grid"),
        ({"events": [{"at_s": 1}]}, "exactly one of set_pose"),
        ({"events": [{"spawn": BALL}]}, "give at_s"),
        ({"events": [{"at_s": 1, "teleport": {}}]}, 'unknown key "teleport"'),
        (
            {"events": [{"at_s": 1, "remove": {"entity": "bal"}}], "objects": [BALL]},
            'did you mean "ball"',
        ),
        (
            {"events": [{"at_s": 2, "spawn": BALL}, {"at_s": 1, "remove": {"entity": "ball"}}]},
            r'events\[1\]\.remove: at 1 s, "ball" is absent',
        ),
        ({"events": [{"at_s": 2, "spawn": BALL}], "objects": [BALL]}, "there already"),
    ],
)
def test_bad_input(manifest, keys, message):
    with pytest.raises(BadInputError, match=message):
        load_plan(manifest(**keys))


def test_a_scripted_event_that_cannot_happen_fails_the_run(manifest, tmp_path):
    anywhere = {"entity": "ball", "enters": HALL}
    events = [
        {"when": anywhere, "remove": {"entity": "ball"}},
        {"at_s": 0.1, "remove": {"entity": "ball"}},
    ]
    path, trace = manifest(objects=[BALL], events=events), tmp_path / "t.mcap"
    assert "remove could not happen" in cli(
        "run", path, "--duration", 0.2, "--trace", trace, status=1
    )
    assert "identical" in cli("replay", trace)


@pytest.mark.parametrize(("mass_kg", "floats"), [(0, False), (2, True)])
def test_a_urdf_floats_only_if_it_weighs_something(manifest, tmp_path, mass_kg, floats):
    (tmp_path / "t.urdf").write_text(f"""<robot name="t"><link name="top">
      <inertial><mass value="{mass_kg}"/></inertial>
      <visual><geometry><mesh filename="gone.stl"/></geometry></visual>
      <collision><geometry><box size="1 1 .1"/></geometry></collision></link></robot>""")
    plan = load_plan(manifest(world=FLOOR, objects=[{"id": "table", "path": "t.urdf"}]))
    assert bool(plan.model.nv) == floats
    assert any("t.urdf" in warning and "gone.stl" in warning for warning in plan.warnings)
    assert not any("declares no mass" in warning for warning in plan.warnings)


def test_counted_objects_cannot_have_the_name_of_a_body(manifest):
    world = f'{FLOOR}<body name="post" pos="10 0 0"><geom size=".1"/></body>'
    posts = {"id": "post", "count": 2, "box_m": [0.1] * 3, "region": HALL}
    with pytest.raises(BadInputError, match='a body called "post" too'):
        load_plan(manifest(world=world, objects=[posts]))


def test_a_bad_named_pose_is_bad_input(manifest):
    with pytest.raises(BadInputError, match=r"named_poses.*length 3"):
        load_plan(manifest(named_poses={"dock": {"xyz_m": [1, 2]}}))


def test_an_id_may_come_back_as_another_thing(manifest):
    events = [
        {"at_s": 0.01, "spawn": BALL | {"pose": {"xyz_m": [0, 0, 1]}}},
        {"at_s": 0.02, "push": {"entity": "ball", "force_n": [1, 0, 0], "for_s": 0.01}},
        {"at_s": 0.04, "remove": {"entity": "ball"}},
        {"at_s": 0.05, "spawn": {"id": "ball", "sphere_m": 0.1}},
    ]
    assert len(load_plan(manifest(events=events)).script) == 4
    with pytest.raises(BadInputError, match="is fixed"):
        load_plan(manifest(events=[*events, events[1] | {"at_s": 0.06}]))


@pytest.mark.parametrize(("own", "floor", "acts"), [(0.9, 0.2, 0.2), (0.3, 1, 0.3), (1.5, 1, 1.5)])
def test_an_object_s_friction_mixes_as_a_link_s_does(manifest, own, floor, acts):
    ball = BALL | {"friction": own, "pose": {"xyz_m": [0, 0, 0.1]}}
    model = load_plan(manifest(objects=[ball], physics={"friction": floor})).model
    mujoco.mj_step(model, data := mujoco.MjData(model), 10)
    assert data.contact.friction[:, 0].tolist() == [acts]
