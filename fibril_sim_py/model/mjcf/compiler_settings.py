"""Applies the compiler settings of an MJCF file that adjust its masses and geoms.

Such settings hold for a whole model. Once files are joined, a robot's would be lost, and a world's
would change every robot in it.
"""

import xml.etree.ElementTree as ET
from collections.abc import Mapping

import mujoco

from ...errors import BadInputError
from ...files.xml import to_text
from ..compiler import Compiler
from .editing import fix_masses, set_pose
from .spec_text import write_spec

_SETTINGS = {
    "boundmass",
    "boundinertia",
    "settotalmass",
    "inertiafromgeom",
    "discardvisual",
    "fitaabb",
}


def with_settings_applied(root: ET.Element, assets: Mapping[str, bytes]) -> str:
    """Give MJCF that compiles to the same model, and needs none of these settings.

    MuJoCo writes no value that equals its own default, so any defaults of ours must be in already.
    """
    given = (element.get(key) for element in root.iter("compiler") for key in _SETTINGS)
    if all(value in (None, "false", "auto") for value in given):
        return to_text(root)
    with Compiler(assets) as compiler:
        spec = compiler.parse(to_text(root))
        model = compiler.compile(spec)
        fix_masses(spec, model)
        for body in spec.bodies:  # An inertia that came from geoms has other axes than were given.
            body.ialt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
        _fix_fitted_geoms(spec, model)
        settings = spec.compiler
        settings.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO
        settings.boundmass = settings.boundinertia = 0
        settings.settotalmass = -1
        settings.fitaabb = False
        if settings.discardvisual:
            settings.discardvisual = False
            compiler.discard_visual(spec)
        compiler.compile(spec)
        if not (text := write_spec(spec, assets)):
            raise BadInputError("its <compiler> settings cannot be kept beside other files")
    return text


def _fix_fitted_geoms(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    """Give each solid that is fitted to a mesh the size and pose that it has in `model`."""
    for geom, own in [(geom, model.geom(geom.id)) for geom in spec.geoms if geom.meshname]:
        if geom.type not in (mujoco.mjtGeom.mjGEOM_MESH, mujoco.mjtGeom.mjGEOM_SDF):
            geom.meshname = ""
            geom.size = own.size
            set_pose(geom, own.pos, own.quat)
