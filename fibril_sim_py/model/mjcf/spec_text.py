"""Writes a MuJoCo spec as MJCF."""

import contextlib
import ctypes
import xml.etree.ElementTree as ET
from collections.abc import Mapping

import mujoco

from ...core.compiled import libmujoco
from .containment import check_self_contained

_USUAL_TEXT_BYTES = 4 << 20


def write_spec(spec: mujoco.MjSpec, assets: Mapping[str, bytes]) -> str | None:
    """Give a spec as MJCF that names no file outside `assets`, or None if it has no such form."""
    spec.compiler.savecanonical = False
    # As written, every number is exact. Parts with compiler settings that differ have no such form.
    for as_compiled in (False, True):
        spec.compiler.savecompiled = as_compiled
        with contextlib.suppress(ValueError, ET.ParseError):
            text = ET.tostring(ET.fromstring(_to_xml(spec)), encoding="unicode")
            check_self_contained([text], assets)  # A plugin may have added a file of its own.
            return text
    return None


def _to_xml(spec: mujoco.MjSpec) -> bytes:
    """Do what `spec.to_xml` does, but without compiling. Give no text if MuJoCo refuses."""
    size = _USUAL_TEXT_BYTES
    while size > 0:  # MuJoCo answers with the size that it needs, 0 when it is done, or -1.
        text = ctypes.create_string_buffer(size + 1)
        size = libmujoco.mj_saveXMLString(ctypes.c_void_p(spec._address), text, len(text), None, 0)
    return text.value
