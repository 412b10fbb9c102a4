"""Headless Chromium, driven by its DevTools protocol over a pipe."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

import pytest

from support.process import Process, wait_until

FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--remote-debugging-pipe"),
    *("--enable-unsafe-swiftshader", "--host-resolver-rules=MAP * ~NOTFOUND"),
]
START_S = 60


class Browser:
    def __init__(self, directory: Path, width: int = 1200, height: int = 600) -> None:
        program = shutil.which("chromium")
        if not program:
            pytest.skip("needs chromium")
        flags = [*FLAGS, f"--user-data-dir={directory}", *["--no-sandbox"] * (os.geteuid() == 0)]
        # It reads from descriptor 3 and writes to 4, and ends each message with a NUL.
        script = '"$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1 | stdbuf -o0 tr "\\0" "\\n"'
        self.process = Process(["sh", "-c", script, "-", program, *flags])
        self.events: list[Any] = []
        self.last_id = 0
        self.session: dict[str, str] = {}
        page = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **page)
        for domain in "Page", "Runtime", "Network":
            self.call(f"{domain}.enable")
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def close(self) -> None:
        self.process.end_input()
        self.process.wait()
        self.process.close()

    def call(self, method: str, **parameters: object) -> Any:
        self.last_id += 1
        message = {"id": self.last_id, "method": method, "params": parameters, **self.session}
        assert self.process.popen.stdin
        self.process.popen.stdin.write(json.dumps(message).encode() + b"\0")
        while (reply := json.loads(self.process.read_line(START_S))).get("id") != self.last_id:
            self.events.append(reply)
        assert "result" in reply, reply
        return reply["result"]

    def seen(self, method: str) -> list[Any]:
        """The events of that kind since the page was opened."""
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, url: str) -> None:
        self.events.clear()
        self.call("Page.navigate", url=url)
        wait_until(lambda: self.value("1") and self.seen("Page.loadEventFired"), "it loads")

    def value(self, expression: str) -> Any:
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def text(self, selector: str) -> str:
        return str(self.value(f"document.querySelector({json.dumps(selector)}).innerText"))

    def click(self, selector: str) -> None:
        element = f"document.querySelector({json.dumps(selector)})"
        box = self.value(f"{element}.getBoundingClientRect().toJSON()")
        place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for kind in "mousePressed", "mouseReleased":
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def press(self, key: str) -> None:
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key)
