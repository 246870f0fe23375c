"""Keeps a node of viser's scene for each rigid part of a model, where a snapshot has it."""

import itertools
from collections import defaultdict
from typing import Any

import mujoco
import numpy as np
import viser

from .meshes import Shapes

MAX_HIDDEN = 2000  # Parts that are gone are kept up to this number, for a timeline to come back to.
_STILL = 2e-4  # A part that has moved less than this, in metres or in its quaternion, is not sent.


class Bodies:
    """Draws the parts under `parent`. Those that a new model shares with the last are kept."""

    def __init__(self, scene: viser.SceneApi, parent: str) -> None:
        self._scene = scene
        self._names = (f"{parent}/part {number}" for number in itertools.count())
        self._model: mujoco.MjModel | None = None
        self._nodes: dict[object, Any] = {}
        self._shown: list[Any] = []
        self._bodies: list[int] = []
        self._poses = np.empty((0, 7))

    def show(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        if model is not self._model:
            self._change_to(model, data)
        poses = np.hstack([data.xpos[self._bodies], data.xquat[self._bodies]])
        is_near = np.abs(poses - self._poses) < _STILL
        for index in np.flatnonzero(~is_near.all(axis=1)).tolist():
            node = self._shown[index]
            node.position, node.wxyz = poses[index, :3].round(4), poses[index, 3:].round(4)
            self._poses[index] = poses[index]

    def _change_to(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        shapes = Shapes(model)
        parts = defaultdict(list)
        for geom in shapes.shown:
            owner = model.geom_bodyid[geom]
            body = int(model.body_weldid[owner] or model.body_rootid[owner])
            parts[body].append((geom, _pose_in(data, geom, body)))
        glbs: dict[object, bytes] = {}  # The robots of a fleet look the same.
        wanted = {}
        for body, placed in parts.items():
            # Adding 0 turns -0.0 into 0.0, whose bytes differ.
            look = tuple(
                (shapes.signature(geom), (pose.round(4) + 0).tobytes()) for geom, pose in placed
            )
            key = model.body(body).name or body, look
            if key not in self._nodes:
                glbs[look] = glbs.get(look) or shapes.glb(placed)
                self._nodes[key] = self._scene.add_glb(
                    next(self._names), glbs[look], cast_shadow=body > 0
                )
            wanted[key] = body
        is_crowded = len(self._nodes) > len(wanted) + MAX_HIDDEN
        for known, node in list(self._nodes.items()):
            if known not in wanted and is_crowded:
                self._nodes.pop(known).remove()
            elif node.visible != (known in wanted):
                node.visible = known in wanted
        self._model = model
        self._shown = [self._nodes[key] for key in wanted]
        self._bodies = list(wanted.values())
        self._poses = np.full((len(wanted), 7), np.inf)


def _pose_in(data: mujoco.MjData, geom: int, body: int) -> np.ndarray:
    to_body = data.xmat[body].reshape(3, 3).T
    pose = np.eye(4)
    pose[:3, :3] = to_body @ data.geom_xmat[geom].reshape(3, 3)
    pose[:3, 3] = to_body @ (data.geom_xpos[geom] - data.xpos[body])
    return pose
