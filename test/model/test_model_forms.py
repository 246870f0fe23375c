"""Forms that robot files take in the wild, each as the smallest file that shows it."""

import json
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
import pytest

from fibril_sim_py import BadInputError, SimulationInstance, SimulationPlan, load_plan
from fibril_sim_py.core.instance import session_of

from scenarios import FILES
from support import cli, write_yaml

INERTIAL = '<inertial><mass value="1"/><inertia ixx="0.01" iyy="0.01" izz="0.01"/></inertial>'
LIMIT = '<limit lower="-1" upper="1" effort="50" velocity="5"/>'
TETRAHEDRON = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
XACRO = 'xmlns:xacro="http://www.ros.org/wiki/xacro"'
JOINTS = {"id": "joints", "type": "fibril_sim/joint_state", "config": {"rate_hz": 500}}


def urdf(arm: str = INERTIAL, joint: str = LIMIT, more: str = "", top: str = "") -> str:
    return f"""<robot name="r" {top}><link name="world"/><link name="arm">{arm}</link>
      <joint name="swing" type="revolute"><parent link="world"/><child link="arm"/>
        <origin xyz="0 0 5"/>{joint}</joint>{more}</robot>"""


def mesh(file: str, part: str = "collision", scale: str = "1 1 1") -> str:
    return f'<{part}><geometry><mesh filename="{file}" scale="{scale}"/></geometry></{part}>'


def load(folder: Path, robot: str, name: str = "robot.xml", **manifest: Any) -> SimulationPlan:
    (folder / name).write_text(robot)
    manifest = {"version": 1, "robots": [{"id": "r", "path": name}], **manifest}
    (folder / "manifest.yaml").write_text(json.dumps(manifest))
    return load_plan(folder / "manifest.yaml")


def samples(plan: SimulationPlan, steps: int = 1) -> dict[str, Any]:
    """The last sample of each device."""
    instance = SimulationInstance(plan)
    for _ in range(steps):
        instance.step()
    return {output.device: output.sample for output in instance.drain_device_outputs()}


def test_dae_is_read_whatever_its_materials(tmp_path: Path) -> None:
    (tmp_path / "part.dae").write_text("""
      <COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
      <asset><unit meter="0.01"/></asset>
      <library_geometries><geometry id="g"><mesh>
        <source id="s"><float_array id="a" count="12">0 0 0 10 0 0 0 10 0 0 0 10</float_array>
          <technique_common><accessor source="#a" count="4" stride="3">
            <param name="X" type="float"/><param name="Y" type="float"/>
            <param name="Z" type="float"/></accessor></technique_common></source>
        <vertices id="v"><input semantic="POSITION" source="#s"/></vertices>
        <triangles count="4" material="m"><input semantic="VERTEX" source="#v" offset="0"/>
          <p>0 2 1 0 1 3 0 3 2 1 2 3</p></triangles></mesh></geometry></library_geometries>
      <library_visual_scenes><visual_scene id="w"><node id="n"><scale>3 1 1</scale>
        <instance_geometry url="#g"><bind_material><technique_common>
          <instance_material symbol="m" target="#absent"/></technique_common></bind_material>
        </instance_geometry></node></visual_scene></library_visual_scenes>
      <scene><instance_visual_scene url="#w"/></scene></COLLADA>""")
    plan = load(tmp_path, urdf(mesh("part.dae")))
    assert plan.model.body("r/arm").mass[0] == pytest.approx(1000 * 0.3 * 0.1 * 0.1 / 6, rel=1e-4)


@pytest.mark.parametrize("base", ["fixed", "floating"])
@pytest.mark.parametrize("free", [True, False])
@pytest.mark.parametrize(("keyframe", "first"), [("home", 0.5), ("b/home", 0.0)])
def test_keyframe_holds_for_any_base_and_every_robot(
    tmp_path: Path, base: str, free: bool, keyframe: str, first: float
) -> None:
    robot = f"""<mujoco><worldbody><body name="trunk" pos="0 0 1">{"<freejoint/>" * free}
        <geom size="0.1"/><body><joint name="swing"/><geom size="0.05"/></body></body></worldbody>
      <actuator><position joint="swing" kp="5" kv="0.5"/></actuator>
      <keyframe><key name="home" qpos="{"1 0 1 1 0 0 0" * free} 0.5" ctrl="0.5"/></keyframe>
      </mujoco>"""
    robots = [
        {"id": name, "path": "robot.xml", "base": base, "pose": pose}
        for name, pose in (("a", {}), ("b", {"xyz_m": [3, 0, 0], "rpy_deg": [0, 0, 90]}))
    ]
    devices = [{**JOINTS, "id": name, "robot": name} for name in "ab"]
    config = {"frame": "trunk", "rate_hz": 500}
    devices += [{"id": "odom", "type": "fibril_sim/body_odometry", "robot": "b", "config": config}]
    plan = load(tmp_path, robot, robots=robots, devices=devices, model={"keyframe": keyframe})
    last = samples(plan, 50)
    assert last["a"].positions + last["b"].positions == pytest.approx((first, 0.5))
    y_m = 1 if free and base == "floating" else 0
    assert last["odom"].position_m[:2] == pytest.approx((3, y_m), abs=1e-6)


def test_namespaces_are_ignored(tmp_path: Path) -> None:
    robot = urdf(top='xmlns="http://www.ros.org"', more="<gazebo><sensor:ray/></gazebo>")
    assert load(tmp_path, robot).model.njnt == 1


def test_xacro_may_expand_to_mjcf(tmp_path: Path) -> None:
    robot = f"""<mujoco {XACRO}><xacro:property name="m" value="3"/>
      <worldbody><body name="b"><geom size="1" mass="${{2 * m}}"/></body></worldbody></mujoco>"""
    assert load(tmp_path, robot).model.body("r/b").mass[0] == pytest.approx(6)


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ('<xacro:include filename="$(find absent)/a"/>', "unknown package"),
        ('<link name="$(arg prefix)"/>', "xacro_args"),
    ],
)
def test_xacro_error_gives_the_fix_once(tmp_path: Path, more: str, words: str) -> None:
    with pytest.raises(BadInputError) as caught:
        load(tmp_path, urdf(top=XACRO, more=more))
    assert str(caught.value).count(words) == 1


@pytest.mark.parametrize("uri", ["package://meshes/part.obj", "package:///meshes/part.obj"])
def test_package_may_be_a_folder_beside_each_robot(tmp_path: Path, uri: str) -> None:
    for name, side in (("a", "1"), ("b", "2")):
        (tmp_path / name / "meshes").mkdir(parents=True)
        (tmp_path / name / "meshes/part.obj").write_text(TETRAHEDRON.replace("v 1", f"v {side}"))
        (tmp_path / name / "robot.urdf").write_text(urdf(mesh(uri)))
    model = load(tmp_path, "", robots=[{"id": n, "path": f"{n}/robot.urdf"} for n in "ab"]).model
    assert model.body("b/arm").mass[0] == pytest.approx(2 * model.body("a/arm").mass[0])


def test_flat_mesh_collides_and_empty_visual_is_left_out(tmp_path: Path) -> None:
    (tmp_path / "sheet.obj").write_text("v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf 1 2 3 4\n")
    plan = load(tmp_path, urdf(mesh("sheet.obj") + mesh("sheet.obj", "visual", "0 0 0")))
    assert plan.model.body("r/arm").mass[0] == pytest.approx(1, rel=1e-3)
    assert any("a visual is left out" in warning for warning in plan.warnings)
    assert not any("concave" in warning for warning in plan.warnings)


def test_zero_inertia_comes_from_the_collision_shapes(tmp_path: Path) -> None:
    ball = '<collision><geometry><sphere radius="0.5"/></geometry></collision>'
    plan = load(tmp_path, urdf(INERTIAL.replace("0.01", "0") + ball))
    assert plan.model.body("r/arm").inertia == pytest.approx([0.4 * 0.5**2] * 3)


@pytest.mark.parametrize(
    ("joint", "words"),
    [
        (LIMIT + '<dynamics damping="-1"/>', "negative"),
        ('<limit lower="inf" upper="inf"/>', "no position"),
        ('<limit upper="${pi}"/>', "xmlns:xacro"),
        (LIMIT + '<axis xyz="0, 0, 1"/>', "no commas"),
    ],
)
def test_unusable_joint_is_refused(tmp_path: Path, joint: str, words: str) -> None:
    with pytest.raises(BadInputError, match=f'joint "swing".*{words}'):
        load(tmp_path, urdf(joint=joint))


def test_bad_colour_costs_no_shape(tmp_path: Path) -> None:
    ball = """<collision><geometry><sphere radius="1"/></geometry>
      <material name="m"><color rgba="1 1 1"/></material></collision>"""
    assert load(tmp_path, urdf(INERTIAL + ball)).model.body("r/arm").geomnum[0] == 1


def drive(*joints: str) -> dict[str, Any]:
    config = {"joints": joints, "mode": "position"}
    return {"id": "drive", "type": "fibril_sim/joint_drive", "config": config}


def test_drive_does_not_fight_a_tendon_servo(tmp_path: Path) -> None:
    robot = """<mujoco><worldbody><body><joint name="swing"/><geom size="1"/></body></worldbody>
      <tendon><fixed name="cable"><joint joint="swing" coef="1"/></fixed></tendon>
      <actuator><position name="grip" tendon="cable"/></actuator></mujoco>"""
    with pytest.raises(BadInputError, match=r"tendon.*grip"):
        load(tmp_path, robot, devices=[drive("swing")])
    load(tmp_path, robot.replace("<position", "<motor"), devices=[drive("swing")])


@pytest.mark.parametrize(("arm_m", "sags"), [(5, False), (5.2, True)])
def test_joint_too_weak_for_its_load_is_named(tmp_path: Path, arm_m: float, sags: bool) -> None:
    arm = INERTIAL.replace("<mass", f'<origin xyz="0 {arm_m} 0"/><mass')
    plan = load(tmp_path, urdf(arm), devices=[drive("swing")])
    assert any("will sag" in warning for warning in plan.warnings) == sags


def usd(joint: str = "", more: str = "", schema: str = "") -> str:
    """Three balls in a row, on two hinges of which the second starts at 90 degrees."""
    bodies = "".join(
        f"""def Sphere "{name}" (prepend apiSchemas = ["PhysicsRigidBodyAPI", "PhysicsCollisionAPI"]
        ) {{
          double radius = 0.1
          double3 xformOp:translate = (0, 0, {height})
          float xformOp:rotateZ = {angle}
          uniform token[] xformOpOrder = ["xformOp:translate", "xformOp:rotateZ"]
        }}\n"""
        for name, height, angle in (("a", 1, 0), ("b", 2, 0), ("c", 3, 90))
    )
    applied = f'(prepend apiSchemas = ["{schema}"])' if schema else ""
    hinges = "".join(
        f"""def PhysicsRevoluteJoint "{first}{second}" {metadata} {{
          rel physics:body0 = </{first}>
          rel physics:body1 = </{second}>
          point3f physics:localPos0 = (0, 0, 1)
          uniform token physics:axis = "Z"
          {own}
        }}\n"""
        for first, second, metadata, own in (("a", "b", "", ""), ("b", "c", applied, joint))
    )
    return f'#usda 1.0\n(\nmetersPerUnit = 1\nupAxis = "Z"\n)\n{bodies}{hinges}{more}'


@pytest.mark.parametrize(
    ("more", "words"),
    [('def Xform "x" {', r"robot.usda:\d+"), ('def "x" (references = @no.usd@) {}', "no.usd")],
)
def test_broken_usd_gets_one_message(
    tmp_path: Path, capfd: pytest.CaptureFixture[str], more: str, words: str
) -> None:
    pytest.importorskip("pxr")
    with pytest.raises(BadInputError, match=words):
        load(tmp_path, usd(more=more), "robot.usda")
    assert not capfd.readouterr().err


def test_usd_mimic_and_armature_are_kept(tmp_path: Path) -> None:
    pytest.importorskip("pxr")
    joint = """rel physxMimicJoint:rotZ:referenceJoint = </ab>
      float physxMimicJoint:rotZ:gearing = 2
      float physxMimicJoint:rotZ:offset = -45
      float physxJoint:armature = 0.25"""
    inputs = [{"at_s": 0, "device": "drive", "value": {"targets": {"ab": 0.2}}}]
    robots = [{"id": "r", "path": "robot.usda", "base": "fixed"}]
    devices = [JOINTS, drive("ab")]
    text = usd(joint, schema="PhysxMimicJointAPI:rotZ")
    plan = load(tmp_path, text, "robot.usda", robots=robots, devices=devices, inputs=inputs)
    assert plan.model.joint("r/bc").armature[0] == 0.25
    assert samples(plan, 2000)["joints"].positions == pytest.approx((0.2, 0.7854 - 0.4), abs=0.005)


def test_a_usd_mimic_that_is_not_physxs_is_refused(tmp_path: Path) -> None:
    pytest.importorskip("pxr")
    with pytest.raises(BadInputError, match='"/bc" has the NewtonMimicAPI'):
        load(tmp_path, usd(schema="NewtonMimicAPI"), "robot.usda")


def test_usd_self_collision_flag_on_the_root_joint(tmp_path: Path) -> None:
    pytest.importorskip("pxr")
    root = """def PhysicsFixedJoint "root" {
      rel physics:body1 = </a>
      bool physxArticulation:enabledSelfCollisions = 0
    }"""
    model = load(tmp_path, usd(more=root), "robot.usda").model
    assert (model.body("r/a").id << 16) + model.body("r/c").id in model.exclude_signature


def test_errors_speak_of_the_users_own_file(tmp_path: Path) -> None:
    with pytest.raises(BadInputError, match="only defines macros"):
        load(tmp_path, f'<robot {XACRO}><xacro:macro name="arm"/></robot>')
    (tmp_path / "empty.dae").write_text("""
      <COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
      <library_visual_scenes><visual_scene id="w"/></library_visual_scenes>
      <scene><instance_visual_scene url="#w"/></scene></COLLADA>""")
    with pytest.raises(BadInputError, match="no triangles"):
        load(tmp_path, urdf(mesh("empty.dae")))
    pytest.importorskip("pxr")
    damped = usd("float drive:angular:physics:damping = 1")
    with pytest.raises(BadInputError, match="its USD drive"):
        load(tmp_path, damped, "robot.usda", devices=[drive("bc")])


def test_an_origin_may_have_a_quaternion(tmp_path: Path) -> None:
    def turned(how: str) -> str:
        return urdf(top='version="1.1"').replace('xyz="0 0 5"', f'xyz="0 0 5" {how}')

    by_angles = load(tmp_path, turned('rpy="0 0 1.5707963267948966"')).model.body("r/arm").quat
    plan = load(tmp_path, turned('quat_xyzw="0 0 0.7071068 0.7071068"'))
    assert (plan.model.body("r/arm").quat, plan.warnings) == (pytest.approx(by_angles), ())
    for how, words in (
        ('quat_xyzw="0 0 0 0"', "no rotation"),
        ('rpy="0 0 0" quat_xyzw="0 0 0 1"', "not both"),
    ):
        with pytest.raises(BadInputError, match=words):
            load(tmp_path, turned(how))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('xyz="0 0 5"', 'xyz="0 0 5" quat="0 0 0 1"', "the quat of <origin>"),
        ('xyz="0 0 5"', 'xyz="0 0 5" ryp="0 0 1"', "the ryp of <origin>"),
        ('type="revolute"', 'type="revolute" xyz="1 0 0"', "the xyz of <joint>"),
        ("<origin", "<orgin", "<orgin>"),
        ("<origin", '<origin xyz="0 0 9"/><origin', "a second <origin> in <joint>"),
        ("<inertial>", '<origin xyz="1 0 0"/><inertial>', "an <origin> in <link>"),
    ],
)
def test_what_is_meant_to_move_a_frame_and_does_not_is_a_finding(tmp_path, old, new, words):
    assert f"{words} is not URDF" in load(tmp_path, urdf().replace(old, new)).warnings[0]


def test_a_joint_that_mimics_a_fixed_one_stands_at_its_offset(tmp_path: Path) -> None:
    bolt = '<link name="b"/><joint name="bolt" type="fixed"><parent link="world"/><child link="b"/></joint>'
    robot = urdf(joint=f'{LIMIT}<mimic joint="bolt" offset="0.2"/>', more=bolt)
    plan = load(tmp_path, robot, devices=[JOINTS])
    assert 'joint "swing" mimics "bolt", which is fixed' in plan.warnings
    assert samples(plan, 100)["joints"].positions == pytest.approx([0.2], abs=1e-4)


@pytest.mark.parametrize(("rpy", "is_warned_of"), [("0 0 0", True), ("0 1.57 0", False)])
def test_a_wheel_with_an_upright_axis_steers(tmp_path, rpy, is_warned_of):
    robot = urdf().replace("arm", "wheel").replace('xyz="0 0 5"', f'rpy="{rpy}"')
    assert any("a wheel with limits" in w for w in load(tmp_path, robot).warnings) == is_warned_of


def test_a_fixed_link_with_no_mass_is_not_said_to_move(tmp_path: Path) -> None:
    post = '<robot name="p"><link name="p"><collision><geometry><sphere radius="1"/></geometry></collision></link></robot>'
    robots = [{"id": "r", "path": "robot.xml", "base": "fixed", "pose": {"xyz_m": [0, 0, 2]}}]
    (warning,) = load(tmp_path, post, robots=robots).warnings
    assert warning.startswith('link "p" declares no mass')


@pytest.mark.parametrize("joint", ["left", "right"])
def test_the_advice_on_a_gripper_s_tendon_works(tmp_path, joint):
    fingers = (
        f'<body pos="{x} 0 1"><joint name="{name}"/><geom size=".01"/></body>'
        for x, name in enumerate(("left", "right"))
    )
    servo = '<actuator><position name="grip" tendon="split"/></actuator>'
    hand = f"""<mujoco><worldbody>{"".join(fingers)}</worldbody>
      <tendon><fixed name="split"><joint joint="right" coef="1"/></fixed></tendon>
      <equality><joint joint1="right" joint2="left"/></equality>{servo}</mujoco>"""

    def drive(name, **more):
        config = {"joints": [name], "mode": "position", **more}
        return [{"id": "d", "type": "fibril_sim/joint_drive", "config": config}]

    with pytest.raises(BadInputError, match='actuator_drive, or drive "left" with take_over'):
        load(tmp_path, hand, devices=drive(joint))
    assert load(tmp_path, hand, devices=drive("left", take_over=True)).model.nu == 2
    raw = {"id": "d", "type": "fibril_sim/actuator_drive", "config": {"actuators": ["grip"]}}
    assert load(tmp_path, hand, devices=[raw]).model.nu == 1


@pytest.mark.parametrize("form", ["stl", "stl_ascii"])
def test_an_stl_is_whole_or_bad_input(tmp_path, form):
    import trimesh

    data = trimesh.creation.box([1, 1, 1]).export(file_type=form)
    data = (
        data.encode().replace(b"solid", b"solid Geh\xe4use", 1)
        if form == "stl_ascii"
        else data + b"\n"
    )
    (tmp_path / "m.stl").write_bytes(data)
    assert load(tmp_path, urdf(mesh("m.stl"))).model.body("r/arm").mass[0] == pytest.approx(1000)
    for cut, words in (
        (data[:-60], "cut short"),
        (data[:40], "cut short"),
        (b"version https://git-lfs.", "git lfs pull"),
    ):
        (tmp_path / "m.stl").write_bytes(cut)
        with pytest.raises(BadInputError, match=words):
            load(tmp_path, urdf(mesh("m.stl")))


@pytest.mark.parametrize(
    "robot",
    [
        urdf().replace('xyz="0 0 5"', 'xyz="0 0 1e23"'),
        urdf('<collision><geometry><box size="1e155 1 1"/></geometry></collision>'),
        urdf('<collision><geometry><cylinder radius="1e308" length="1"/></geometry></collision>'),
    ],
    ids=["a far joint", "a vast box", "a vast wheel"],
)
def test_a_number_that_would_overflow_is_bad_input(tmp_path, robot):
    with pytest.raises(BadInputError, match=r"at most 1e\+12"):
        load(tmp_path, robot)


@pytest.mark.parametrize("inertial", ["", '<inertial><mass value="0.1"/></inertial>'])
def test_a_speck_of_a_collision_shape_gives_no_inertia(tmp_path, inertial):
    speck = '<collision><geometry><cylinder radius="1e-6" length="1e-6"/></geometry></collision>'
    assert samples(load(tmp_path, urdf(inertial + speck), devices=[JOINTS]))[
        "joints"
    ].positions == (0,)


@pytest.mark.parametrize("name", ["bot.urdf", "bot.urdf.xacro"])
def test_a_comment_may_hold_dashes_and_come_first(tmp_path, name):
    text = (FILES / "bot.urdf").read_text().replace("<link", "<!-- ---- a link ---- -->\n<link")
    if name.endswith("xacro"):
        text = text.replace('"bot"', '"${\'bot\'}" xmlns:xacro="http://www.ros.org/wiki/xacro"')
    (tmp_path / name).write_text(f'<!-- -- -->\n<?xml version="1.0"?>\n{text}')
    assert "8 degrees of freedom" in cli("inspect", tmp_path / name)


@pytest.mark.parametrize(
    "setting",
    [
        'boundmass="2"',
        'boundinertia="1"',
        'settotalmass="9"',
        'fitaabb="true"',
        'discardvisual="true"',
        'inertiafromgeom="true"',
        'inertiagrouprange="1 2"',
        'inertiafromgeom="true" boundmass="0.7"',
    ],
)
def test_settings_that_adjust_masses_and_geoms_hold_for_their_own_file_alone(tmp_path, setting):
    text = (
        '<mujoco><compiler {}/><asset><mesh name="m" vertex="0 0 0 .3 0 0 0 .1 0 0 0 .2 .2 .2 .2"/></asset>'
        '<worldbody><body name="a" pos="0 0 1"><geom size=".05" contype="0" conaffinity="0"/>'
        '<frame euler="20 0 0"><geom type="box" mesh="m" pos="0 0 .4"/></frame>'
        '<body name="b"><inertial pos="0 0 0" euler="0 30 0" mass="1" diaginertia=".1 .2 .25"/>'
        '<joint/><geom size=".03" pos=".3 0 0"/></body></body></worldbody></mujoco>'
    )
    files = {"set": text.format(setting), "plain": text.format("")}
    for name, mjcf in files.items():
        (tmp_path / f"{name}.xml").write_text(mjcf)
    for world, robot in (("set", "plain"), ("plain", "set")):
        robots = [{"id": "r", "path": f"{robot}.xml", "pose": {"xyz_m": [0, 2, 0]}}]
        manifest = {"version": 1, "model": {"path": f"{world}.xml"}, "robots": robots}
        model = load_plan(write_yaml(tmp_path / "sim.yaml", manifest)).model
        alone = [mujoco.MjModel.from_xml_string(files[name]) for name in (world, robot)]
        for key in (
            "body_mass",
            "body_inertia",
            "body_iquat",
            "geom_size",
            "geom_pos",
            "geom_quat",
        ):
            first = int(key.startswith("body"))  # The world's own body is left out.
            expected = np.concatenate([getattr(own, key)[first:] for own in alone])
            np.testing.assert_allclose(getattr(model, key)[first:], expected, atol=1e-5)


def two_of(tmp_path, mjcf, **keys):
    (tmp_path / "r.xml").write_text(mjcf)
    robots = [
        {"id": name, "namespace": name, "path": "r.xml", "pose": {"xyz_m": [x_m, 0, x_m / 2]}}
        for x_m, name in enumerate("ab")
    ]
    return load_plan(write_yaml(tmp_path / "sim.yaml", {"version": 1, "robots": robots} | keys))


BALL = '<body name="ball" pos="0 0 .1"><freejoint/><geom type="sphere" size=".1"/></body>'


@pytest.mark.parametrize("floor", ['class="ground"', 'class="rough"', ""])
def test_a_robot_s_floor_is_left_out_when_its_type_is_a_default(tmp_path, floor):
    plane = '<geom type="plane" size="0 0 1"/>'
    defaults = (
        f'<default class="ground">{plane}<default class="rough"/></default>' if floor else plane
    )
    text = f"<mujoco><default>{defaults}</default><worldbody><geom {floor}/>{BALL}</worldbody></mujoco>"
    plan = two_of(tmp_path, text)
    assert (plan.model.ngeom, plan.warnings) == (3, ())


def test_no_robot_is_lifted_for_a_plane_that_is_a_wall(tmp_path):
    wall = '<geom name="wall" type="plane" size="0 0 1" zaxis="1 0 0"/>'
    (tmp_path / "w.xml").write_text(f"<mujoco><worldbody>{wall}</worldbody></mujoco>")
    plan = two_of(
        tmp_path, f"<mujoco><worldbody>{BALL}</worldbody></mujoco>", model={"path": "w.xml"}
    )
    (warning,) = plan.warnings
    assert warning.startswith('robot "a" starts with ball inside wall')


def test_two_robots_may_attach_a_model_with_keyframes_and_warn_of_it_once(tmp_path, capfd):
    key = '<keyframe><key name="bent" qpos="1"/></keyframe>'
    arm = '<worldbody><body name="arm"><joint/><geom size=".1" pos="0 0 1"/></body></worldbody>'
    (tmp_path / "arm.xml").write_text(f"<mujoco>{arm}{key}</mujoco>")
    plan = two_of(
        tmp_path,
        '<mujoco><visual><map zfar="30"/></visual><asset><model name="m" file="arm.xml"/></asset>'
        '<worldbody><body name="post"><attach model="m" body="arm" prefix="m_"/></body></worldbody></mujoco>',
        model={"keyframe": "m_bent"},
    )
    assert np.frombuffer(plan.final.start["qpos"]).tolist() == [1, 1]
    assert "zfar" in "".join(plan.warnings)
    assert capfd.readouterr() == ("", "")


def test_a_file_with_such_settings_keeps_its_own_contacts_as_a_robot_and_as_a_spawn(tmp_path):
    (tmp_path / "t.obj").write_text(TETRAHEDRON)
    (tmp_path / "spawn.obj").write_text(TETRAHEDRON + "# another file\n")
    text = (
        '<mujoco><compiler settotalmass="9"/><asset><mesh name="m" file="t.obj"/></asset><worldbody>'
        '<body name="b" pos="0 3 2"><freejoint/><geom name="own" size=".1" solref="0.02 1"/>'
        '<geom name="ours" type="mesh" mesh="m"/></body></worldbody></mujoco>'
    )
    instance = SimulationInstance(two_of(tmp_path, text))
    (tmp_path / "s.xml").write_text(text.replace("t.obj", "spawn.obj"))
    instance.spawn("c", path="s.xml", pose={"xyz_m": [9, 0, 0]})
    instance.step()
    model = session_of(instance).physics.model
    for name in "ac":
        assert model.body(f"{name}/b").mass == pytest.approx(9)
        assert model.geom(f"{name}/own").solref.tolist() == [0.02, 1]
        assert model.geom(f"{name}/ours").solref.tolist() == [0.004, 1.5]


def test_an_object_takes_its_mass_kg_though_its_file_infers_inertias(tmp_path):
    text = f'<mujoco><compiler inertiafromgeom="true"/><worldbody>{BALL}</worldbody></mujoco>'
    thing = {"id": "it", "path": "r.xml", "mass_kg": 7, "pose": {"xyz_m": [0, 3, 0]}}
    assert two_of(tmp_path, text, objects=[thing]).model.body("it/ball").mass == pytest.approx(7)
