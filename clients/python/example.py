"""Start several copies, with PGBATON_DB set. One at a time does the work."""

import logging
import signal

import pgbaton


def work(term: pgbaton.Term) -> None:
    while term.active:
        print(f"billing in epoch {term.epoch}", flush=True)
        term.sleep(1)


logging.basicConfig(level=logging.INFO)
with pgbaton.Node() as node:
    node.run_when_leader("billing", work)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        node.wait()
    except KeyboardInterrupt:
        pass
