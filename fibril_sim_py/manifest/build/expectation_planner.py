"""Turns a manifest's mission and expectations into what a session watches."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ...core.physics.lookup import NameResolver
from ...core.plan import PlannedExpectation
from ...core.plugin.expectation import Expectation
from ...core.session import Session
from ...expectations.mission_step import MissionStep
from ...files.yaml_document import Document, KeyPath
from ..parse.randomization import Randomizer
from ..parse.schema import Manifest
from ..parse.validate import convert
from ..plugins import EXPECTATIONS

if TYPE_CHECKING:
    import mujoco


class ExpectationPlanner:
    """Checks each step and expectation against the model. `robot_of` resolves an entry's robot."""

    def __init__(
        self,
        document: Document,
        manifest: Manifest,
        model: "mujoco.MjModel",
        robot_of: Callable[[str | None], str | None],
    ) -> None:
        self._document = document
        self._manifest = manifest
        self._model = model
        self._robot_of = robot_of

    def mission(self) -> list[PlannedExpectation]:
        """Plan the steps, each after the one before it."""
        steps: list[PlannedExpectation] = []
        for index, entry in enumerate(self._manifest.mission):
            label = entry.label(index)
            step = self._planned(("mission", index), label, MissionStep, entry, entry.robot)
            after = steps[-1].label if steps else None
            steps.append(dataclasses.replace(step, after=after, is_step=True))
        return steps

    def expectations(self, randomizer: Randomizer) -> list[PlannedExpectation]:
        document = self._document
        planned = []
        for index, entry in enumerate(self._manifest.expect):
            path = "expect", index
            with document.at(*path):
                kind = EXPECTATIONS.load(entry.type)
            config = convert(
                document, (*path, "config"), entry.config, kind.config_type, randomizer
            )
            label = entry.id or f"expect[{index}] ({entry.type})"
            expectation = self._planned(path, label, kind, config, entry.robot, "config")
            planned.append(dataclasses.replace(expectation, after=entry.after))
        self._check_afters({p.label for p in planned if not p.is_goal})
        return planned

    def check_goals(self, trial: Session) -> None:
        """Refuse a goal that holds at the start, before the robot has done anything."""
        expectations = [planned for planned in trial.plan.expectations if not planned.is_step]
        for index, planned in enumerate(expectations):
            is_held = "hold_s" in self._manifest.expect[index].config and planned.config.hold_s
            if not planned.is_goal or planned.after or is_held:
                continue
            if planned.make(trial.physics.model).holds_at_start(trial.world):
                raise self._document.error(
                    ("expect", index),
                    "this goal holds at the start, so it would be met at once; move it, give "
                    "after: ID of an earlier goal, or give hold_s if staying there is the test",
                )

    def check_flexes(self, expectations: Sequence[PlannedExpectation]) -> None:
        """Refuse a rule about all that is around a robot, if it would overlook a flex."""
        if not self._model.nflex:
            return
        from ...expectations import clearance, no_collision, sides

        for index, planned in enumerate(expectations):
            if issubclass(planned.kind, no_collision.NoCollision | clearance.Clearance):
                with self._document.at("expect", index):
                    names = NameResolver(self._model, planned.robot)
                    sides.check_flexes_are_ignored(names, planned.config.ignore)

    def _planned(
        self,
        path: KeyPath,
        label: str,
        kind: type[Expectation],
        config: Any,
        named_robot: str | None,
        *config_keys: str,
    ) -> PlannedExpectation:
        document = self._document
        with document.at(*path):
            robot = self._robot_of(named_robot)
        namespace = next((r.namespace for r in self._manifest.robots if r.id == robot), "")
        place = str(document.error(path, ""))
        planned = PlannedExpectation(label, kind, config, robot, namespace.strip("/"), place)
        with document.at(*path, *config_keys):
            trial = planned.make(self._model)
        topics = map(planned.resolve, (*trial.topics, *trial.optional_topics))
        return dataclasses.replace(planned, topics=tuple(topics))

    def _check_afters(self, invariants: set[str]) -> None:
        for key in ("expect", "events"):
            for index, entry in enumerate(getattr(self._manifest, key)):
                if entry.after in invariants:
                    raise self._document.error(
                        (key, index, "after"),
                        f'"{entry.after}" must hold to the end, so nothing can come after it; '
                        "name a step, or an expectation with by_s",
                    )
