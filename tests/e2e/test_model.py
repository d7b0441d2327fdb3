"""The simulator's model of the database does what sql/ does, and its runs can be replayed."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import binary

ROOT = Path(__file__).parents[2]
CALLS = os.environ.get("PGBATON_TEST_MODEL_CALLS", "6000")
# Each must turn up in the real replies, or the random calls no longer reach that rule.
OUTCOMES = [
    " more",
    " quiet=",
    " retries=2",
    " starved",
    " mark=",
    " behind=",
    " progress=",
    " offer=",
    " gone=",
    f" ({2**52 + 1} beat=0",
    " reason=resigned",
    " reason=service_failed",
    " reason=drained",
    " reason=ineligible",
    " reason=handover",
    " reason=feed_timeout",
    " reason=rebalanced",
    " reason=pinned",
    " forgotten",
]


def run(program, *arguments):
    command = [binary().with_name(program), *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=3600)
    lines = result.stdout.splitlines()
    assert result.returncode == 0, "\n".join([*lines[-12:], result.stderr])
    return lines


@pytest.mark.unsanitized
def test_model_answers_random_calls_as_the_sql_does(db):
    script = "\n".join(run("pgbaton", "migrate", "--print", "--schema", db.schema))
    db.sql(
        f'CREATE SCHEMA "{db.schema}"; SET search_path = "{db.schema}", pg_catalog;\n'
        + (ROOT / "tests/sim/mirror/schema.sql").read_text()
        + script.replace(", pg_temp;", ", pg_catalog, pg_temp;")
    )
    lines = run("pgbaton-mirror", db.url, db.schema, "1", CALLS)
    replies = [line for line in lines if line.startswith("  SQL:")]
    assert len(replies) == int(CALLS)
    assert any(" concerns=" in line for line in lines)
    assert [each for each in OUTCOMES if not any(each in reply for reply in replies)] == []


def test_a_seed_always_gives_the_same_run():
    traces = [run("pgbaton-sim", "--trace", str(seed)) for seed in [*range(10), *range(10)]]
    assert traces[:10] == traces[10:]
    assert len(set(map(tuple, traces))) == 10
