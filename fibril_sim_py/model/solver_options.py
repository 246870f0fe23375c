"""Sets MuJoCo's solver options: our defaults, then a file's own, then the manifest's `physics`."""

import xml.etree.ElementTree as ET
from typing import Annotated, Literal

import mujoco
import numpy as np
from msgspec import Meta

from ..core.data.config import Config, NonNegative, Positive
from ..core.math.rotations import Vec3
from ..core.physics.actuators import ON_A_JOINT
from ..files.xml import numbers

Friction = Annotated[float, Meta(ge=0, le=100)]
_Iterations = Annotated[int, Meta(ge=0, le=10_000)]

# A servo and its contacts are solved together, friction is alike in all directions and holds, and
# the softer of two surfaces decides.
_OPTIONS = {
    "integrator": "discrete",
    "cone": "elliptic",
    "impratio": "3",
    "noslip_iterations": "3",
    "solmix": "series",
}
_FLAGS = {"primalnoslip": "enable"}
_NOT_WITH_A_FLEX = ("integrator", "noslip_iterations")  # MuJoCo refuses some flexes with these.
# These are overdamped. Otherwise a body that is pressed on a surface is thrown just clear of
# it, and rattles.
_SOLREF = "0.004 1.5"
_SOLIMP = "0.995 0.9995 0.001"
_ISLANDS = int(mujoco.mjtDisableBit.mjDSBL_ISLAND)
_FLEET = 10  # With fewer driven robots, islands cost little.


class PhysicsConfig(Config, frozen=True, kw_only=True):
    """Contact and solver settings. An omitted key takes the world's value, or else our default."""

    contacts: Literal["rigid", "mujoco"] | None = None
    friction: Friction | None = None
    concave_meshes: bool = True
    gravity_mps2: Vec3 | None = None
    integrator: Literal["discrete", "implicitfast", "implicit", "euler", "rk4"] | None = None
    solver: Literal["newton", "cg", "pgs"] | None = None
    iterations: Annotated[int, Meta(ge=1, le=10_000)] | None = None
    tolerance: NonNegative | None = None
    cone: Literal["elliptic", "pyramidal"] | None = None
    impratio: Positive | None = None
    noslip_iterations: _Iterations | None = None


def element_defaults(physics: PhysicsConfig, is_rigid: bool) -> ET.Element:
    """Build a `<default>` to put before a file's own, so that whatever the file sets wins."""
    default = ET.Element("default")
    geom = ET.SubElement(default, "geom")
    if physics.friction is not None:
        geom.set("friction", numbers([physics.friction]))
    if is_rigid:
        geom.attrib |= {"solref": _SOLREF, "solimp": _SOLIMP}
        ET.SubElement(default, "equality", solref=_SOLREF, solimp=_SOLIMP)
        joint = ET.SubElement(default, "joint", solreflimit=_SOLREF, solimplimit=_SOLIMP)
        joint.attrib |= {"solreffriction": _SOLREF, "solimpfriction": _SOLIMP}
    return default


def option_defaults(has_flex: bool, lesser_friction: bool) -> ET.Element:
    """Build an `<option>` for rigid contacts, to put before the world's own."""
    options = {k: v for k, v in _OPTIONS.items() if not (has_flex and k in _NOT_WITH_A_FLEX)}
    if lesser_friction:
        options["fricmix"] = "min"
    option = ET.Element("option", options)
    ET.SubElement(option, "flag", _FLAGS)
    return option


def set_options(option: mujoco.MjOption, physics: PhysicsConfig) -> None:
    """Copy the settings that `physics` gives into MuJoCo's options."""
    if physics.gravity_mps2 is not None:
        option.gravity = physics.gravity_mps2
    for key in ("iterations", "tolerance", "impratio", "noslip_iterations"):
        if (value := getattr(physics, key)) is not None:
            setattr(option, key, value)
    for key, kinds, prefix in (
        ("integrator", mujoco.mjtIntegrator, "mjINT_"),
        ("solver", mujoco.mjtSolver, "mjSOL_"),
        ("cone", mujoco.mjtCone, "mjCONE_"),
    ):
        if name := getattr(physics, key):
            setattr(option, key, getattr(kinds, prefix + name.upper()))


def choose_islands(spec: mujoco.MjSpec, model: mujoco.MjModel) -> bool:
    """Turn off islands in a fleet, in both its spec and its model, unless the world has chosen.

    Under the discrete integrator each island visits all the model's actuators, so their cost grows
    with the square of the fleet. They pay again where most things are loose objects. Tell whether
    they were turned off.
    """
    if model.opt.integrator != mujoco.mjtIntegrator.mjINT_DISCRETE:
        return False
    joints = model.actuator_trnid[np.isin(model.actuator_trntype, ON_A_JOINT), 0]
    driven = len(set(model.dof_treeid[model.jnt_dofadr[joints]].tolist()))
    if driven < max(_FLEET, model.ntree - driven) or spec.authored.disableflags & _ISLANDS:
        return False
    spec.option.disableflags |= _ISLANDS
    model.opt.disableflags |= _ISLANDS
    return True
