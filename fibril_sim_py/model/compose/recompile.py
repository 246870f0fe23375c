"""Recompiles the plan's model with the entities that a scenario has spawned, moved or removed."""

import weakref
from collections.abc import Mapping
from pathlib import PurePath

import mujoco

from ...core.data.model_source import FinalModel
from ...core.physics.entities import EntityPart, SceneChanges
from ...core.physics.lookup import INTERNAL, subtree
from ...core.raycast.ray_fan import ABSENT_GROUP
from ...errors import BadInputError
from ..compiler import Compiler
from ..mjcf.containment import check_self_contained
from ..mjcf.editing import set_pose
from ..resources.assets import Assets
from .composition import by_id
from .objects import Placed, add_object

_BETWEEN_BODIES = (mujoco.mjtEq.mjEQ_CONNECT, mujoco.mjtEq.mjEQ_WELD)


class SpecRecompiler:
    """Builds each changed model afresh from the plan's MJCF, so that changes do not accumulate."""

    def __init__(
        self, final: FinalModel | None, model: mujoco.MjModel, files: Mapping[str, bytes]
    ) -> None:
        self._final = final
        self._model = model
        self._assets = Assets()
        self._assets.files = dict(files)
        self._compiler: Compiler | None = None
        self._checked: set[str] = set()

    def has_file(self, name: str) -> bool:
        return name in self._assets.files

    def model_for(self, layout: SceneChanges, files: Mapping[str, bytes]) -> mujoco.MjModel:
        """Compile the model with these changes. The new `files` are kept only if that succeeds."""
        if not self._final:
            raise BadInputError("this model cannot be saved as MJCF, so it cannot be changed")
        if not self._compiler:
            self._compiler = Compiler(self._assets.files)
            weakref.finalize(self, self._compiler.__exit__)
            self._base = self._compiler.parse(self._final.mjcf)
            self._compiler.compile(self._base)  # Compiling gives its elements their ids.
        before = dict(self._assets.files)
        try:
            for name, data in files.items():
                if self._assets.add(data, PurePath(name).suffix) != name:
                    raise BadInputError(f'the file "{name}" is not what its name says')
                if name not in before:
                    self._compiler.add(name, data)
            return self._compile(layout, self._compiler)
        except BadInputError:
            for name in self._assets.files.keys() - before.keys():
                self._compiler.drop(name)
            self._assets.files = before
            raise

    def _compile(self, layout: SceneChanges, compiler: Compiler) -> mujoco.MjModel:
        spec = self._base.copy()
        model = self._model
        bodies = by_id(spec.bodies) if layout.moved or layout.absent else []
        for part, (xyz_m, quat_wxyz) in layout.moved:
            element = bodies[part.body] if part.geom < 0 else spec.geom(model.geom(part.geom).name)
            set_pose(element, xyz_m, quat_wxyz)
        if layout.absent:
            self._hide(spec, bodies, layout.absent)
        texts = {thing.mjcf for _, thing, _ in layout.spawned if not thing.solid}
        check_self_contained(texts - self._checked, self._assets.files)
        self._checked = texts
        for name, thing, pose in layout.spawned:
            prefix = None
            if any(model.body(part.body).name == name for part in layout.absent):
                spec.body(name).name = f"{INTERNAL}absent/{name}"
                prefix = f"{name}'/"
            add_object(spec, compiler, Placed(name, thing, pose), prefix)
        # The solver's tolerance is scaled by these, so a spawn would otherwise affect other bodies.
        spec.stat.meaninertia = model.stat.meaninertia
        spec.stat.extent = model.stat.extent
        changed = compiler.compile(spec)
        compiler.warnings.clear()
        return changed

    def _hide(
        self, spec: mujoco.MjSpec, bodies: list[mujoco.MjsBody], absent: frozenset[EntityPart]
    ) -> None:
        """Make removed entities invisible and intangible. They stay, so that no id changes."""
        model = self._model
        gone = {body for part in absent if part.geom < 0 for body in subtree(model, part.body)}
        geoms = [geom for body in sorted(gone) for geom in bodies[body].geoms]
        geoms += [spec.geom(model.geom(part.geom).name) for part in absent if part.geom >= 0]
        for geom in geoms:
            geom.contype = geom.conaffinity = geom.rgba[3] = 0
            geom.group = ABSENT_GROUP
            geom.material = ""
        names = {geom.name for geom in geoms}
        for pair in [p for p in spec.pairs if names & {p.geomname1, p.geomname2}]:
            spec.delete(pair)
        for index, equality in enumerate(by_id(spec.equalities)):
            ends = [model.eq_obj1id[index], model.eq_obj2id[index]]
            if equality.type in _BETWEEN_BODIES:
                at_sites = model.eq_objtype[index] == mujoco.mjtObj.mjOBJ_SITE
                equality.active &= gone.isdisjoint(model.site_bodyid[ends] if at_sites else ends)
