"""Keeps each row's latest samples, and writes the documents' figures and plot from them."""

import dataclasses
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .plot import draw
from .results import Table, Target, number

SAMPLES = "tests/bench/samples.json"
PAGE, PLOT, README = "docs/performance.md", "docs/images/performance.svg", "README.md"
FIGURES = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)", re.S)


@dataclass(frozen=True)
class Outcome:
    """One run of one row."""

    machine: str
    tables: Sequence[Table]


def load(path: Path) -> dict[str, Outcome]:
    rows = json.loads(path.read_text()) if path.exists() else {}
    return {
        name: Outcome(
            row["machine"],
            [
                Table(**(table | {"targets": [Target(**each) for each in table["targets"]]}))
                for table in row["tables"]
            ],
        )
        for name, row in rows.items()
    }


def save(path: Path, outcomes: Mapping[str, Outcome]) -> None:
    rows = (f'"{name}": {json.dumps(dataclasses.asdict(row))}' for name, row in outcomes.items())
    path.write_text("{\n" + ",\n".join(rows) + "\n}\n")


def markdown(header: Sequence[str], rows: Iterator[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def detail_rows(outcomes: Mapping[str, Outcome]) -> Iterator[Sequence[str]]:
    for name, outcome in outcomes.items():
        row = f"`{name}`"
        for table in outcome.tables:
            title = f"{table.title} ({table.unit})"
            for contender in table.samples:
                median = number(table.median(contender))
                verdicts = [table.verdict(t) for t in table.targets if t.subject == contender]
                yield row, title, contender, median, table.spread(contender), "; ".join(verdicts)
                row = title = ""


def headline_rows(tables: Sequence[Table]) -> Iterator[Sequence[str]]:
    for table in tables:
        ours, theirs = [], []
        for name in table.samples:
            median = number(table.median(name))
            if name.startswith("pgbaton"):
                ours.append(median + name.removeprefix("pgbaton"))
            else:
                theirs.append(f"{name} {median}")
        yield f"{table.title} ({table.unit})", "; ".join(ours), "; ".join(theirs)


def describe_machines(outcomes: Mapping[str, Outcome]) -> str:
    rows: dict[str, list[str]] = {}
    for name, outcome in outcomes.items():
        rows.setdefault(outcome.machine, []).append(f"`{name}`")
    if len(rows) == 1:
        return f"Measured on {next(iter(rows))}.\n"
    return "".join(f"- {', '.join(names)}: {machine}.\n" for machine, names in rows.items())


def replace_figures(path: Path, figures: str) -> None:
    text, count = FIGURES.subn(lambda _: figures, path.read_text())
    assert count == 1, f"{path} has lost the comments that mark its figures"
    path.write_text(text)


def publish(root: Path, order: Sequence[str], name: str, outcome: Outcome) -> None:
    """Replaces the figures of the row `name`, and keeps those of the others in `order`."""
    known = load(root / SAMPLES) | {name: outcome}
    outcomes = {row: known[row] for row in order if row in known}
    save(root / SAMPLES, outcomes)
    headlines = [table for row in outcomes.values() for table in row.tables if table.headline]
    (root / PLOT).parent.mkdir(exist_ok=True)
    (root / PLOT).write_text(draw(headlines))
    header = "row", "measure", "of", "median", "range", "target"
    parts = [
        describe_machines(outcomes),
        "![Each headline figure as bars, pgbaton beside its peers](images/performance.svg)\n",
        markdown(header, detail_rows(outcomes)),
    ]
    replace_figures(root / PAGE, "\n".join(parts))
    replace_figures(root / README, markdown(["", "pgbaton", "peer"], headline_rows(headlines)))
