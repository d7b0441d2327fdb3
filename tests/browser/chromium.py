"""Headless Chromium, through chromedriver."""

import os
from pathlib import Path
from typing import Any

from harness.ports import HOST
from webdriver import Browser, program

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


class Chromium(Browser):
    def __init__(self, folder: Path) -> None:
        # Chromium refuses to start its sandbox as root.
        flags = [*FLAGS, f"--user-data-dir={folder}/profile"]
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        wanted: dict[str, object] = {
            "goog:chromeOptions": {"binary": program("chromium"), "args": flags},
            "goog:loggingPrefs": {"browser": "SEVERE"},
        }
        super().__init__("chromedriver", folder, wanted)

    def resize(self, width: int, height: int, phone: bool = False) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": phone}
        self.devtools("Emulation.setDeviceMetricsOverride", **size)

    def prefer(self, scheme: str) -> None:
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.devtools("Emulation.setEmulatedMedia", features=[feature])

    def devtools(self, command: str, **parameters: object) -> Any:
        return self._send("POST", "/goog/cdp/execute", cmd=command, params=parameters)

    def errors(self) -> list[str]:
        """Exceptions and breaches of the page's policy since the last call."""
        entries = self._send("POST", "/se/log", type="browser")
        return [entry["message"] for entry in entries if entry["source"] != "network"]
