"""Headless Firefox, through geckodriver. It cannot emulate a phone, or report a page's errors."""

from pathlib import Path

from webdriver import Browser, program

# geckodriver turns updates and telemetry off; without names to look up, nothing else leaves.
PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}


class Firefox(Browser):
    def __init__(self, folder: Path) -> None:
        options = {"binary": program("firefox-esr"), "args": ["-headless"], "prefs": PREFERENCES}
        super().__init__("geckodriver", folder, {"moz:firefoxOptions": options})

    def resize(self, width: int, height: int) -> None:
        self._send("POST", "/window/rect", width=width, height=height)
