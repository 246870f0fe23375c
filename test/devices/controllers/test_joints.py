import json
import math

import numpy as np
import pytest
from pytest import approx

from fibril_sim_py import BadInputError, InputRefusedError, JointCommand, TwistCommand, load_plan
from fibril_sim_py.core.plugin.arrival import Arrival, ArrivalConfig

from support import (
    CONFIG,
    CORPUS,
    FLOOR,
    MS,
    G,
    advance,
    cli,
    device,
    inspect_json,
    instance_of,
    lidar,
    needs_corpus,
    read_yaml,
    samples,
)

USD = (CONFIG / "joints/cart.usda").read_text()
FORMS = ["cart.xml", "cart.urdf", "cart.usda", "metres.usda", "y_up.usda", "reversed.usda"]
JOINTS = device("joints", "joint_state", rate_hz=100)


def edited(text, *pairs):
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new)
    return text


USD_FORMS = {
    "metres.usda": [
        ("metersPerUnit = 0.01", "metersPerUnit = 1"), ("kilogramsPerUnit = 1", "kilogramsPerUnit = 0.5"),
        ("mass = 1\n", "mass = 2\n"), ("mass = 0.5", "mass = 1"), ("mass = 5", "mass = 10"),
        ("(40, 30, 10)", "(0.4, 0.3, 0.1)"), ("(30, 20, 5)", "(0.3, 0.2, 0.05)"),
        ("(0, 18, -5)", "(0, 0.18, -0.05)"), ("(0, 0, 8)", "(0, 0, 0.08)"),
        ("radius = 5", "radius = 0.05"), ("height = 3", "height = 0.03"), ("Limit = 25", "Limit = 0.25"),
    ],
    "y_up.usda": [
        ('upAxis = "Z"', 'upAxis = "Y"'), ("(40, 30, 10)", "(40, 10, 30)"), ("(30, 20, 5)", "(30, 5, 20)"),
        ("(0, 18, -5)", "(0, -5, -18)"), ("(0, 0, 8)", "(0, 8, 0)"), ('token axis = "Y"', 'token axis = "Z"'),
        ('physics:axis = "Y"', 'physics:axis = "Y"\n' + "".join(
            f"quatf physics:localRot{end} = (0.70710678, -0.70710678, 0, 0)\n" for end in "01")),
    ],
    # With the bodies swapped the coordinate runs backwards, unless the frames are turned round too.
    "reversed.usda": [
        ("body0 = </cart/chassis>\n        rel physics:body1 = </cart/drawer>",
         "body1 = </cart/chassis>\n        rel physics:body0 = </cart/drawer>"),
        ("localPos0 = (0, 0, 8)", "localPos1 = (0, 0, 8)\n" + "".join(
            f"quatf physics:localRot{end} = (0, 0, 0, 1)\n" for end in "01")),
    ],
}  # fmt: skip


@pytest.fixture(params=FORMS)
def cart(request, tmp_path):
    if request.param.endswith("usda"):
        pytest.importorskip("pxr")
    if request.param not in USD_FORMS:
        return CONFIG / "joints" / request.param
    (tmp_path / request.param).write_text(edited(USD, *USD_FORMS[request.param]))
    return tmp_path / request.param


def robot(path, **keys):
    return [{"id": "r", "path": str(path), "base": "fixed", "pose": {"xyz_m": [0, 0, 0.5]}} | keys]


def drawer(manifest, path=CONFIG / "joints/cart.urdf", world=None, **config):
    drive = device(
        "drive", "joint_drive", **{"joints": ["drawer_joint"], "mode": "position"} | config
    )
    return manifest(drive, JOINTS, robots=robot(path), world=world)


def command(instance, seconds, **targets):
    instance.enqueue("drive", JointCommand(targets))
    outputs = advance(instance, seconds)
    last = samples(outputs, "joints")[-1]
    return [s.state for s in samples(outputs, "drive")], dict(zip(last.names, last.positions))


def describe(path, **options):
    """What `inspect --json` prints, without the cost of a process."""
    from fibril_sim_py.manifest.preview import scene_of_manifest, scene_of_robot
    from fibril_sim_py.model.inspection.joint_report import describe as contract_of

    is_manifest = path.suffix == ".yaml"
    scene = (
        scene_of_manifest(path)
        if is_manifest
        else scene_of_robot(path, options.get("base"), [], {})
    )
    return contract_of(scene.model, scene.data, scene.source.robots, scene.notes)


def test_every_format_has_the_same_contract(cart, manifest):
    assert (describe(cart, base="fixed").dof, describe(cart, base="floating").dof) == (2, 8)
    assert (describe(cart).base, describe(cart).mass_kg) == ("floating", approx(6.5))
    contract = describe(
        manifest(robots=robot(cart, pose={"xyz_m": [0, 0, 1], "rpy_deg": [0, 0, 90]}))
    )
    wheel, slide = sorted(contract.joints, key=lambda joint: joint.name, reverse=True)
    assert (wheel.type, wheel.parent, wheel.child, wheel.limits) == (
        "revolute",
        "chassis",
        "wheel",
        None,
    )
    assert (slide.type, slide.parent, slide.limits) == ("prismatic", "chassis", approx((0, 0.25)))
    assert (*wheel.axis_local, *wheel.axis_world) == approx((0, 1, 0, -1, 0, 0), abs=1e-6)
    assert slide.axis_world == approx((0, 1, 0), abs=1e-6)
    assert contract.findings == []


def test_a_target_in_range_is_accepted_and_arrives(cart, manifest):
    path = drawer(manifest, cart)
    tip = device("tip", "body_odometry", frame="drawer", rate_hz=10)
    instance = instance_of(path, overrides={"devices": [*read_yaml(path)["devices"], tip]})
    states, positions = command(instance, 2, drawer_joint=0.25)
    assert states == ["accepted", "arrived"]
    assert positions["drawer_joint"] == approx(0.25, abs=1e-3)
    assert samples(advance(instance, 0.1), "tip")[0].position_m == approx((0.25, 0, 0.58), abs=1e-3)


def test_inspect_prints_the_documented_keys_and_a_tree():
    report = inspect_json(CONFIG / "joints/cart.urdf", "--base", "fixed")
    assert (report["dof"], report["mass_kg"], report["base"], report["findings"]) == (
        2,
        6.5,
        "fixed",
        [],
    )
    assert report["joints"][1].items() >= {
        "name": "drawer_joint", "type": "prismatic", "parent": "chassis", "child": "drawer",
        "limits": [0, 0.25], "axis_local": [1, 0, 0], "axis_world": [1, 0, 0],
    }.items()  # fmt: skip
    assert "drawer_joint: prismatic; axis (1 0 0), in the world (0 1 0); 0 to 0.25 m" in cli(
        "inspect", CONFIG / "joints/simulation.yaml"
    )


def test_a_target_out_of_range_is_rejected_or_clamped_and_never_clipped_in_silence(manifest):
    states, positions = command(instance_of(drawer(manifest)), 1.5, drawer_joint=0.30)
    assert (states, positions["drawer_joint"]) == (["rejected"], approx(0, abs=1e-6))
    states, positions = command(
        instance_of(drawer(manifest, out_of_range="clamp")), 1.5, drawer_joint=0.30
    )
    assert (states, positions["drawer_joint"]) == (["clamped", "arrived"], approx(0.25, abs=1e-3))
    script = [{"at_s": 1, "device": "drive", "value": {"targets": {"drawer_joint": 0.3}}}]
    with pytest.raises(BadInputError, match=r"inputs\[0\].value: 0.3 is outside 0 to 0.25"):
        load_plan(drawer(manifest), overrides={"inputs": script})


@pytest.mark.parametrize(
    ("targets", "reason"),
    [({"drawer": 0.1}, 'did you mean "drawer_joint"'), ({"drawer_joint": math.nan}, "nan")],
)
def test_a_senseless_command_is_refused_with_its_reason(manifest, targets, reason):
    with pytest.raises(InputRefusedError, match=reason):
        instance_of(drawer(manifest)).enqueue("drive", JointCommand(targets))


@pytest.mark.parametrize(
    ("position", "speed", "held_ms", "arrived"),
    [
        (0.247, 0.004, 200, True),
        (0.247, 0.004, 199, False),
        (0.247, 0.02, 500, False),
        (0.245, 0.01, 200, True),
        (0.2449, 0, 500, False),
        (math.nan, 0, 500, False),
    ],
)
def test_arrival_is_judged_from_observations_with_bounds_included(
    position, speed, held_ms, arrived
):
    rule = Arrival(ArrivalConfig(), 0.25)
    assert any(rule.observe(position, speed, ms * MS) for ms in range(held_ms + 1)) == arrived


def test_a_target_alone_confirms_nothing_and_a_blocked_drawer_never_arrives(manifest):
    instance = instance_of(
        drawer(manifest, world='<geom type="box" size=".05 .05 .02" pos=".3 0 .6"/>')
    )
    assert command(instance, 0.01, drawer_joint=0.25)[0] == ["accepted"]
    outputs = advance(instance, 3)
    assert [status.state for status in samples(outputs, "drive")] == ["stalled"]
    assert samples(outputs, "joints")[-1].positions[1] == approx(0.1, abs=0.001)
    assert abs(samples(outputs, "joints")[-1].efforts[1]) == approx(50)


def test_a_position_drive_keeps_to_the_velocity_limit(manifest):
    instance = instance_of(drawer(manifest))
    instance.enqueue("drive", JointCommand({"drawer_joint": 0.25}))
    assert max(s.velocities[1] for s in samples(advance(instance, 1), "joints")) == approx(
        0.5, rel=0.06
    )


def test_velocity_and_effort_are_in_si(manifest):
    instance = instance_of(
        drawer(manifest, joints=["wheel_joint"], mode="velocity", command_timeout_s=1)
    )
    assert command(instance, 1, wheel_joint=3.0)[1]["wheel_joint"] == approx(3, rel=0.03)
    assert samples(advance(instance, 0.5), "joints")[-1].velocities[0] == approx(0, abs=1e-3)
    instance = instance_of(drawer(manifest, mode="effort"))
    assert command(instance, 0.3, drawer_joint=1.0)[1]["drawer_joint"] == approx(
        1 / 2 * 0.3**2, rel=0.01
    )
    assert command(instance, 0.01, drawer_joint=51.0)[0] == ["rejected"]


def test_a_model_s_own_actuator_is_used_with_its_gear_and_range_or_refused(manifest):
    def pendulum(actuator, mode):
        world = '<body><joint name="j" axis="0 0 1" damping=".1"/><geom size=".1"/></body>'
        drive = device("drive", "joint_drive", joints=["j"], mode=mode)
        return manifest(drive, JOINTS, world=world, mjcf=f"<actuator>{actuator}</actuator>")

    geared = '<position joint="j" kp="5" kv=".3" gear="2" ctrlrange="-2 2"/>'
    instance = instance_of(pendulum(geared, "position"))
    assert command(instance, 2, j=0.5)[1]["j"] == approx(0.5, abs=1e-4)
    assert command(instance, 0.01, j=1.1)[0] == ["rejected"]
    with pytest.raises(BadInputError, match=r"needs a velocity drive.*takes a position"):
        load_plan(pendulum(geared, "velocity"))


def test_a_wheel_that_turns_90_degrees_rolls_its_arc(manifest):
    world = (
        FLOOR
        + """<body name="axle" pos="0 0 .05"><joint name="x" type="slide" axis="1 0 0"/>
      <joint type="slide" axis="0 0 1"/><geom size=".01" mass="1"/>
      <body><joint name="wheel" axis="0 1 0"/><geom size=".05"/></body></body>"""
    )
    drive = device(
        "drive", "joint_drive", joints=["wheel"], mode="position", gains={"max_effort": 0.05}
    )
    instance = instance_of(manifest(drive, JOINTS, world=world))
    assert command(instance, 4, wheel=math.pi / 2)[1]["x"] == approx(0.07854, rel=0.01)


def test_usd_degrees_become_radians_and_drives_pull_to_their_targets(manifest, tmp_path):
    pytest.importorskip("pxr")
    extra = """float physics:lowerLimit = -90\nfloat physics:upperLimit = 90
      float drive:angular:physics:stiffness = 500\nfloat drive:angular:physics:damping = 25
      float drive:angular:physics:targetPosition = 45\nuniform token physics:axis = "Y" """
    (path := tmp_path / "limited.usda").write_text(
        edited(USD, ('uniform token physics:axis = "Y"', extra))
    )
    contract = describe(path)
    assert contract.joints[0].limits == approx((-1.5708, 1.5708), abs=1e-4)
    assert ["wheel with limits" in finding.message for finding in contract.findings] == [True]
    last = samples(advance(instance_of(manifest(JOINTS, robots=robot(path))), 2), "joints")[-1]
    assert last.positions[0] == approx(math.pi / 4, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        (
            "cart.usda",
            "localPos0 = (0, 0, 8)",
            "localPos0 = (0, 3, 8)",
            ["drawer_joint", "gap of 0.03 m"],
        ),
        (
            "cart.urdf",
            '"continuous">',
            '"revolute"><limit lower="-90" upper="90"/>',
            ["wheel_joint", "look like degrees", "1.5708"],
        ),
        ("cart.urdf", 'upper="0.25"', 'upper="250"', ["drawer_joint", "millimetres"]),
        ("cart.urdf", 'izz="0.10417"', 'izz="3"', ["chassis", "impossible inertia"]),
        ("cart.urdf", "</robot>", "<gazebo/></robot>", ["left out", "<gazebo>"]),
        (
            "cart.urdf",
            '<visual><geometry><box size="0.4 0.3 0.1"/>',
            '<visual><geometry><mesh filename="gone.stl"/>',
            ["visual is left out", "gone.stl"],
        ),
    ],
)
def test_a_suspect_model_gets_a_finding(tmp_path, name, old, new, words):
    if name.endswith("usda"):
        pytest.importorskip("pxr")
    (tmp_path / name).write_text(edited((CONFIG / "joints" / name).read_text(), (old, new)))
    assert any(all(word in f.message for word in words) for f in describe(tmp_path / name).findings)


def test_a_mimic_joint_follows_its_rule(manifest, tmp_path):
    urdf = edited(
        (CONFIG / "joints/cart.urdf").read_text(),
        (
            '"continuous">',
            '"prismatic"><limit lower="-1" upper="1"/><mimic joint="drawer_joint" '
            'multiplier="-1" offset="0.01"/>',
        ),
    )
    (path := tmp_path / "mimic.urdf").write_text(urdf)
    instance = instance_of(drawer(manifest, path))
    assert samples(advance(instance, 0.01), "joints")[0].positions == approx((0.01, 0), abs=1e-6)
    _, positions = command(instance, 1, drawer_joint=0.02, wheel_joint=-0.01)
    assert positions == approx({"drawer_joint": 0.02, "wheel_joint": -0.01}, abs=1e-4)
    with pytest.raises(BadInputError, match='mimics "drawer_joint"'):
        load_plan(drawer(manifest, path, joints=["wheel_joint"]))


def expected(kind):
    return json.loads((CORPUS / "expected.json").read_text())[kind] if CORPUS.is_dir() else {}


@needs_corpus
@pytest.mark.parametrize("name", expected("urdf"))
def test_public_urdf_agrees_with_its_facts(name):
    facts = expected("urdf")[name]
    report = inspect_json(CORPUS / facts["file"], "--package-path", CORPUS / facts["package_root"])
    moving = {joint: fact for joint, fact in facts["joints"].items() if fact["type"] != "fixed"}
    assert report["mass_kg"] == approx(facts["total_mass_kg"])
    assert {joint["name"] for joint in report["joints"]} == moving.keys()
    for joint in report["joints"]:
        fact = moving[joint["name"]]
        assert (joint["parent"], joint["child"]) == (fact["parent"], fact["child"])
        assert joint["type"] == fact["type"].replace("continuous", "revolute")
        assert (joint["axis_local"], joint["limits"]) == (fact["axis"], fact["limits"])


@needs_corpus
@pytest.mark.parametrize("name", expected("mjcf"))
def test_public_mjcf_agrees_with_its_facts(name):
    facts = expected("mjcf")[name]
    contract = describe(CORPUS / facts["file"])
    assert (contract.mass_kg, contract.dof) == (approx(facts["total_mass_kg"]), facts["nv"])
    hinges = [joint["name"] for joint in facts["joints"] if joint["type"] == "hinge"]
    assert [(joint.name, joint.limits) for joint in contract.joints] == [(n, None) for n in hinges]


@needs_corpus
@pytest.mark.parametrize("name", expected("usd"))
def test_public_usd_agrees_with_its_facts_or_names_the_joint(name):
    pytest.importorskip("pxr")
    facts = expected("usd")[name]
    if "Closed loop" in facts.get("note", ""):
        with pytest.raises(
            BadInputError, match=r'joint "/boxes_fourbar/Joints/joint_\d" closes a loop'
        ):
            describe(CORPUS / facts["file"])
        return
    contract = describe(CORPUS / facts["file"])
    joints, masses = (
        {j.name: j for j in contract.joints},
        {b.name: b.mass_kg for b in contract.bodies},
    )
    for path, mass_kg in facts["body_mass_kg"].items():
        assert mass_kg is None or masses[path.rpartition("/")[2]] == approx(mass_kg)
    for path, fact in facts["joints"].items():
        if fact["type"] != "fixed":
            joint = joints.pop(path.rpartition("/")[2])
            assert joint.type == fact["type"].replace("d6", "revolute")
            assert joint.parent == fact["body0"].rpartition("/")[2]
            assert joint.axis_local == approx(np.eye(3)["XYZ".index(fact.get("axis_token", "Z"))])
            assert joint.limits == (fact.get("limits") and approx(fact["limits"]))
        has_gap = math.dist(fact["world_anchor0_m"], fact["world_anchor1_m"]) > 1e-3
        assert (
            any(
                path in finding.message and "gap" in finding.message
                for finding in contract.findings
            )
            == has_gap
        )
    assert (joints, contract.base) == ({}, "fixed")


@needs_corpus
def test_the_turtlebot_drives_from_its_unchanged_urdf_and_replays(manifest, tmp_path):
    path = manifest(
        device(
            "base",
            "diff_drive",
            left=["wheel_left_joint"],
            right=["wheel_right_joint"],
            command_timeout_s=None,
        ),
        device("odom", "body_odometry", frame="base_footprint", rate_hz=50),
        device("imu", "imu", frame="imu_link", rate_hz=50),
        lidar("base_scan"),
        robots=[{"id": "tb3", "path": str(CORPUS / expected("urdf")["turtlebot3_burger"]["file"])}],
    )
    instance = instance_of(path)
    for speed_mps, turn_radps in ((0.2, 0), (0, 1.5), (0.15, -0.6), (-0.1, 0)):
        instance.enqueue("base", TwistCommand(speed_mps, 0, turn_radps))
        outputs = advance(instance, 1.5)
        last = samples(outputs, "odom")[-1]
        measured = (last.linear_velocity_mps[0], last.angular_velocity_radps[2])
        assert measured == approx((speed_mps, turn_radps), rel=0.05, abs=0.003)
    assert (
        samples(outputs, "lidar")[-1].ranges_m.min() > 5
    )  # Only the floor, far behind, as it leans.
    assert samples(outputs, "imu")[-1].linear_acceleration_mps2[2] == approx(G, rel=0.01)
    cli("run", path, "--duration", 1, "--trace", tmp_path / "t.mcap")
    assert "identical" in cli("replay", tmp_path / "t.mcap")
