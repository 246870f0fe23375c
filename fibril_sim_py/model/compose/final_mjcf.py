"""Saves and loads the final model as MJCF.

A run and its replay both compile that text, and so get the same model.
"""

from collections.abc import Mapping

import mujoco
import numpy as np

from ...core.data.model_source import FinalModel
from ...core.physics.physics import state_of
from ...errors import BadInputError
from ..compiler import Compiler
from ..mjcf.spec_text import write_spec

_START_ARRAYS = ("qpos", "qvel", "act", "ctrl", "mocap_pos", "mocap_quat")
_LAYOUT = ("body_parentid", "geom_bodyid", "jnt_bodyid", "site_bodyid", "actuator_trnid")


def save_final(
    spec: mujoco.MjSpec, data: mujoco.MjData, assets: Mapping[str, bytes]
) -> FinalModel | None:
    """Save a spec and its initial state, or give None if the model cannot be written whole."""
    if mjcf := write_spec(spec, assets):
        return FinalModel(mjcf, {name: getattr(data, name).tobytes() for name in _START_ARRAYS})
    return None


def load_final(compiler: Compiler, final: FinalModel) -> tuple[mujoco.MjModel, bytes]:
    """Compile a saved model, and give it with its initial state."""
    model = compiler.compile(compiler.parse(final.mjcf))
    return model, state_of(model, start_data(model, final.start))


def start_data(model: mujoco.MjModel, start: Mapping[str, bytes]) -> mujoco.MjData:
    """Make data that is in a saved initial state."""
    data = mujoco.MjData(model)
    for name in _START_ARRAYS:
        array = getattr(data, name)
        stored = start.get(name, b"")
        if len(stored) != array.nbytes:
            raise BadInputError(f"the initial {name} does not fit the model")
        array.flat = np.frombuffer(stored)
    return data


def has_same_elements(model: mujoco.MjModel, other: mujoco.MjModel) -> bool:
    """Tell whether an id that a device noted in one model means the same in the other."""
    return bool(model.names == other.names) and all(
        np.array_equal(getattr(model, name), getattr(other, name)) for name in _LAYOUT
    )
