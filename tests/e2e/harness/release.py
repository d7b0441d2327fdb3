"""The last release, which `./dev test` builds from the git history."""

from pathlib import Path
from typing import NamedTuple


class Release(NamedTuple):
    source: Path
    build: Path

    @property
    def binary(self) -> Path:
        return self.build / "pgbaton"


_FOLDER = Path(__file__).resolve().parents[3] / "build-release"

RELEASE = Release(source=_FOLDER / "source", build=_FOLDER / "build")
