"""Writes out the masses that an MJCF file's compiler settings would adjust.

Such settings hold for a whole model. Once files are joined, a robot's would be lost, and a world's
would change every robot in it.
"""

import math
import xml.etree.ElementTree as ET

import mujoco

from ...errors import BadInputError
from ...files.xml import to_text
from ..compiler import Compiler
from ..resources.assets import Assets
from .spec_text import write_spec

_SETTINGS = {"boundmass", "boundinertia", "settotalmass"}


def with_explicit_masses(root: ET.Element, assets: Assets) -> ET.Element:
    """Give MJCF that has the same masses, and none of the settings that adjust them."""
    if not any(_SETTINGS & element.attrib.keys() for element in root.iter("compiler")):
        return root
    with Compiler(assets.files) as compiler:
        spec = compiler.parse(to_text(root))
        fix_masses(spec, compiler.compile(spec))
        spec.compiler.boundmass = spec.compiler.boundinertia = 0
        spec.compiler.settotalmass = -1
        compiler.compile(spec)
        if not (text := write_spec(spec, assets.files)):
            raise BadInputError("its masses cannot be kept; give each body an <inertial> instead")
    return ET.fromstring(text)


def fix_masses(spec: mujoco.MjSpec, model: mujoco.MjModel, scale: float = 1.0) -> None:
    """Give each body of a spec the inertia that it has in the compiled `model`, times `scale`."""
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO
    for body in spec.bodies[1:]:
        own = model.body(body.id)
        body.explicitinertial = True
        body.fullinertia = [math.nan] * 6
        body.ialt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
        body.mass = scale * own.mass[0]
        body.inertia = scale * own.inertia
        body.ipos = own.ipos
        body.iquat = own.iquat
