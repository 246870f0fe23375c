"""Gives a model what its files leave open: a floor, contact defaults and the step's options."""

import math
import xml.etree.ElementTree as ET

import mujoco

from ...core.data.model_source import ModelSource
from ...core.data.time import NS_PER_S, exact
from ...errors import BadInputError
from ..mjcf.compiler_settings import with_settings_applied
from ..solver_options import PhysicsConfig, element_defaults, option_defaults, set_options

FLOOR_MJCF = """<mujoco model="fibril_sim floor">
  <visual><headlight ambient="0.45 0.45 0.45" diffuse="0.35 0.35 0.35"/></visual>
  <asset>
    <texture type="skybox" builtin="gradient" width="32" height="32"
             rgb1="0.45 0.62 0.85" rgb2="1 1 1"/>
    <texture name="floor" type="2d" builtin="checker" width="64" height="64"
             rgb1="0.82 0.82 0.8" rgb2="0.74 0.74 0.72"/>
    <material name="floor" texture="floor" texuniform="true"/>
  </asset>
  <worldbody>
    <light directional="true" dir="0.2 0.3 -1" diffuse="0.45 0.45 0.45" castshadow="false"/>
    <geom name="floor" type="plane" size="0 0 1" material="floor"/>
  </worldbody>
</mujoco>"""
_OUR_WORLDS = ('<mujoco model="fibril_sim floor">', '<mujoco model="fibril_sim world">')
_INTEGRATOR_BIT = mujoco.MjSpec.from_string(
    '<mujoco><option integrator="Euler"/></mujoco>'
).authored.option


def with_defaults(mjcf: str, source: ModelSource, physics: PhysicsConfig, is_world: bool) -> str:
    """Prepare an MJCF text to be joined, with our contact and solver defaults before its own.

    Unless `physics.contacts` says otherwise, contacts are rigid if we generate any part of the
    model: the world, or a robot that is not MJCF.
    """
    robots = source.robots.values()
    root = ET.fromstring(mjcf)
    formats = {robot.format for robot in robots}
    is_ours = bool(formats - {"mjcf"}) or source.world_mjcf.startswith(_OUR_WORLDS)
    is_rigid = physics.contacts == "rigid" if physics.contacts else is_ours
    root.insert(0, element_defaults(physics, is_rigid))
    if is_world and is_rigid:
        has_flex = any("<flex" in text for text in (mjcf, *(robot.mjcf for robot in robots)))
        root.insert(0, option_defaults(has_flex, lesser_friction="mjcf" not in formats))
    return with_settings_applied(root, source.assets)


def set_step_options(spec: mujoco.MjSpec, timestep_s: float | None, physics: PhysicsConfig) -> None:
    """Give a world the manifest's options, and a timestep that is a whole number of nanoseconds."""
    option = spec.option
    if not spec.authored.option & _INTEGRATOR_BIT:
        option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    set_options(option, physics)
    timestep_s = timestep_s or option.timestep
    if not 1e-6 <= timestep_s <= 1:
        raise BadInputError(f"its timestep, {timestep_s} s, is not between 1e-6 and 1 s")
    option.timestep = math.floor(exact(timestep_s) * NS_PER_S) / NS_PER_S
    option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_AUTORESET)
    # A sleeping body would wake at a different step when a sensor asks for fresh data.
    option.enableflags &= ~int(mujoco.mjtEnableBit.mjENBL_SLEEP)
