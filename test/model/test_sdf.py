"""SDF worlds and models. Expected values come from the specification, and from physics."""

import math
import socket

import mujoco
import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sdf import box, include, joint, link, model, tag, tags, write_sdf, write_world
from trimesh.transformations import euler_matrix, translation_matrix

from fibril_sim_py import BadInputError, load_plan

from support import advance, device, inspect_json, instance_of, lidar, run, samples, write_yaml

BALL = tags(sphere={"radius": 0.1})


@pytest.fixture
def world(manifest, tmp_path):
    def write(*inside, devices=(), ground=True, version="1.10", **keys):
        path = write_world(tmp_path / "world.sdf", *inside, ground=ground, version=version)
        return manifest(*devices, model={"path": str(path), **keys.pop("model", {})}, **keys)

    return write


def posed(path):
    compiled = load_plan(path).model
    mujoco.mj_kinematics(compiled, data := mujoco.MjData(compiled))
    return data


def truth(frame):
    return device(frame.replace(":", ""), "body_odometry", frame=frame, rate_hz=100)


def range_ahead_m(world, *inside, height_m=0.5):
    mast = model("mast", tag("link", name="l"), static=True, pose=f"0 0 {height_m} 0 0 0")
    path = world(mast, *inside, devices=[lidar("mast::l", rolling=False)])
    return np.frombuffer(samples(run(path, 0.11), "lidar")[0].ranges_f32, "f4")[0]


POSES = st.tuples(*[st.floats(-3, 3)] * 6)


@given(st.lists(st.tuples(POSES, st.integers(0, 99)), min_size=1, max_size=6), POSES, st.randoms())
def test_frames_compose_in_whatever_order_they_are_written(tmp_path_factory, chain, own, random):
    def matrix(pose):
        return translation_matrix(pose[:3]) @ euler_matrix(*pose[3:])

    wanted, texts = [matrix(own)], []
    for index, (pose, choice) in enumerate(chain, 1):
        wanted.append(wanted[choice % index] @ matrix(pose))
        above = f"l{choice % index}" if choice % index else "__model__"
        text = tag("pose", " ".join(map(repr, pose)), relative_to=above)
        texts.append(tag("link", text, name=f"l{index}"))
    random.shuffle(texts)
    folder = tmp_path_factory.mktemp("frames")
    write_world(folder / "w.sdf", model("m", *texts, static=True, pose=" ".join(map(repr, own))))
    data = posed(write_yaml(folder / "s.yaml", {"version": 1, "model": {"path": "w.sdf"}}))
    for index, each in enumerate(wanted[1:], 1):
        assert data.body(f"m::l{index}").xpos == pytest.approx(each[:3, 3], abs=1e-6)
        assert data.body(f"m::l{index}").xmat == pytest.approx(each[:3, :3].ravel(), abs=1e-6)


@pytest.mark.parametrize(("version", "wanted"), [("1.4", (0, 0, 1)), ("1.6", (0, -1, 0))])
def test_an_axis_is_in_the_models_frame_only_in_the_oldest_version(world, version, wanted):
    arm = link("arm", pose=f"0 0 2 {math.pi / 2} 0 0")
    path = world(model("m", arm, joint("j", "revolute", "world", "arm")), version=version)
    assert posed(path).joint("m::j").xaxis == pytest.approx(wanted, abs=1e-9)


@pytest.mark.parametrize("kind", ["revolute", "ball", "universal"])
@pytest.mark.parametrize("is_reversed", [False, True])
def test_a_pendulum_has_its_period(world, kind, is_reversed):
    post, bob = (
        link("post", BALL, pose="0 0 3 0 0 0"),
        link("bob", BALL, pose="0.05 0 2 0 0 0", mass_kg=1),
    )
    axes = tags(axis={"xyz": "0 1 0"}), tags(axis2={"xyz": "1 0 0"})
    ends = ("bob", "post") if is_reversed else ("post", "bob")
    pivot = joint("j", kind, *ends, *axes, tag("pose", "0 0 0 0 0 0", relative_to="post"))
    hung = model("m", post, bob, joint("fix", "fixed", "world", "post"), pivot)
    x_m = [s.position_m[0] for s in samples(run(world(hung, devices=[truth("m::bob")]), 3), "mbob")]
    crossings = np.flatnonzero(np.diff(np.sign(x_m)))
    period_s = math.tau * math.sqrt((1 + 0.4 * 0.1**2) / 9.8)
    assert (crossings[2] - crossings[0]) / 100 == pytest.approx(period_s, abs=0.015)


def test_a_screw_advances_by_its_pitch(world):
    nut = link("nut", BALL, pose="0 0 2 0 0 0", mass_kg=1)
    screw = joint("j", "screw", "world", "nut", tags(screw_thread_pitch=0.5))
    joints = device("joints", "joint_state", rate_hz=10)
    turn_rad, travel_m = samples(
        run(world(model("m", nut, screw), devices=[joints]), 0.41), "joints"
    )[-1].positions
    assert travel_m < -0.1
    assert travel_m == pytest.approx(0.5 * turn_rad / math.tau, abs=1e-3)


def test_a_loop_of_joints_stays_closed(world):
    def bar(name, size, x_m, z_m):
        return link(name, box(size), pose=f"{x_m} 0 {z_m} 0 0 0", mass_kg=1)

    def hinge(name, parent, child, x_m, z_m):
        pose = tag("pose", f"{x_m} 0 {z_m} 0 0 0", relative_to="__model__")
        return joint(name, "revolute", parent, child, pose, axis="0 1 0")

    bars = bar("a", "1 .1 .1", 0.5, 4), bar("b", "1 .1 .1", 0.5, 3), bar("c", ".1 .1 1", 1, 3.5)
    hinges = [hinge("wa", "world", "a", 0, 4), hinge("wb", "world", "b", 0, 3)]
    hinges += [hinge("ac", "a", "c", 1, 4), hinge("bc", "b", "c", 1, 3)]
    last = samples(run(world(model("m", *bars, *hinges), devices=[truth("m::c")]), 0.35), "mc")[-1]
    assert last.position_m[2] < 3.1  # A parallelogram's far side falls, and stays upright.
    assert last.orientation_wxyz == pytest.approx((1, 0, 0, 0), abs=2e-3)


@pytest.mark.parametrize(("mu", "slides"), [(0.3, True), (0.6, False)])
def test_friction_decides_whether_a_block_slides(world, mu, slides):
    surface = tags(surface={"friction": {"ode": {"mu": mu, "mu2": mu}}})
    block = model("m", link("l", box("1 1 0.1"), mass_kg=1, surface=surface), pose="0 0 0.05 0 0 0")
    path = world(tags(gravity="5 0 -10"), block, devices=[truth("m::l")])
    speed_mps = samples(run(path, 1), "ml")[-1].linear_velocity_mps[0]
    assert speed_mps == pytest.approx((5 - 10 * mu) * slides, abs=0.05)


@pytest.mark.parametrize(
    ("geometry", "wanted_m"),
    [
        (box("1 2 2"), 2.5),
        (tags(sphere={"radius": 0.4}), 2.6),
        (tags(cylinder={"radius": 0.3, "length": 1}), 2.7),
        (tags(capsule={"radius": 0.2, "length": 1}), 2.8),
        (tags(ellipsoid={"radii": "0.6 0.1 0.1"}), 2.4),
        (tags(cone={"radius": 0.4, "length": 1}), 2.8),
        (tags(mesh={"uri": "cube.stl", "scale": "0.5 1 1"}), 2.75),
        (tags(mesh={"uri": "pair.obj", "submesh": {"name": "far"}}), 7.5),
        (tags(mesh={"uri": "pair.obj", "submesh": {"name": "far", "center": "true"}}), 2.5),
    ],
)
def test_each_shape_has_its_size(world, tmp_path, geometry, wanted_m):
    trimesh.creation.box().export(tmp_path / "cube.stl")
    far = trimesh.creation.box().apply_translation((5, 0, 0))
    trimesh.Scene({"near": trimesh.creation.box(), "far": far}).export(tmp_path / "pair.obj")
    thing = model("m", link("l", geometry), static=True, pose="3 0 0.5 0 0 0")
    assert range_ahead_m(world, thing) == pytest.approx(wanted_m, abs=2e-3)


def test_rays_see_the_visuals_and_bodies_meet_the_collisions(world):
    solid = tag("collision", tag("geometry", box("2 2 2")), name="c")
    thing = tag("link", solid, tag("visual", tag("geometry", box("1 1 1")), name="v"), name="l")
    thing = model("m", thing, static=True, pose="3 0 0.5 0 0 0")
    assert range_ahead_m(world, thing) == pytest.approx(2.5)
    ball = model("b", link("l", BALL, mass_kg=1), pose="3 0 2 0 0 0")
    last = samples(run(world(thing, ball, devices=[truth("b::l")]), 1), "bl")[-1]
    assert last.position_m[2] == pytest.approx(1.6, abs=2e-3)


def test_a_wall_whose_visual_is_missing_is_still_seen(world):
    solid = tag("collision", tag("geometry", box()), name="c")
    visual = tag("visual", tag("geometry", tags(mesh={"uri": "gone.dae"})), name="v")
    thing = model("m", tag("link", solid, visual, name="l"), static=True, pose="3 0 0.5 0 0 0")
    assert range_ahead_m(world, thing) == pytest.approx(2.5)


def test_a_heightmap_has_north_at_its_top_and_bears_a_load(world, tmp_path):
    heights = np.zeros((33, 33), np.uint8)
    heights[:16, 17:], heights[17:, 17:] = 255, 51
    Image.fromarray(heights).save(tmp_path / "hills.png")
    hills = model(
        "t", link("l", tags(heightmap={"uri": "hills.png", "size": "16 16 2"})), static=True
    )
    places = {"a": (4, 4, 2), "b": (4, -4, 0.4), "c": (-4, 4, 0)}
    balls = [
        model(n, link("l", BALL, mass_kg=1), pose=f"{x} {y} {z + 0.2} 0 0 0")
        for n, (x, y, z) in places.items()
    ]
    outputs = run(
        world(hills, *balls, ground=False, devices=[truth(f"{n}::l") for n in places]), 0.6
    )
    for name, (_, _, z_m) in places.items():
        assert samples(outputs, f"{name}l")[-1].position_m[2] == pytest.approx(z_m + 0.1, abs=5e-3)


def test_the_world_gives_its_step_its_place_and_its_lights(world, tmp_path):
    place = tags(spherical_coordinates={"latitude_deg": 48, "longitude_deg": 11, "elevation": 500})
    lamp = tag("light", tags(pose="1 2 3 0 0 0"), name="lamp", type="point")
    post = model("m", link("l"), static=True, pose="0 0 7 0 0 0")
    gnss = device("fix", "gnss", frame="m::l", rate_hz=10)
    path = world(
        place, lamp, post, tags(physics={"max_step_size": 0.004}), devices=[gnss], timestep_s=None
    )
    instance = instance_of(path)
    assert instance.plan.timestep_ns == 4_000_000
    assert instance.plan.model.light_pos.tolist() == [[1, 2, 3]]
    fix = samples(advance(instance, 0.2), "fix")[0]
    assert (fix.latitude_deg, fix.longitude_deg, fix.altitude_m) == pytest.approx((48, 11, 507))


@pytest.mark.parametrize(
    "variable", ["GZ_SIM_RESOURCE_PATH", "GAZEBO_MODEL_PATH", "GZ_FUEL_CACHE_PATH"]
)
def test_a_model_is_found_where_gazebo_finds_it(world, tmp_path_factory, monkeypatch, variable):
    shelf, uri = tmp_path_factory.mktemp("a") / "b/c/d/shelf", "model://crate"
    folder = shelf / "crate"
    if "FUEL" in variable:
        uri = "https://fuel.gazebosim.org/1.0/Someone/models/Crate"
        folder = shelf / "fuel.gazebosim.org/someone/models/crate/3"
    write_sdf(folder / "model.sdf", model("crate", link("l"), static=True))
    monkeypatch.setattr(socket, "socket", None)  # Nothing may be downloaded.
    monkeypatch.setenv("HOME", str(shelf))
    path = world(include(uri, tags(pose="1 2 3 0 0 0")))
    with pytest.raises(BadInputError, match=r"gz fuel download|GZ_SIM_RESOURCE_PATH"):
        load_plan(path)
    monkeypatch.setenv(variable, str(shelf))
    assert posed(path).body("crate::l").xpos == pytest.approx((1, 2, 3))


def test_what_is_left_out_is_named(tmp_path):
    sensor = tag("sensor", name="eye", type="thermal")
    odd = link(
        "l", tags(image={"uri": "a.png"}), sensor, tag("battery", tags(voltage=12), name="b")
    )
    inside = model("m", odd, tag("plugin", name="mine", filename="libmine.so"), static=True)
    path = write_world(
        tmp_path / "w.sdf",
        inside,
        tag("road", tags(width=3), name="r"),
        tags(wind={"linear_velocity": "1 0 0"}),
    )
    found = " ".join(finding["message"] for finding in inspect_json(path)["findings"])
    for name in ('"eye" (thermal)', "libmine.so", "<battery>", "<image>", "<road>", "<wind>"):
        assert name in found


def circle(a, b):
    return tag("link", tag("pose", "0 0 0 0 0 0", relative_to=b), name=a)


BAD = {
    "include cycle: ": include("model://a"),
    "more than 50000": include("model://many0"),
    "4098 by 4098": model("t", link("l", tags(heightmap={"uri": "huge.png"})), static=True),
    "not a whole PNG": model("t", link("l", tags(heightmap={"uri": "world.sdf"})), static=True),
    "mismatched tag": "<model></link>",
    'must be 6 numbers, not "1,5 0 0"': model("m", link("l"), pose="1,5 0 0"),
    "must be finite": model("m", link("l"), pose="inf 0 0 0 0 0"),
    "in a circle": model("m", circle("a", "b"), circle("b", "a")),
    'did you mean "wheel"': model("m", link("wheel"), joint("j", "fixed", "world", "weel")),
    'two links are named "m::l"': model("m", link("l"), link("l")),
    'unknown type of joint "hinge"': model("m", link("l"), joint("j", "hinge", "world", "l")),
    "no direction": model("m", link("l"), joint("j", "revolute", "world", "l", axis="0 0 0")),
    "negative size": model("m", link("l", box("-1 1 1"))),
    "gone.stl does not exist": model("m", link("l", tags(mesh={"uri": "gone.stl"}))),
    'there is no model "absent"': include("model://absent"),
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_world_gets_one_clear_line(world, tmp_path, message):
    for name, other in ("ab", "ba"):
        write_sdf(
            tmp_path / name / "model.sdf", model(name, link("l"), include(f"model://{other}"))
        )
    for level in range(12 * ("50000" in message)):
        inside = [
            include(f"model://many{level + 1}", tags(name=f"n{i}")) for i in range(9 * (level < 11))
        ]
        write_sdf(tmp_path / f"many{level}/model.sdf", model("m", link("l"), *inside, static=True))
    if "4098" in message:
        Image.new("L", (4098, 4098)).save(tmp_path / "huge.png")
    with pytest.raises(BadInputError) as caught:
        load_plan(world(BAD[message]))
    assert message in str(caught.value)
    assert "\n" not in str(caught.value)


def test_an_included_urdf_keeps_its_quaternions_and_a_floating_joint_s_origin(world, tmp_path):
    solid = """<inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="1"/></inertial><collision>
      <origin quat_xyzw="1 0 0 0"/><geometry><box size="1 2 3"/></geometry></collision>"""
    (tmp_path / "r.urdf").write_text(f"""<robot name="r">
      <link name="a">{solid}</link><link name="b">{solid}</link><link name="c">{solid}</link>
      <joint name="ab" type="continuous"><parent link="a"/><child link="b"/>
        <origin xyz="0 0 5" quat_xyzw="0 0 1 0"/></joint>
      <joint name="bc" type="floating"><parent link="b"/><child link="c"/>
        <origin xyz="4 0 0"/></joint></robot>""")
    plan = load_plan(world(include("r.urdf"), ground=False))
    data = mujoco.MjData(plan.model)
    mujoco.mj_kinematics(plan.model, data)
    assert plan.model.geom_quat[plan.model.body("r::a").geomadr[0]] == pytest.approx([0, 1, 0, 0])
    assert data.body("r::b").xquat == pytest.approx([0, 0, 0, 1])
    assert data.body("r::c").xpos == pytest.approx([-4, 0, 5])
    assert not any("left out" in warning for warning in plan.warnings)


def rake(kind, *more):
    """Gives a model of 400 links in one place, of which the last is on a hinge."""
    joints = [joint(f"j{i}", kind, "l0", f"l{i}") for i in range(1, 399)]
    links = [link(f"l{i}") for i in range(400)]
    return model("rake", *links, *joints, joint("hinge", "revolute", "l1", "l399"), *more)


def test_the_links_of_a_large_model_pass_through_each_other(world):
    loose = load_plan(world(rake("fixed", link("loose")), ground=False)).model
    data = mujoco.MjData(loose)
    mujoco.mj_forward(loose, data)
    assert not data.ncon


def test_a_model_with_too_many_pairs_to_keep_apart_is_refused(world):
    with pytest.raises(BadInputError, match=r'model "rake" has 79,800 pairs.*limit is 50,000'):
        load_plan(world(rake("revolute")))
