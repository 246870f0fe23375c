"""The manifest's `physics`, `friction` and `initial_joints`, and what wins over what."""

import mujoco
import pytest
from pytest import approx

from fibril_sim_py import BadInputError, load_plan

from rigs import JOINTS, drive, gripper, rig, truth
from support import CONFIG, FLOOR, advance, device, run, samples

BALL = '<body name="ball" pos="0 0 1"><freejoint/><geom name="ball" size="0.1" {}/></body>'
ROVER = [{"id": "r", "path": str(CONFIG / "demo/rover.urdf")}]
INTEGRATOR, CONE = mujoco.mjtIntegrator, mujoco.mjtCone


def test_a_world_of_mjcf_alone_is_as_mujoco_has_it_unless_asked(manifest):
    world = FLOOR + BALL.format("")
    bare = mujoco.MjModel.from_xml_string(f"<mujoco><worldbody>{world}</worldbody></mujoco>")
    model = load_plan(manifest(world=world)).model
    assert (model.geom_solimp == bare.geom_solimp).all()
    assert (model.opt.cone, model.opt.noslip_iterations) == (bare.opt.cone, 0)
    sunk_m = [
        0.1
        - samples(run(manifest(truth("ball"), world=world, **keys), 2), "truth")[-1].position_m[2]
        for keys in ({}, {"physics": {"contacts": "rigid"}})
    ]
    assert sunk_m[0] > 1e-4 > 20 * sunk_m[1]


def test_rigid_contacts_can_be_turned_off(manifest):
    for keys, cone in (({}, CONE.mjCONE_ELLIPTIC), ({"contacts": "mujoco"}, CONE.mjCONE_PYRAMIDAL)):
        assert load_plan(manifest(robots=ROVER, physics=keys)).model.opt.cone == cone


def test_what_a_file_sets_wins_over_the_defaults_and_loses_to_the_manifest(manifest):
    keys = {
        "world": FLOOR + BALL.format('solref="0.05 1" friction="0.3"'),
        "mjcf": '<option integrator="RK4" iterations="7"/><default><geom solimp=".5 .6 .1"/></default>',
        "robots": ROVER,
    }
    model = load_plan(manifest(**keys)).model
    assert (model.opt.integrator, model.opt.iterations) == (INTEGRATOR.mjINT_RK4, 7)
    assert model.opt.cone == CONE.mjCONE_ELLIPTIC
    assert (model.geom("ball").solref[0], model.geom("ball").solimp[0]) == (0.05, 0.5)
    physics = {"integrator": "euler", "solver": "cg", "iterations": 20, "tolerance": 1e-6}
    physics |= {"cone": "pyramidal", "impratio": 5, "noslip_iterations": 0, "friction": 0.7}
    model = load_plan(manifest(physics=physics, **keys)).model
    option = model.opt
    assert (option.integrator, option.solver) == (INTEGRATOR.mjINT_EULER, mujoco.mjtSolver.mjSOL_CG)
    assert (option.iterations, option.tolerance, option.impratio) == (20, 1e-6, 5)
    assert (option.cone, option.noslip_iterations) == (CONE.mjCONE_PYRAMIDAL, 0)
    assert (model.geom_friction[0, 0], model.geom("ball").friction[0]) == (0.7, 0.3)


def test_gravity_is_what_an_imu_feels(manifest):
    imu = device("imu", "imu", frame="imu_link", rate_hz=10)
    outputs = run(manifest(imu, robots=ROVER, physics={"gravity_mps2": [0, 0, -1.62]}), 2)
    assert samples(outputs, "imu")[-1].linear_acceleration_mps2 == approx((0, 0, 1.62), abs=0.01)


def test_initial_joints_are_held_followed_and_restored(tmp_path):
    robot = {"initial_joints": {"lift": 0.3, "left": 0.02}}
    instance = rig(
        tmp_path, gripper(0.03, 40), drive("position", "lift", "left"), JOINTS, robot=robot
    )
    for _ in range(2):
        for state in samples(advance(instance, 0.5), "joints"):
            assert state.positions == approx((0.3, 0.02, 0.02), abs=1e-4)
        instance.reset()


def test_a_model_s_own_servo_holds_its_initial_joint(manifest, tmp_path):
    (tmp_path / "own.xml").write_text(
        '<mujoco><worldbody><body pos="0 0 1"><joint name="a"/><geom size="0.1"/></body></worldbody>'
        '<actuator><position joint="a" kp="10" gear="2"/></actuator></mujoco>'
    )
    robots = [{"id": "r", "path": "own.xml", "initial_joints": {"a": 0.7}}]
    assert samples(run(manifest(JOINTS, robots=robots), 0.5), "joints")[-1].positions == approx(
        [0.7]
    )


@pytest.mark.parametrize(
    ("robot", "physics", "complaint"),
    [
        ({"initial_joints": {"lft": 0}}, {}, r'robots\[0\].initial_joints: .*did you mean "l'),
        ({"initial_joints": {"lift": 30}}, {}, r'30 is outside 0 to 0.5 for "lift"; give rad or m'),
        ({"initial_joints": {"lift": float("nan")}}, {}, r"initial_joints"),
        ({"initial_joints": {"right": 0.02}}, {}, r'"right" mimics "left"'),
        ({"friction": {"rigt": 1}}, {}, r'robots\[0\].friction: .*did you mean "right"'),
        ({"friction": {"lift": 1}}, {}, r'link "lift" has no collision shape'),
        ({"friction": {"left": -1}}, {}, r"robots\[0\].friction"),
        ({}, {"integrator": "verlet"}, r"physics.integrator"),
        ({}, {"gravity_mps2": [0, 0, float("inf")]}, r"physics.gravity_mps2"),
    ],
)
def test_bad_settings_are_named_with_their_line(tmp_path, robot, physics, complaint):
    with pytest.raises(BadInputError, match=rf"\.yaml:\d+: .*{complaint}"):
        rig(tmp_path, gripper(0.03, 40), robot=robot, physics=physics)
