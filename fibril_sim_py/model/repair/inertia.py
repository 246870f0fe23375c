"""Repairs masses and inertias that MuJoCo cannot simulate, with a finding for each change."""

from collections.abc import Sequence

import numpy as np

from ...core.math import rotations
from ...core.math.linalg import principal_axes, product
from ..compiler import Compiler
from ..description import Description, Inertial, Link, Shape
from ..mjcf.writer import write_solids
from ..resources.assets import Assets

NO_MASS = "declares no mass"
_TOKEN_MASS_KG = 1e-9
_MIN_RADIUS_M = 1e-3


def of_shapes(shapes: Sequence[Shape], assets: Assets) -> Inertial:
    """Compute the mass and inertia of solid shapes from their densities."""
    files = {shape.mesh: assets.files[shape.mesh] for shape in shapes if shape.mesh}
    with Compiler(files) as compiler:
        body = compiler.compile(compiler.parse(write_solids(shapes))).body(1)
    axes = rotations.to_matrix(rotations.quat(body.iquat))
    tensor = product(axes, np.diag(body.inertia), axes.T)
    return Inertial(float(body.mass[0]), rotations.vec3(body.ipos), tensor)


def repair_inertias(description: Description, assets: Assets) -> None:
    """Replace each impossible inertia, and give a mass to each moving link that has none."""
    for link in description.world.walk()[1:]:
        solids = [shape for shape in link.shapes if shape.collides]
        has_no_tensor = link.inertial and not link.inertial.tensor_kgm2.any()
        solid = of_shapes(solids, assets) if has_no_tensor and solids else None
        if link.inertial and solid and solid.mass_kg > _TOKEN_MASS_KG:
            link.inertial.tensor_kgm2 = solid.tensor_kgm2 * link.inertial.mass_kg / solid.mass_kg
            description.warn(
                f'link "{link.name}" has an impossible inertia of zero; '
                "using that of its collision shapes, at its declared mass"
            )
        elif link.inertial:
            _mend_inertia(link.name, link.inertial, description)
    for link in description.world.walk():
        if link.joint and not any(part.inertial for part in link.welded()):
            _give_mass(link, description, assets)


def _mend_inertia(name: str, inertial: Inertial, description: Description) -> None:
    """Make the principal moments positive, and make them obey the triangle inequality."""
    moments, axes = principal_axes(inertial.tensor_kgm2)
    if moments[0] > 1e-15 and moments[0] + moments[1] >= moments[2] * (1 - 1e-6):
        return
    mended = np.maximum(moments, max(inertial.mass_kg * _MIN_RADIUS_M**2, 1e-12))
    mended[:2] += max(0, mended[2] - mended[0] - mended[1]) / 2
    inertial.tensor_kgm2 = product(axes, np.diag(mended), axes.T)
    before, after = (", ".join(f"{m:.3g}" for m in values) for values in (moments, mended))
    description.warn(
        f'link "{name}" has an impossible inertia: its principal moments ({before} kg m^2) must be '
        f"positive, and none above the sum of the others; using {after}"
    )


def _give_mass(link: Link, description: Description, assets: Assets) -> None:
    """Give a massless moving link the mass of its collision shapes, or else a token mass."""
    for part in link.welded():
        solids = [shape for shape in part.shapes if shape.collides]
        if not solids:
            continue
        solid = of_shapes(solids, assets)
        if solid.mass_kg < _TOKEN_MASS_KG:
            continue
        part.inertial = solid
        description.warn(
            f'link "{part.name}" {NO_MASS}; '
            f"using {part.inertial.mass_kg:.3g} kg, from its collision shapes"
        )
    if not any(part.inertial for part in link.welded()):
        link.inertial = Inertial(_TOKEN_MASS_KG, rotations.ZERO, np.eye(3) * 1e-12)
        if link.joint and not any(below.inertial for below in link.walk()[1:]):
            link.joint.armature = max(link.joint.armature, 1e-4)
        description.warn(f'link "{link.name}" {NO_MASS}; it gets a token one')
