"""Draws with OpenGL where it can, and else with rays."""

import functools
import logging
import os

from ....core.physics.snapshot import SnapshotScene
from .gl_renderer import GlRenderer
from .ray_renderer import RayRenderer
from .view import HIDDEN_GROUP, Picture, View


class Renderer:
    def __init__(self, mirror: SnapshotScene) -> None:
        self._groups = mirror.physics.model.geom_group
        self._way: GlRenderer | RayRenderer = RayRenderer(mirror)
        if os.environ.get("FIBRIL_SIM_RENDERER") != "rays":
            try:
                self._way = GlRenderer(mirror)
            except Exception as error:  # Each missing piece has an error of its own.
                _warn_of_no_gl(isinstance(error, ModuleNotFoundError))

    def render(self, view: View, color: bool, depth: bool, geoms: bool) -> Picture:
        hidden = list(view.hidden)
        before, self._groups[hidden] = self._groups[hidden], HIDDEN_GROUP
        try:
            return self._way.render(view, color, depth, geoms)
        finally:
            self._groups[hidden] = before

    def close(self) -> None:
        self._way.close()


@functools.cache
def _warn_of_no_gl(lacks_the_extra: bool) -> None:
    fix = "pip install PyOpenGL" if lacks_the_extra else "sudo apt install libegl1 libgl1-mesa-dri"
    logging.getLogger("fibril_sim_py").warning(
        "there is no OpenGL here, so cameras cast rays and show plain colours; type: %s", fix
    )
