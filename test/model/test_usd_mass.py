"""Mass properties from USD, against OpenUSD's own `ComputeMassProperties`."""

import random

import numpy as np
import pytest
from pytest import approx

from fibril_sim_py import BadInputError, load_plan
from fibril_sim_py.core.math import rotations

pytest.importorskip("pxr")
from pxr import Gf, Usd, UsdGeom, UsdPhysics


def author_mass(prim, dice):
    """Each property or not, and now and then without the API that gives them effect."""
    api = UsdPhysics.MassAPI.Apply(prim) if dice.random() < 0.8 else UsdPhysics.MassAPI(prim)
    if dice.random() < 0.5:
        api.CreateMassAttr(dice.uniform(1, 20))
    if dice.random() < 0.5:
        api.CreateDensityAttr(dice.uniform(100, 3000))
    if dice.random() < 0.5:
        api.CreateCenterOfMassAttr(Gf.Vec3f(*(dice.uniform(-0.2, 0.2) for _ in "xyz")))
    if dice.random() < 0.4:
        api.CreateDiagonalInertiaAttr(Gf.Vec3f(*(dice.uniform(0.2, 0.39) for _ in "xyz")))
        api.CreatePrincipalAxesAttr(any_turn(dice))


def any_turn(dice):
    return Gf.Quatf(*(dice.gauss(0, 1) for _ in "wxyz")).GetNormalized()


def of_cube(prim):
    side, place = prim.GetAttribute("size").Get(), UsdPhysics.RigidBodyAPI.MassInformation()
    place.volume, place.inertia = side**3, Gf.Matrix3f(side**5 / 6)
    place.centerOfMass = Gf.Vec3f(0)
    place.localPos = Gf.Vec3f(prim.GetAttribute("xformOp:translate").Get())
    place.localRot = prim.GetAttribute("xformOp:orient").Get()
    return place


def tensor(moments, quat_wxyz):
    axes = rotations.to_matrix(tuple(quat_wxyz))
    return axes @ np.diag(moments) @ axes.T


def stage_of(path):
    stage = Usd.Stage.CreateNew(str(path))
    UsdGeom.SetStageMetersPerUnit(stage, 1)
    UsdGeom.SetStageUpAxis(stage, "Z")
    return stage


@pytest.mark.parametrize("seed", range(40))
def test_they_are_openusd_s(manifest, tmp_path, seed):
    dice, stage = random.Random(seed), stage_of(tmp_path / "r.usda")
    body = UsdPhysics.RigidBodyAPI.Apply(UsdGeom.Xform.Define(stage, "/body").GetPrim())
    author_mass(body.GetPrim(), dice)
    for number in range(dice.randint(1, 3)):
        cube = UsdGeom.Cube.Define(stage, f"/body/cube{number}")
        cube.CreateSizeAttr(dice.uniform(0.1, 0.3))
        cube.AddTranslateOp().Set(tuple(dice.uniform(-0.3, 0.3) for _ in "xyz"))
        cube.AddOrientOp().Set(any_turn(dice))
        UsdPhysics.CollisionAPI.Apply(cube.GetPrim())
        author_mass(cube.GetPrim(), dice)
    stage.Save()
    mass_kg, moments, centre_m, axes = body.ComputeMassProperties(of_cube)
    ours = load_plan(manifest(robots=[{"id": "r", "path": "r.usda"}])).model.body("r/body")
    assert ours.mass[0] == approx(mass_kg, rel=1e-5)
    assert ours.ipos == approx(tuple(centre_m), abs=1e-5)
    theirs = tensor(moments, (axes.GetReal(), *axes.GetImaginary()))
    assert tensor(ours.inertia, ours.iquat) == approx(theirs, abs=1e-3 * theirs.max())


def test_a_unit_that_is_absurd_is_bad_input(manifest, tmp_path):
    stage = stage_of(tmp_path / "r.usda")
    UsdGeom.SetStageMetersPerUnit(stage, 1e-40)
    UsdPhysics.RigidBodyAPI.Apply(UsdGeom.Cube.Define(stage, "/body").GetPrim())
    stage.Save()
    with pytest.raises(BadInputError, match="metersPerUnit"):
        load_plan(manifest(robots=[{"id": "r", "path": "r.usda"}]))


def test_an_axis_that_is_none_is_bad_input(manifest, tmp_path):
    schemas = 'prepend apiSchemas=["PhysicsRigidBodyAPI", "PhysicsCollisionAPI"]'
    text = f'#usda 1.0\ndef Cylinder "a" ({schemas}) {{\n uniform token axis = "z"\n}}\n'
    (tmp_path / "a.usda").write_text(text)
    with pytest.raises(BadInputError, match="write X, Y or Z"):
        load_plan(manifest(robots=[{"id": "r", "path": "a.usda"}]))
