"""Runs the process that serves a live run to browsers, and passes their requests on."""

import functools
import os
import time

import numpy as np
import viser

from ...core.data.time import NS_PER_S
from ...core.math import rotations
from ...core.physics.snapshot import SnapshotScene
from .. import live_messages as messages
from ..beliefs import Beliefs, Grid, Plan
from ..display_process import RunLink
from ..landmarks import Robot
from .panel import Panel, as_html
from .scene import Overlays, WebScene, on_the_ground
from .server import open_server

_PERIOD_S = 1 / 30
_DRIVE_S = 0.6  # A key drives for this long, which bridges the wait before a held key repeats.
_GONE_S = 3.0  # A page that is being reloaded still counts as looking.
_LAST_SEND_S = 0.2  # viser sends from a thread of its own, and does not say when it is done.
_LONG_STEP_S = 0.1
_DRIVES = {"Ahead": ("I", 1, 0), "Back": ("K", -1, 0), "Left": ("J", 0, 1), "Right": ("L", 0, -1)}


class _LivePage:
    """Shows the `first` update, and then each that `link` brings."""

    def __init__(self, server: viser.ViserServer, link: RunLink, first: messages.Update) -> None:
        landmarks = link.introduction.landmarks
        self._server = server
        self._link = link
        self._scene = WebScene(server, landmarks)
        if len(landmarks.robots) == 1 and landmarks.robots[0].base:
            self._scene.followed = landmarks.robots[0]
        self._panel = panel = Panel(server, self._scene, landmarks.robots)
        self._beliefs = Beliefs(landmarks)
        self._believed: dict[str, Plan | Grid] = {}
        self._scans: dict[str, tuple[messages.LocalScan, np.ndarray]] = {}
        self._update = first
        self._world: SnapshotScene = messages.load_scene(first)
        self._drive: tuple[messages.Drive, float] | None = None
        self._watched_s = -_GONE_S
        self._is_watched = False
        self._status = panel.gui.add_html("")
        self._pause = panel.button(
            "Pause", "P", lambda: link.ask(messages.Pause(not self._update.is_paused))
        )
        if link.introduction.may_change:
            self._add_changing_controls()
        panel.add_view_controls(self._look)
        self._look()

    def run(self) -> None:
        """Serve until the run has ended, and leave the browsers with its last state."""
        while not self._update.has_ended:
            for update in self._link.take(_PERIOD_S):
                self._take(update)
            self._panel.serve(0)
            self._keep_driving()
            now_s = time.monotonic()
            if self._server.get_clients():
                self._watched_s = now_s
            if self._is_watched != (now_s < self._watched_s + _GONE_S):
                self._is_watched = not self._is_watched
                self._link.ask(messages.Watched(self._is_watched))
            if self._is_watched:
                self._show()
        self._server.flush()
        time.sleep(_LAST_SEND_S)

    def _take(self, update: messages.Update) -> None:
        if update.model:
            self._world = messages.load_scene(update)
        self._update = update
        for heard in update.heard:
            if item := self._beliefs.take(heard, update.snapshot.time_ns / NS_PER_S):
                self._believed[item.topic] = item
        for camera, jpeg in update.pictures.items():
            self._panel.show_picture(camera, jpeg)

    def _show(self) -> None:
        update = self._update
        time_s = update.snapshot.time_ns / NS_PER_S
        self._scans = {
            name: pair for name, pair in self._scans.items() if pair[0] == update.scans.get(name)
        }
        for name in update.scans.keys() - self._scans.keys():
            self._scans[name] = (
                update.scans[name],
                messages.hits_in_world(self._world, update.scans[name]),
            )
        self._world.show(update.snapshot)
        scans = {name: hits for name, (_, hits) in self._scans.items()}
        estimates = dict(self._beliefs.estimates(time_s))
        self._scene.show(self._world, Overlays(scans, list(self._believed.values()), estimates))
        if update.has_ended:
            state = f"ended at {time_s:.3f} s"
        elif update.is_paused:
            state = f"paused at {time_s:.3f} s"
        else:
            state = f"running, at {time_s:.1f} s"
        self._status.content = as_html([(None, state), *update.verdicts])
        self._pause.label = "Play (P)" if update.is_paused else "Pause (P)"

    def _look(self) -> None:
        self._show()
        followed = self._scene.followed
        self._scene.look_at(
            self._world, [followed] if followed else list(self._panel.robots.values())
        )

    def _add_changing_controls(self) -> None:
        panel = self._panel
        gui = panel.gui
        ask = self._link.ask
        panel.button("Step", "N", lambda: ask(messages.Step(0)))
        panel.key(f"Step {_LONG_STEP_S} s", "N", lambda: ask(messages.Step(_LONG_STEP_S)), "shift")
        panel.button("Reset", "R", lambda: ask(messages.Reset()))
        if not panel.robots:
            return
        self._chosen = gui.add_dropdown("Robot", list(panel.robots), visible=len(panel.robots) > 1)
        if any(robot.base for robot in panel.robots.values()):
            with gui.add_folder("Drive"):
                self._speed = gui.add_slider("m/s", 0.1, 2.0, 0.1, 0.4)
                for label, (key, ahead, left) in _DRIVES.items():
                    drive = functools.partial(self._start_driving, ahead, left)
                    panel.button(label, key, drive).on_hold(panel.later(drive))
        with gui.add_folder("Teleport"):
            is_armed = gui.add_checkbox("By a click (T)", False)
            panel.key("Teleport by the next click", "T", lambda: setattr(is_armed, "value", True))
            place = gui.add_vector2("x, y", (0.0, 0.0), step=0.1)
            go = gui.add_button("Go there")
            go.on_click(
                panel.later(
                    lambda: self._teleport(
                        np.array([*place.value, self._height_m() + 0.5]), (0, 0, -1)
                    )
                )
            )

        def on_click(click: viser.SceneClickEvent) -> None:
            if is_armed.value:
                is_armed.value = False
                start = np.array(click.ray_origin) - self._scene.origin_m
                panel.later(lambda: self._teleport(start, click.ray_direction))(click)

        self._server.scene.on_click()(on_click)

    @property
    def _robot(self) -> Robot:
        return self._panel.robots[self._chosen.value]

    def _start_driving(self, ahead: int, left: int) -> None:
        if self._robot.base:
            drive = messages.Drive(self._robot.base, ahead * self._speed.value, float(left))
            if self._drive and self._drive[0].device != drive.device:
                self._link.ask(messages.Drive(self._drive[0].device, 0, 0))
            self._drive = drive, time.monotonic() + _DRIVE_S

    def _keep_driving(self) -> None:
        """Repeat the last twist, and then stop the base, which may have no time-out."""
        if self._drive:
            drive, until_s = self._drive
            if time.monotonic() > until_s:
                self._drive = None
            self._link.ask(drive if self._drive else messages.Drive(drive.device, 0, 0))

    def _height_m(self) -> float:
        return float(self._world.physics.data.xpos[self._robot.body, 2])

    def _teleport(self, start: np.ndarray, direction: tuple[float, ...]) -> None:
        """Move the robot to where a ray meets the ground, as high above that as it is now."""
        robot = self._robot
        data = self._world.physics.data
        if (target := on_the_ground(self._world, start, direction)) is not None:
            below = on_the_ground(self._world, data.xpos[robot.body] + (0, 0, 0.02), (0, 0, -1))
            target[2] += self._height_m() - (target if below is None else below)[2]
            yaw_rad = rotations.yaw_of(rotations.quat(data.xquat[robot.body]))
            self._link.ask(messages.Teleport(robot.id, rotations.vec3(target), yaw_rad))


def main() -> None:
    link = RunLink()
    while not (updates := link.take(None)):
        continue
    with open_server("fibril-sim, live") as (server, address):
        link.ask(messages.Ready(address))
        _LivePage(server, link, updates[0]).run()
        os._exit(0)  # The thread that reads the run's pipe would block an orderly exit.


if __name__ == "__main__":
    main()
