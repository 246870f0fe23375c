"""Carries out the events of a scenario, and their effects that last for several steps."""

from typing import NamedTuple

import mujoco
import numpy as np
from msgspec import structs

from ...errors import InputRefusedError
from ..compiled import ServoLaw
from ..data.events import ConditionalEvent, Event, Fault, Push, Remove, SetPose, Switch
from ..data.time import to_ns
from ..physics.entities import free_joint, state_slices
from ..physics.lookup import SITE
from ..physics.physics import Physics
from ..physics.world_view import WorldView
from ..plan import SimulationPlan
from ..plugin.model_builder import mount_name
from ..step.episode import Episode
from ..step.mailbox import Mailbox
from .entity_manager import EntityManager
from .event_tracker import EventTracker
from .fault_injector import FaultInjector
from .switchboard import Switchboard

MAX_PUSHES = 10_000  # The most that may be active at one time.


class _ActivePush(NamedTuple):
    """Holds a push, and the SessionTime at which it ends."""

    push: Push
    end_ns: int


class EventRunner:
    """Carries out events, applies active pushes and watches the conditions of events."""

    def __init__(
        self, plan: SimulationPlan, physics: Physics, world: WorldView, mailbox: Mailbox
    ) -> None:
        self.entities = EntityManager(plan, physics)
        self.tracker = EventTracker(plan.events, plan.timestep_ns)
        self.is_busy = False  # Whether a step needs `advance`.
        self._plan = plan
        self._physics = physics
        self._world = world
        self._mailbox = mailbox

    def begin(self, episode: Episode) -> None:
        """Start an episode with no pushes or faults, and silence absent entities' devices."""
        self.switchboard = Switchboard(self._plan, episode, self._world.time_ns)
        self.faults = FaultInjector(self._plan, episode, self._physics, self.switchboard)
        self._episode = episode
        self._pushes: list[_ActivePush] = []
        self._conditional_events = list(self._plan.conditional_events)
        self.faults.switch_actuators()
        self.entities.begin()
        for name in self._plan.absent:
            for device_id in self._devices_on(name):
                self.faults.silence(device_id, self._world.time_ns)
        self._update_is_busy()

    def carry_out(self, event: Event) -> None:
        """Carry out an event at a step boundary.

        If it raises `InputRefusedError`, it has changed nothing.
        """
        entities = self.entities
        faults = self.faults
        time_ns = self._world.time_ns
        if isinstance(event, Fault):
            faults.add(event, time_ns)
        elif isinstance(event, Switch):
            self.switchboard.switch(event, time_ns)
        elif isinstance(event, Push):
            self.check_push(event)
            self._pushes.append(_ActivePush(event, time_ns + to_ns(event.for_s)))
        elif isinstance(event, Remove):
            devices = self._devices_on(event.entity)
            entities.remove(event.entity)
            self._pushes = [
                active_push
                for active_push in self._pushes
                if active_push.push.entity != event.entity
            ]
            for device_id in devices:
                faults.silence(device_id, time_ns)
        else:
            if isinstance(event, SetPose):
                entities.set_pose(event)
                name = event.entity
            else:
                entities.spawn(event)
                name = event.id
            for device_id in self._devices_on(name):
                faults.wake(device_id, time_ns)
                if drive := self._episode.receivers.get(device_id):
                    drive.after_a_jolt()
        faults.switch_actuators()
        self._update_is_busy()

    def check_push(self, push: Push) -> None:
        """Raise `InputRefusedError` if the push cannot be applied."""
        model = self._physics.model
        root = self.entities.parts(push.entity)[0].body
        if not state_slices(model, root)[1].stop:
            raise InputRefusedError(
                f'"{push.entity}" is fixed, so a push does nothing; give it mass_kg'
            )
        if len(self._pushes) >= MAX_PUSHES:
            raise InputRefusedError(f"{MAX_PUSHES} pushes at one time are the limit")

    def advance(self, end_ns: int, servos: tuple[ServoLaw, ...]) -> None:
        """Step the physics with the active pushes, and fire conditional events.

        It also holds absent entities still and ends `limp` faults. The session calls it in place of
        `Physics.advance` while `is_busy` is set.
        """
        physics = self._physics
        step_ns = self._plan.timestep_ns
        wrenches = self._wrenches(end_ns) if self._pushes else None
        physics.advance(end_ns - step_ns, step_ns, servos, wrenches=wrenches)
        if self.entities.held:
            self.entities.hold_absent_entities()
            physics.stepper.sync_devices()
        self._pushes = [active_push for active_push in self._pushes if active_push.end_ns > end_ns]
        self.faults.end_limps(end_ns)
        self._trigger_conditional_events(end_ns)
        self._update_is_busy()

    def _wrenches(self, end_ns: int) -> np.ndarray:
        """Give the force and torque of the active pushes on each body.

        A push that ends within the step is weakened, so that its impulse is exact.
        """
        physics = self._physics
        step_ns = self._plan.timestep_ns
        physics.update_velocities()
        model = physics.model
        data = physics.data
        wrenches = np.zeros((model.nbody, 6))
        for push, push_end_ns in self._pushes:
            part = self.entities.parts(push.entity)[0]
            share = min(1, 1 + (push_end_ns - end_ns) / step_ns)
            body = part.body
            if free_joint(model, part) is None:  # Its root may be welded to the world.
                body = int(model.dof_bodyid[state_slices(model, body)[1].start])
            arm_m = data.subtree_com[body] - data.xipos[body]
            torque_nm = np.cross(arm_m, push.force_n) + push.torque_nm
            wrenches[body] += share * np.concatenate([push.force_n, torque_nm])
        return wrenches

    def _trigger_conditional_events(self, time_ns: int) -> None:
        start_ns = self._world.episode_start_ns
        for conditional in list(self._conditional_events):
            if (due_ns := self._due_ns(conditional, time_ns - start_ns)) is not None:
                self._conditional_events.remove(conditional)
                item = structs.replace(conditional.item, due_time_ns=start_ns + due_ns)
                self._mailbox.add_feed(iter([item]))
                self.tracker.note_trigger(conditional.index, due_ns)

    def _due_ns(self, conditional: ConditionalEvent, time_ns: int) -> int | None:
        """Give the EpisodeTime of an event, once that is known."""
        origin_ns = (
            self._episode.evaluator.met_ns.get(conditional.after) if conditional.after else 0
        )
        if origin_ns is None:
            return None
        from_ns = origin_ns + conditional.from_ns
        if not conditional.condition:
            return max(from_ns + conditional.delay_ns, time_ns)
        name = conditional.condition.entity
        if time_ns < from_ns or not self.entities.is_there(name):
            return None
        pose = self.entities.pose(self.entities.parts(name)[0])
        has_entered = conditional.condition.enters.depth_m(pose.xyz_m) >= 0
        return time_ns + conditional.delay_ns if has_entered else None

    def _update_is_busy(self) -> None:
        self.is_busy = bool(
            self._pushes
            or self._conditional_events
            or self.entities.held
            or self.faults.limp_until_ns
        )

    def _devices_on(self, name: str) -> list[str]:
        """Give the ids of the devices that are mounted on an entity of the plan.

        A device with no mount belongs to its robot.
        """
        model = self._plan.model
        found = []
        if name in self.entities.spawned():
            return []
        roots = {part.body for part in self.entities.planned.get(name, ()) if part.geom < 0}
        for device in self._plan.devices:
            site = mujoco.mj_name2id(model, SITE, mount_name(device.id))
            if site >= 0:
                is_on_entity = model.body_rootid[model.site_bodyid[site]] in roots
            else:
                is_on_entity = device.robot == name
            if is_on_entity:
                found.append(device.id)
        return found
