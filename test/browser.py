"""Headless Chromium, which can reach nothing but 127.0.0.1."""

import base64
import fcntl
import io
import json
import os
import shlex
import subprocess

from PIL import Image

from support import wait_until

NASTY = '</script><img src=x onerror="document.title=1"><!-- \'é'
FLAGS = """--headless --use-angle=swiftshader --enable-unsafe-swiftshader --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --remote-debugging-pipe --window-size=1400,1200"""


class Browser:
    """Speaks Chromium's debugging protocol, over the files 3 and 4."""

    def __init__(self, folder):
        (their_in, self._out), (self._in, their_out) = os.pipe(), os.pipe()
        ends = [fcntl.fcntl(end, fcntl.F_DUPFD, 10) for end in (their_in, their_out)]
        flags = [
            *FLAGS.split(),
            f"--user-data-dir={folder}",
            *["--no-sandbox"] * (os.geteuid() == 0),
        ]
        flags.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        script = f"exec chromium {shlex.join(flags)} 3<&{ends[0]} 4>&{ends[1]}"
        self._process = subprocess.Popen(
            ["bash", "-c", script], pass_fds=ends, stderr=subprocess.DEVNULL
        )
        for end in (their_in, their_out, *ends):
            os.close(end)
        self.events, self._unread, self._session = [], b"", {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self.call(f"{domain}.enable")

    def close(self):
        os.close(self._out)
        self._process.terminate()
        self._process.wait()
        os.close(self._in)

    def call(self, method, **params):
        os.write(
            self._out,
            json.dumps({"id": 1, "method": method, "params": params, **self._session}).encode()
            + b"\0",
        )
        while "id" not in (reply := self._next()):
            continue
        return reply["result"]

    def _next(self):
        while b"\0" not in self._unread:
            data = os.read(self._in, 1 << 20)
            assert data, "the browser has gone"
            self._unread += data
        text, _, self._unread = self._unread.partition(b"\0")
        self.events.append(json.loads(text))
        return self.events[-1]

    def open(self, path):
        self.call("Page.navigate", url="about:blank")
        self.of("body", "1")
        self.events.clear()
        self.call("Page.navigate", url=path if isinstance(path, str) else path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self._next()

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def of(self, selector, expression):
        code = f"(e => {expression})(document.querySelector({selector!r}))"
        code = f"new Promise(r => requestAnimationFrame(() => requestAnimationFrame(r))).then(() => {code})"
        return self.call(
            "Runtime.evaluate", expression=code, returnByValue=True, awaitPromise=True
        )["result"]["value"]

    def mouse(self, selector, share, *kinds, **keys):
        x, y, width, height = self.of(
            selector, "(r => [r.x, r.y, r.width, r.height])(e.getBoundingClientRect())"
        )
        for kind in kinds:
            self.call(
                "Input.dispatchMouseEvent", type=kind, x=x + share * width, y=y + height / 2, **keys
            )

    def click(self, selector, share=0.5):
        self.mouse(selector, share, "mousePressed", "mouseReleased", button="left", clickCount=1)

    def key(self, key, modifiers=0):
        """The modifiers are 1 for Alt and 8 for Shift."""
        code = f"Key{key.upper()}" if len(key) == 1 and key.isalpha() else key
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, code=code, modifiers=modifiers)

    def press(self, label):
        self.wait_for(label)
        self.of(
            "body",
            f"[...e.querySelectorAll('button')].find(b => b.textContent.startsWith({label!r})).click() ?? 1",
        )

    def text(self):
        return self.of("body", "e?.innerText ?? ''")

    def wait_for(self, text):
        wait_until(lambda: text in self.text(), text)

    def resize(self, width, height, is_dark=False):
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=width < 500,
        )
        scheme = {"name": "prefers-color-scheme", "value": "dark" if is_dark else "light"}
        self.call("Emulation.setEmulatedMedia", features=[scheme])

    def picture(self):
        return Image.open(
            io.BytesIO(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
        ).convert("RGB")

    def outside_requests(self):
        urls = [request["request"]["url"] for request in self.seen("Network.requestWillBeSent")]
        return [
            url
            for url in urls
            if not url.startswith(("file:", "data:", "blob:", "http://127.0.0.1:"))
        ]
