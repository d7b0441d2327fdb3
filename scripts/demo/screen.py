"""The demo's output: colour and a live last line on a terminal, plain lines elsewhere."""

import os
import shutil
import sys

STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32}


class Screen:
    def __init__(self) -> None:
        self._terminal = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
        self._colour = self._terminal and not os.environ.get("NO_COLOR")

    def say(self, text: str = "", style: str | None = None) -> None:
        if style and self._colour:
            text = f"\x1b[{STYLES[style]}m{text}\x1b[0m"
        print(f"\r\x1b[K{text}" if self._terminal else text, flush=True)

    def quote(self, text: str) -> None:
        """Shows a user's text on one line, without its control characters."""
        shown = "".join(c if c.isprintable() else " " for c in text[: self._width()])
        self.say(shown, "dim")

    def progress(self, done: int, total: int, text: str) -> None:
        if self._terminal:
            bar = "#" * (24 * min(done, total) // total)
            print("\r\x1b[K" + f"  [{bar:.<24}] {text}"[: self._width()], end="", flush=True)

    def _width(self) -> int:
        return shutil.get_terminal_size().columns - 1
