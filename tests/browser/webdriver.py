"""A headless browser, driven through the WebDriver protocol."""

import base64
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import Process, request, reserve_port, wait_for
from harness.closing import Closing
from harness.ports import HOST, release_port

BACKSPACE, TAB, ENTER, ESCAPE, DOWN = "\ue003", "\ue004", "\ue007", "\ue00c", "\ue015"
SHIFT = "\ue008"

COMMAND_TIMEOUT = 120.0
ELEMENT = "element-6066-11e4-a52e-4f735466cecf"


class DriverError(Exception):
    pass


def program(name: str) -> str:
    path = shutil.which(name)
    assert path, f"the browser tests need {name} on PATH"
    return path


class Browser(Closing):
    """One browser. The methods act on the newest tab that is open, or the one switched to."""

    def __init__(self, driver: str, folder: Path, wanted: dict[str, object]) -> None:
        self._port = reserve_port()
        self._url = f"http://{HOST}:{self._port}"
        command = [program(driver), f"--port={self._port}"]
        self._driver = Process(driver, command, folder, {"HOME": str(folder)})
        # Nodes that speak TLS have certificates from an authority of the test's own.
        capabilities = {"alwaysMatch": wanted | {"acceptInsecureCerts": True}}
        try:
            wait_for(lambda: request("GET", f"{self._url}/status").status == 200, driver)
            session = self._send("POST", "/session", capabilities=capabilities)
        except BaseException:
            self.close()
            raise
        self._url += f"/session/{session['sessionId']}"
        self.tabs = [self._send("GET", "/window")]

    def close(self) -> None:
        self._driver.close()
        release_port(self._port)

    def new_tab(self, kind: str = "tab") -> None:
        """A tab hides the one before it, and a "window" does not."""
        self.tabs.append(self._send("POST", "/window/new", type=kind)["handle"])
        self.switch_to(self.tabs[-1])

    def close_tab(self) -> None:
        self.switch_to(self.tabs.pop())
        self._send("DELETE", "/window")
        self.switch_to(self.tabs[-1])

    def switch_to(self, tab: str) -> None:
        self._send("POST", "/window", handle=tab)

    def back(self) -> None:
        self._send("POST", "/back")

    def open(self, url: str) -> None:
        self._send("POST", "/url", url=url)

    def reload(self) -> None:
        self._send("POST", "/refresh")

    def run(self, script: str, *arguments: object) -> Any:
        return self._send("POST", "/execute/sync", script=script, args=arguments)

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
        return [[" ".join(cell.split()) for cell in row] for row in self.run(script, selector)]

    def until(self, condition: Callable[[], object], what: str) -> None:
        """As wait_for(), and a failure shows the page."""
        __tracebackhide__ = True
        try:
            wait_for(condition, what, interval=0.2)
        except AssertionError as error:
            raise AssertionError(f"{error}\nThe page says:\n{self.text('body')}") from None

    def wait_text(self, selector: str, text: str) -> None:
        __tracebackhide__ = True
        self.until(lambda: text in self.text(selector), f"{text!r} in {selector}")

    def wait_row(self, selector: str, *starts: str) -> list[str]:
        """Returns the first row whose cells start with these texts, once there is one."""
        __tracebackhide__ = True
        found: list[list[str]] = []

        def find() -> bool:
            found.extend(r for r in self.rows(selector) if all(map(str.startswith, r, starts)))
            return bool(found)

        self.until(find, f"a row {starts} in {selector}")
        return found[0]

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

    def wait_closed(self) -> None:
        __tracebackhide__ = True
        self.until(lambda: not self.texts("dialog[open]"), "the dialog to close")

    def press(self, keys: str, holding: str = "") -> None:
        strokes = [{"type": "keyDown", "value": key} for key in holding]
        strokes += [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        strokes += [{"type": "keyUp", "value": key} for key in holding]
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
