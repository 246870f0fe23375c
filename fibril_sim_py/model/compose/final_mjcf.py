"""The final model as text. A run and its replay both compile that text, and so get one model."""

import xml.etree.ElementTree as ET
from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np

from ...core.data.model_source import FinalModel
from ...core.physics.physics import state_of
from ...errors import BadInputError
from ..compiler import Compiler
from ..mjcf.containment import check_self_contained

_START_ARRAYS = ("qpos", "qvel", "act", "ctrl", "mocap_pos", "mocap_quat")
_LAYOUT = ("body_parentid", "geom_bodyid", "jnt_bodyid", "site_bodyid", "actuator_trnid")


def save_final(spec: Any, data: Any, assets: Mapping[str, bytes]) -> FinalModel | None:
    """None for a model that cannot be written whole."""
    spec.assets = dict(assets)
    spec.compiler.savecanonical = False
    # As written, every number is exact. Parts with compiler settings that differ have no such form.
    for as_compiled in (False, True):
        spec.compiler.savecompiled = as_compiled
        try:
            text = ET.tostring(ET.fromstring(spec.to_xml()), encoding="unicode")
            check_self_contained([text], assets)  # A plugin may have added a file of its own.
        except (ValueError, mujoco.FatalError, ET.ParseError):
            continue
        return FinalModel(text, {name: getattr(data, name).tobytes() for name in _START_ARRAYS})
    return None


def load_final(compiler: Compiler, final: FinalModel) -> tuple[Any, bytes]:
    """The model, and its initial state."""
    model = compiler.compile(compiler.parse(final.mjcf))
    data = mujoco.MjData(model)
    for name in _START_ARRAYS:
        array, stored = getattr(data, name), final.start.get(name, b"")
        if len(stored) != array.nbytes:
            raise BadInputError(f"the initial {name} does not fit the model")
        array.flat = np.frombuffer(stored)
    return model, state_of(model, data)


def has_same_elements(model: Any, other: Any) -> bool:
    """Whether an id that a device noted in one means the same in the other."""
    return bool(model.names == other.names) and all(
        np.array_equal(getattr(model, name), getattr(other, name)) for name in _LAYOUT
    )
