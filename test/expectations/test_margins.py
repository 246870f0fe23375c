"""The expectations of a robot among obstacles, and their margins, against geometry."""

import math

import pytest
from pytest import approx

from fibril_sim_py import BadInputError, load_plan

from support import CONFIG, FLOOR, advance, cli, device, instance_of, run_pytest, write_yaml

ROVER = [{"id": "rover", "path": str(CONFIG / "demo/rover.urdf")}]
BASE = device("base", "diff_drive", left=["left_wheel_joint"], right=["right_wheel_joint"])
AHEAD = [{"at_s": 0, "device": "base", "value": {"vx_mps": 0.5}}]


def expect(kind, **config):
    return [{"type": f"fibril_sim/{kind}", "config": config}]


@pytest.fixture
def glide(manifest):
    """A ball of 0.1 m on a floor, that goes along X at 1 m/s while it turns about X at 0.2 rad/s."""

    def standing(expectation, seconds=2, **keys):
        world = f"""{FLOOR}<body name="cart" pos="0 0 .1"><joint type="slide" axis="1 0 0"/>
          <joint axis="1 0 0"/><geom size=".1" condim="1" priority="1"/></body>"""
        start = {
            "mjcf": '<keyframe><key name="k" qvel="1 .2"/></keyframe>',
            "model": {"keyframe": "k"},
        }
        instance = instance_of(manifest(world=world, expect=expectation, **start, **keys))
        advance(instance, seconds)
        return instance.standings[0]

    return standing


def post(y_m):
    return {"id": "post", "cylinder_m": [0.05, 1], "pose": {"xyz_m": [1, y_m, 0.5]}}


def test_clearance(glide):
    held = glide(expect("clearance", body="cart", least_m=0.2), objects=[post(0.5)])
    assert (held.met, held.margin, held.unit) == (True, approx(0.15, abs=0.007), "m")
    assert "of post" in held.measured
    missed = glide(expect("clearance", body="cart", least_m=0.4), objects=[post(0.5)])
    assert (missed.met, missed.margin) == (False, approx(-0.05, abs=0.007))
    assert missed.episode_time_ns / 1e9 == approx(1 - math.sqrt(0.55**2 - 0.5**2), abs=0.02)
    assert glide(
        expect("clearance", body="cart", least_m=0.4, ignore=["post"]), objects=[post(0.5)]
    ).met


def test_clearance_sees_a_fast_thing_that_is_spawned_and_flies_by(glide):
    bullet = {"id": "b", "sphere_m": 0.02, "mass_kg": 1, "pose": {"xyz_m": [1, -1, 0.3]}}
    events = [{"at_s": 0.95, "spawn": bullet | {"velocity_mps": [0, 20, 0.49]}}]
    standing = glide(expect("clearance", body="cart", least_m=0.01), 1.1, events=events)
    assert standing.margin == approx(0.2 + 0.012 - 0.12 - 0.01, abs=0.003)


def test_upright(glide):
    held = glide(expect("upright", frame="cart", most_tilt_deg=30))
    assert (held.met, held.margin) == (True, approx(math.radians(30) - 0.4))
    missed = glide(expect("upright", frame="cart", most_tilt_rad=0.2001))
    assert (missed.met, missed.episode_time_ns) == (False, 1_001_000_000)


def test_stays_in(glide):
    held = glide(expect("stays_in", frame="cart", region={"min_m": [-1, -1], "max_m": [2.25, 1]}))
    assert (held.met, held.margin) == (True, approx(0.25))
    missed = glide(
        expect("stays_in", frame="cart", region={"min_m": [-1, -1, 0], "max_m": [1.5005, 1, 1]})
    )
    assert (missed.met, missed.episode_time_ns) == (False, 1_501_000_000)


@pytest.mark.parametrize(
    ("keys", "met", "margin", "unit"),
    [
        ({"hold_s": 0.3}, True, 2 - 0.8 - 0.3, "s"),
        ({"hold_s": 0.5}, False, -0.1, "s"),
        ({"xyz_m": [1, 0.5, 0.1]}, False, -0.3, "m"),
    ],
)
def test_a_goal_that_must_be_held(glide, keys, met, margin, unit):
    goal = {"frame": "cart", "xyz_m": [1, 0, 0.1], "within_m": 0.2, "by_s": 2} | keys
    standing = glide(expect("reaches", **goal))
    assert (standing.met, standing.margin, standing.unit) == (met, approx(margin, abs=0.003), unit)


@pytest.mark.parametrize(
    ("thing", "culprit"),
    [
        ({"box_m": [1, 1, 0.1], "pose": {"xyz_m": [0.8, 0, -0.02], "rpy_deg": [0, -5, 0]}}, None),
        ({"cylinder_m": [0.05, 1], "pose": {"xyz_m": [0.6, 0, 0.5]}, "count": 1}, "thing_0"),
        ({"box_m": [0.2, 1, 0.004], "mass_kg": 1, "pose": {"xyz_m": [0.6, 0, 0]}}, "thing"),
    ],
    ids=["a ramp", "a post", "a loose sheet"],
)
def test_no_collision_allows_the_floor_alone(manifest, thing, culprit):
    keys = {
        "robots": ROVER,
        "inputs": AHEAD,
        "objects": [{"id": "thing", **thing}],
        "timestep_s": 0.002,
    }
    instance = instance_of(manifest(BASE, expect=expect("no_collision"), **keys))
    advance(instance, 2)
    (standing,) = instance.standings
    assert standing.met == (culprit is None)
    assert not standing.met or standing.margin is None  # A ramp is nothing to keep clear of.
    assert standing.met or standing.measured.endswith(f" touches {culprit}")


def test_run_gives_the_margin_of_what_held(manifest):
    wall = {"id": "wall", "box_m": [0.2, 2, 1], "pose": {"xyz_m": [-1.1, 0, 0.5]}}
    text = cli(
        "run",
        manifest(robots=ROVER, objects=[wall], expect=expect("no_collision")),
        "--duration",
        0.1,
    )
    assert "held throughout: it came within 0.7" in text


@pytest.mark.parametrize("kind", ["no_collision", "clearance"])
def test_one_that_could_not_fail_is_refused(manifest, kind):
    world = '<body name="b"><geom size="1" contype="0" conaffinity="0"/></body>'
    keys = {"least_m": 1} if kind == "clearance" else {}
    with pytest.raises(BadInputError, match="cannot fail"):
        load_plan(manifest(world=world, expect=expect(kind, body="b", **keys)))


OWN = """
from fibril_sim_py import Expectation, Margin

class Slow(Expectation):
    def __init__(self, config, names):
        self.most = 0.0

    def observe(self, world):
        self.most = max(self.most, abs(world.qvel[0]))
        return (self.most <= 0.3, "too fast") if self.most > 0.3 else None

    def margin_so_far(self):
        return Margin(0.3 - self.most, "m/s")
"""


def test_an_expectation_of_one_s_own_needs_no_package_and_is_never_run_by_a_manifest(
    manifest, tmp_path
):
    (plugin := tmp_path / "own.py").write_text(OWN)
    path, trace = (
        manifest(BASE, robots=ROVER, inputs=AHEAD, expect=[{"type": "local/Slow"}]),
        tmp_path / "t.mcap",
    )
    assert "--plugin" in cli("run", path, "--duration", 1, status=2, cwd=tmp_path)
    text = cli("run", path, "--duration", 1, "--plugin", plugin, "--trace", trace, status=1)
    assert "too fast; margin -" in text
    assert f"replay {trace} --plugin {plugin}" in text
    assert "--plugin" in cli("replay", trace, status=2, cwd=tmp_path)
    assert "identical" in cli("replay", trace, "--plugin", plugin)
    sweep = "sweep", path, "--duration", 1, "--seeds", 1, "--out", tmp_path / "out"
    assert "too fast" in cli(*sweep, "--plugin", plugin, status=1)


@pytest.mark.release
def test_a_test_names_a_class_of_its_own(tmp_path):
    write_yaml(
        tmp_path / "m.yaml", {"version": 1, "robots": ROVER, "expect": [{"type": "local/Slow"}]}
    )
    test = """
def test_it(fibril_sim):
    sim = fibril_sim.start("m.yaml", plugins=[Slow])
    sim.run_for(0.1)
    assert sim.standings[0].margin > 0.29
    sim.spawn("ball", sphere_m=0.1, mass_kg=9, pose={"xyz_m": [-1, 0, 0.1]}, velocity_mps=[5, 0, 0])
    assert sim.pose("ball").xyz_m[0] == -1
    sim.run_until(lambda: sim.in_contact("ball", "rover"), 1)
    sim.run_for(1)
"""
    (tmp_path / "test_own.py").write_text(OWN + test)
    text = run_pytest(tmp_path)
    assert "too fast" in text
    command = next(line for line in text.splitlines() if line.startswith("fibril-sim replay"))
    assert "in this replay: expect[0] (local/Slow) missed" in cli(*command.split()[1:])


ARM = """<mujoco><worldbody><body name="base"><geom type="cylinder" size=".1 .05" pos="0 0 .05"/>
  <body name="link" pos="0 0 .3"><joint axis="0 1 0"/>
    <geom type="capsule" fromto="0 0 0 .6 0 0" size=".03"/></body></body></worldbody></mujoco>"""


@pytest.mark.parametrize("kind", ["no_collision", "clearance"])
def test_an_arm_that_falls_on_its_table_collides(manifest, tmp_path, kind):
    (tmp_path / "arm.xml").write_text(ARM)
    keys = {"least_m": 0.05} if kind == "clearance" else {}
    table = {"id": "table", "box_m": [2, 2, 1], "pose": {"xyz_m": [0, 0, 0.5]}}
    arm = {"id": "arm", "path": "arm.xml", "pose": {"xyz_m": [0, 0, 1]}}
    instance = instance_of(manifest(robots=[arm], objects=[table], expect=expect(kind, **keys)))
    advance(instance, 0.1)
    assert instance.standings[0].met
    advance(instance, 0.5)
    assert not instance.standings[0].met
    assert "table" in instance.standings[0].measured


def test_a_robot_that_lands_on_its_back_collides(manifest):
    robots = [ROVER[0] | {"pose": {"xyz_m": [0, 0, 0.6], "rpy_deg": [180, 0, 0]}}]
    instance = instance_of(manifest(robots=robots, expect=expect("no_collision")))
    advance(instance, 0.6)
    assert instance.standings[0].measured.endswith("touches floor")


def test_a_box_is_a_floor_under_large_wheels_at_any_angle(manifest):
    world = """<geom type="box" size="5 5 .5" pos="0 0 -.5"/><geom name="wall" type="box" size="5 .1 1" pos="0 1 0"/>
      <body name="wheel" pos="0 0 .3" euler="0 45 0"><freejoint/><geom type="cylinder" size=".3 .1" zaxis="0 1 0"/></body>"""
    instance = instance_of(
        manifest(world=world, expect=expect("clearance", body="wheel", least_m=0.1))
    )
    advance(instance, 0.1)
    assert instance.standings[0].margin == approx(0.7, abs=0.02)


@pytest.mark.parametrize(
    "expectation",
    [
        expect("reaches", frame="rover", xyz_m=[0, 0, 0], within_m=1, by_s=0.1),
        expect("joint_arrives", joint="left_wheel_joint", target=0, by_s=0.1, hold_s=0),
        expect("upright", frame="rover"),
        expect("stays_in", frame="rover", region={"min_m": [-1, -1], "max_m": [1, 1]}),
        expect("no_collision"),
        expect("clearance", least_m=0.1),
    ],
    ids=lambda expectation: expectation[0]["type"],
)
def test_what_is_never_there_meets_nothing(manifest, expectation):
    robots = [ROVER[0] | {"absent": True}]
    text = cli("run", manifest(robots=robots, expect=expectation), "--duration", 0.1, status=1)
    assert "never there" in text or "is absent" in text
    late = [{"at_s": 0.02, "spawn": {"id": "rover"}}]
    cli("run", manifest(robots=robots, events=late, expect=expectation), "--duration", 0.1)


def test_a_removal_ends_a_hold(manifest):
    goal = expect("reaches", frame="rover", xyz_m=[0, 0, 0], within_m=1, hold_s=0.3, by_s=0.4)
    gone = [{"at_s": 0.1, "remove": {"entity": "rover"}}]
    instance = instance_of(manifest(robots=ROVER, events=gone, expect=goal))
    advance(instance, 0.4)
    assert instance.standings[0].margin == approx(-0.2, abs=0.005)


@pytest.mark.parametrize("keys", [{"mass_kg": 1}, {}], ids=["loose", "grouped"])
def test_a_rule_covers_all_objects_of_a_count(manifest, keys):
    region = {"min_m": [-3, -3], "max_m": [3, 3]}
    bottles = {"id": "b", "count": 3, "cylinder_m": [0.1, 0.2], "region": region} | keys
    rules = expect("upright", frame="b") + expect("stays_in", frame="b", region=region)
    instance = instance_of(manifest(world=FLOOR, objects=[bottles], expect=rules))
    advance(instance, 0.01)
    assert all(standing.met for standing in instance.standings)
    instance.set_pose("b_2", {"xyz_m": [4, 0, 1], "rpy_deg": [90, 0, 0]})
    advance(instance, 0.01)
    assert [s.measured[:3] for s in instance.standings if not s.met] == ["b_2", "b_2"]


@pytest.mark.parametrize("keys", [{"mass_kg": 1}, {}], ids=["loose", "grouped"])
def test_a_rule_leaves_out_an_object_that_is_absent(manifest, keys):
    region = {"min_m": [-3, -3], "max_m": [3, 3]}
    bottles = {"id": "b", "count": 3, "cylinder_m": [0.1, 0.2], "region": region} | keys
    rules = expect("stays_in", frame="b", region=region)
    instance = instance_of(manifest(world=FLOOR, objects=[bottles], expect=rules))
    instance.set_pose("b_2", {"xyz_m": [4, 0, 1]})
    instance.remove("b_2")
    advance(instance, 0.01)
    assert [standing.met for standing in instance.standings] == [True]


def test_a_verb_is_judged_though_it_ends_a_test(tmp_path):
    crate = {"id": "crate", "box_m": [1, 1, 1], "pose": {"xyz_m": [2, 0, 0.5]}}
    keys = {"robots": ROVER, "objects": [crate], "expect": expect("clearance", least_m=0.1)}
    write_yaml(tmp_path / "m.yaml", {"version": 1, **keys})
    (tmp_path / "test_it.py").write_text("""
def test_it(fibril_sim):
    sim = fibril_sim.start("m.yaml")
    sim.set_pose("rover", {"xyz_m": [1.4, 0, 0]})
    assert sim.pose("rover").xyz_m[0] == 1.4
""")
    assert "(fibril_sim/clearance) missed" in run_pytest(tmp_path)


def test_a_robot_is_not_taken_for_an_object_that_is_named_after_it(manifest):
    box = {"id": "rover_0", "box_m": [0.2] * 3, "pose": {"xyz_m": [0, 0.8, 0.1]}}
    region = {"min_m": [-1, -1], "max_m": [0.3, 1]}
    both = expect("no_collision") + expect("stays_in", frame="rover", region=region)
    instance = instance_of(manifest(BASE, robots=ROVER, inputs=AHEAD, objects=[box], expect=both))
    advance(instance, 1.5)
    assert [standing.met for standing in instance.standings] == [True, False]
