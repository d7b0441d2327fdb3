"""Headless Chromium, driven through chromedriver's WebDriver protocol."""

import base64
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import Process, request, reserve_port, wait_for
from harness.closing import Closing
from harness.ports import HOST, release_port

BACKSPACE, TAB, ENTER, ESCAPE, DOWN = "\ue003", "\ue004", "\ue007", "\ue00c", "\ue015"

COMMAND_TIMEOUT = 120.0
ELEMENT = "element-6066-11e4-a52e-4f735466cecf"
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}",
]


class DriverError(Exception):
    pass


def _program(name: str) -> str:
    path = shutil.which(name)
    assert path, f"the browser tests need {name} on PATH"
    return path


class Chromium(Closing):
    """One browser. The methods act on the newest tab that is open."""

    def __init__(self, folder: Path) -> None:
        self._port = reserve_port()
        self._url = f"http://{HOST}:{self._port}"
        command = [_program("chromedriver"), f"--port={self._port}"]
        self._driver = Process("chromedriver", command, folder, {"HOME": str(folder)})
        # Chromium refuses to start its sandbox as root.
        flags = [*FLAGS, f"--user-data-dir={folder}/profile"]
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        wanted = {
            "goog:chromeOptions": {"binary": _program("chromium"), "args": flags},
            "goog:loggingPrefs": {"browser": "SEVERE"},
        }
        try:
            wait_for(lambda: request("GET", f"{self._url}/status").status == 200, "chromedriver")
            session = self._send("POST", "/session", capabilities={"alwaysMatch": wanted})
        except BaseException:
            self.close()
            raise
        self._url += f"/session/{session['sessionId']}"
        self._tabs = [self._send("GET", "/window")]

    def close(self) -> None:
        self._driver.close()
        release_port(self._port)

    def new_tab(self) -> None:
        self._tabs.append(self._send("POST", "/window/new")["handle"])
        self._send("POST", "/window", handle=self._tabs[-1])

    def close_tab(self) -> None:
        self._send("DELETE", "/window")
        self._tabs.pop()
        self._send("POST", "/window", handle=self._tabs[-1])

    def open(self, url: str) -> None:
        self._send("POST", "/url", url=url)

    def reload(self) -> None:
        self._send("POST", "/refresh")

    def resize(self, width: int, height: int, phone: bool = False) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": phone}
        self.devtools("Emulation.setDeviceMetricsOverride", **size)

    def prefer(self, scheme: str) -> None:
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.devtools("Emulation.setEmulatedMedia", features=[feature])

    def devtools(self, command: str, **parameters: object) -> Any:
        return self._send("POST", "/goog/cdp/execute", cmd=command, params=parameters)

    def run(self, script: str, *arguments: object) -> Any:
        return self._send("POST", "/execute/sync", script=script, args=arguments)

    def errors(self) -> list[str]:
        """Exceptions and breaches of the page's policy since the last call."""
        entries = self._send("POST", "/se/log", type="browser")
        return [entry["message"] for entry in entries if entry["source"] != "network"]

    def screenshot(self) -> bytes:
        return base64.b64decode(self._send("GET", "/screenshot"))

    def texts(self, selector: str) -> list[str]:
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.innerText)"
        return list(self.run(script, selector))

    def text(self, selector: str) -> str:
        return "\n".join(self.texts(selector))

    def rows(self, selector: str) -> list[list[str]]:
        script = """return [...document.querySelectorAll(arguments[0] + " tbody tr")]
                        .map((row) => [...row.cells].map((cell) => cell.innerText))"""
        return list(self.run(script, selector))

    def until(self, condition: Callable[[], object], what: str) -> None:
        """As wait_for(), and a failure shows the page."""
        __tracebackhide__ = True
        try:
            wait_for(condition, what, interval=0.1)
        except AssertionError as error:
            raise AssertionError(f"{error}\nThe page says:\n{self.text('body')}") from None

    def wait_text(self, selector: str, text: str) -> None:
        __tracebackhide__ = True
        self.until(lambda: text in self.text(selector), f"{text!r} in {selector}")

    def wait_column(self, selector: str, column: int, cells: list[str]) -> None:
        __tracebackhide__ = True
        what = f"{cells} in column {column} of {selector}"
        self.until(lambda: [row[column] for row in self.rows(selector)] == cells, what)

    def click(self, label: str, within: str = "body") -> None:
        """Clicks with the mouse, once there is an enabled control of that accessible name."""
        __tracebackhide__ = True
        script = """const [label, within] = arguments;
            return [...document.querySelectorAll(`${within} :is(a, button:enabled, label)`)]
                .find((e) => (e.ariaLabel ?? e.innerText) === label)"""
        self.until(lambda: self.run(script, label, within), f"a control {label!r}")
        self._send("POST", f"/element/{self.run(script, label, within)[ELEMENT]}/click")

    def press(self, keys: str) -> None:
        strokes = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self._send("POST", "/actions", actions=[{"type": "key", "id": "keys", "actions": strokes}])

    def focused(self) -> str:
        """The accessible name of what has the focus."""
        element = self._send("GET", "/element/active")[ELEMENT]
        return str(self._send("GET", f"/element/{element}/computedlabel"))

    def _send(self, method: str, path: str, **body: object) -> Any:
        json = body if method == "POST" else None
        response = request(method, self._url + path, json=json, timeout=COMMAND_TIMEOUT)
        if response.status != 200:
            raise DriverError(f"{method} {path}: {response.json['value']['message']}")
        return response.json["value"]
