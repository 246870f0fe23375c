"""Concave meshes: a building has an inside, and a bin holds things."""

import numpy as np
import pytest
import trimesh
from sdf import link, model, tags, write_sdf, write_world

from fibril_sim_py import load_plan
from fibril_sim_py.model.concave.pieces import FIXED, convex_decomposition

from support import CONFIG, cli, device, run, samples, sized

ROVER = {"id": "rover", "path": str(CONFIG / "demo/rover.urdf")}
BASE = device("base", "diff_drive", left=["left_wheel_joint"], right=["right_wheel_joint"])
AHEAD = [{"at_s": 0, "device": "base", "value": {"vx_mps": 0.5}}]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/fibril_sim_py/concave"


def truth(frame):
    return device(frame, "body_odometry", frame=frame, rate_hz=50)


def tub(inner_m, wall_m, height_m, sections=48):
    """One closed surface, with a floor of the wall's thickness."""
    outer_m = inner_m + wall_m
    outline = [
        (0, 0),
        (outer_m, 0),
        (outer_m, height_m),
        (inner_m, height_m),
        (inner_m, wall_m),
        (0, wall_m),
    ]
    return trimesh.creation.revolve(outline, sections=sections)


def building(tmp_path, mesh):
    mesh.export(tmp_path / "building.stl")
    walls = link("l", tags(mesh={"uri": "building.stl"}))
    return {
        "path": str(write_world(tmp_path / "w.sdf", model("b", walls, static=True), ground=False))
    }


def inside_out_box():
    room = trimesh.creation.box((4, 4, 2)).apply_translation((0, 0, 1.05))
    room.invert()
    return room


@pytest.mark.parametrize("mesh", [tub(2, 0.05, 2), inside_out_box()], ids=["solid", "sheet"])
def test_a_rover_drives_on_the_floor_of_one_mesh_until_its_wall(manifest, tmp_path, mesh):
    keys = {"model": building(tmp_path, mesh), "robots": [ROVER], "inputs": AHEAD}
    poses = samples(run(manifest(BASE, truth("base_footprint"), **keys), 5), "base_footprint")
    x_m, _, z_m = np.transpose([pose.position_m for pose in poses])
    assert x_m[125] - x_m[25] == pytest.approx(1, abs=0.01)
    assert z_m[10:150] == pytest.approx(0.05, abs=3e-3)
    assert 1.75 < x_m.max() < 1.95


@pytest.mark.parametrize("has_hollows", [True, False])
def test_a_bin_that_moves_carries_a_ball_inside(manifest, tmp_path, has_hollows):
    tub(0.15, 0.01, 0.2).export(tmp_path / "bin.stl")
    write_sdf(
        tmp_path / "bin.sdf", model("bin", link("l", tags(mesh={"uri": "bin.stl"}), mass_kg=1))
    )
    objects = [
        {"id": "bin", "path": "bin.sdf"},
        {"id": "ball", "sphere_m": 0.03, "mass_kg": 0.05, "pose": {"xyz_m": [0, 0, 0.3]}},
    ]
    events = [{"at_s": 1, "push": {"entity": "bin", "force_n": [4, 0, 0], "for_s": 1}}]
    physics = {"concave_meshes": has_hollows, "friction": 0.3}
    outputs = run(manifest(truth("ball"), objects=objects, events=events, physics=physics), 3)
    poses = [sample.position_m for sample in samples(outputs, "ball")]
    assert poses[45][2] == pytest.approx(0.04 if has_hollows else 0.23, abs=5e-3)
    if has_hollows:
        assert poses[-1][0] > 0.3
        assert poses[-1][2] == pytest.approx(0.04, abs=5e-3)


def test_the_cache_changes_nothing_and_a_trace_needs_none(manifest, tmp_path, cache):
    path = manifest(BASE, model=building(tmp_path, tub(1, 0.05, 1)), robots=[ROVER], inputs=AHEAD)
    first = load_plan(path).provenance.model_hash
    (file,) = cache.iterdir()
    written = file.stat().st_ino
    assert (load_plan(path).provenance.model_hash, file.stat().st_ino) == (first, written)
    file.write_bytes(file.read_bytes()[:-9])
    assert load_plan(path).provenance.model_hash == first
    cli("run", path, "--duration", 2.5, "--trace", tmp_path / "run.mcap")
    file.unlink()
    (tmp_path / "building.stl").unlink()
    assert "identical" in cli("replay", tmp_path / "run.mcap")
    assert not file.exists()


@pytest.mark.parametrize("seed", range(sized(1, 6)))
def test_a_fine_convex_mesh_stays_whole_until_it_is_dented(seed):
    random = np.random.default_rng(seed)
    points, faces = (ball := trimesh.creation.icosphere(3 + seed % 2)).vertices, ball.faces
    points = np.array(points) * random.uniform(0.3, 0.9, 3)
    assert not convex_decomposition(points[faces], FIXED, lambda _: None).points
    points[random.integers(len(points))] *= 0.8
    assert len(convex_decomposition(points[faces], FIXED, lambda _: None).points) > 1
