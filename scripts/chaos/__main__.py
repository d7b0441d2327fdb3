import argparse
import contextlib
import math
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from harness import Cluster, SqlError
from harness.usage import measure

from . import rounds
from .faults import FAULTS, Fault
from .report import Report, find_overlaps
from .servers import Servers
from .stage import Stage
from .writers import count_stale

SETBACKS = (AssertionError, OSError, SqlError, subprocess.TimeoutExpired)


def minutes(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev chaos",
        description="Throws random faults at four nodes and a private PostgreSQL with a replica, "
        "and counts overlaps, stale writes, and tuples lost and repeated.",
        epilog=f"faults: {', '.join(FAULTS)}",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("minutes", nargs="?", type=minutes, default=5, metavar="MINUTES", help="default 5")
    add("--seed", type=int, default=random.randrange(10**6), help="repeat a sequence of faults")
    add("--only", nargs="+", choices=FAULTS, default=FAULTS, metavar="FAULT", help="use no others")
    add("--rounds", type=int, help="stop after this many rounds of faults, if that is sooner")
    add("--no-ride-out", action="store_true", help="give no node the setting ride-out")
    # chaos.sh takes these two, and gives --until-overlap in their place.
    add(
        "--without",
        metavar="SAFEGUARD",
        help="build without one of tests/safeguards, and succeed only if an overlap follows",
    )
    add("--safeguards", action="store_true", help="do that for each of them in turn")
    add("--until-overlap", action="store_true", help=argparse.SUPPRESS)
    return parser.parse_args()


def torment(
    stage: Stage, report: Report, options: argparse.Namespace, interrupted: threading.Event
) -> None:
    stage.wait_recovered()
    start = time.monotonic()

    def announce(fault: Fault, victim: str) -> None:
        report.faults[fault.name] += 1
        print(f"{time.strftime('%T', time.gmtime())}  {fault.name} {victim}".rstrip(), flush=True)

    faults = [FAULTS[name] for name in options.only]
    for number, blows in enumerate(rounds.draw(options.seed, faults), 1):
        rounds.play(stage, blows, announce)
        for name, process in stage.long_lived().items():
            report.usage.setdefault(name, []).append(measure(process.pid))
        over = time.monotonic() - start >= options.minutes * 60
        caught = options.until_overlap and find_overlaps(stage.log)
        if over or caught or number == options.rounds or interrupted.is_set():
            return


def take_stock(stage: Stage, report: Report) -> None:
    report.tuples = stage.feed.end()
    with contextlib.suppress(AssertionError):  # what does not come is counted as lost
        stage.wait(lambda: stage.delivered() >= report.tuples, "the last tuple")
    report.lost = sum(report.tuples - ledger.received for ledger in stage.ledgers)
    report.repeated = sum(ledger.repeated for ledger in stage.ledgers)
    report.damaged = sum(ledger.damaged for ledger in stage.ledgers)
    report.overlaps, report.leaderships = find_overlaps(stage.log), len(stage.epochs)
    stage.writers.close()
    stage.journal.close()
    with contextlib.suppress(AssertionError):
        stage.wait(stage.journal.is_consumed, "the journal's consumers")
    report.journal = stage.journal.account()
    report.writes, report.refused_writes = stage.writers.committed, stage.writers.refused
    report.stale_writes = count_stale(stage.servers.db)


def run(folder: Path, options: argparse.Namespace, interrupted: threading.Event) -> Report:
    report = Report()
    with Servers() as servers, Cluster(servers.db, folder) as cluster:
        try:
            stage = Stage(cluster, servers, ride_out=not options.no_ride_out)
            try:
                torment(stage, report, options, interrupted)
            finally:
                take_stock(stage, report)
        except SETBACKS as error:
            report.problems += [str(cause) for cause in (error.__context__, error) if cause]
        shutil.copy(servers.primary.log_path, folder / "postgresql.log")
    report.problems += cluster.defects()
    for process in cluster.processes:
        process.log_path.rename(folder / f"{process.name}-{process.pid}.log")
    return report


def main() -> int:
    options = parse_arguments()
    # malloc's cache of small chunks is bounded, but fills so slowly that it would look like a leak.
    os.environ["GLIBC_TUNABLES"] = "glibc.malloc.tcache_count=0"
    interrupted = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # under nohup
            signal.signal(number, lambda *_: interrupted.set())
    print(f"Seed {options.seed}, {options.minutes:g} minutes. Times are UTC.", flush=True)
    folder = Path(tempfile.mkdtemp(prefix="pgbaton-chaos-"))
    report = run(folder, options, interrupted)
    print("", *report.lines(), sep="\n")
    if options.until_overlap:
        shutil.rmtree(folder)
        return 0 if report.overlaps else 1
    if not report.passed:
        print(f"The logs and the workers' record are in {folder}")
        return 1
    shutil.rmtree(folder)
    return 128 + signal.SIGINT if interrupted.is_set() else 0


sys.exit(main())
