"""Two collectors with different holes fill one table, while nodes, sinks and the database die.

The feed is made up, in the shape of the USGS earthquake feed. To use a real one, set
PGBATON_TEST_FEED to a file of JSON lines, each with a string `id` of its own.
"""

import contextlib
import json
import os
import random
from pathlib import Path

from harness import wait_for
from journals import sink, writer
from tuples import TUPLES

STEPS = 12


def events():
    if path := os.environ.get("PGBATON_TEST_FEED"):
        return Path(path).read_bytes().splitlines()
    dice = random.Random(1)
    return [
        json.dumps(
            {
                "properties": {"mag": dice.choice([None, 0.31, 4]), "time": 1517363399650 + place},
                "geometry": {"type": "Point", "coordinates": [dice.uniform(-180, 180), 46.2]},
                "id": f"{dice.choice(['ak', 'ci', 'us'])}{number}",
            }
        ).encode()
        for place, number in enumerate(dice.sample(range(10**8), 1707))
    ]


def test_the_table_gets_the_union_of_two_feeds_once_through_kills_and_a_crash(
    new_postgres, new_cluster
):
    server = new_postgres()
    cluster = new_cluster(server.database())
    db, feed = cluster.db, events()
    nodes = [writer(cluster, name, key="id") for name in "ab"]
    db.sql("CREATE TABLE t (n serial, id text, properties jsonb, geometry jsonb)")
    # It keeps a sink inside its transaction for long enough to be killed there.
    db.sql(
        "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql"
        "  AS 'BEGIN PERFORM pg_sleep(0.05); RETURN NULL; END';"
        "CREATE TRIGGER dawdle AFTER INSERT ON t EXECUTE FUNCTION dawdle()"
    )
    sinks = [sink(cluster), sink(cluster)]

    size = -(-len(feed) // STEPS)
    for step in range(STEPS):
        part = feed[step * size : (step + 1) * size]
        holes = [part[10:40], part[60:110]]
        parts = [[line for line in part if line not in hole] for hole in holes]
        uploads = [node.upload("g") for node in nodes]
        for upload, lines in zip(uploads, parts):
            upload.send(*lines)
        victim = step % 2
        if step % 3 == 0:
            nodes[victim].kill()
            nodes[victim] = writer(cluster, "ab"[victim], key="id")
        elif step == 7:
            server.crash()
            server.start()
        for node, upload, lines in zip(nodes, uploads, parts):
            # A collector sends again what was not acknowledged.
            with contextlib.suppress(OSError):
                if upload.finish().status == 200:
                    continue
            assert node.feed("g", lines).status == 200
        sinks[victim].kill()
        sinks[victim] = sink(cluster)

    for node in nodes:
        node.kill()
    wait_for(lambda: int(db.sql("SELECT count(*) FROM t")) >= len(feed), "the table to fill")
    for process in sinks:
        process.kill()
    assert sink(cluster, until_empty=True).wait() == 0
    rows = db.rows("SELECT id, properties, geometry FROM t ORDER BY n")
    served = cluster.serve("late").stream(f"{TUPLES}?from=oldest").wait_lines(len(feed))
    assert sorted(served) == sorted(feed)
    assert rows == [{name: json.loads(line)[name] for name in rows[0]} for line in served]
