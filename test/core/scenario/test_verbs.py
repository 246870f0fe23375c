"""Pushes, teleports, spawns and removals, against physics."""

import numpy as np
import pytest
import trimesh
from msgspec import Struct
from pytest import approx

from fibril_sim_py import (
    BadInputError,
    Device,
    DeviceOutputContract,
    InputRefusedError,
    PeriodicConfig,
    SimulationRuntime,
    TwistCommand,
    load_plan,
)
from fibril_sim_py.core.instance import session_of

from rigs import truth
from support import (
    CONFIG,
    FLOOR,
    MS,
    NO_GRAVITY,
    G,
    advance,
    camera,
    device,
    installed,
    instance_of,
    lidar,
    lidar_3d,
    only,
    run,
    samples,
    slider,
    wall,
)

ROVER = {"id": "rover", "path": str(CONFIG / "demo/rover.urdf")}
BASE = device("base", "diff_drive", left=["left_wheel_joint"], right=["right_wheel_joint"])
CRATE = {"id": "crate", "box_m": [0.4, 0.4, 0.4], "mass_kg": 5}
EYE = '<body name="cart" pos="0 0 .2"/>'


def at(x, y=0, z=0, **keys):
    return {"xyz_m": [x, y, z], **keys}


def pose_of(instance, name):
    cast = session_of(instance).event_runner.entities
    return cast.pose(cast.parts(name)[0])


@pytest.mark.parametrize("for_s", [0.2, 0.0333, 0.0004])
def test_a_push_gives_the_momentum_of_its_impulse(manifest, for_s):
    push = {"at_s": 0.1, "push": {"entity": "crate", "force_n": [20, -5, 1], "for_s": for_s}}
    turned = CRATE | {"pose": at(0, rpy_deg=[10, 20, 30])}
    path = manifest(truth("crate"), world="", mjcf=NO_GRAVITY, objects=[turned], events=[push])
    before, after = (o.sample for o in run(path, 1.4)[-51::50])
    assert 5 * np.subtract(after.position_m, before.position_m) == approx(
        np.multiply((20, -5, 1), for_s)
    )
    assert after.angular_velocity_radps == approx((0, 0, 0), abs=1e-12)


def test_a_push_acts_at_the_centre_of_mass_of_the_whole(manifest):
    world = """<body name="b"><freejoint/><geom size=".1" mass="1"/>
      <body pos="0 1 0"><geom size=".1" mass="3"/></body></body>"""
    instance = instance_of(manifest(truth("b"), world=world, mjcf=NO_GRAVITY))
    instance.push("b", [8, 0, 0], 0.25)
    last = advance(instance, 0.5)[-1].sample
    assert (*last.linear_velocity_mps, *last.angular_velocity_radps) == approx(
        (0.5, 0, 0, 0, 0, 0), abs=1e-9
    )


def test_a_teleport_moves_true_odometry_and_not_the_wheels(manifest):
    devices = (
        BASE,
        truth("base_footprint"),
        device("wheels", "wheel_odometry", base="base", rate_hz=50),
    )
    imu = device("imu", "imu", frame="imu_link", rate_hz=500)
    instance = instance_of(manifest(*devices, imu, robots=[ROVER], timestep_s=0.002))
    instance.enqueue("base", TwistCommand(0.5))
    advance(instance, 0.4)
    instance.enqueue("base", TwistCommand())
    told_m = samples(advance(instance, 0.02), "wheels")[-1].position_m
    instance.set_pose("rover", at(3, 4, -0.02, rpy_deg=[0, 0, 90]))
    assert not session_of(instance).physics.data.qvel.any()
    outputs = advance(instance, 1)
    assert samples(outputs, "truth")[-1].position_m == approx((3, 4, 0), abs=2e-3)
    assert samples(outputs, "wheels")[-1].position_m == approx(told_m, abs=2e-3)
    assert max(abs(sample.linear_acceleration_mps2[0]) for sample in samples(outputs, "imu")) < 3


@pytest.mark.parametrize(
    "kind", ["static", "mocap", "member", "spawned", "in a frame", "on a slide"]
)
def test_what_is_tied_to_the_world_can_be_put_elsewhere_too(manifest, kind):
    post, cylinder = '<geom type="cylinder" size=".1 1"/>', {"cylinder_m": [0.1, 2], "pose": at(9)}
    world = {
        "static": f'<body name="p_0" pos="9 0 0" euler="0 0 30">{post}</body>',
        "mocap": f'<body name="p_0" mocap="true" pos="9 0 0">{post}</body>',
        "in a frame": f'<frame pos="9 1 0" euler="0 0 45"><body name="p_0">{post}</body></frame>',
        "on a slide": f'<body name="p_0" pos="9 0 0"><joint type="slide" axis="0 1 0"/>{post}</body>',
    }.get(kind, "")
    ball = (
        '<body name="ball" pos="3 0 0"><joint type="slide" axis="1 0 0"/><geom size=".1"/></body>'
    )
    objects = [{"id": "p", "count": 1, **cylinder}] * (kind == "member")
    instance = instance_of(
        manifest(lidar(rolling=False), world=EYE + world + ball, objects=objects)
    )
    if kind == "spawned":
        instance.spawn("p_0", **cylinder)
    instance.set_pose("p_0", at(2))
    assert pose_of(instance, "p_0").xyz_m == approx((2, 0, 0))
    instance.push("ball", [-100, 0, 0], 1)
    assert advance(instance, 1)[-1].sample.ranges_m[0] == approx(1.9, abs=1e-3)
    assert pose_of(instance, "ball").xyz_m[0] == approx(2.2, abs=5e-3)


def test_a_spawned_ball_falls_and_flies_as_it_was_thrown(manifest):
    instance = instance_of(manifest(world=FLOOR))
    advance(instance, 0.1)
    instance.spawn("ball", sphere_m=0.1, mass_kg=0.4, pose=at(0, 0, 5), velocity_mps=[2, 0, 0])
    for name in ("a", "b"):  # It flies on through the changes of the model.
        advance(instance, 0.25)
        instance.spawn(name, box_m=[1, 1, 1], mass_kg=1, pose=at(-3 - 2 * (name == "b")))
    instance.remove("a")
    advance(instance, 0.25)
    assert pose_of(instance, "ball").xyz_m == approx((1.5, 0, 5 - G / 2 * 0.75**2), abs=4e-3)
    assert pose_of(instance, "b").xyz_m == approx((-5, 0, 0.5), abs=1e-3)


def test_others_carry_on_undisturbed():
    path = CONFIG / "warehouse/simulation.yaml"
    quiet, busy = (
        instance_of(
            path,
            overrides={
                "inputs": [
                    {"at_s": 0, "device": "base1", "value": {"vx_mps": 0.5, "wz_radps": 0.3}}
                ]
            },
        )
        for _ in range(2)
    )
    outputs = []
    for index in range(10):
        busy.spawn(f"c{index}", box_m=[0.3] * 3, mass_kg=50, pose=at(100 + index, 0, 0.3))
        if index % 3 == 2:
            busy.remove(f"c{index - 2}")
        outputs += advance(busy, 0.1)
    wanted = advance(quiet, 1)
    assert [(o.device, o.delivery_time_ns) for o in outputs] == [
        (o.device, o.delivery_time_ns) for o in wanted
    ]
    for name, field in (
        ("truth1", "position_m"),
        ("imu1", "linear_acceleration_mps2"),
        ("lidar1", "ranges_m"),
    ):
        ours, theirs = ([getattr(s, field) for s in samples(o, name)] for o in (outputs, wanted))
        assert np.array(ours) == approx(np.array(theirs), abs=1e-6)


def test_every_sensor_sees_a_change_at_once(manifest, renderer):
    sensors = [
        lidar(rolling=False),
        lidar_3d(rolling=False, rings=3, columns=4000),
        camera(images=["depth", "segmentation"], latency_s=0),
        device("sonar", "range", frame="cart", rate_hz=10, fov_deg=0, range_max_m=9),
    ]
    instance = instance_of(
        manifest(*sensors, world=EYE, objects=[{"id": "back", "box_m": [1, 9, 9], "pose": at(5.5)}])
    )

    def ahead_m():
        scan, cloud, sonar, picture = (
            samples(outputs, n)[-1]
            for outputs in [advance(instance, 0.1)]
            for n in ("lidar", "cloud", "sonar", "camera")
        )
        beams = cloud.points[(cloud.points["y"] == 0) & (cloud.points["ring"] == 1)][
            "x"
        ].tolist() or [np.inf]
        found = scan.ranges_m[0], beams[0], sonar.range_m, picture.depth_m[60, 80]
        assert found == approx([found[0]] * 4, abs=1e-3)
        return approx(found[0], abs=1e-3), picture.labels[picture.segmentation[60, 80]]

    assert ahead_m() == (5, "back")
    instance.spawn("crate", box_m=[1, 1, 1], pose=at(2.5))
    assert ahead_m() == (2, "crate")
    instance.remove("crate")
    instance.remove("back")
    assert ahead_m() == (np.inf, "")
    instance.spawn("back", pose=at(4.5))
    assert ahead_m() == (4, "back")
    instance.reset()
    assert ahead_m() == (5, "back")


def test_a_bumper_feels_what_is_spawned_and_not_what_is_removed(manifest):
    world = '<body name="cart"><joint type="slide" axis="1 0 0"/><geom size=".1"/></body>'
    bumper = device("bumper", "contact", frame="cart", rate_hz=10)
    instance = instance_of(
        manifest(bumper, world=world, objects=[{"id": "a", "sphere_m": 0.1, "pose": at(0, 0.19)}])
    )
    instance.remove("a")
    assert not advance(instance, 0.1)[-1].sample.touching
    instance.spawn("b", sphere_m=0.1, pose=at(0, 0.19))
    assert advance(instance, 0.1)[-1].sample.touching


class Reading(Struct, frozen=True):
    x_m: float
    ahead_m: float


class Hoarder(Device):
    """Written for a world that never changes: it keeps views of arrays, and sizes."""

    config_type, outputs = PeriodicConfig, (DeviceOutputContract("test/reading/v1", Reading),)

    @classmethod
    def declare(cls, config, builder):
        builder.mount("cart")

    def __init__(self, config, context):
        self.x, self.force, self.nv = context.world.qpos[0:1], None, context.model.nv
        self.rays = context.rays(np.array([[1.0, 0, 0]]), 9)

    def actuate(self, controls, time_ns):
        self.force = controls.qfrc_applied if self.force is None else self.force
        self.force[:] = np.full(self.nv, -0.01) * self.x

    def measure(self, world):
        self.rays.cast(0, 1)
        assert len(world.qvel) == len(world.actuator_efforts) == self.nv
        return Reading(self.x.item(), self.rays.distances_m.item())


def test_a_plugin_that_keeps_views_works_on_through_a_spawn(manifest):
    ball = {"id": "ball", "sphere_m": 0.5, "mass_kg": 1, "pose": at(4)}
    with installed(hoarder=Hoarder):
        quiet, busy = (
            samples(
                run(
                    manifest(
                        device("h", "test/hoarder", rate_hz=10),
                        events=events,
                        physics={"gravity_mps2": [0, 0, 0]},
                        **slider(wall(6)),
                    ),
                    1,
                ),
                "h",
            )
            for events in ([], [{"at_s": 0.25, "spawn": ball}])
        )
    assert [s.x_m for s in busy] == [s.x_m for s in quiet]
    assert quiet[-1].x_m < 0.7
    assert [s.x_m + s.ahead_m for s in busy] == approx([6] * 2 + [3.5] * 8)


def test_a_robot_that_is_absent_at_first_is_silent_and_unseen_until_it_comes(manifest):
    eye = device("eye", "range", frame="cart", rate_hz=10, fov_deg=0, range_max_m=9)
    devices = BASE, truth("base_footprint", 10), lidar("laser"), eye
    events = [
        {"at_s": 0.55, "spawn": {"id": "rover", "pose": at(2)}},
        {"at_s": 1.05, "remove": {"entity": "rover"}},
    ]
    path = manifest(
        *devices,
        world=FLOOR + '<body name="cart" pos="0 0 .1"/>',
        robots=[ROVER | {"absent": True, "pose": at(1)}],
        events=events,
        inputs=[{"at_s": 0, "device": "base", "value": {"vx_mps": 0.3}}],
    )
    instance = instance_of(path)
    for start_ms in (0, 1500):
        outputs = advance(instance, 1.5)
        stamps = {
            n: [o.nominal_time_ns // MS - start_ms for o in only(outputs, n)]
            for n in ("truth", "lidar")
        }
        assert stamps == {"truth": [600, 700, 800, 900, 1000], "lidar": [600, 700, 800, 900]}
        assert samples(outputs, "truth")[-1].position_m[0] == approx(2 + 0.3 * 0.45, abs=0.02)
        assert [s.range_m < 9 for s in samples(outputs, "eye")] == [False] * 5 + [True] * 5 + [
            False
        ] * 5
        instance.reset()


def test_an_event_can_wait_for_an_entity_to_enter_a_region(manifest):
    when = {"entity": "cart", "enters": {"min_m": [0.2995, -1], "max_m": [9, 1]}}
    event = {"when": when, "after_s": 0.1, "spawn": {"id": "w", "box_m": [1, 1, 1], "pose": at(3)}}
    sonar = device("r", "range", frame="cart", rate_hz=1000, fov_deg=0, range_max_m=9)
    instance = instance_of(manifest(sonar, events=[event], **slider()))
    for _ in range(2):
        assert [o.sample.range_m < 9 for o in advance(instance, 0.6)].index(True) == 400
        instance.reset()


@pytest.mark.parametrize("form", ["urdf", "mjcf", "stl"])
def test_a_model_that_was_not_known_at_load(manifest, tmp_path, form):
    trimesh.creation.box([0.4] * 3).export(tmp_path / "m.stl")
    shape = '<geometry><mesh filename="m.stl"/></geometry>'
    mass = '<inertial><mass value="9"/><inertia ixx="1" iyy="1" izz="1"/></inertial>'
    (tmp_path / "m.urdf").write_text(
        f'<robot name="m"><link name="l">{mass}<collision>{shape}</collision></link></robot>'
    )
    (tmp_path / "m.mjcf").write_text(
        '<mujoco><asset><mesh file="m.stl"/></asset><worldbody><body><freejoint/><geom type="mesh" mesh="m"/></body></worldbody></mujoco>'
    )
    instance = instance_of(manifest(world=FLOOR))
    instance.spawn("own", path=f"m.{form}", pose=at(0, 0, 1))
    instance.spawn("light", path=tmp_path / f"m.{form}", pose=at(2, 0, 100), mass_kg=2)
    instance.spawn("pinned", path=f"m.{form}", pose=at(4, 0, 1), fixed=True)
    instance.push("light", [4, 0, 0], 1)
    advance(instance, 1)
    assert pose_of(instance, "own").xyz_m[2] == approx(1 if form == "stl" else 0.2, abs=2e-3)
    assert pose_of(instance, "light").xyz_m[0] == approx(3, abs=2e-3)
    assert pose_of(instance, "pinned").xyz_m[2] == 1


def test_a_runtime_takes_the_verbs_in_a_pause(manifest):
    with SimulationRuntime(
        load_plan(manifest(truth("crate"), objects=[CRATE])), start_paused=True
    ) as runtime:
        runtime.start()
        runtime.set_pose("crate", at(7, 0, 0.2))
        runtime.host.step(20)
        outputs = [o for frame in runtime.take_frames(60) for o in frame.outputs]
    assert outputs[-1].sample.position_m[0] == approx(7)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda s: s.remove("crat"), InputRefusedError, 'did you mean "crate"'),
        (lambda s: s.spawn("crate", sphere_m=1), InputRefusedError, "there already"),
        (lambda s: s.spawn("new"), InputRefusedError, "needs a shape or a path"),
        (lambda s: s.spawn("base_link", path="absent.urdf"), BadInputError, "does not exist"),
        (lambda s: s.spawn("new", box_m=[1, 1]), BadInputError, "box_m"),
        (
            lambda s: s.spawn("new", sphere_m=1, velocity_mps=[1, 0, 0]),
            InputRefusedError,
            "does not float",
        ),
        (lambda s: s.spawn("inner", sphere_m=1), InputRefusedError, "repeated name"),
        (lambda s: s.push("shelf", [1, 0, 0], 1), InputRefusedError, "is fixed"),
        (lambda s: s.push("crate", [1, 0, 0]), BadInputError, 'missing key "for_s"'),
        (lambda s: s.set_pose("crate", at(np.nan)), BadInputError, "finite"),
        (lambda s: s.set_pose("crate", at(1e8)), InputRefusedError, "within"),
        (lambda s: s.set_pose("crate", object()), BadInputError, "cannot encode"),
    ],
)
def test_what_is_refused_changes_nothing(manifest, call, error, message):
    path = manifest(
        truth("crate"), world='<body name="shelf"><body name="inner"/></body>', objects=[CRATE]
    )
    instance = instance_of(path)
    with pytest.raises(error, match=message):
        call(instance)
    assert advance(instance, 0.1) == run(path, 0.1)
