"""Turns the stand-ins' requests into the sources of an import, whatever order they came in."""

import dataclasses
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...core.math import rotations
from ...core.math.rotations import Transform
from ...errors import BadInputError
from ...files.xml import read_xml_text
from ...model.sdf.nodes import is_sdf
from ...stack.stand_ins.requests import Bridge, Model, Request, RequestFolder, World
from ..draft import free_name
from ..sources import Launched, Robot, Sources, Spawned


def sources_of(
    requests: Sequence[Request],
    spawned: Mapping[str, Spawned],
    folder: RequestFolder,
    base: Sources,
) -> Sources:
    worlds = [request for request in requests if isinstance(request, World)]
    models = sorted((r for r in requests if isinstance(r, Model)), key=lambda m: (m.name, m.pose))
    bridges = [request for request in requests if isinstance(request, Bridge)]
    if len(worlds) > 1:
        raise BadInputError("the launch file starts two Gazebo servers, and there can be one world")
    copies: dict[str, Path] = {}

    def lasting(name: str, wanted: str) -> Path:
        """Give a file's path. One that the launch has made gets a name of its own."""
        path = Path(name)
        if not path.is_relative_to(folder.path):
            return path
        stem = free_name(wanted, copies)
        copy = path.parent / "named" / f"{stem}.{'sdf' if is_sdf(read_xml_text(path)) else 'urdf'}"
        copy.parent.mkdir(exist_ok=True)
        copies[stem] = Path(shutil.copy(path, copy))
        return copies[stem]

    world = lasting(worlds[0].path, "world") if worlds else None
    robots = [Robot(lasting(m.path, m.name or "robot"), _pose(m.pose), m.name) for m in models]
    lost = {f"the bridge's {key}": "we have no counterpart" for b in bridges for key in b.lost}
    if any(request.is_paused for request in worlds):
        lost["the pause of `gz sim` with no -r"] = "there is no button to click, so it runs at once"
    launched = Launched(
        sorted((route for bridge in bridges for route in bridge.routes), key=repr),
        sorted(Path(bridge.file) for bridge in bridges if bridge.file),
        spawned,
        tuple(copies.values()),
        dict(sorted(lost.items())),
        folder.is_temporary,
    )
    folders = [Path(name) for r in worlds for name in r.model_paths]
    folders += [Path(name) for r in models for name in r.model_paths]
    return dataclasses.replace(
        base,
        world=world,
        robots=robots,
        model_paths=list(dict.fromkeys(folders)),
        launched=launched,
    )


def _pose(values: Sequence[float]) -> Transform:
    return Transform(rotations.vec3(values[:3]), rotations.from_rpy(values[3:]))
