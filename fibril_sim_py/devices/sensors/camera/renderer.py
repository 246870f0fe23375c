"""Draws with OpenGL where that is available, and otherwise with rays."""

import functools
import logging
import os

from ....core.physics.snapshot import SnapshotScene
from .gl_renderer import GlRenderer
from .ray_renderer import RayRenderer
from .view import HIDDEN_GROUP, Picture, View


class Renderer:
    """Draws a scene with OpenGL, or with rays if that fails or `FIBRIL_SIM_RENDERER` is "rays"."""

    def __init__(self, snapshot_scene: SnapshotScene) -> None:
        self._groups = snapshot_scene.physics.model.geom_group
        self._backend: GlRenderer | RayRenderer = RayRenderer(snapshot_scene)
        if os.environ.get("FIBRIL_SIM_RENDERER") != "rays":
            try:
                self._backend = GlRenderer(snapshot_scene)
            except Exception as error:  # Each missing piece has an error of its own.
                _warn_of_no_gl(isinstance(error, ModuleNotFoundError))

    def render(self, view: View, color: bool, depth: bool, geoms: bool) -> Picture:
        """Draw the images that are asked for, without the view's hidden geoms."""
        hidden = list(view.hidden)
        original_groups = self._groups[hidden]
        self._groups[hidden] = HIDDEN_GROUP
        try:
            return self._backend.render(view, color, depth, geoms)
        finally:
            self._groups[hidden] = original_groups

    def close(self) -> None:
        self._backend.close()


@functools.cache
def _warn_of_no_gl(lacks_pyopengl: bool) -> None:
    fix = "pip install PyOpenGL" if lacks_pyopengl else "sudo apt install libegl1 libgl1-mesa-dri"
    logging.getLogger("fibril_sim_py").warning(
        "there is no OpenGL here, so cameras cast rays and show plain colours; type: %s", fix
    )
