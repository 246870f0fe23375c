"""Builds the controls that the live page and the recorded one share."""

import contextlib
import html
import io
import queue
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import viser
from PIL import Image

from ..beliefs import GRID_LEGEND
from ..landmarks import Robot
from .scene import WebScene

_NOBODY = "nobody"


def as_html(lines: Iterable[tuple[bool | None, str]]) -> str:
    """Show lines of users' text. Each is good, bad, or with None neither."""
    colours = {True: "#2b9348", False: "#e03131", None: "inherit"}
    style = "margin: 2px 12px; font-size: 13px; overflow-wrap: anywhere"
    return "".join(
        f'<p style="{style}; color: {colours[is_good]}">{html.escape(text)}</p>'
        for is_good, text in lines
    )


class Panel:
    """Queues what the controls ask for, so that one thread does it all, in `serve`."""

    def __init__(self, server: viser.ViserServer, scene: WebScene, robots: Sequence[Robot]) -> None:
        self.gui = server.gui
        self.robots = {robot.id: robot for robot in robots}
        self._scene = scene
        self._actions = queue.SimpleQueue[Callable[[], object]]()
        self._pictures: dict[str, tuple[bytes, Any]] = {}

    def serve(self, timeout_s: float) -> bool:
        """Carry out all that has been asked, after waiting for the first. Tell if there was any."""
        has_acted = False
        with contextlib.suppress(queue.Empty):
            while True:
                self._actions.get(timeout=0 if has_acted else timeout_s)()
                has_acted = True
        return has_acted

    def later(self, action: Callable[[], object]) -> Callable[[Any], None]:
        return lambda _: self._actions.put(action)

    def button(self, label: str, key: Any, action: Callable[[], object]) -> Any:
        """Add a button, which a key presses too."""
        button = self.gui.add_button(f"{label} ({key})")
        button.on_click(self.later(action))
        self.key(label, key, action)
        return button

    def key(self, label: str, key: Any, action: Callable[[], object], modifier: Any = None) -> None:
        self.gui.add_command(label, hotkey=key, modifier=modifier).on_trigger(self.later(action))

    def add_view_controls(self, look_again: Callable[[], None]) -> None:
        """Add the choice of a robot to follow, and of the layers."""
        if self.robots:
            choices = [_NOBODY, *self.robots]
            followed = self.gui.add_dropdown(
                "Follow (F)",
                choices,
                initial_value=self._scene.followed.id if self._scene.followed else _NOBODY,
            )

            def follow() -> None:
                self._scene.followed = self.robots.get(followed.value)
                look_again()

            def follow_next() -> None:
                followed.value = choices[(choices.index(followed.value) + 1) % len(choices)]

            followed.on_update(self.later(follow))
            self.key("Follow the next robot", "F", follow_next)
        with self.gui.add_folder("Layers", expand_by_default=False):
            for name, layer in self._scene.layers.items():
                box = self.gui.add_checkbox(name, True)
                if name == "costmaps":
                    self.gui.add_html(as_html([(None, GRID_LEGEND)]))
                box.on_update(lambda _, box=box, layer=layer: setattr(layer, "visible", box.value))

    def show_picture(self, camera: str, jpeg: bytes) -> None:
        shown, handle = self._pictures.get(camera, (b"", None))
        if jpeg is not shown:
            pixels = np.array(Image.open(io.BytesIO(jpeg)).convert("RGB"))
            if handle:
                handle.image = pixels
            self._pictures[camera] = jpeg, handle or self.gui.add_image(pixels, label=camera)
