"""Builds a large fleet a few robots at a time, and joins their texts into one model.

Each of MuJoCo's calls on a spec costs more as the spec grows, so a fleet in one spec takes
quadratic time. A chunk is the finished world with a few robots in it. What the chunks add to the
world's text is joined, and the whole is compiled once.
"""

import math
import xml.etree.ElementTree as ET
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import mujoco
import numpy as np

from ...core.data.model_source import FinalModel
from ...core.math.rotations import Transform
from ...core.physics.lookup import ACTUATOR, BODY, JOINT
from ...core.physics.physics import state_of
from ...errors import BadInputError
from ..compiler import Compiler
from ..mjcf.spec_text import write_spec
from ..solver_options import choose_islands
from .arena import size_arena_for
from .composition import Composition
from .final_mjcf import save_final, start_data
from .ground_placement import overlapping_robots
from .keyframes import Keyframe

T = TypeVar("T")
CHUNK_ROBOTS = 25
_COUNTS = {BODY: "nbody", JOINT: "njnt", ACTUATOR: "nactuator"}


class EntangledError(BadInputError):
    """Says that a fleet's chunks depend on each other, so that it must be built as a whole."""


def split(robots: Sequence[T]) -> list[Sequence[T]]:
    """Split robots, in their order, into even chunks of up to `CHUNK_ROBOTS`."""
    total = len(robots)
    count = math.ceil(total / CHUNK_ROBOTS)
    return [robots[i * total // count : (i + 1) * total // count] for i in range(count)]


class Chunk(Composition):
    """Composes some robots with a world that already has its objects, devices and initial state."""

    def __init__(self, world: FinalModel, *arguments: Any) -> None:
        self._world = world
        super().__init__(*arguments)

    def _parse_world(self, timestep_s: float | None) -> mujoco.MjSpec:
        return self._compiler.parse(self._world.mjcf)

    def _start_world(self, keyframe: Keyframe | None) -> mujoco.MjData:
        return _starting_with(self.model, self._world.start)


class Fleet:
    """Collects what each chunk adds to a finished world."""

    def __init__(
        self,
        compiler: Compiler,
        world: FinalModel,
        model: mujoco.MjModel,
        assets: Mapping[str, bytes],
    ) -> None:
        self._assets = assets
        self._compiler = compiler
        self._world = world
        self._world_model = model
        self._root = ET.fromstring(world.mjcf)
        self._settings = {section.tag: dict(section.attrib) for section in self._root}
        self._elements = Counter(
            _key(section, child) for section in self._root for child in section
        )
        self._start = dict(world.start)
        self._names = {kind: _names(model, kind) for kind in _COUNTS}
        self._dofs = model.nv
        self._chunk_of: dict[str, int] = {}  # Each robot's id has a number that its chunk shares.

    @property
    def added_actuators(self) -> int:
        """Give how many actuators the chunks have brought so far."""
        return len(self._names[ACTUATOR]) - int(self._world_model.nactuator)

    def add(
        self, chunk: Composition, keyframe: str | None, mocap_poses: Mapping[str, Transform]
    ) -> None:
        """Add a chunk whose devices have declared."""
        model, data = chunk.compile_additions(keyframe, mocap_poses)
        if not (saved := save_final(chunk.spec, data, self._assets)):
            raise EntangledError("a chunk cannot be saved")
        self._add_text(ET.fromstring(saved.mjcf))
        # The robots' elements follow the world's, and so do their parts of the state.
        for name, of_world in self._world.start.items():
            self._start[name] += saved.start[name][len(of_world) :]
        for kind, count in _COUNTS.items():
            self._names[kind] += _names(model, kind)[getattr(self._world_model, count) :]
        self._dofs += model.nv - self._world_model.nv
        self._chunk_of |= dict.fromkeys(chunk.robot_ids, len(self._chunk_of))

    def finish(self) -> tuple[mujoco.MjModel, bytes, FinalModel]:
        """Compile the whole, and give what `Composition.finish` gives."""
        joined = self._compiler.parse(ET.tostring(self._root, encoding="unicode"))
        joined.dedup_assets()
        size_arena_for(joined, len(self._names[BODY]), self._dofs)
        if not (mjcf := write_spec(joined, self._assets)):
            raise EntangledError("the whole cannot be saved")
        spec = self._compiler.parse(mjcf)
        model = self._compiler.compile(spec)
        if any(_names(model, kind) != names for kind, names in self._names.items()):
            raise EntangledError("the whole has another order than its chunks")
        if choose_islands(spec, model):  # No array of the model depends on this flag.
            mjcf = mjcf.replace("<flag ", '<flag island="disable" ', 1)
        data = start_data(model, self._start)
        state = state_of(model, data)
        for one, other in overlapping_robots(model, data, self._chunk_of):
            if self._chunk_of[one] != self._chunk_of[other]:
                raise EntangledError(f'"{one}" may stand on "{other}"')
        return model, state, FinalModel(mjcf, self._start)

    def _add_text(self, chunk: ET.Element) -> None:
        """Add the elements that the world does not have, and the options that differ from its."""
        unseen = self._elements.copy()
        if self._settings.keys() - {section.tag for section in chunk}:
            raise EntangledError("a chunk lacks a section of the world")
        for section in chunk:
            joined = self._section(section.tag)
            self._add_settings(section, joined)
            for child in section:
                if unseen[key := _key(section, child)]:
                    unseen[key] -= 1
                else:
                    joined.append(child)
        if unseen.total():
            raise EntangledError("a chunk has changed the world")

    def _add_settings(self, section: ET.Element, joined: ET.Element) -> None:
        """Take the options that a device has set. Another setting would change what texts mean."""
        of_world = self._settings.get(section.tag, {})
        for name in sorted((section.keys() | of_world.keys()) - {"memory"}):  # That is set anew.
            before, value = of_world.get(name), section.get(name)
            if value == before:
                continue
            if section.tag != "option" or not value or joined.get(name) not in (before, value):
                raise EntangledError(f"the chunks differ in {name}")
            joined.set(name, value)

    def _section(self, tag: str) -> ET.Element:
        section = self._root.find(tag)
        return ET.SubElement(self._root, tag) if section is None else section


def _key(section: ET.Element, child: ET.Element) -> tuple[object, ...]:
    """Give a value that is equal for equal elements, however they are indented."""
    return section.tag, *((element.tag, len(element), *element.items()) for element in child.iter())


def _names(model: mujoco.MjModel, kind: mujoco.mjtObj) -> list[str | None]:
    return [mujoco.mj_id2name(model, kind, i) for i in range(getattr(model, _COUNTS[kind]))]


def _starting_with(model: mujoco.MjModel, start: Mapping[str, bytes]) -> mujoco.MjData:
    """Make data whose arrays begin with those of a smaller model."""
    data = mujoco.MjData(model)
    for name, stored in start.items():
        values = np.frombuffer(stored)
        getattr(data, name).flat[: len(values)] = values
    return data
