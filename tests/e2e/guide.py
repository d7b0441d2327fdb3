"""Follows one part of docs/guide.md as a reader does: block by block, in one shell."""

import os
import re
import subprocess
from pathlib import Path

from harness import Cluster, binary, wait_for
from harness.cluster import LEASE, ROOT
from harness.postgres import server_programs

GUIDE = ROOT / "docs/guide.md"
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.M | re.S)


def parts() -> dict[str, str]:
    """The text under each heading."""
    pieces = re.split(r"^## (.*)\n", GUIDE.read_text(), flags=re.M)
    return dict(zip(pieces[1::2], pieces[2::2]))


class Reader:
    """Only the ports differ from the text, and the database and a short lease come by variables."""

    def __init__(self, cluster: Cluster, text: str) -> None:
        self.folder = cluster.folder
        self.ports = {port: str(cluster.port()) for port in ("7400", "7421", "7422", "7423")}
        # "742$n" counts through ports, and ours need not be in a row.
        text = self._move(text).replace("742$n", "${ports[n]}")
        self.blocks: list[tuple[str, str]] = BLOCK.findall(text)
        self._furnish()
        env = {
            "PATH": f"{binary().parent}:{server_programs()}:{os.environ['PATH']}:/usr/sbin",
            "PYTHONPATH": str(ROOT / "clients/python"),
            "PGBATON_LEASE": LEASE,
            "TMPDIR": str(self.folder),
        }
        self.shell = cluster.spawn("guide", ["bash"], env, stdin=subprocess.PIPE)
        self.shell.write(f"set -eo pipefail; ports=({' '.join(self.ports.values())})\n")

    def take(self, language: str) -> str:
        """The next block."""
        found, text = self.blocks.pop(0)
        assert found == language
        return text

    def run(self) -> str:
        """Runs the next block, and returns what the shell and its jobs printed meanwhile."""
        script, done = self.folder / "block.sh", self.folder / "block.done"
        script.write_text(self.take("sh"))
        done.unlink(missing_ok=True)
        before = len(self.shell.stdout)
        self.shell.write(f"source {script} </dev/null; touch {done}\n")
        wait_for(lambda: done.exists() or not self.shell.running, "the block to end")
        assert self.shell.running, f"a command failed in:\n{script.read_text()}"
        return self.shell.stdout[before:]

    def printed(self, pattern: str) -> list[str]:
        return re.findall(pattern, self.shell.stdout)

    def finish(self) -> None:
        assert not self.blocks, "the part has a block that was not tried"
        self.shell.write("kill $(jobs -p) || true; wait; exit\n")
        self.shell.wait()

    def _move(self, text: str) -> str:
        return re.sub(r"\b74\d\d\b", lambda port: self.ports.get(port[0], port[0]), text)

    def _furnish(self) -> None:
        """What the reader has in the checkout, and has installed."""
        (self.folder / "examples").mkdir()
        for path in ROOT.glob("examples/nginx*.conf"):
            Path(self.folder, "examples", path.name).write_text(self._move(path.read_text()))
        (self.folder / "node_modules").mkdir()
        (self.folder / "node_modules/pgbaton").symlink_to(ROOT / "clients/node")
