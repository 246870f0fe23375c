"""Starts viser on 127.0.0.1, behind a secret in the address, and dresses its page."""

import contextlib
import http
import io
import logging
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import viser
import websockets.asyncio.server as serving
from websockets.http11 import Request, Response

from ...errors import SimulationError
from ..pages import render

FIRST_PORT = 8080  # The next free one is taken.
_HOSTS = ("127.0.0.1", "localhost")


def dressed(html: str, title: str, **values: object) -> str:
    """Add our own head to viser's page: its title, and a policy that allows no outside request."""
    before, head, after = html.partition("<head>")
    return before + head + render("scene_head.html", title=title, **values) + after


class _Gate:
    """Serves the page and opens its socket, and refuses all else."""

    def __init__(self, title: str) -> None:
        self.secret = secrets.token_urlsafe(16)
        self.is_in_place = False
        page = Path(viser.__file__).with_name("client") / "build/index.html"
        self._page = dressed(page.read_text(encoding="utf-8"), title, recording=None)
        self._serve = serving.serve

    def serve(self, *arguments: Any, **options: Any) -> Any:
        self.is_in_place = True
        return self._serve(*arguments, **options | {"process_request": self._answer})

    def _answer(self, connection: serving.ServerConnection, request: Request) -> Response | None:
        """Give a refusal or the page, or None to let a socket open.

        A forwarded port may have another number, so only the host's name is checked.
        """
        hosts, origins = (request.headers.get_all(name) for name in ("Host", "Origin"))
        given = request.path.partition("?")[0].strip("/")
        is_allowed = (
            len(hosts) == 1
            and hosts[0].partition(":")[0] in _HOSTS
            and origins in ([], [f"http://{hosts[0]}"])
            and secrets.compare_digest(given.encode(errors="replace"), self.secret.encode())
        )
        if not is_allowed:
            text = "Use the whole address that fibril-sim has printed.\n"
            return connection.respond(http.HTTPStatus.FORBIDDEN, text)
        if request.headers.get_all("Upgrade"):
            return None
        response = connection.respond(http.HTTPStatus.OK, self._page)
        del response.headers["Content-Type"]
        response.headers["Content-Type"] = "text/html; charset=utf-8"
        response.headers["Content-Security-Policy"] = "frame-ancestors 'self'"
        # A page that is not cached closes its socket when it is left.
        response.headers["Cache-Control"] = "no-store"
        return response


@contextlib.contextmanager
def open_server(title: str) -> Iterator[tuple[viser.ViserServer, str]]:
    """Yield a server and its address. viser has no hook for requests, so ours is patched in."""
    logging.getLogger("websockets.server").disabled = True  # It reports each idle connection.
    gate = _Gate(title)
    with mock.patch.object(serving, "serve", gate.serve), contextlib.redirect_stdout(io.StringIO()):
        server = viser.ViserServer(_HOSTS[0], FIRST_PORT, label="fibril-sim", verbose=False)
    try:
        if not gate.is_in_place:
            raise SimulationError("this viser cannot be guarded; pip install 'viser~=1.1.1'")
        server.request_share_url = lambda verbose=True: None
        server.gui.configure_theme(show_logo=False, show_share_button=False)
        server.gui.main_panel.dock_right()
        yield server, f"http://{_HOSTS[0]}:{server.get_port()}/{gate.secret}/"
    finally:
        with contextlib.redirect_stdout(io.StringIO()):
            server.stop()
