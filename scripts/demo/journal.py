"""The demo's second part: two feeds with holes become one table, after every node has died."""

from harness import Cluster, Node

from .screen import Screen
from .tuples import tally

GROUP = "stored"
STATEMENT = "INSERT INTO pgbaton.demo SELECT line FROM tuples"


def show_journal(cluster: Cluster, nodes: list[Node], tuples: list[bytes]) -> bool:
    """Kills both `nodes`. Returns whether the table got every tuple once."""
    screen = Screen()
    screen.say(f'\nThe same feed to the group "{GROUP}", which has a journal', "bold")
    quarter = (len(tuples) + 2) // 4
    for node, start in zip(nodes, (quarter, 2 * quarter)):
        node.put(f"/groups/{GROUP}/candidate", json={"key": "seq", "journal": "1h"})
        fed = tuples[:start] + tuples[start + quarter :]
        reply = node.feed(GROUP, fed)
        assert reply.status == 200, reply.text
        screen.say(
            f"  {node.name} misses {len(tuples) - len(fed):,} lines:"
            f" {reply.json['accepted']:,} are new, {reply.json['duplicates']:,} duplicates"
        )

    pids = " ".join(str(node.pid) for node in nodes)
    screen.say(f"\nKilling every node: kill -9 {pids}", "bold")
    for node in nodes:
        node.kill()
    screen.say(f"  Two of these run side by side: pgbaton sink {GROUP} --sql '{STATEMENT}'")
    cluster.db.sql("CREATE TABLE demo (line text)")
    sinks = [
        cluster.start("sink", GROUP, consumer="demo", sql=STATEMENT, until_empty=True)
        for _ in range(2)
    ]
    for sink in sinks:
        assert sink.wait(120) == 0, "a sink failed"

    rows = [row["line"].encode() for row in cluster.db.rows("SELECT line FROM demo")]
    count = tally(tuples, rows)
    perfect = not (count.lost or count.repeated or count.altered)
    screen.say()
    screen.say(
        f"{len(rows):,} rows in the table: {count.lost:,} lost, {count.repeated:,} repeated",
        "green" if perfect else "red",
    )
    return perfect
