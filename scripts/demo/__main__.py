import argparse
import io
import signal
import sys
import tempfile
import threading
from pathlib import Path

from harness import Cluster, Postgres

from .screen import Screen
from .story import Interrupted, Story
from .tuples import BadFeed, read_lines, sample_lines


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev demo",
        description="Feeds three nodes on a private PostgreSQL, kills the leader, and counts the "
        "tuples that a consumer lost or got twice. Then fills a table through a journal, with "
        "every node dead.",
    )
    parser.add_argument("file", nargs="?", type=Path, metavar="FILE", help="lines to use as feed")
    parser.add_argument("--keep", action="store_true", help="then leave it running until Ctrl-C")
    parser.add_argument("--seconds", type=float, default=7, help="length of the feed (default 7)")
    return parser.parse_args()


def run(lines: list[str], options: argparse.Namespace, interrupted: threading.Event) -> bool:
    screen = Screen()
    screen.say("Starting a private PostgreSQL", "bold")
    with (
        tempfile.TemporaryDirectory(prefix="pgbaton-demo-") as folder,
        Postgres(fsync="on") as server,
        Cluster(server.database("pgbaton"), Path(folder)) as cluster,
    ):
        screen.say(f"  version {server.sql('SHOW server_version')}, port {server.port}")
        story = Story(cluster, lines, interrupted)
        try:
            perfect = story.play(options.seconds)
        except (AssertionError, OSError) as error:
            print(f"./dev demo: {error}", file=sys.stderr)
            perfect = False
        if not perfect:
            for process in cluster.processes:
                print(f"--- log of {process.name}\n{process.log}", file=sys.stderr)
        elif options.keep:
            story.keep_running()
    return perfect


def main() -> int:
    options = parse_arguments()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    interrupted = threading.Event()
    try:
        lines = read_lines(options.file) if options.file else sample_lines()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            signal.signal(number, lambda *_: interrupted.set())
        status = 0 if run(lines, options, interrupted) else 1
    except BadFeed as error:
        print(f"./dev demo: {error}", file=sys.stderr)
        return 2
    except (Interrupted, KeyboardInterrupt):
        status = 128 + signal.SIGINT
    Screen().say("All stopped and removed.", "dim")
    return status


sys.exit(main())
