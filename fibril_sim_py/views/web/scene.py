"""Turns one moment of a run into viser's scene, for the live page, a trace and the offline page."""

import io
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np
import viser
from numpy.typing import ArrayLike
from PIL import Image

from ...core.math import rotations
from ...core.math.rotations import Transform
from ...core.physics.geometry import boxes
from ...core.physics.lookup import own_bodies
from ...core.physics.snapshot import SnapshotScene
from ...core.raycast.ray_fan import ABSENT_GROUP
from ..beliefs import Grid, Plan
from ..contacts import hit_geoms, marked_contacts
from ..landmarks import Goal, Landmarks, Robot
from .bodies import Bodies

LAYERS = ("scans", "contacts", "goals", "plans", "costmaps", "estimates")
_ROOT = "/world"
_RED, _ORANGE, _GREEN, _VIOLET = (230, 30, 30), (255, 120, 0), (30, 160, 60), (150, 60, 220)
_PLAN_COLOURS = ((0, 170, 90), (0, 110, 255), (200, 160, 0))
_ABOVE_THE_FLOOR_M = 0.01
_TURN = np.linspace(0, math.tau, 33)
_RING = np.array([np.cos(_TURN), np.sin(_TURN), 0 * _TURN]).T
_CORNERS = np.array(list(itertools.product((False, True), repeat=3)))
_EDGES = np.array(
    [(a, b) for a, b in itertools.combinations(range(8), 2) if sum(_CORNERS[a] != _CORNERS[b]) == 1]
)
_ARROW = np.array(
    [(-0.15, 0.12, 0), (0.25, 0, 0), (-0.15, -0.12, 0), (-0.05, 0, 0), (-0.15, 0.12, 0)]
)


class Overlays(NamedTuple):
    """Holds what is drawn beside the bodies. An item that is the same object is not sent again."""

    scans: Mapping[str, np.ndarray]
    beliefs: Sequence[Plan | Grid]
    estimates: Mapping[str, Transform]


def on_the_ground(
    world: SnapshotScene, start: np.ndarray, direction: tuple[float, ...]
) -> np.ndarray | None:
    """Give where a ray meets what is fixed."""
    model, data = world.world.shapes()
    is_absent = world.physics.source.geom_group == ABSENT_GROUP
    model.geom_group[:] = np.where(model.body_weldid[model.geom_bodyid], 1, is_absent)
    fixed = np.array([1, 0, 0, 0, 0, 0], np.uint8)
    way = np.array(direction, float)
    distance_m = mujoco.mj_ray(model, data, start, way, fixed, True, -1, None)
    return start + distance_m * way if distance_m >= 0 else None


def _box_edges(corner: ArrayLike, opposite: ArrayLike) -> np.ndarray:
    """Give the two ends of each edge of a box that lies along the axes."""
    corners = np.where(_CORNERS, opposite, corner)
    return np.asarray(corners[_EDGES])


def _edges_around(model: mujoco.MjModel, data: mujoco.MjData, geom: int) -> np.ndarray:
    """Give the edges of a geom's own bounding box, in the world."""
    centre, half = model.geom_aabb[geom].reshape(2, 3)
    edges = _box_edges(centre - half, centre + half)
    return np.asarray(edges @ data.geom_xmat[geom].reshape(3, 3).T + data.geom_xpos[geom])


class WebScene:
    """Draws a run. With a robot that is `followed`, the world moves so that this stays in view."""

    def __init__(self, server: viser.ViserServer, landmarks: Landmarks) -> None:
        self.followed: Robot | None = None
        self._server = server
        self._scene = scene = server.scene
        self._root = scene.add_frame(_ROOT, show_axes=False)
        self.layers = {name: scene.add_frame(f"{_ROOT}/{name}", show_axes=False) for name in LAYERS}
        self._bodies = Bodies(scene, _ROOT)
        self._drawn: dict[tuple[str, str], tuple[Any, Any]] = {}  # Each is an item and its node.
        self._numbers: dict[tuple[str, str], int] = {}
        scene.configure_environment_map(None)
        scene.add_light_hemisphere(
            "/sky", ground_color=(150, 150, 150), intensity=1.4, position=(0, 0, 1)
        )
        self._landmarks = landmarks
        self._has_floor = False

    @property
    def origin_m(self) -> np.ndarray:
        """Give where the world's origin is in the browser's scene."""
        return np.array(self._root.position)

    def show(self, world: SnapshotScene, overlays: Overlays) -> None:
        if not self._has_floor:
            self._lay_on_the_floor(world)
        model, data = world.world.shapes(with_contacts=True)
        wanted: dict[tuple[str, str], tuple[Any, Callable[[str, Any], Any]]] = {}
        wanted |= {("scans", name): (hits, self._add_scan) for name, hits in overlays.scans.items()}
        if len(marked := marked_contacts(model, data)):
            wanted["contacts", "points"] = data.contact.pos[marked], self._add_contacts
            if hit := hit_geoms(model, data.contact.geom[marked], self._landmarks.robots):
                edges = np.concatenate([_edges_around(model, data, geom) for geom in hit])
                wanted["contacts", "hit"] = edges, self._add_hit
        has_costmap = any("costmap" in item.topic for item in overlays.beliefs)
        for item in overlays.beliefs:
            if isinstance(item, Plan) and len(item.points) > 1:
                wanted["plans", item.topic] = item, self._add_plan
            elif isinstance(item, Grid) and ("costmap" in item.topic or not has_costmap):
                wanted["costmaps", item.topic] = item, self._add_grid
        wanted |= {("estimates", name): (name, self._add_arrow) for name in overlays.estimates}
        with self._server.atomic():
            self._bodies.show(world.physics.source, data)
            self._replace_items(wanted)
            for name, pose in overlays.estimates.items():
                node = self._drawn["estimates", name][1]
                node.position = (*pose.xyz_m[:2], 3 * _ABOVE_THE_FLOOR_M)
                node.wxyz = rotations.from_yaw(pose.yaw_rad)
            place = data.xpos[self.followed.body] if self.followed else np.zeros(3)
            self._root.position = (0 - place).round(4)

    def look_at(
        self, world: SnapshotScene, robots: Sequence[Robot], also: Sequence[Any] = ()
    ) -> None:
        """Aim every camera, also of later browsers, at some robots and `also` at further points."""
        model, data = world.world.shapes()
        is_solid = model.geom_type != mujoco.mjtGeom.mjGEOM_PLANE
        if robots:
            is_solid &= np.any([own_bodies(model, r.body) for r in robots], axis=0)[
                model.geom_bodyid
            ]
        corners = np.vstack(
            [*boxes(model, data, is_solid), *also] if is_solid.any() else [(0, 0, 0)]
        )
        lowest, highest = corners.min(axis=0), corners.max(axis=0)
        centre = (lowest + highest) / 2 + self.origin_m
        size_m = math.dist(lowest, highest)
        is_mobile = any(model.body_dofnum[robot.body] for robot in robots)
        position = centre + max(0.6 * size_m, 2 if is_mobile else 0.4) * np.array(
            [0.15, -0.7, 0.85]
        )
        clients = self._server.get_clients().values()
        for camera in (self._server.initial_camera, *(client.camera for client in clients)):
            camera.position = position
            camera.look_at = centre

    def _lay_on_the_floor(self, world: SnapshotScene) -> None:
        """Raise what is flat to the floor under the first mobile robot. It may be above z = 0."""
        self._has_floor = True
        model, data = world.world.shapes()
        mobile = [r for r in self._landmarks.robots if r.base or model.body_dofnum[r.body]]
        starts = [data.xpos[robot.body] + (0, 0, 0.1) for robot in mobile]
        ground = on_the_ground(world, starts[0], (0, 0, -1)) if starts else None
        floor_m = 0.0 if ground is None else float(ground[2])
        for layer in ("plans", "costmaps", "estimates"):
            self.layers[layer].position = (0, 0, floor_m)
        for number, goal in enumerate(self._landmarks.goals):
            self._add_goal(f"{_ROOT}/goals/{number}", goal, 0 if goal.place[2] else floor_m)

    def _replace_items(
        self, wanted: Mapping[tuple[str, str], tuple[Any, Callable[[str, Any], Any]]]
    ) -> None:
        for key in self._drawn.keys() - wanted.keys():
            self._drawn.pop(key)[1].visible = False
        for key, (item, add) in wanted.items():
            if key not in self._drawn or self._drawn[key][0] is not item:
                number = self._numbers.setdefault(key, len(self._numbers))
                self._drawn[key] = item, add(f"{_ROOT}/{key[0]}/{number}", item)

    def _add_points(self, name: str, points: np.ndarray, colour: Any, size_m: float) -> Any:
        return self._scene.add_point_cloud(
            name,
            points,
            colour,
            point_size=size_m,
            point_shape="circle",
            precision="float32",
            point_shading="flat",
        )

    def _add_scan(self, name: str, hits: np.ndarray) -> Any:
        return self._add_points(name, hits, _ORANGE, 0.035)

    def _add_contacts(self, name: str, points: np.ndarray) -> Any:
        return self._add_points(name, points, _RED, 0.08)

    def _add_hit(self, name: str, edges: np.ndarray) -> Any:
        return self._add_lines(name, edges, _RED)

    def _add_lines(self, name: str, segments: Any, colour: Any) -> Any:
        return self._scene.add_line_segments(
            name, np.array(segments), colour, thickness=3, thickness_units="screen"
        )

    def _add_plan(self, name: str, plan: Plan) -> Any:
        points = [(x, y, 2 * _ABOVE_THE_FLOOR_M) for x, y in plan.points]
        topics = [topic for layer, topic in self._numbers if layer == "plans"]
        colour = _PLAN_COLOURS[topics.index(plan.topic) % len(_PLAN_COLOURS)]
        return self._add_lines(name, list(itertools.pairwise(points)), colour)

    def _add_arrow(self, name: str, _: str) -> Any:
        return self._add_lines(name, list(itertools.pairwise(_ARROW)), _VIOLET)

    def _add_grid(self, name: str, grid: Grid) -> Any:
        x, y, yaw_rad = grid.corner
        height_m = _ABOVE_THE_FLOOR_M * (1 + 0.1 * (self._numbers["costmaps", grid.topic] % 9))
        corner = Transform((x, y, height_m), rotations.from_yaw(yaw_rad))
        centre = corner @ Transform((grid.size_m[0] / 2, grid.size_m[1] / 2, 0))
        pixels = np.array(Image.open(io.BytesIO(grid.png)).convert("RGBA"))
        return self._scene.add_image(
            name,
            pixels,
            *grid.size_m,
            position=centre.xyz_m,
            wxyz=centre.quat_wxyz,
            cast_shadow=False,
        )

    def _add_goal(self, name: str, goal: Goal, floor_m: float) -> None:
        place = np.add(goal.place, (0, 0, floor_m + _ABOVE_THE_FLOOR_M))
        if goal.corner:
            segments = _box_edges(*np.clip([place, goal.corner], -1e3, 1e3))
        else:
            segments = np.array(list(itertools.pairwise(place + goal.radius_m * _RING)))
        self._add_lines(name, segments, _GREEN)
        self._scene.add_label(f"{name}/label", goal.label, position=place, anchor="bottom-center")
