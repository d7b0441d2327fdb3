import argparse
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from harness.cluster import ROOT

from .machine import expect_idle, watch_for_stolen_time
from .peers import peer_versions
from .publish import PAGE, Outcome, publish
from .results import Table
from .rig import Rig, start_postgres
from .rows import clients, groups, journal, nodes, outage, placement, status, streams, takeover

Row = Callable[[Rig], list[Table]]

USUAL: dict[str, Row] = {
    "kill": takeover.kill,
    "kill-app": clients.kill_application,
    "term": takeover.term,
    "stop": takeover.stop,
    "outage": outage.outage,
    "status": status.status,
    "tuples": streams.tuples,
    "standby": streams.standby,
    "latency": streams.latency,
    "fanout": streams.fanout,
    "journal": journal.journal,
    "sink": journal.sink,
    "memory": status.memory,
    "groups": groups.groups,
}
LONG: dict[str, Row] = {
    "tuples-x10": streams.tuples_x10,
    "groups-x10": groups.groups_x10,
    "nodes": nodes.many_nodes,
    "snapshot": nodes.snapshot,
    "rebalance": placement.rebalance,
    "journal-x10": journal.journal_x10,
    "journal-cost": journal.journal_cost,
    "soak": streams.soak,
}
ROWS = USUAL | LONG


def describe(rows: dict[str, Row]) -> str:
    return "".join(f"  {name:<14}{row.__doc__}\n" for name, row in rows.items())


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description="Runs pgbaton and its peers in turns, and prints medians, ranges and ratios.",
        epilog=f"rows run by default:\n{describe(USUAL)}\nonly by name:\n{describe(LONG)}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", default=list(USUAL), help="or `all`")
    parser.add_argument("--rounds", type=int, metavar="N", help="instead of each row's own number")
    parser.add_argument("--quick", action="store_true", help="one tiny round, to see that it works")
    parser.add_argument("--publish", action="store_true", help=f"write the figures into {PAGE}")
    options = parser.parse_intermixed_args()
    if "all" in options.rows:
        options.rows = list(ROWS)
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"no row {unknown[0]!r}; choose from {', '.join(ROWS)}")
    if options.rounds is not None and options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.publish and options.quick:
        parser.error("--quick measures nothing worth publishing")
    return options


def describe_machine(rig: Rig) -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else os.uname().machine},"
        f" with PostgreSQL {rig.server.sql('SHOW server_version').split()[0]}, {peer_versions()}"
    )


def run_row(rig: Rig, name: str, options: argparse.Namespace) -> list[Table]:
    print(f"\n== {name}: {ROWS[name].__doc__}", flush=True)

    def measure() -> list[Table]:
        tables = ROWS[name](rig)
        print(*tables, sep="\n", flush=True)
        return tables

    expect_idle(strict=options.publish)
    tables = watch_for_stolen_time(measure, strict=options.publish)
    if options.publish:
        publish(ROOT, list(ROWS), name, Outcome(describe_machine(rig), tables))
    return tables


def main() -> int:
    options = parse_arguments()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    tables: list[Table] = []
    failed = []
    for name in options.rows:
        try:
            # A server for each row, or it would checkpoint and vacuum one row's work in the next.
            with start_postgres() as server:
                tables += run_row(Rig(server, options.rounds, options.quick), name, options)
        except (AssertionError, subprocess.TimeoutExpired) as error:
            print(f"./dev bench: {name}: {error}", file=sys.stderr)
            failed.append(name)
        except KeyboardInterrupt:
            return 128 + signal.SIGINT
    verdicts = [table.holds(target) for table in tables for target in table.targets]
    print(f"\n{sum(verdicts)} of {len(verdicts)} targets met")
    if failed:
        print(f"./dev bench: failed: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
