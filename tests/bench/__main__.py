import argparse
import os
import re
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from .plot import draw
from .results import Table
from .rig import Rig, start_postgres
from .rows import groups, status, streams, takeover

Row = Callable[[Rig], list[Table]]

USUAL: dict[str, Row] = {
    "kill": takeover.kill,
    "term": takeover.term,
    "stop": takeover.stop,
    "status": status.status,
    "tuples": streams.tuples,
    "latency": streams.latency,
    "fanout": streams.fanout,
    "memory": status.memory,
    "groups": groups.groups,
}
LONG: dict[str, Row] = {
    "tuples-x10": streams.tuples_x10,
    "groups-x10": groups.groups_x10,
    "soak": streams.soak,
}
ROWS = USUAL | LONG


def describe(rows: dict[str, Row]) -> str:
    return "".join(f"  {name:<12}{row.__doc__}\n" for name, row in rows.items())


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description="Runs pgbaton and its peers in turns, and prints medians, ranges and ratios.",
        epilog=f"rows run by default:\n{describe(USUAL)}\nonly by name:\n{describe(LONG)}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", default=list(USUAL))
    parser.add_argument("--rounds", type=int, metavar="N", help="instead of each row's own number")
    parser.add_argument("--quick", action="store_true", help="one tiny round, to see that it works")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="write the results as SVG")
    options = parser.parse_args()
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"no row {unknown[0]!r}; choose from {', '.join(ROWS)}")
    if options.rounds is not None and options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.plot and not options.plot.parent.is_dir():
        parser.error(f"--plot: no folder {options.plot.parent}")
    return options


def describe_machine(rig: Rig) -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else os.uname().machine},"
        f" load {os.getloadavg()[0]:.1f}; PostgreSQL {rig.server.sql('SHOW server_version')}"
    )


def run(options: argparse.Namespace) -> list[Table]:
    tables = []
    with start_postgres() as server:
        rig = Rig(server, options.rounds, options.quick)
        print(describe_machine(rig))
        for name in options.rows:
            print(f"\n== {name}: {ROWS[name].__doc__}", flush=True)
            for table in ROWS[name](rig):
                print(table, flush=True)
                tables.append(table)
    return tables


def main() -> int:
    options = parse_arguments()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        tables = run(options)
    except AssertionError as error:
        print(f"./dev bench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    if options.plot:
        options.plot.write_text(draw([table for table in tables if table.plotted]))
    verdicts = [table.holds(target) for table in tables for target in table.targets]
    print(f"\n{sum(verdicts)} of {len(verdicts)} targets met")
    return 0


sys.exit(main())
