"""Files, packages and meshes, as robots come with them."""

import mujoco
import numpy as np
import pytest
import trimesh
from pytest import approx

from fibril_sim_py import BadInputError, load_plan

from support import FLOOR, cli, device, inspect_json, lidar, run, samples

INERTIAL = '<inertial><mass value="{}"/><inertia ixx=".01" iyy=".01" izz=".01"/></inertial>'
XACRO = '<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro">{}</robot>'


def link(name, geometry="", mass_kg=1):
    shape = geometry and f"<collision><geometry>{geometry}</geometry></collision>"
    return f'<link name="{name}">{INERTIAL.format(mass_kg) if mass_kg else ""}{shape}</link>'


def joint(parent, child, kind="fixed", xyz="0 0 0"):
    ends = f'<parent link="{parent}"/><child link="{child}"/>'
    return f'<joint name="to_{child}" type="{kind}">{ends}<origin xyz="{xyz}"/></joint>'


def urdf(path, *parts):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'<robot name="r">{"".join(parts)}</robot>')
    return path


def package(root, name, side_m, file="base.stl"):
    (folder := root / f"checkout_of_{name}" / "meshes").mkdir(parents=True)
    (folder.parent / "package.xml").write_text(f"<package><name>{name}</name></package>")
    trimesh.creation.box([side_m] * 3).export(folder / file)
    return folder.parent


def ahead_m(manifest, path, **keys):
    """How far a lidar 3 m behind the origin sees, straight ahead."""
    robots = [{"id": "r", "path": str(path), "base": "fixed"}]
    world = '<body name="cart" pos="-3 0 0"/>'
    return run(manifest(lidar(), world=world, robots=robots, **keys), 0.2)[0].sample.ranges_m


def test_frames_survive_mass_is_as_declared_and_each_mesh_is_its_own(manifest, tmp_path):
    for name, side_m in (("small", 0.2), ("large", 1.0)):
        package(tmp_path / "src", name, side_m)
    path = urdf(
        tmp_path / "r.urdf",
        link("base_footprint", mass_kg=0),
        link("base_link", '<mesh filename="package://small/meshes/base.stl"/>', 2),
        link("other", '<mesh filename="package://large/meshes/base.stl"/>', 0.5),
        link("imu_link", mass_kg=0),
        joint("base_footprint", "base_link"),
        joint("base_link", "other", xyz="-3 2 0"),
        joint("base_link", "imu_link", xyz="0 0 0.3"),
    )
    report = inspect_json(path, "--package-path", tmp_path / "src")
    assert (report["mass_kg"], report["dof"], len(report["bodies"])) == (2.5, 6, 4)
    assert ahead_m(manifest, path, package_paths=["src"])[[0, 90]] == approx((2.9, 1.5))


def test_a_package_is_found_in_the_ament_index(manifest, tmp_path, monkeypatch):
    (index := tmp_path / "prefix/share/ament_index/resource_index/packages").mkdir(parents=True)
    (index / "parts").touch()
    package(tmp_path, "parts", 0.4).rename(tmp_path / "prefix/share/parts")
    path = urdf(
        tmp_path / "a/r.urdf", link("base", '<mesh filename="package://parts/meshes/base.stl"/>')
    )
    with pytest.raises(BadInputError, match=r'unknown package "parts".*package_paths'):
        ahead_m(manifest, path)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "prefix"))
    assert ahead_m(manifest, path)[0] == approx(2.8)


@pytest.mark.parametrize("form", ["stl", "STL", "ascii.stl", "obj", "dae", "millimetres.dae"])
def test_each_mesh_format_has_its_true_size(manifest, tmp_path, form):
    box = trimesh.creation.box(np.array([0.4, 0.6, 0.2]) * (1000 if "milli" in form else 1))
    data = box.export(file_type="stl_ascii" if "ascii" in form else form.rpartition(".")[2].lower())
    data = data.encode() if isinstance(data, str) else data
    if "milli" in form:
        data = data.replace(b"<up_axis>", b'<unit name="millimetre" meter="0.001"/><up_axis>')
    (tmp_path / f"part.{form}").write_bytes(data)
    path = urdf(tmp_path / "r.urdf", link("base", f'<mesh filename="part.{form}" scale="2 1 1"/>'))
    assert ahead_m(manifest, path)[0] == approx(2.6, abs=1e-5)


def test_xacro_is_known_by_content_and_takes_arguments_and_find(manifest, tmp_path):
    home = package(tmp_path, "bot", 0.2)
    (home / "parts.xacro").write_text(
        XACRO.format(
            '<xacro:macro name="ball" params="r">'
            + link("base", '<sphere radius="${r}"/>')
            + "</xacro:macro>"
        )
    )
    (home / "bot.urdf").write_text(
        XACRO.format("""<xacro:arg name="size" default="0.1"/><xacro:include filename="$(find bot)/parts.xacro"/>
          <xacro:ball r="$(arg size)"/>""")
    )
    assert ahead_m(manifest, home / "bot.urdf")[0] == approx(2.9)
    robots = [
        {"id": "r", "path": "package://bot/bot.urdf", "base": "fixed", "xacro_args": {"size": 0.5}}
    ]
    path = manifest(
        lidar(), world='<body name="cart" pos="-3 0 0"/>', robots=robots, package_paths=["."]
    )
    assert run(path, 0.2)[0].sample.ranges_m[0] == approx(2.5)


def test_a_xacro_expression_cannot_reach_the_interpreter(tmp_path):
    expression = "${(lambda: ().__class__.__name__)()}"
    (tmp_path / "r.urdf").write_text(XACRO.format(f'<link name="{expression}"/>'))
    assert "may not use the attribute" in cli("inspect", tmp_path / "r.urdf", status=2)


def test_links_that_overlap_do_not_throw_the_robot_about(manifest, tmp_path):
    box = '<box size=".3 .3 .3"/>'
    path = urdf(
        tmp_path / "r.urdf",
        *(link(name, box) for name in "abc"),
        joint("a", "b", "continuous", "0.1 0 0"),
        joint("a", "c", "continuous", "0.15 0.05 0"),
    )
    sensors = (
        device("odom", "body_odometry", frame="a", rate_hz=100),
        device("joints", "joint_state", rate_hz=100),
    )
    path = manifest(*sensors, robots=[{"id": "r", "path": str(path)}])
    assert 'robot "r" is lifted 0.150 m, onto the floor' in load_plan(path).warnings
    outputs = run(path, 1)
    assert max(np.abs(s.linear_velocity_mps).max() for s in samples(outputs, "odom")) < 0.05
    assert max(np.abs(s.positions).max() for s in samples(outputs, "joints")) < 0.01


def test_a_room_as_one_mesh_gets_a_finding_and_a_convex_mesh_does_not(manifest, tmp_path):
    trimesh.creation.annulus(3, 3.1, 2).export(tmp_path / "room.stl")
    trimesh.creation.icosphere(radius=0.5).export(tmp_path / "rock.stl")
    for name, count in (("room", 1), ("rock", 0)):
        path = manifest(
            world=f'<geom type="mesh" mesh="{name}"/>',
            mjcf=f'<asset><mesh file="{name}.stl"/></asset>',
        )
        findings = inspect_json(path)["findings"]
        assert ["convex pieces" in finding["message"] for finding in findings] == [True] * count
        path = manifest(
            world=f'<geom type="mesh" mesh="{name}"/>',
            mjcf=f'<asset><mesh file="{name}.stl"/></asset>',
            physics={"concave_meshes": False},
        )
        findings = inspect_json(path)["findings"]
        assert sum("convex hull" in finding["message"] for finding in findings) == count


def test_includes_and_assets_count_in_the_model_hash(manifest, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/inner.xml").write_text(
        '<mujoco><asset><mesh file="rock.obj"/></asset><worldbody><geom type="mesh" '
        'mesh="rock"/></worldbody></mujoco>'
    )
    path, hashes = (
        manifest(world="", mjcf='<compiler meshdir="parts"/><include file="parts/inner.xml"/>'),
        set(),
    )
    for side_m in (1, 1, 2):
        trimesh.creation.box([side_m] * 3).export(tmp_path / "parts/rock.obj")
        hashes.add(load_plan(path).provenance.model_hash)
    assert len(hashes) == 2


@pytest.mark.parametrize(
    ("option", "integrator"), [("", "IMPLICITFAST"), ('<option integrator="Euler"/>', "EULER")]
)
def test_the_integrator_is_implicitfast_unless_the_world_names_another(
    manifest, option, integrator
):
    model = load_plan(manifest(world=FLOOR, mjcf=option)).model
    assert model.opt.integrator == getattr(mujoco.mjtIntegrator, f"mjINT_{integrator}")


def test_pose_spread_is_seeded_and_within_its_bounds(manifest, tmp_path):
    robot = {"id": "r", "path": str(urdf(tmp_path / "r.urdf", link("a"))), "base": "fixed"}
    robot |= {
        "pose": {"xyz_m": [5, 0, 1]},
        "pose_spread": {"xyz_m": [0.5, 0, 0], "rpy_deg": [0, 0, 10]},
    }
    path = manifest(device("odom", "body_odometry", frame="a", rate_hz=1000), robots=[robot])
    poses = [run(path, 0.001, seed=seed % 20)[0].sample for seed in range(21)]
    along = np.array([pose.position_m for pose in poses])
    assert poses[0] == poses[20]
    assert 4.5 <= along[:, 0].min() < 4.8 < 5.2 < along[:, 0].max() <= 5.5
    assert set(map(tuple, along[:, 1:])) == {(0, 1)}
    assert 0.05 < max(abs(pose.orientation_wxyz[3]) for pose in poses) <= np.sin(np.radians(5))


BAD_MODELS = {
    "malformed XML": '<robot name="r">\n<link name="a">',
    "include cycle": '<mujoco><include file="model.xml"/></mujoco>',
    "include cycle among": XACRO.format('<xacro:include filename="model.xml"/>'),
    'unknown package "nowhere"': XACRO.format(
        '<xacro:include filename="$(find nowhere)/a.xacro"/>'
    ),
    "entities": '<!DOCTYPE robot [<!ENTITY a "b">]><robot/>',
    "gone.stl does not exist": "<robot>" + link("a", '<mesh filename="gone.stl"/>') + "</robot>",
    "closes a loop": f"<robot>{link('a')}{link('b')}{link('c')}{joint('a', 'b')}{joint('a', 'c')}{joint('b', 'c').replace('to_c', 'x')}</robot>",
    'joint "to_b": a planar joint': f"<robot>{link('a')}{link('b')}{joint('a', 'b', 'planar')}</robot>",
    "decimal point": f"<robot>{link('a', mass_kg='1,5')}</robot>",
    "limit of 5000": f"<robot>{''.join(link(index) for index in range(5001))}</robot>",
    "starts with <svg>": "<svg/>",
    "is not one model": "<sdf/>",
    "MuJoCo refuses it": '<mujoco><worldbody><geom tipe="box"/></worldbody></mujoco>',
}


@pytest.mark.parametrize("message", BAD_MODELS)
def test_a_bad_model_gets_one_clear_line(manifest, tmp_path, message):
    (tmp_path / "model.xml").write_text(BAD_MODELS[message])
    with pytest.raises(BadInputError) as caught:
        load_plan(manifest(robots=[{"id": "r", "path": "model.xml"}]))
    assert message in str(caught.value)
    assert "\n" not in str(caught.value)


def test_an_oversized_model_is_refused_unread(tmp_path):
    with (tmp_path / "huge.urdf").open("wb") as file:
        file.truncate(1 << 32)
    assert "larger than the limit" in cli("inspect", tmp_path / "huge.urdf", status=2)
