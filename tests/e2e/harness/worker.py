"""Singleton work for tests: appends "EPOCH NODE PID EVENT SECONDS" to a file until stopped."""

import argparse
import os
import signal
import time

TICK_SECONDS = 0.02


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--close-seconds", type=float, default=0)
    parser.add_argument("--escape", action="store_true")
    options = parser.parse_args()
    file = os.open(options.file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
    who = f"{os.environ['PGBATON_EPOCH']} {os.environ['PGBATON_ID']}"

    def record(event: str) -> None:
        os.write(file, f"{who} {os.getpid()} {event} {time.monotonic():.6f}\n".encode())

    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    if options.escape and os.fork() == 0:
        os.setsid()
        while True:
            record("escaped")
            time.sleep(TICK_SECONDS)
    record("start")
    while signal.SIGTERM not in signal.sigpending():
        time.sleep(TICK_SECONDS)
        record("work")
    record("term")
    closed_at = time.monotonic() + options.close_seconds
    while time.monotonic() < closed_at:
        time.sleep(TICK_SECONDS)
        record("closing")
    record("closed")


if __name__ == "__main__":
    main()
