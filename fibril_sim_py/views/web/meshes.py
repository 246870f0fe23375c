"""Turns a model's geoms into glTF, with their colours and textures."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import mujoco
import numpy as np
import trimesh
from PIL import Image
from trimesh.visual.material import PBRMaterial

from ...core.raycast.ray_fan import tints

MAX_TEXTURE_SIDE = 1024
MAX_TERRAIN_SIDE = 256
_GEOM = mujoco.mjtGeom
_RGB = int(mujoco.mjtTextureRole.mjTEXROLE_RGB)
_ENDLESS_M = 60.0  # An endless plane is drawn at least this far from its origin.
_SHOWN_GROUPS = 3  # As in MuJoCo's own viewer.


class Shapes:
    """Draws the geoms of one model."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model = model
        self._rgba = tints(model)
        self._textures: dict[int, Image.Image] = {}
        is_clear = self._rgba[:, 3] == 0
        self.shown = np.flatnonzero((model.geom_group < _SHOWN_GROUPS) & ~is_clear).tolist()

    def signature(self, geom: int) -> tuple[object, ...]:
        """Give a value that is the same for geoms that look the same, also in another model."""
        model = self._model
        is_mesh = model.geom_type[geom] == _GEOM.mjGEOM_MESH
        mesh = model.mesh(model.geom_dataid[geom]).name if is_mesh else ""
        texture = self._texture_of(geom)
        numbers = model.geom_size[geom].tobytes() + self._rgba[geom].tobytes()
        return int(model.geom_type[geom]), numbers, mesh, texture >= 0 and model.tex(texture).name

    def glb(self, placed: Iterable[tuple[int, np.ndarray]]) -> bytes:
        """Join geoms, each with its 4 by 4 pose, into one mesh for each look."""
        by_look = defaultdict(list)
        for geom, pose in placed:
            corners, uv = self._triangles(geom)
            look = self._texture_of(geom), tuple(self._rgba[geom].tolist())
            by_look[look].append((corners @ pose[:3, :3].T + pose[:3, 3], uv))
        scene = trimesh.Scene()
        for (texture, rgba), parts in by_look.items():
            rows = np.concatenate([np.hstack(part) for part in parts]).astype(np.float32)
            rows, faces = np.unique(
                rows if texture >= 0 else rows[:, :3], axis=0, return_inverse=True
            )
            visual = trimesh.visual.TextureVisuals(
                uv=rows[:, 3:] if texture >= 0 else None, material=self._material(texture, rgba)
            )
            mesh = trimesh.Trimesh(rows[:, :3], faces.reshape(-1, 3), visual=visual, process=False)
            scene.add_geometry(mesh)
        return bytes(scene.export(file_type="glb", include_normals=False))

    def _texture_of(self, geom: int) -> int:
        material = self._model.geom_matid[geom]
        return int(self._model.mat_texid[material, _RGB]) if material >= 0 else -1

    def _material(self, texture: int, rgba: tuple[float, ...]) -> Any:
        linear = np.clip([*np.abs(rgba[:3]) ** 2.2, rgba[3]], 0, 1)
        return PBRMaterial(
            baseColorFactor=linear,
            baseColorTexture=self._picture(texture) if texture >= 0 else None,
            metallicFactor=0.0,
            roughnessFactor=0.8,
            alphaMode="BLEND" if rgba[3] < 1 else "OPAQUE",
            doubleSided=True,
        )

    def _picture(self, texture: int) -> Image.Image:
        """Give a texture's picture, or the first face of a cube's."""
        model = self._model
        if texture not in self._textures:
            width, channels = int(model.tex_width[texture]), int(model.tex_nchannel[texture])
            is_flat = model.tex_type[texture] == mujoco.mjtTexture.mjTEXTURE_2D
            height = int(model.tex_height[texture]) if is_flat else width
            pixels = model.tex_data[model.tex_adr[texture] :][: height * width * channels]
            picture = Image.fromarray(pixels.reshape(height, width, channels).squeeze()).convert(
                "RGB"
            )
            picture.thumbnail((MAX_TEXTURE_SIDE,) * 2)
            picture.format = "JPEG"  # trimesh stores any other picture as a PNG, which is larger.
            self._textures[texture] = picture
        return self._textures[texture]

    def _triangles(self, geom: int) -> tuple[np.ndarray, np.ndarray]:
        """Give each triangle's corners, in the geom's frame, and their places on a texture."""
        model = self._model
        mesh = model.geom_dataid[geom]
        if model.geom_type[geom] != _GEOM.mjGEOM_MESH:
            corners = self._solid(geom).triangles.reshape(-1, 3)
            return corners, self._projected(geom, corners)
        faces = slice(model.mesh_faceadr[mesh], model.mesh_faceadr[mesh] + model.mesh_facenum[mesh])
        corners = model.mesh_vert[model.mesh_vertadr[mesh] + model.mesh_face[faces].ravel()]
        if model.mesh_texcoordadr[mesh] < 0:
            return corners, self._projected(geom, corners)
        places = model.mesh_texcoordadr[mesh] + model.mesh_facetexcoord[faces].ravel()
        return corners, model.mesh_texcoord[places] * (1, -1) + (0, 1)

    def _projected(self, geom: int, corners: np.ndarray) -> np.ndarray:
        """Lay a texture on each triangle along the axis that it faces most, at MuJoCo's scale."""
        model = self._model
        material = model.geom_matid[geom]
        if self._texture_of(geom) < 0:
            return np.zeros((len(corners), 2))
        size = (
            model.geom_size[geom]
            if model.geom_type[geom] == _GEOM.mjGEOM_PLANE
            else model.geom_aabb[geom, 3:]
        )
        scaled = (
            corners if model.mat_texuniform[material] else corners / np.where(size > 0, size, 1)
        )
        a, b, c = corners.reshape(-1, 3, 3).transpose(1, 0, 2)
        facing = np.abs(np.cross(b - a, c - a)).argmax(axis=1).repeat(3)
        flat = np.take_along_axis(scaled, np.array([(1, 2), (0, 2), (0, 1)])[facing], axis=1)
        return np.asarray(0.5 * flat * model.mat_texrepeat[material] + 0.5)

    def _solid(self, geom: int) -> Any:
        model = self._model
        size = model.geom_size[geom]
        make = trimesh.creation
        match _GEOM(model.geom_type[geom]):
            case _GEOM.mjGEOM_PLANE:
                reach = np.where(size[:2] > 0, size[:2], max(_ENDLESS_M, 2 * model.stat.extent))
                return _sheet(np.zeros((2, 2)), reach)
            case _GEOM.mjGEOM_HFIELD:
                field = model.hfield(model.geom_dataid[geom])
                picks = (
                    np.linspace(0, n - 1, min(n, MAX_TERRAIN_SIDE)).astype(int)
                    for n in field.data.shape
                )
                return _sheet(field.data[np.ix_(*picks)] * field.size[2], field.size[:2])
            case _GEOM.mjGEOM_SPHERE | _GEOM.mjGEOM_ELLIPSOID:
                return make.icosphere(3).apply_scale(model.geom_aabb[geom, 3:])
            case _GEOM.mjGEOM_CYLINDER:
                return make.cylinder(size[0], 2 * size[1], sections=32)
            case _GEOM.mjGEOM_CAPSULE:
                return make.capsule(2 * size[1], size[0], count=(16, 16))
        return make.box(2 * model.geom_aabb[geom, 3:])


def _sheet(heights_m: np.ndarray, reach_m: np.ndarray) -> Any:
    """Give a surface over a grid of heights, whose rows go along Y."""
    rows, columns = heights_m.shape
    x, y = np.meshgrid(
        np.linspace(-1, 1, columns) * reach_m[0], np.linspace(-1, 1, rows) * reach_m[1]
    )
    first = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    faces = first + np.array([0, 1, columns + 1, 0, columns + 1, columns])
    return trimesh.Trimesh(
        np.dstack([x, y, heights_m]).reshape(-1, 3), faces.reshape(-1, 3), process=False
    )
